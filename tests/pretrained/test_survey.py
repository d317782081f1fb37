import numpy as np
import pytest
import tokenizers
import torch
import transformers
from safetensors.torch import load_file, save_file

from genmetrics import InputError, analyze, load_pretrained
from genmetrics.pretrained import heldout, survey
from genmetrics.pretrained.series import read_series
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
    assert heldout.load_language_model(tmp_path, "masked")[0].predictions.decoder.bias.sum() == 150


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
    ],
)
def test_bad_series_files(tmp_path, text, message):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_series(tmp_path / "s.csv")


def test_the_stored_survey():
    table = load_pretrained()
    assert table["hub_id"].nunique() == 51
    gpt2 = table.set_index("hub_id").loc["openai-community/gpt2"]
    assert (gpt2["matrices"], len(gpt2["revision"])) == (74, 40)
