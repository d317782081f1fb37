import copy
import itertools
import math

import numpy as np
import peft
import pytest
import torch
import transformers
from torch import nn
from torch.nn.utils import prune

from genmetrics import InputError, measure
from genmetrics.analysis.measure import NAMES
from genmetrics.analysis.running import pacbayes
from genmetrics.analysis.running.margins import call_model, check_shifted
from genmetrics.analysis.running.path_norm import path_norm


@pytest.fixture
def classifier():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(12, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.5), nn.Linear(16, 10))
    inputs = torch.randn(200, 12)
    return model, [(inputs, inputs[:, :10].argmax(1))]


def test_path_norm_is_the_sum_over_paths():
    torch.manual_seed(0)
    sizes = [3, 4, 2, 3]
    layers = [nn.Linear(a, b) for a, b in itertools.pairwise(sizes)]
    total = 0.0
    for start in range(4):  # a path starts at an input, or at the bias of a unit
        for units in itertools.product(*map(range, sizes[start:])):
            edges = [
                layer.weight[b, a].item()
                for layer, (a, b) in zip(layers[start:], itertools.pairwise(units), strict=True)
            ]
            total += math.prod(edges + ([layers[start - 1].bias[units[0]].item()] if start else [])) ** 2
    model = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    assert path_norm(model, torch.randn(5, 3), call_model) == pytest.approx(total, rel=1e-12)


def test_a_layer_norm_is_its_squared_gain_and_bias():
    norm = nn.LayerNorm(4)
    nn.init.constant_(norm.weight, 3), nn.init.constant_(norm.bias, 2)
    assert path_norm(norm, torch.randn(2, 4), call_model) == 4 * (9 + 4)


@pytest.mark.parametrize("start", [1e-5, 0.01, 30])
@pytest.mark.parametrize("magnitude", [False, True])
def test_sigma_on_a_quadratic_loss(magnitude, start):
    torch.manual_seed(0)
    weight = torch.randn(300, 300)
    centre, curvature = weight.clone(), 0.01
    found = pacbayes.find_sigma(
        [weight], lambda: curvature / 2 * float(((weight - centre) ** 2).sum()), 0, magnitude, start, 3
    )
    variance = 1 / (curvature * weight.numel())  # per weight, for a rise of a half
    assert found == pytest.approx(
        ((variance - 1e-6) / float((centre**2).mean()) if magnitude else variance) ** 0.5, rel=0.005
    )
    assert torch.equal(weight, centre)


@pytest.mark.parametrize("start", [1e-4, 0.1, 50])
@pytest.mark.parametrize(
    ("rise", "root"),
    [
        (lambda s: math.log1p(100 * s**2), (math.expm1(0.5) / 100) ** 0.5),
        (lambda s: s**4 - 0.1, 0.6**0.25),
        (lambda s: math.nan if s > 0.3 else 2 * s, 0.25),
        (lambda s: 0.4 * math.tanh(s), math.nan),
        (lambda s: 0.6 + s, math.nan),
    ],
)
def test_the_search(rise, root, start):
    assert pacbayes.solve(rise, start) == pytest.approx(root, rel=2e-3, nan_ok=True)


def test_margins_by_hand_and_padding_is_ignored(classifier):
    model, [(inputs, targets)] = classifier
    logits = model.eval()(inputs).detach().numpy()
    margins = [row[y] - np.delete(row, y).max() for row, y in zip(logits, targets, strict=True)]
    found = measure(model, [(inputs, targets)])
    assert found["margin"] == pytest.approx(np.percentile(margins, 10), rel=1e-5)
    padded = [(torch.cat([inputs, 100 * inputs]), torch.cat([targets, torch.full_like(targets, -100)]))]
    assert list(measure(model, padded)) == pytest.approx(list(found), rel=1e-3, nan_ok=True)


def test_measuring_leaves_the_model_and_the_random_state_alone(classifier):
    model, [(inputs, targets)] = classifier
    model[1].eval()
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(inputs, targets), 50, shuffle=True)
    weights, random = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    found = measure(model, loader, init={name: 0.9 * tensor for name, tensor in weights.items()}, samples=200)
    assert found[NAMES].notna().all() and not found.attrs["notes"]
    assert torch.equal(torch.get_rng_state(), random)
    assert all(torch.equal(tensor, weights[name]) for name, tensor in model.state_dict().items())
    assert (model.training, model[1].training, model[3].training) == (True, False, True)


