import errno
import json
import shutil
from pathlib import PureWindowsPath

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from safetensors.torch import load_file, save_file

from genmetrics import InputError, analyze, load_pretrained
from genmetrics.pretrained import fooling, heldout, survey
from genmetrics.pretrained.edits import EDITS
from genmetrics.pretrained.series import load_fooling, load_pretrained_layers, read_series, record_files
from genmetrics.translation.toy import toy_corpus

TEXT = toy_corpus().val
SPECIAL = {"pad_token": "<pad>", "unk_token": "<unk>", "mask_token": "<mask>", "eos_token": "</s>"}


def make_tokenizer(size):
    raw = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>"))
    raw.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    special = [*SPECIAL.values(), *(f"<extra_id_{i}>" for i in range(9))]
    raw.train_from_iterator(
        TEXT.target, tokenizers.trainers.BpeTrainer(vocab_size=size, special_tokens=special, show_progress=False)
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=raw, **SPECIAL)


def bert(kind, width):
    sizes = {"hidden_size": width, "intermediate_size": 20, "num_hidden_layers": 1, "num_attention_heads": 2}
    return kind(transformers.BertConfig(vocab_size=150, **sizes))


MODELS = {
    "masked": lambda: bert(transformers.BertForMaskedLM, 16),
    "causal": lambda: transformers.GPT2LMHeadModel(
        transformers.GPT2Config(vocab_size=150, n_embd=16, n_head=2, n_layer=1)
    ),
    "span": lambda: transformers.T5ForConditionalGeneration(
        transformers.T5Config(
            vocab_size=150, d_model=16, d_kv=8, d_ff=20, num_layers=1, num_heads=2, decoder_start_token_id=0
        )
    ),
}


@pytest.mark.parametrize("objective", MODELS)
def test_batched_losses_are_those_of_transformers(objective):
    model, tokenizer = MODELS[objective]().eval(), make_tokenizer(150)
    passages = heldout.passages(TEXT.target)[:4]
    examples = [
        heldout.make_example(text, seed, objective, tokenizer, model.config) for seed, text in enumerate(passages)
    ]
    for text, example, nats, count in zip(passages, examples, *heldout.passage_losses(model, examples), strict=True):
        inputs, labels = torch.tensor([example.inputs]), torch.tensor([example.targets])
        options = {name: torch.tensor([values]) for name, values in example.more_inputs.items()}
        if objective == "causal":
            inputs = labels = torch.tensor([[tokenizer.eos_token_id, *tokenizer(text)["input_ids"]]])
        assert nats / count == pytest.approx(model(inputs, labels=labels, **options).loss.item(), rel=1e-4)


def test_every_tokenizer_hides_the_same_words():
    text, hidden = heldout.passages(TEXT.target)[0], []
    for tokenizer in (make_tokenizer(50), make_tokenizer(150)):
        targets = [token for token in heldout.make_example(text, 0, "masked", tokenizer, None).targets if token >= 0]
        hidden.append("".join(tokenizer.convert_ids_to_tokens(targets)))
    assert hidden[0] == hidden[1] and 0.08 < len(hidden[0]) / len(text.replace(" ", "")) < 0.25


