"""Layouts, against what each model computes with its tensors, and a module against the folder that it saves."""

import gguf
import numpy as np
import pytest
import torch
import transformers
from torch import nn

from genmetrics import InputError, analyze
from genmetrics.weights.matrices import load_weights
from genmetrics.weights.pairing import match_initial

SIZES = {"vocab_size": 50, "hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 4, "pad_token_id": 0}
DENSE = SIZES | {"intermediate_size": 20}
GROUPED = DENSE | {"num_key_value_heads": 2}
EXPERTS = GROUPED | {"num_local_experts": 3, "num_experts_per_tok": 2}
SEQUENCES = SIZES | {"decoder_layers": 1, "decoder_attention_heads": 4, "encoder_ffn_dim": 20, "decoder_ffn_dim": 20}
IMAGES = DENSE | {"image_size": 16, "patch_size": 4}
CAUSAL, MASKED, SEQ2SEQ = "AutoModelForCausalLM", "AutoModelForMaskedLM", "AutoModelForSeq2SeqLM"
DBRX = {
    "d_model": 48,
    "n_heads": 4,
    "n_layers": 1,
    "vocab_size": 50,
    "attn_config": {"kv_n_heads": 2, "rope_theta": 1e4, "clip_qkv": 8.0},
    "ffn_config": {"hidden_size": 48, "ffn_hidden_size": 20, "moe_num_experts": 3, "moe_top_k": 2},
}
# The class, the settings, and how many matrices one block and its embeddings have, counted from the architecture.
MODELS = {
    "llama": (CAUSAL, GROUPED, 9),
    "gemma": (CAUSAL, GROUPED | {"head_dim": 12}, 8),
    "gemma3_text": (CAUSAL, GROUPED | {"head_dim": 12}, 8),
    "phi3": (CAUSAL, GROUPED, 9),
    "glm": (CAUSAL, GROUPED | {"head_dim": 12}, 9),
    "gpt2": (CAUSAL, SIZES, 8),
    "gpt2 with cross-attention": (CAUSAL, SIZES | {"add_cross_attention": True}, 12),
    "gpt_neox": (CAUSAL, DENSE, 8),
    "gpt_neox tied": (CAUSAL, DENSE | {"tie_word_embeddings": True}, 7),
    "gpt_bigcode": (CAUSAL, SIZES | {"multi_query": True}, 8),
    "gpt_bigcode with all heads": (CAUSAL, SIZES | {"multi_query": False}, 8),
    "codegen": (CAUSAL, SIZES | {"rotary_dim": 4}, 8),
    "bloom": (CAUSAL, SIZES, 7),
    "mpt": (CAUSAL, SIZES, 7),
    "falcon": (CAUSAL, SIZES, 7),
    "falcon with all heads": (CAUSAL, SIZES | {"multi_query": False}, 7),
    "falcon with groups": (CAUSAL, SIZES | {"new_decoder_architecture": True, "num_kv_heads": 2}, 7),
    "opt": (CAUSAL, SIZES | {"ffn_dim": 20, "word_embed_proj_dim": 48}, 8),
    "mixtral": (CAUSAL, EXPERTS, 15),
    "qwen3_moe": (CAUSAL, GROUPED | {"num_experts": 12, "num_experts_per_tok": 2, "moe_intermediate_size": 16}, 43),
    "granite": (CAUSAL, GROUPED, 9),
    "granitemoe": (CAUSAL, EXPERTS, 15),
    "gpt_oss": (CAUSAL, EXPERTS | {"head_dim": 12}, 15),
    "llama4_text": (CAUSAL, EXPERTS | {"head_dim": 12, "intermediate_size_mlp": 20}, 18),
    "dbrx": (CAUSAL, DBRX, 15),
    "bert": (MASKED, DENSE, 9),
    "deberta": (MASKED, DENSE, 9),
    "deberta-v2": (MASKED, DENSE, 9),
    "modernbert": (MASKED, DENSE, 9),
    "nomic_bert": (MASKED, DENSE, 9),
    "xlnet": ("AutoModel", {"vocab_size": 50, "d_model": 48, "n_layer": 1, "n_head": 4, "d_inner": 20}, 8),
    "t5": (SEQ2SEQ, SIZES | {"d_ff": 20, "d_kv": 12, "num_decoder_layers": 1}, 17),
    "bart": (SEQ2SEQ, SEQUENCES, 19),
    "marian": (SEQ2SEQ, SEQUENCES | {"decoder_start_token_id": 0}, 17),
    "prophetnet": (
        SEQ2SEQ,
        {
            "vocab_size": 50,
            "hidden_size": 48,
            "num_encoder_layers": 1,
            "num_decoder_layers": 1,
            "encoder_ffn_dim": 20,
            "decoder_ffn_dim": 20,
        },
        20,
    ),
    "vit": ("AutoModelForImageClassification", IMAGES, 7),
    "dinov2": ("AutoModel", IMAGES | {"use_swiglu_ffn": True}, 8),
}


def build(case, **extra):
    torch.manual_seed(0)
    auto, settings, _ = MODELS[case]
    config = transformers.AutoConfig.for_model(case.split()[0], **settings | extra)
    return getattr(transformers, auto).from_config(config).eval()


def values(source):
    return {matrix.name: matrix.read() for matrix in load_weights(source).matrices}


def ending(found, suffix):
    (match,) = [value for name, value in found.items() if name.endswith(suffix)]
    return torch.tensor(match)


@pytest.mark.parametrize("case", MODELS)
def test_a_module_equals_the_folder_that_it_saves(case, tmp_path):
    model = build(case)
    model.save_pretrained(tmp_path)
    live, saved, state = load_weights(model), load_weights(tmp_path), model.state_dict()
    assert [(m.name, m.shape, m.note) for m in live.matrices] == [(m.name, m.shape, "") for m in saved.matrices]
    assert len(live.matrices) == MODELS[case][2] and live.parameters == saved.parameters
    assert all(matrix.parameters and set(matrix.parameters) <= set(state) for matrix in live.matrices)
    bare = [] if case == "dbrx" else [(load_weights(state), model)]  # its experts need its settings
    for weights, init in ((live, tmp_path), (saved, model), (live, state), *bare):
        for matrix, start in zip(weights.matrices, match_initial(weights, init).values(), strict=True):
            assert np.array_equal(matrix.read(), start.read()), matrix.name


@pytest.mark.parametrize(
    "case", [case for case in MODELS if case.split()[0] in "gpt_neox bloom phi3 falcon gpt_bigcode mpt dbrx codegen"]
)
def test_fused_layouts_give_the_keys_and_values_that_the_model_caches(case):
    model, seen = build(case), []
    parts = {matrix.name.rpartition(".")[2]: matrix for matrix in load_weights(model).matrices}
    fused = model.get_submodule(parts["key"].parameters[0].removesuffix(".weight"))
    fused.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach().numpy().ravel()))
    cached = model(torch.tensor([[3]]), use_cache=True).past_key_values.layers[0]  # no rotation at position 0
    for role, tensor in (("key", cached.keys), ("value", cached.values)):
        heads = tensor[0, :, 0].detach().numpy()
        distinct = heads[:: len(heads) * 12 // parts[role].shape[0]]
        assert parts[role].read() @ seen[0] == pytest.approx(distinct.ravel(), abs=1e-5)


@pytest.mark.parametrize(
    ("case", "path"), [("deberta", "deberta.encoder.layer.0.attention.self"), ("modernbert", "model.layers.0.attn")]
)
def test_an_encoder_with_one_token_puts_out_its_value(case, path):
    model, seen = build(case), {}
    attention = model.get_submodule(path)
    next(attention.children()).register_forward_pre_hook(lambda _, inputs: seen.update(x=inputs[0][0, 0]))
    attention.register_forward_hook(lambda *call: seen.update(y=call[2][0][0, 0]))
    model(torch.tensor([[3]]))
    output = getattr(attention, "Wo", nn.Identity())
    torch.testing.assert_close(output(ending(values(model), ".value") @ seen["x"]), seen["y"])


@pytest.mark.parametrize("case", ["phi3", "glm", "modernbert"])
def test_fused_gate_and_up_give_the_output_of_the_layer(case):
    model, x = build(case, initializer_range=0.3), torch.randn(48)
    found, mlp = values(model), model.model.layers[0].mlp
    activation, down = (mlp.act, mlp.Wo) if case == "modernbert" else (mlp.activation_fn, mlp.down_proj)
    torch.testing.assert_close(down(activation(ending(found, ".gate") @ x) * (ending(found, ".up") @ x)), mlp(x))


@pytest.mark.parametrize(
    ("case", "names"),
    [
        ("mixtral", ("2.w1.weight", "2.w3.weight", "2.w2.weight")),
        ("qwen3_moe", ("s.2.gate_proj.weight", "s.2.up_proj.weight", "s.2.down_proj.weight")),
        ("granitemoe", (".2.gate", ".2.up", "output_linear.weight.2")),
        ("dbrx", ("w1.2", "v1.2", "w2.2")),
        ("gpt_oss", (".2.gate", ".2.up", "down_proj.2")),
        ("llama4_text", (".2.gate", ".2.up", "down_proj.2")),
    ],
)
def test_an_experts_matrices_give_its_output(case, names):
    model, x = build(case, initializer_range=0.1), torch.randn(1, 48)
    experts = next(module for name, module in model.named_modules() if name.endswith(".experts"))
    gate, up, down = (ending(values(model), name) for name in names)
    gate, up = x @ gate.T, x @ up.T
    hidden = gate * torch.sigmoid(1.702 * gate) * (up + 1) if case == "gpt_oss" else nn.functional.silu(gate) * up
    with torch.no_grad():
        output = (
            experts(x.repeat(3, 1))[2:] if case == "llama4_text" else experts(x, torch.tensor([[2]]), torch.ones(1, 1))
        )
    torch.testing.assert_close(hidden @ down.T, output.reshape(1, 48))


def test_a_body_saved_without_its_prefix_serves_as_init(tmp_path):
    model = build("gpt2")
    model.transformer.save_pretrained(tmp_path)
    assert analyze(model, init=tmp_path, metrics="fro_dist").summary["fro_dist"] == 0


@pytest.mark.parametrize("case", ["vit", "mixtral"])
def test_a_state_dict_serves_as_init_of_a_folder_with_other_names(case, tmp_path):
    model = build(case)
    model.save_pretrained(tmp_path)
    assert analyze(tmp_path, init=model.state_dict(), metrics="fro_dist").summary["fro_dist"] == 0


def test_wrappers_change_nothing():
    model = build("gpt_neox")
    for wrapped in (nn.DataParallel(model), torch.compile(model, backend="eager")):
        assert list(values(wrapped)) == list(values(model))


@pytest.mark.parametrize(
    ("state", "shapes"),
    [
        ({"mlp.experts.down_proj": (3, 12, 20)}, [(12, 20)] * 3),
        ({"layers.0.moe.w1.weight": (16, 12, 20)}, [(12, 20)] * 16),
        ({"a.bank.weight": (16, 12, 20), "a.bank.bias": (16, 12)}, [(12, 20)] * 16),
        ({"a.bank.weight": (16, 12, 20), "a.router.weight": (16, 20)}, [(12, 20)] * 16 + [(16, 20)]),
        ({"w12": (24, 20), "w13": (24, 20), "w2": (24, 20), "w3": (24, 20)}, [(24, 20)] * 4),
        ({"w12.weight": (24, 20), "w3.weight": (20, 12)}, [(20, 12), (12, 20), (12, 20)]),
        ({"experts.0.conv.weight": (16, 12, 20)}, [(16, 240)]),
        ({"encoder.0.weight": (16, 12, 3)}, [(16, 36)]),
        ({"mlp.0.weight": (16, 12, 20), "mlp.0.bias": (16,)}, [(16, 240)]),
        ({"mlp.c_fc.weight": (20, 12, 1)}, [(20, 12)]),
        ({"blocks.0.attn.W_Q": (3, 20, 12), "blocks.0.attn.W_O": (3, 12, 20)}, [(20, 36), (36, 20)]),
    ],
)
def test_stacks_are_told_from_convolutions_without_settings(state, shapes, rng):
    weights = load_weights({name: rng.normal(size=shape) for name, shape in state.items()})
    assert (
        [matrix.shape for matrix in weights.matrices] == [matrix.read().shape for matrix in weights.matrices] == shapes
    )


@pytest.mark.parametrize("style", ["{}/{}", "{}/{}:0", "params.{}.{}"])
def test_keras_and_flax_kernels_give_torchs_matrices(style, rng):
    """Each kernel is made from a torch weight as the libraries' own converters do it."""
    linear, conv, line = rng.normal(size=(24, 14)), rng.normal(size=(16, 4, 3, 3)), rng.normal(size=(16, 12, 11))
    depthwise = rng.normal(size=(12, 1, 5, 5))
    layers = {
        "dense": (linear.T, (24,), linear),
        "conv2d": (conv.transpose(2, 3, 1, 0), (16,), conv.reshape(16, -1)),
        "conv1d": (line.transpose(2, 1, 0), (16,), line.reshape(16, -1)),
        "depthwise_conv2d": (depthwise.transpose(2, 3, 0, 1), None, depthwise.reshape(12, -1)),
        "attention/query": (linear.T.reshape(14, 2, 12), None, linear),
        "attention/mixer": (linear.T.reshape(14, 2, 12), (2, 12), linear),
        "attention/out": (linear.reshape(2, 12, 14), (14,), linear.T),
    }
    state = {style.format(name, "kernel"): kernel.copy() for name, (kernel, *_) in layers.items()}
    state |= {style.format(name, "bias"): np.zeros(bias) for name, (_, bias, _) in layers.items() if bias}
    found = values(state)
    assert len(found) == len(layers)
    for name, (*_, expected) in layers.items():
        assert np.array_equal(found[style.format(name, "kernel")], expected), name


def test_a_flax_tree_with_scanned_layers_and_a_head(rng):
    stack, head = rng.normal(size=(3, 12, 20)), rng.normal(size=(20, 30))
    found = values({"model": {"blocks": {"kernel": stack, "bias": np.zeros((3, 20))}}, "lm_head": {"kernel": head}})
    assert np.array_equal(found.pop("lm_head.kernel"), head.T)
    assert np.array_equal(list(found.values()), stack.transpose(0, 2, 1))


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("attn/query/kernel", (3, 20, 2, 12)),
        ("mlp/wi/kernel", (20, 3, 30)),
        ("layers.0.w_in", (3, 12, 20)),
        ("encoder.0.weight", (16, 12, 20)),
    ],
)
def test_axes_that_could_be_read_in_several_ways_are_not_guessed_at(name, shape):
    with pytest.raises(InputError, match=f"{name} .nothing says how its axes"):
        load_weights({name: np.ones(shape)})