def test_every_nan_has_a_reason(classifier):
    model, batches = classifier
    assert measure(model, batches).attrs["notes"] == {
        "pacbayes_orig": "needs samples",
        **dict.fromkeys(["pacbayes_init", "pacbayes_mag_init", "pacbayes_mag_orig"], "needs init"),
    }
    bounded = measure(model, batches, lambda model, inputs: model(inputs).tanh() / 10, samples=200)
    assert math.isnan(bounded["sigma"]) and "no noise level" in bounded.attrs["notes"]["pacbayes_flatness"]


def test_a_transformers_model():
    torch.manual_seed(0)
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=30, n_embd=16, n_head=2, n_layer=1))
    tokens = torch.randint(30, (8, 9))
    batches = [({"input_ids": tokens[:, :-1]}, tokens[:, 1:])]
    found = measure(model, batches, lambda model, inputs: model(**inputs).logits, samples=8)
    assert found["train_loss"] == pytest.approx(model.eval()(tokens, labels=tokens).loss.item(), rel=1e-5)
    assert found[["path_norm", "pacbayes_orig", "inverse_margin"]].notna().all()


def test_bad_batches(classifier):
    model, [(inputs, targets)] = classifier
    for batches, message in (
        ([], "at least one pair"),
        ([(inputs, targets[:5])], "one more axis"),
        ([(inputs, targets - 1)], "-100"),
    ):
        with pytest.raises(InputError, match=message):
            measure(model, batches)


