import gguf
import pytest
import torch
import transformers

from genmetrics import analyze
from genmetrics.translation.model import Transformer
from genmetrics.weights.roles import ROLES, block_of, kind_of, roles_of, stack_of

WIDTH, INNER, VOCABULARY, BLOCKS = 24, 40, 53, 2
ATTENTION = {"query", "key", "value", "attention_output"}
SIZES = {
    "vocab_size decoder_vocab_size": VOCABULARY,
    "hidden_size d_model n_embd emb_dim embedding_size word_embed_proj_dim": WIDTH,
    "intermediate_size moe_intermediate_size shared_expert_intermediate_size d_ff n_inner ffn_dim hidden_dim "
    "encoder_ffn_dim decoder_ffn_dim": INNER,
    "num_hidden_layers num_layers num_decoder_layers encoder_layers decoder_layers": BLOCKS,
    "num_attention_heads num_key_value_heads encoder_attention_heads decoder_attention_heads": 2,
    "head_dim d_kv rotary_dim": 12,
    "num_local_experts num_experts": 10,
    "max_position_embeddings image_size": 32,
    "pad_token_id bos_token_id eos_token_id decoder_start_token_id": 1,
}
ARCHITECTURES = {
    "AutoModelForCausalLM": "gpt2 gpt_neox gptj opt bloom falcon mpt phi starcoder2 gpt_bigcode "
    "llama+ gemma2+ mixtral+ qwen2_moe+ phi3+ granitemoe+",
    "AutoModelForMaskedLM": "bert roberta distilbert electra deberta-v2 mpnet xlm deberta modernbert+",
    "AutoModelForSeq2SeqLM": "t5 mt5+ bart marian",
    "AutoModel": "vit dinov2",
}  # + marks a gated feed-forward layer


def tiny(auto, kind):
    default = transformers.AutoConfig.for_model(kind)
    sizes = {key: size for keys, size in SIZES.items() for key in keys.split() if hasattr(default, key)}
    sizes = {key: size for key, size in sizes.items() if not isinstance(getattr(type(default), key, None), property)}
    return getattr(transformers, auto).from_config(type(default)(**sizes, tie_word_embeddings=False))


@pytest.mark.parametrize(("auto", "kind"), [(a, kind) for a, kinds in ARCHITECTURES.items() for kind in kinds.split()])
def test_roles_agree_with_shapes_and_with_the_librarys_own_accessors(auto, kind):
    model = tiny(auto, kind.rstrip("+"))
    layers = analyze(model, metrics="stable_rank").layers
    expected = ATTENTION | {"up", "down"} | ({"gate"} if kind.endswith("+") else set())
    assert set(layers["block"].dropna()) == set(range(BLOCKS))
    for _, block in layers.groupby("block"):
        assert set(block["role"]) - {"other"} == expected
        assert block["role"].value_counts()[list(ATTENTION)].nunique() == 1
        assert (block.query("role == 'other'")["rows"] == 10).all()  # routers
    assert set(layers["role"][layers["block"].isna()]) <= {"embedding", "head", "other"}
    assert (layers.query("role in ['gate', 'up']").eval("rows > columns")).all()
    assert (layers.query("role == 'down'").eval("rows < columns")).all()
    assert (layers.query("role == 'attention_output'")["rows"] == WIDTH).all()

    names = {id(weight): name for name, weight in model.named_parameters()}
    roles = roles_of(names.values())
    if auto != "AutoModel":
        head, embedding = model.get_output_embeddings().weight, model.get_input_embeddings().weight
        assert roles[names[id(embedding)]] == "embedding"
        assert head is embedding or roles[names[id(head)]] == "head"


