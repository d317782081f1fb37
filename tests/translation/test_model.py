import copy
import itertools
from functools import partial

import numpy as np
import plain
import pytest
import torch

from genmetrics.translation import training
from genmetrics.translation.decoding import translate
from genmetrics.translation.model import FeedForward, Transformer, no_dropout
from genmetrics.translation.tokens import END, PAD, Bitext, Sentences, group_by_length

pytestmark = pytest.mark.filterwarnings("ignore:enable_nested_tensor")


@pytest.fixture
def pairs(rng):
    def sentences():
        rows = [[*rng.integers(4, 30, rng.integers(1, 12)), END] for _ in range(60)]
        return Sentences(np.concatenate(rows), np.cumsum([0, *map(len, rows)]))

    return Bitext(sentences(), sentences())


@pytest.fixture
def model():
    model = Transformer((30, 31), width=24, depth=2, heads=3)
    generator = torch.Generator().manual_seed(1)
    for parameter in model.parameters():  # biases and gains must matter too
        parameter.data += 0.1 * torch.randn(parameter.shape, generator=generator)
    return model


def test_logits_equal_nn_transformers(model, pairs):
    inputs, _ = next(pairs.batches(np.arange(60), 1000))
    expected = plain.PlainTransformer(model.state_dict(), 3)(*inputs)[inputs.prefix != PAD]
    torch.testing.assert_close(model(inputs), expected, atol=1e-4, rtol=1e-4)


def test_an_edit_to_the_model_reaches_training_and_decoding(model, pairs, monkeypatch):
    before, up = translate(model, pairs.source, np.arange(20)), model.decoder[0].feed_forward.up.weight.detach().clone()
    monkeypatch.setattr(FeedForward, "forward", lambda self, x: 0 * x)
    assert translate(model, pairs.source, np.arange(20)) != before
    training.train_epoch(model, training.optimizers(model), pairs.batches(np.arange(60), 150), [0.1], no_dropout, 0.1)
    assert torch.equal(model.decoder[0].feed_forward.up.weight, up)


@pytest.mark.parametrize("kind", ["adam", "muon"])
def test_decay_and_muon_follow_torchs_optimisers(model, pairs, kind):
    peer, batches = copy.deepcopy(model), list(pairs.batches(np.arange(60), 150))
    start = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    outer = [peer.source_embedding.weight, peer.target_embedding.weight, peer.output.weight]
    inner = [p for name, p in peer.named_parameters() if p.ndim == 2 and name.startswith(("encoder", "decoder"))]
    adamw = partial(torch.optim.AdamW, lr=3e-3, betas=(0.9, 0.98), eps=1e-9)
    muon = partial(torch.optim.Muon, lr=3e-3, adjust_lr_fn="match_rms_adamw")
    steps = [
        adamw(outer, weight_decay=2),
        (muon if kind == "muon" else adamw)(inner, weight_decay=2),
        adamw([p for p in peer.parameters() if p.ndim == 1], weight_decay=0),
    ]
    for inputs, labels in batches:
        peer.zero_grad()
        torch.nn.functional.cross_entropy(peer(inputs), labels, label_smoothing=0.1).backward()
        for optimizer in steps:
            optimizer.step()
    training.train_epoch(model, training.optimizers(model, kind, 2), batches, itertools.repeat(3e-3), no_dropout, 0.1)
    ours, theirs = (torch.nn.utils.parameters_to_vector(one.parameters()) for one in (model, peer))
    assert (ours - theirs).norm() < (0.03 if kind == "muon" else 1e-3) * (theirs - start).norm()  # Muon is in bfloat16


def test_the_initial_scale_multiplies_the_matrices_alone():
    plain_start, scaled = (Transformer((30, 31), 24, 1, 3, init_scale=scale).state_dict() for scale in (1, 0.3))
    for name, tensor in plain_start.items():
        assert torch.equal(scaled[name], 0.3 * tensor if tensor.ndim == 2 else tensor)


def test_padding_takes_no_random_bits():
    tokens = torch.tensor([[5, 5, 5], [5, PAD, 5], [PAD, PAD, 5]])
    padded, packed = (
        training.dropout_masks(0.5, np.random.default_rng(0))(side)(torch.ones(*side.shape, 16))
        for side in (tokens, torch.ones(6, 1))
    )
    assert torch.equal(padded[tokens != PAD], packed[:, 0])


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("bfloat16", 0.3)])
def test_training_follows_a_plain_loop(model, pairs, precision, tolerance):
    peer, batches = plain.PlainTransformer(model.state_dict(), 3), 3 * list(pairs.batches(np.arange(60), 150))
    inputs = batches[0][0]
    start = model(inputs).detach()
    plain.train(peer, torch.optim.Adam(peer.parameters(), betas=(0.9, 0.98), eps=1e-9), batches, itertools.repeat(2e-3))
    training.train_epoch(model, training.optimizers(model), batches, itertools.repeat(2e-3), no_dropout, 0.1, precision)
    expected = peer(*inputs)[inputs.prefix != PAD]
    assert (model(inputs) - expected).norm() < tolerance * (start - expected).norm()


def test_cached_decoding_equals_plain_decoding(model, pairs):
    batches = 10 * list(pairs.batches(np.arange(60), 150))
    training.train_epoch(model, training.optimizers(model), batches, itertools.repeat(3e-3), no_dropout, 0.1)
    peer, indices = plain.PlainTransformer(model.state_dict(), 3).eval(), np.arange(40)
    for end_bias in (0, -100):  # sentences that end at different steps, and ones that never end
        for one in (model, peer):
            one.output.bias.data[END] += end_bias
        indices = indices[:8] if end_bias else indices
        expected = [peer.translate(pairs.source.padded(np.array([i]))[:, 0].tolist()) for i in indices]
        assert len(set(map(len, expected))) > 3
        assert translate(model, pairs.source, indices) == expected


def test_dropout_keeps_the_mean(rng):
    mask = training.dropout_masks(0.1, rng)(torch.ones(91, 11))(torch.ones(91, 11, 301))
    assert (float((mask == 0).float().mean()), float(mask.mean())) == pytest.approx((0.1, 1), abs=0.002)


def test_the_schedule_peaks_at_the_end_of_warm_up():
    rates = [training.learning_rate(step, 64, 400, 0.5) for step in (200, 400, 1600)]
    assert rates == pytest.approx([0.5 / 320, 0.5 / 160, 0.5 / 320])


@pytest.mark.parametrize("seed", range(5))
def test_batches_hold_every_pair_once_within_the_budget(seed):
    lengths = np.random.default_rng(seed).integers(1, 130, 300)
    groups = group_by_length(lengths, 100)
    assert sorted(np.concatenate(groups)) == list(range(300))
    assert all(len(group) * lengths[group].max() <= 100 or len(group) == 1 for group in groups)
