import itertools

import numpy as np
import plain
import pytest
import torch

from genmetrics.translation import training
from genmetrics.translation.backprop import backpropagate
from genmetrics.translation.decoding import translate
from genmetrics.translation.model import Transformer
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


@pytest.mark.parametrize("with_dropout", [False, True])
def test_the_handwritten_gradient_is_autograds(model, pairs, with_dropout):
    def dropout():
        """Masks that vary along the width alone, and so are the same with and without padding."""
        rng = np.random.default_rng(0)
        return (
            (lambda x: torch.tensor(2.0 * (rng.random(24) < 0.5)).float().expand(x.shape).clone())
            if with_dropout
            else None
        )

    batch = next(pairs.batches(np.arange(40, 60), 1000))
    (flat,) = training.adam(model).param_groups[0]["params"]
    to_kink = []
    for layer in (*model.encoder, *model.decoder):
        layer.feed_forward.up.register_forward_hook(lambda _, __, output: to_kink.append(output.abs().min().item()))
    expected_loss = training.autograd_step(model, batch, dropout(), 0.1, "float32")
    assert min(to_kink) > 3e-6, "choose other pairs: rounding decides the slope of a ReLU this close to zero"
    expected = flat.grad.clone()
    for parameter in model.parameters():
        parameter.grad.fill_(float("nan"))
    torch.testing.assert_close(backpropagate(model, batch, dropout(), 0.1), expected_loss)
    torch.testing.assert_close(flat.grad, expected, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("bfloat16", 0.3)])
def test_training_follows_a_plain_loop(model, pairs, precision, tolerance):
    peer, batches = plain.PlainTransformer(model.state_dict(), 3), 3 * list(pairs.batches(np.arange(60), 150))
    inputs = batches[0][0]
    start = model(inputs).detach()
    plain.train(peer, torch.optim.Adam(peer.parameters(), betas=(0.9, 0.98), eps=1e-9), batches, itertools.repeat(2e-3))
    training.train_epoch(model, training.adam(model), batches, itertools.repeat(2e-3), None, 0.1, precision)
    expected = peer(*inputs)[inputs.prefix != PAD]
    assert (model(inputs) - expected).norm() < tolerance * (start - expected).norm()


def test_cached_decoding_equals_plain_decoding(model, pairs):
    batches = 10 * list(pairs.batches(np.arange(60), 150))
    training.train_epoch(model, training.adam(model), batches, itertools.repeat(3e-3), None, 0.1)
    peer, indices = plain.PlainTransformer(model.state_dict(), 3).eval(), np.arange(40)
    for end_bias in (0, -100):  # sentences that end at different steps, and ones that never end
        for one in (model, peer):
            one.output.bias.data[END] += end_bias
        indices = indices[:8] if end_bias else indices
        expected = [peer.translate(pairs.source.padded(np.array([i]))[:, 0].tolist()) for i in indices]
        assert len(set(map(len, expected))) > 3
        assert translate(model, pairs.source, indices) == expected


def test_dropout_keeps_the_mean(rng):
    mask = training.dropout_masks(0.1, rng)(torch.empty(1001, 301))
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