@pytest.mark.parametrize("architecture", ["LLAMA", "QWEN2MOE", "GPT2", "BERT", "T5"])
def test_gguf_names_have_the_role_that_gguf_gives_them(architecture):
    meanings = {
        "TOKEN_EMBD": "embedding", "POS_EMBD": "embedding", "TOKEN_TYPES": "embedding", "OUTPUT": "head",
        "CLS_OUT": "head",
        "ATTN_Q": "query", "ATTN_K": "key", "ATTN_V": "value", "ATTN_OUT": "attention_output",
        "FFN_GATE": "gate", "FFN_UP": "up", "FFN_DOWN": "down",
    }  # fmt: skip
    expected = {}
    for tensor in gguf.MODEL_TENSORS[gguf.MODEL_ARCH[architecture]]:
        plain = tensor.name.removeprefix("ENC_").removeprefix("DEC_").removeprefix("CROSS_")
        role = meanings.get(plain.removesuffix("_EXP").removesuffix("_SHEXP"), "other")
        expected[gguf.TENSOR_NAMES[tensor].format(bid=12) + ".weight"] = role
    assert roles_of(expected) == expected
    assert all(block_of(name) == (12 if "blk" in name else None) for name in expected)


def test_our_translation_model():
    layers = analyze(Transformer((30, 40), 16, 2, 2), metrics="stable_rank").layers
    assert layers["role"].value_counts().to_dict() == dict.fromkeys(ATTENTION, 6) | {
        "up": 4, "down": 4, "embedding": 2, "head": 1,
    }  # fmt: skip
    assert layers["block"].value_counts().to_dict() == {0: 16, 1: 16}
    assert set(layers["layer"].map(stack_of)) == {"", "encoder", "decoder"}


def test_torchs_own_layers():
    layers = analyze(torch.nn.TransformerEncoderLayer(16, 2, 20), metrics="stable_rank").layers
    assert set(layers["role"]) == ATTENTION | {"up", "down"} and layers["block"].isna().all()
    layers = analyze(torch.nn.LSTM(12, 12, 2), metrics="stable_rank").layers
    assert set(layers["role"]) == {"other"} and sorted(layers["block"]) == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "expected",
    [
        {"fc1.weight": "other", "fc2.weight": "other"},  # no Transformer, so nothing goes up or down
        {"h.0.mlp.gate.weight": "gate", "h.0.mlp.up.weight": "up"},
        {"h.0.mlp.gate.weight": "other", "h.0.mlp.experts.3.gate_proj.weight": "gate"},
        {"h.0.mlp.w1.weight": "up", "h.0.mlp.w2.weight": "down"},
        {"h.0.feed_forward.w1.weight": "gate", "h.0.feed_forward.w3.weight": "up", "h.0.attention.wq.weight": "query"},
        {"encoderblock_3/attention/out/kernel": "attention_output", "head/kernel": "head"},
        {"layer.0.output.dense.weight": "down", "layer.0.attention.output.dense.weight": "attention_output"},
        {"lm_head.dense.weight": "other", "pooler.dense.weight": "other", "classifier.out_proj.weight": "head"},
        {"h.0.attn.qkv.weight": "other", "h.0.attn.proj.weight": "attention_output", "": "other"},
    ],
)
def test_names_that_need_their_company(expected):
    assert roles_of(expected) == expected and set(expected.values()) <= set(ROLES)


@pytest.mark.parametrize(
    ("name", "block", "kind"),
    [
        ("0.auto_model.encoder.layer.11.output.dense", 11, "*.auto_model.encoder.layer.*.output.dense"),
        ("decoder.block.3.layer.2.DenseReluDense.wi_1", 3, "decoder.block.*.layer.*.DenseReluDense.wi_1"),
        ("layers.2.mlp.experts.7.w1", 2, "layers.*.mlp.experts.*.w1"),
        ("experts.7.w1", None, "experts.*.w1"),
        ("encoder/layer_._4/fc1/kernel", 4, "encoder/layer_._*/fc1/kernel"),
        ("2.weight", 2, "*.weight"),
        ("conv1.weight", None, "conv1.weight"),
    ],
)
def test_blocks_and_kinds(name, block, kind):
    assert (block_of(name), kind_of(name)) == (block, kind)