def test_alberts_output_bias_is_the_trained_one(tmp_path):
    sizes = {"hidden_size": 16, "intermediate_size": 20, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.AlbertForMaskedLM(transformers.AlbertConfig(vocab_size=150, **sizes))
    model.save_pretrained(tmp_path)
    make_tokenizer(150).save_pretrained(tmp_path)
    biases = {"predictions.bias": torch.ones(150), "predictions.decoder.bias": torch.zeros(150)}
    save_file(load_file(tmp_path / "model.safetensors") | biases, tmp_path / "model.safetensors")
    assert heldout.load_language_model(tmp_path, "masked").predictions.decoder.bias.sum() == 150


def test_spans_put_back_give_the_text():
    tokenizer, text = make_tokenizer(150), heldout.passages(TEXT.target)[0]
    example = heldout.make_example(text, 0, "span", tokenizer, MODELS["span"]().config)
    targets = np.array(example.targets)
    spans = iter(np.split(targets, np.flatnonzero(targets < 0))[1:])
    restored = [part for token in example.inputs for part in (next(spans)[1:] if 4 <= token < 13 else [token])]
    assert restored == tokenizer(text)["input_ids"]


def test_a_survey_from_start_to_table(fake_hub, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(survey, "newstest2014", lambda: TEXT)
    models = {"a/small": bert(transformers.BertForPreTraining, 16), "a/medium": bert(transformers.BertModel, 24)}
    for name, model in (models | {"a/huge": models["a/small"]}).items():
        model.save_pretrained(folder := fake_hub.publish(name))
        make_tokenizer(150).save_pretrained(folder)
    file, out = tmp_path / "mine.csv", tmp_path / "out"
    file.write_text(
        "Series;hub_id;objective;size\nA;a/huge;masked;4\nA;a/small;masked;1\nA;a/medium;masked;2\nA;a/large;masked;3\n"
    )

    status, _, errors = cli("survey", "--series-file", file, "--out", out, "--free-disk")
    assert status == 1 and "2 of 4 models are not measured" in errors
    assert list(dict.fromkeys(fake_hub.asked)) == ["a/small", "a/medium", "a/large"]
    assert not list(out.rglob("*.safetensors")) and not (fake_hub.folder / "cache").exists()

    table = load_pretrained(out, extra={"total": np.sum}).set_index("hub_id")
    assert list(table["measured"]) == [False, True, True, False] and table["revision"]["a/small"] == "c0ffee"
    assert table["matrices"]["a/small"] == table["matrices"]["a/medium"] == 8  # whatever heads the files carry
    assert table["pl_alpha"]["a/medium"] == pytest.approx(
        analyze(models["a/medium"], exclude="pooler.*").summary["pl_alpha"]
    )
    assert table["total"]["a/small"] * 8 == pytest.approx(table["param_norm"]["a/small"])
    assert table["loss"]["a/small"] == pytest.approx(np.log(150), abs=0.2)
    assert np.isnan(table["loss"]["a/medium"]) and "lacks cls" in table["note"]["a/medium"]

    fake_hub.asked.clear()
    cli("survey", "--series-file", file, "--out", out)
    assert fake_hub.asked == ["a/large"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("series,hub_id,scroe\nA,a/b,1", "did you mean 'score'"),
        ("series,hub_id\n,a/b", "Line 2.*no series"),
        ("series,hub_id,objective\nA,a/b,mlm", "masked, causal"),
        ("series,hub_id,objective\nA,a/b,causal\nB,a/b,masked", "Line 3.*second objective"),
    ],
)
def test_bad_series_files(tmp_path, text, message):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_series(tmp_path / "s.csv")


def test_a_series_file_with_its_own_headings_and_columns(tmp_path):
    (tmp_path / "s.csv").write_text(
        "Series,Hub Id,Comment,Score,Higher is better,Scores,Mode\nA,a/b,fine,3,FALSE,x,y\n"
    )
    row = read_series(tmp_path / "s.csv").iloc[0]
    assert list(row[["hub_id", "score", "higher_is_better", "beyond_paper"]]) == ["a/b", 3, False, False]


def test_every_id_has_its_own_file_inside_the_store(tmp_path):
    ids = [
        "a/b",
        "a--b",
        "A/B",
        "../b",
        "/a/b",
        r"C:\a\b",
        r"..\..\b",
        r"\\server\b",
        "C:b",
        "é/b",
        "ü/b",
        ".",
        "x" * 300,
    ]
    files = record_files(tmp_path, ids)
    assert len({file.name.lower() for file in files.values()}) == len(ids) and files["a/b"].name == "a--b.json"
    for file in files.values():
        assert file.parent == tmp_path / "models" and PureWindowsPath(file.name).name == file.name
        assert len(file.name) < 130


@pytest.fixture
def run(tmp_path, monkeypatch, cli):
    """Survey one model, and give its row."""
    monkeypatch.setattr(survey, "newstest2014", lambda: TEXT)
    monkeypatch.setattr(heldout, "PASSAGES", 4)

    def run(model, objective="", *options, status=0):
        (tmp_path / "s.csv").write_text(f"series,hub_id,objective\nA,{model},{objective}\n")
        found, _, run.errors = cli("survey", "--series-file", tmp_path / "s.csv", "--out", tmp_path / "out", *options)
        assert found == status, run.errors
        return load_pretrained(tmp_path / "out").iloc[0]

    return run


def saved(folder, objective, tokenizer=True):
    model = MODELS[objective]().eval()
    model.save_pretrained(folder)
    if tokenizer:
        make_tokenizer(150).save_pretrained(folder)
    return model


def test_a_uniform_model_takes_its_logarithm_in_bits_for_each_token(tmp_path, run):
    model = saved(tmp_path / "m", "causal")
    model.transformer.ln_f.weight.data.zero_()
    model.save_pretrained(tmp_path / "m")
    row, texts = run(tmp_path / "m", "causal"), heldout.passages(TEXT.target)
    tokens = sum(map(len, make_tokenizer(150)(texts)["input_ids"]))
    assert row["bits_per_byte"] == pytest.approx(tokens * np.log2(150) / len("".join(texts).encode()), rel=1e-5)


@pytest.mark.parametrize("objective", MODELS)
def test_scoring_a_users_passages_finds_the_objective_quietly(tmp_path, capfd, objective):
    saved(tmp_path, objective)
    capfd.readouterr()
    verbosity, texts = transformers.logging.get_verbosity(), heldout.passages(TEXT.target)[:2]
    found = heldout.score_passages(tmp_path / "model.safetensors", texts)
    assert found["objective"] == objective and found["loss"] == pytest.approx(np.log(150), abs=1)
    assert capfd.readouterr() == ("", "") and transformers.logging.get_verbosity() == verbosity
    with pytest.raises(InputError, match="not the weights file"):
        heldout.score_passages(shutil.copy(tmp_path / "model.safetensors", tmp_path / "ema.safetensors"), texts)


def test_an_untied_head_is_used(tmp_path):
    saved(tmp_path, "span")
    head = torch.randn(150, 16)
    save_file(load_file(tmp_path / "model.safetensors") | {"lm_head.weight": head}, tmp_path / "model.safetensors")
    assert torch.equal(heldout.load_language_model(tmp_path, "span").lm_head.weight, head)


@pytest.mark.parametrize("objective", MODELS)
def test_no_tokenizer_gives_no_loss_until_there_is_one(tmp_path, run, objective):
    saved(tmp_path / "m", objective, tokenizer=False)
    row = run(tmp_path / "m", objective)
    assert np.isnan(row["loss"]) and "no tokenizer" in row["note"] and row["path_norm"] > 0 and row["pl_alpha"] > 1
    make_tokenizer(150).save_pretrained(tmp_path / "m")
    row = run(tmp_path / "m", objective)
    assert row["loss"] > 0 and np.isnan(row["bits_per_byte"]) == (objective != "causal")


@pytest.mark.parametrize(
    ("kind", "objective", "change", "reason"),
    [
        ("masked", "causal", {}, "not causal"),
        ("masked", "masked", {"mask_token": None}, "lacks a mask token"),
        ("causal", "causal", {"eos_token": None}, "lacks a start or end token"),
        ("causal", "causal", {"eos_token": "<far>"}, "tokens that the model lacks"),
    ],
)
def test_a_loss_that_would_mean_nothing_is_not_given(tmp_path, run, kind, objective, change, reason):
    saved(tmp_path / "m", kind, tokenizer=False)
    tokenizer = make_tokenizer(150)
    tokenizer.add_tokens([*(f"<{i}>" for i in range(150)), "<far>"])
    for name, value in change.items():
        setattr(tokenizer, name, value)
    tokenizer.save_pretrained(tmp_path / "m")
    row = run(tmp_path / "m", objective)
    assert np.isnan(row["loss"]) and reason in row["note"]


def test_only_what_changed_is_measured_again(tmp_path, run):
    folder = tmp_path / "m"
    saved(folder, "causal")
    first = run(folder)
    assert run(folder)["revision"] == first["revision"] and not run.errors
    assert run(folder, "causal")["loss"] > 0

    saved(tmp_path / "other", "causal")
    shutil.copystat(folder / "model.safetensors", tmp_path / "other/model.safetensors")
    shutil.copy2(tmp_path / "other/model.safetensors", folder)  # the same size and date
    second = run(folder)["param_norm"]
    assert second == pytest.approx(analyze(folder).summary["param_norm"]) and second != first["param_norm"]

    (folder / "model.safetensors").write_bytes(b"cut")
    assert run(folder, status=1)["param_norm"] == second and "out of date" in run.errors
    shutil.rmtree(folder)
    assert run(folder)["param_norm"] == second


@pytest.mark.parametrize("written", range(3))
def test_a_full_disk_leaves_the_old_result_whole(tmp_path, run, monkeypatch, written):
    saved(tmp_path / "m", "causal")
    old, syncs = run(tmp_path / "m")["param_norm"], iter(range(9))
    saved(tmp_path / "m", "causal")

    def fsync(_):
        if next(syncs) == written:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", fsync)
    assert run(tmp_path / "m", status=1)["param_norm"] == old
    assert load_pretrained_layers(tmp_path / "out")["param_norm"].sum() == pytest.approx(old)
    new = run(tmp_path / "m")["param_norm"]
    assert load_pretrained_layers(tmp_path / "out")["param_norm"].sum() == pytest.approx(new) and new != old


def test_a_missing_folder_is_not_asked_of_the_hub(fake_hub, run):
    assert not run(r"C:\models\mine", status=1)["measured"]
    assert "neither a folder nor a Hub id" in run.errors and not fake_hub.asked


@pytest.mark.parametrize("options", [[], ["--free-disk"]])
def test_a_cached_model_is_surveyed_offline(tmp_path, monkeypatch, run, options):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    repo, commit = tmp_path / "cache/models--a--b", "c0ffee" + "0" * 34
    saved(repo / "snapshots" / commit, "causal", tokenizer=False)
    (repo / "refs").mkdir()
    (repo / "refs/main").write_text(commit)
    assert "no tokenizer" in run("a/b", "causal", *options)["note"]
    make_tokenizer(150).save_pretrained(repo / "snapshots" / commit)
    row = run("a/b", "causal", *options)
    assert row["loss"] == pytest.approx(np.log(150), abs=0.2) and row["revision"] == commit
    assert (repo / "snapshots" / commit / "model.safetensors").exists()


def test_a_survey_in_format_1_opens_whole_and_is_brought_up_to_date(tmp_path, run):
    folder, store = tmp_path / "run (1)", tmp_path / "out/pretrained"
    saved(folder, "causal")
    loss = run(folder, "causal")["loss"]
    old = store / "models" / "--".join(["", *folder.parts[1:]])
    for file in list((store / "models").iterdir()):
        file.rename(old.with_name(old.name + (".csv.gz" if file.suffix == ".gz" else file.suffix)))
    record = json.loads((file := old.with_name(f"{old.name}.json")).read_text())
    newer = ("objective", "bits_per_byte", "passage_bytes", "tables")
    record = {key: value for key, value in record.items() if key not in newer}
    file.write_text(json.dumps(record | {"survey_version": 1, "revision": "", "loss": 549}))
    (store / "series.csv").write_text(f"series,hub_id,objective\nA,{folder},causal\n")

    assert load_pretrained(tmp_path / "out")["loss"][0] == 549
    assert list(load_pretrained_layers(tmp_path / "out")["role"]).count("query") == 1
    assert run(folder, "causal")["loss"] == loss and len(list((store / "models").iterdir())) == 3


def test_the_stored_survey():
    table = load_pretrained()
    assert table.query("not beyond_paper")["hub_id"].nunique() == 51
    gpt2 = table.set_index("hub_id").loc["openai-community/gpt2"]
    assert (gpt2["matrices"], len(gpt2["revision"])) == (74, 40)


def test_fooling_starts_from_the_survey_and_leaves_the_files(tmp_path, run, monkeypatch):
    monkeypatch.setattr(fooling, "newstest2014", lambda: TEXT)
    monkeypatch.setattr(fooling, "EVERY_NTH_PASSAGE", 1)
    monkeypatch.setattr(fooling, "RANDOM_DRAWS", 2)
    monkeypatch.setattr(fooling, "EDITS", {name: EDITS[name] for name in ("none", "permute all", "rescale")})
    for objective in MODELS:
        saved(tmp_path / objective, objective)
    surveyed = run(tmp_path / "causal", "causal")
    with pytest.raises(InputError, match="architecture is bert"):
        fooling.fool([str(tmp_path / name) for name in MODELS], tmp_path / "out", True, print)
    fooling.fool([str(tmp_path / "causal")], tmp_path / "out", False, print)
    edits, products = load_fooling(tmp_path / "out")
    assert list(products["weights"]) == ["trained", "random", "random"] * 2 and list(products["draw"]) == [0, 1, 2] * 2
    assert products["stable_rank"][:3].is_unique and set(edits["revision"]) == {surveyed["revision"]}
    assert list(edits.loc[0, ["loss", "pl_alpha"]]) == pytest.approx(list(surveyed[["loss", "pl_alpha"]]), rel=1e-5)
    assert list(edits["output_change"] > 1e-4) == [False, True, False, False]
    assert edits["log_norm"][3] > edits["log_norm"][0] + 0.5
    assert edits["product_log_norm"][3] == pytest.approx(products["log_norm"][0])
    assert run(tmp_path / "causal")["revision"] == surveyed["revision"]
