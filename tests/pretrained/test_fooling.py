import numpy as np
import pytest
import torch
import transformers

from genmetrics import analyze
from genmetrics.pretrained.blocks import all_heads, blocks, product_eigenvalues
from genmetrics.pretrained.edits import EDITS

TOKENS = torch.arange(24).view(2, 12)
SIZES = {"vocab_size": 30, "hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 4}
MORE = {"gpt2": {}, "gpt_neox": {"intermediate_size": 40}, "llama": {"intermediate_size": 40, "num_key_value_heads": 2}}


def trained_looking(model):
    torch.manual_seed(0)
    for name, parameter in model.named_parameters():
        parameter.data.normal_(float(parameter.ndim == 1 and "bias" not in name), 0.2)
    return model.double().eval().requires_grad_(False)


@pytest.fixture(params=MORE)
def model(request):
    config = transformers.AutoConfig.for_model(request.param, **SIZES, **MORE[request.param])
    return trained_looking(transformers.AutoModelForCausalLM.from_config(config))


def state(model):
    spectra = np.concatenate(list(analyze(model, metrics="param_norm").spectra.values()))
    return model(TOKENS).logits, spectra, torch.cat([product_eigenvalues(heads) for heads in all_heads(model)])


@pytest.mark.parametrize("name", [name for name in EDITS if name != "none"])
def test_each_edit_keeps_what_it_says_and_moves_the_rest(model, name):
    edit, before = EDITS[name], state(model)
    edit.apply(blocks(model), edit.strengths[-1], torch.Generator().manual_seed(0))
    function, spectra, products = (np.allclose(a, b, 1e-4, 1e-5) for a, b in zip(before, state(model), strict=True))
    idle = name == "spread units" and model.config.model_type != "llama"
    assert (function, spectra) == (edit.keeps == "function", edit.keeps == "spectra" or idle)
    assert products or not function


def test_damage_has_the_stated_strength(model):
    def damaged(name, strength):
        before = blocks(model)[0].matrices[-1].clone()
        EDITS[name].apply(blocks(model), strength, torch.Generator().manual_seed(0))
        return before, blocks(model)[0].matrices[-1]

    before, after = damaged("noise", 0.4)
    assert (after - before).norm() / before.norm() == pytest.approx(0.4, rel=0.1)
    before, after = damaged("prune", 0.3)
    assert (after == 0).double().mean() == pytest.approx(0.3, abs=0.01)
    assert before[after == 0].abs().max() < after[after != 0].abs().min()
    assert max(len(row.unique()) for row in damaged("round", 3)[1]) == 7


@pytest.mark.parametrize(("kind", "stack", "attention", "norm", "out"), [
    ("gpt2", "transformer.h", "attn", "ln_1", "c_proj"),
    ("gpt_neox", "gpt_neox.layers", "attention", "input_layernorm", "dense"),
    ("llama", "model.layers", "self_attn", "input_layernorm", "o_proj"),
])  # fmt: skip
def test_a_product_is_the_linear_map_of_a_head_that_attends_to_one_token(kind, stack, attention, norm, out):
    config = transformers.AutoConfig.for_model(kind, **SIZES, **MORE[kind])
    model = trained_looking(transformers.AutoModelForCausalLM.from_config(config))
    block, seen = model.get_submodule(stack)[0], []
    gain, projection = getattr(block, norm).weight, getattr(getattr(block, attention), out)
    centre = torch.eye(24).double() - (kind != "llama") / 24
    inputs = torch.cat([torch.zeros(1, 24), centre * gain])[:, None]
    getattr(block, norm).register_forward_hook(lambda *_: inputs)
    hook = projection.register_forward_pre_hook(lambda _, given: seen.append(given[0][:, 0]))
    model(torch.zeros(25, 1, dtype=int))
    hook.remove()
    for head, found in enumerate(product_eigenvalues(all_heads(model)[0])):
        outputs = projection(seen[0] * (torch.arange(24) // 6 == head))
        expected = torch.linalg.svdvals((outputs[1:] - outputs[0]) @ centre)[:6].flip(0) ** 2
        np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_t5s_cross_attention_reads_the_encoders_last_norm():
    config = transformers.T5Config(vocab_size=30, d_model=16, d_kv=4, d_ff=20, num_layers=1, num_heads=3)
    model = trained_looking(transformers.T5ForConditionalGeneration(config))
    cross, layers = model.decoder.block[0].layer[1].EncDecAttention, all_heads(model)
    product = cross.o.weight[:, 4:8] @ cross.v.weight[4:8] @ model.encoder.final_layer_norm.weight.diag()
    assert len(layers) == 3
    np.testing.assert_allclose(product_eigenvalues(layers[2])[1], torch.linalg.svdvals(product)[:4].flip(0) ** 2)