def causal(kind, **more):
    torch.manual_seed(0)
    sizes = {"vocab_size": 30, "hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "pad_token_id": 0}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 8}
    config = transformers.AutoConfig.for_model(kind, **sizes, **heads, **more)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def logits_of(model, inputs):
    return (model(**inputs) if isinstance(inputs, dict) else model(inputs)).logits


def test_gemma_has_the_path_norm_of_the_llama_with_its_gains():
    gemma, llama = causal("gemma"), causal("llama", hidden_act="gelu_pytorch_tanh")
    for parameter in gemma.parameters():
        nn.init.normal_(parameter, std=0.3)
    llama.load_state_dict({name: value + ("norm" in name) for name, value in gemma.state_dict().items()})
    tokens = torch.ones(2, 3, dtype=int)
    assert path_norm(gemma, tokens, logits_of) == pytest.approx(path_norm(llama, tokens, logits_of), rel=1e-5)


class OwnNorm(nn.Module):
    """Over the channels of an image, with other names, an offset and the unbiased deviation."""

    def __init__(self, offset):
        super().__init__()
        self.offset, self.g, self.b = offset, nn.Parameter(torch.randn(3, 1, 1)), nn.Parameter(torch.randn(3, 1, 1))

    def forward(self, x):
        return (self.offset + self.g) * (x - x.mean(1, True)) / (x.std(1, keepdim=True) + 1e-6) + self.b


@pytest.mark.parametrize("offset", [0, 1])
def test_any_norm_is_its_squared_gain_and_bias(offset):
    norm = OwnNorm(offset)
    expected = 2 * 5 * ((offset + norm.g) ** 2 + norm.b**2).sum().item()
    assert path_norm(norm, torch.randn(4, 3, 2, 5), call_model) == pytest.approx(expected, rel=1e-5)


def test_a_mixture_of_equal_experts_has_the_path_norm_of_one():
    """With weights so large that the router's scores are past float32."""
    mixtral, llama = causal("mixtral", num_local_experts=4), causal("llama")
    with torch.no_grad():
        for parameter in llama.parameters():
            parameter.normal_(std=100)
        mixtral.load_state_dict(llama.state_dict(), strict=False)
        for sparse, dense in zip(mixtral.model.layers, llama.model.layers, strict=True):
            sparse.mlp.experts.gate_up_proj[:] = torch.cat([dense.mlp.gate_proj.weight, dense.mlp.up_proj.weight])
            sparse.mlp.experts.down_proj[:] = dense.mlp.down_proj.weight
    tokens, kernel = torch.ones(2, 3, dtype=int), mixtral.config._experts_implementation
    expected = path_norm(llama, tokens, logits_of)
    assert 1e100 < expected < math.inf and path_norm(mixtral, tokens, logits_of) == pytest.approx(expected)
    assert mixtral.config._experts_implementation == kernel


def test_capped_logits_do_not_cap_the_path_norm():
    capped, free = causal("gemma2", initializer_range=1.0), causal("gemma2", final_logit_softcapping=None)
    free.load_state_dict(capped.state_dict())
    tokens = torch.ones(1, 2, dtype=int)
    assert path_norm(capped, tokens, logits_of) == path_norm(free, tokens, logits_of) > 30 * 30


def test_a_path_norm_that_cannot_be_had_gives_its_reason():
    model, tokens = causal("gpt2"), torch.randint(30, (4, 6))

    def picky(model, inputs):
        assert inputs.shape[1] > 1, "too short"
        return model(inputs).logits

    for logits, reason in ((picky, "too short"), (lambda _, x: model(x).logits, "the model that it is given")):
        found = measure(model, [(tokens[:, :-1], tokens[:, 1:])], logits, draws=1)
        assert reason in found.attrs["notes"]["path_norm"] and np.isfinite(found["margin"])


@pytest.mark.parametrize("form", ["tensor", "dict", "padded"])
def test_unshifted_labels_are_refused(form):
    tokens = torch.randint(1, 30, (4, 6), generator=torch.Generator().manual_seed(0))
    mask = (torch.arange(6) < torch.tensor([[6], [3], [5], [4]])).long()
    labels = tokens.masked_fill(mask == 0, -100) if form == "padded" else tokens
    inputs = tokens if form == "tensor" else {"input_ids": tokens, "attention_mask": mask, "labels": labels}
    with pytest.raises(InputError, match="shift"):
        measure(causal("llama"), [(inputs, labels)], logits_of)


def test_inputs_may_equal_the_targets_where_something_shifts():
    model, tokens = causal("llama"), torch.randint(1, 30, (4, 6))
    labels = tokens.index_fill(1, torch.tensor(0), -100)
    found = measure(model, [(tokens, labels)], lambda model, x: model(x).logits.roll(1, 1), draws=1)
    assert found["train_loss"] == pytest.approx(model(tokens, labels=tokens).loss.item(), rel=1e-5)

    config = transformers.T5Config(vocab_size=30, d_model=16, d_kv=8, d_ff=20, num_layers=1, decoder_start_token_id=0)
    copier = transformers.T5ForConditionalGeneration(config).eval()
    for inputs in (
        {"input_ids": tokens, "decoder_input_ids": tokens.roll(1, 1)},
        {"input_ids": tokens - 1, "labels": tokens},
    ):
        check_shifted(copier, [(inputs, tokens)], logits_of)
    with pytest.raises(InputError, match="shift"):
        check_shifted(copier, [({"input_ids": tokens - 1, "decoder_input_ids": tokens}, tokens)], logits_of)


def with_lora(model):
    return peft.inject_adapter_in_model(peft.LoraConfig(r=2, target_modules=["0"], init_lora_weights=False), model)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "split",
    [
        lambda model: prune.l1_unstructured(model[0], "weight", 0.5),
        lambda model: nn.utils.weight_norm(model[0]),
        lambda model: nn.utils.spectral_norm(model[0]),
        lambda model: nn.utils.parametrizations.weight_norm(model[0]),
        lambda model: nn.utils.parametrizations.spectral_norm(model[0]),
        with_lora,
    ],
)
def test_a_weight_in_parts_is_measured_as_the_matrix_that_it_makes(classifier, split):
    model, batches = classifier
    plain = copy.deepcopy(model)
    split(model)
    model(batches[0][0])  # spectral norms take a step
    plain[1].load_state_dict(model[1].state_dict())
    plain[0].weight.data = (model.eval()[0](torch.eye(12)) - plain[0].bias).detach().T.contiguous()
    before = model(batches[0][0])
    names = ["path_norm", "sigma", "sigma_mag", "margin"]
    assert list(measure(model, batches)[names]) == pytest.approx(list(measure(plain, batches)[names]), rel=2e-3)
    assert torch.equal(model(batches[0][0]), before)


def test_every_metric_of_a_mixture_of_experts():
    model, tokens = causal("mixtral", num_local_experts=4), torch.randint(30, (4, 6))
    found = measure(model, [(tokens[:, :-1], tokens[:, 1:])], logits_of, init=model.state_dict(), samples=4, draws=1)
    assert found[NAMES].notna().all()
