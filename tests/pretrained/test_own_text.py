import numpy as np
import pytest
import tokenizers
import torch
import transformers

from genmetrics import InputError, score_text
from genmetrics.book import model_findings
from genmetrics.pretrained.own_text import _against, cut_passages

WORDS = ["<s>", "a", "cat", "sat", "on", "the", "mat."]


def save(folder, model):
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(WORDS)}, "a"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, bos_token="<s>").save_pretrained(folder)
    model.save_pretrained(folder)
    return folder


def test_a_wrecked_model_loses_by_the_librarys_own_loss(tmp_path, rng):
    (tmp_path / "text.txt").write_text(text := " ".join(rng.choice(WORDS[1:], 900)))
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=7, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
    model = transformers.GPT2LMHeadModel(config).eval()
    models = {"sound": save(tmp_path / "sound", model)}
    passages = [torch.tensor([[0, *map(WORDS.index, passage.split())]]) for passage in cut_passages(text)]
    expected = sum(model(ids, labels=ids).loss.item() * (ids.numel() - 1) for ids in passages) / 900
    model.transformer.ln_f.weight.data *= 50
    models["wrecked"] = save(tmp_path / "wrecked", model)
    model.save_pretrained(tmp_path / "bare")

    found = score_text(models | {"bare": tmp_path / "bare", "array": np.eye(12)}, tmp_path / "text.txt")
    assert found["loss"]["sound"] == pytest.approx(expected, rel=1e-4)
    assert found["difference"]["wrecked"] == pytest.approx(found["loss"]["wrecked"] / expected - 1, rel=1e-3)
    assert "tokenizer" in found["note"]["bare"] and found["loss"][2:].isna().all()
    leads = [lead for lead, _ in model_findings({}, {}, found)]
    assert leads[0] == "sound predicts your text better." and len(leads) == 3


def test_the_interval_covers_the_true_ratio(rng):
    covered = 0
    for _ in range(300):
        first = rng.uniform(100, 500, 12)
        found = _against(first, first * rng.normal(1.1, 0.05, 12))
        covered += found["low"] < 0.1 < found["high"]
    assert 0.9 < covered / 300 < 0.99


@pytest.mark.parametrize("piece", ["One sentence ends here. ", "no stops at all ", "没有空格，", "a line\n"])
def test_passages_lose_no_text_and_stay_short(piece):
    text = piece * 700
    passages = cut_passages(text)
    assert max(map(len, passages)) <= 500 and "".join("".join(passages).split()) == "".join(text.split())
    assert len(cut_passages(text * 30)) == 100


def test_a_file_without_text(tmp_path):
    (tmp_path / "empty.txt").write_text(" \n...\n")
    for name, message in (("empty.txt", "no text"), ("gone.txt", "Cannot read")):
        with pytest.raises(InputError, match=message):
            score_text({"model": "never/opened"}, tmp_path / name)


def test_a_tokenizer_that_throws_text_away_wins_nothing(tmp_path):
    """Both models guess uniformly, so the one that sees fewer tokens would have the smaller total loss."""
    (tmp_path / "text.txt").write_text("a cat sat on the mat. " * 150)
    config = transformers.GPT2Config(vocab_size=20, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
    model = transformers.GPT2LMHeadModel(config)
    model.transformer.ln_f.weight.data.zero_()
    for name, letters in {"whole": "acstonhem. ", "renumbered": " .mehnotsca", "lossy": "act "}.items():
        raw = tokenizers.Tokenizer(tokenizers.models.BPE({one: i for i, one in enumerate(["<s>", *letters])}, []))
        raw.decoder = tokenizers.decoders.Fuse()
        transformers.PreTrainedTokenizerFast(tokenizer_object=raw, bos_token="<s>").save_pretrained(tmp_path / name)
        model.save_pretrained(tmp_path / name)
    found = score_text({name: tmp_path / name for name in ("whole", "renumbered", "lossy")}, tmp_path / "text.txt")
    assert found["difference"]["renumbered"] == pytest.approx(0, abs=1e-6)
    assert np.isnan(found["difference"]["lossy"]) and "loses some of the text" in found["note"]["lossy"]