def write_gguf(path, architecture, tensors, alpha=None, **options):
    writer = gguf.GGUFWriter(path, architecture, **options)
    if alpha:
        writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, alpha)
    writer.add_head_count(4)
    writer.add_head_count_kv(2)
    for name, (data, kind) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.parametrize("kind", ["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q5_1", "MXFP4"])
def test_gguf_is_dequantised_and_cut(kind, rng, tmp_path):
    kind = gguf.GGMLQuantizationType[kind]
    shapes = {
        "blk.0.attn_qkv.weight": (128, 64),
        "blk.0.ffn_up.weight": (40, 64),
        "blk.1.ffn_up_exps.weight": (3, 20, 64),
    }
    packed = {name: gguf.quantize(rng.normal(size=shape).astype("f"), kind) for name, shape in shapes.items()}
    write_gguf(tmp_path / "m.gguf", "phi3", {name: (data, kind) for name, data in packed.items()}, split_max_tensors=2)
    qkv, both, experts = (gguf.dequantize(data, kind) for data in packed.values())
    expected = [qkv[:64], qkv[64:96], qkv[96:], both[:20], both[20:], *experts]
    for found, wanted in zip(values(tmp_path).values(), expected, strict=True):
        assert np.array_equal(found, wanted)


def test_a_gguf_adapter_gives_its_update(rng, tmp_path):
    a, b = rng.normal(size=(4, 16)), rng.normal(size=(20, 4))
    tensors = {"blk.0.attn_q.weight.lora_a": (a, None), "blk.0.attn_q.weight.lora_b": (b, None)}
    write_gguf(tmp_path / "m.gguf", "llama", tensors, alpha=8.0)
    np.testing.assert_allclose(values(tmp_path)["blk.0.attn_q.weight"], 2 * b @ a)


def test_gguf_types_that_the_library_reads_but_cannot_write_or_cannot_read(rng, tmp_path):
    types = gguf.GGMLQuantizationType
    blocks = rng.integers(60, size=(24, gguf.GGML_QUANT_SIZES[types.Q4_K][1]), dtype=np.uint8)
    unknown = np.zeros((12, gguf.GGML_QUANT_SIZES[types.Q8_K][1]), np.uint8)
    write_gguf(tmp_path / "m.gguf", "llama", {"a.weight": (blocks, types.Q4_K), "b.weight": (unknown, types.Q8_K)})
    weights = load_weights(tmp_path / "m.gguf")
    assert np.array_equal(weights.matrices[0].read(), gguf.dequantize(blocks, types.Q4_K))
    assert weights.skipped == [("b.weight", (12, 256), "quantised or packed (Q8_K); dequantise the model first")]
