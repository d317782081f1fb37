import copy
import tracemalloc
import warnings

import gguf
import numpy as np
import pandas as pd
import peft
import pytest
import torch
import transformers
from scipy.linalg import subspace_angles

from genmetrics import InputError, analyze, compare

SIZES = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}


def build(auto, kind, seed=0, **sizes):
    torch.manual_seed(seed)
    return getattr(transformers, auto).from_config(transformers.AutoConfig.for_model(kind, **SIZES | sizes))


@pytest.fixture
def llama():
    return build("AutoModelForCausalLM", "llama", num_attention_heads=4, num_key_value_heads=2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "scale"), [((10, 30), 1), ((60, 40), 1e-25), ((150, 400), 1), ((200, 200), 1e20), ((500, 140), 1)]
)
def test_the_three_measures_agree_with_a_full_svd(rng, shape, scale, dtype):
    before = (scale * rng.standard_t(4, size=shape)).astype(dtype)
    after = (before + scale * 0.4 * rng.normal(size=shape)).astype(dtype)
    row = compare(before, after, metrics="stable_rank").layers.iloc[0]
    before, after = before.astype(float), after.astype(float)
    (u, _, v), (u2, _, v2) = (np.linalg.svd(w, full_matrices=False) for w in (before, after))
    angles = [subspace_angles(u[:, :10], u2[:, :10]), subspace_angles(v[:10].T, v2[:10].T)]
    moved = np.linalg.norm(after - before)
    assert row["change"] == pytest.approx(moved / np.linalg.norm(before), rel=1e-5)
    assert row["update_rank"] == pytest.approx((moved / np.linalg.norm(after - before, 2)) ** 2, rel=1e-4)
    assert row["overlap"] == pytest.approx(np.mean(np.cos(angles) ** 2), abs=1e-4)


def test_repeated_singular_values_inside_the_top_ten():
    before = np.diag([5.0] * 10 + [1.0] * 190)
    assert compare(before, np.roll(before, (3, 3), (0, 1))).layers["overlap"][0] == pytest.approx(0.7)


def test_each_side_is_what_analyze_gives(rng):
    before, after = ({name: rng.standard_t(4, size=(70, 50)) for name in names} for names in ("ab", "abc"))
    result = compare(before, after, convention="textbook", xmin="median")
    for side, source in (("before", before), ("after", after)):
        alone = analyze(source, convention="textbook", xmin="median")
        pd.testing.assert_frame_equal(getattr(result, side).layers, alone.layers)
        assert list(result.layers[f"pl_alpha_{side}"]) == list(alone.layers["pl_alpha"][:2])
        paired = analyze(source, convention="textbook", xmin="median", include="[ab]").summary
        assert result.metrics[side].to_dict() == pytest.approx(paired.to_dict())
    assert result.layers["entropy_change"].equals(result.layers.eval("entropy_after - entropy_before"))
    assert result.unpaired.values.tolist() == [["c", "after", 70, 50, "only after"]]


def test_the_summary_names_what_moved_most(llama):
    tuned = copy.deepcopy(llama)
    tuned.model.layers[1].self_attn.v_proj.weight.data *= 1.3
    tuned.model.layers[0].mlp.up_proj.weight.data *= 1.1
    tuned.model.norm.weight.data *= 1.5
    result = compare(llama, tuned)
    summary = result.summary.set_index(["by", "group"])
    old, new = (torch.cat([p.detach().ravel() for p in m.parameters() if p.ndim == 2]) for m in (llama, tuned))
    assert summary["change"]["model", "all"] == pytest.approx(float((new - old).norm() / old.norm()), rel=1e-4)
    assert summary["moved_most"]["model", "all"] == "model.layers.1.self_attn.v_proj.weight"
    assert summary["moved_most"]["block", "0"] == "model.layers.0.mlp.up_proj.weight"
    assert list(summary.loc["role", "value"][["matrices", "median", "largest"]]) == pytest.approx([2, 0.15, 0.3], 1e-5)
    assert summary["moved_most"]["role", "key"] == ""
    assert result.others.iloc[0].tolist() == ["model.norm.weight", 0.5] and not result.others["change"][1:].any()


def test_the_faults_of_a_conversion_are_named(rng):
    w = rng.standard_t(4, size=(150, 150))
    faults = {
        "unchanged": w, "multiplied by 8": 8 * w, "multiplied by -1": -w, "transposed": w.T, "permuted": w[::-1],
        "unrelated": rng.normal(size=w.shape), "became zero": 0 * w, "NaN or infinity after": w * np.inf,
    }  # fmt: skip
    before = dict.fromkeys([*faults, "tuned"], w) | {"was zero": 0 * w, "are equal": np.eye(150)}
    faults |= {"was zero": w, "are equal": np.eye(150) + 0.01 * w}
    with warnings.catch_warnings(action="error"):
        result = compare({name: x.copy() for name, x in before.items()}, faults | {"tuned": w + 0.05 * w.T})
    layers = result.layers.set_index("layer")
    assert all(name in layers["note"][name] for name in faults) and layers["note"]["tuned"] == ""
    assert list(layers["change"][["unchanged", "became zero", "was zero"]]) == pytest.approx([0, 1, np.inf])
    assert np.isnan(result.summary["change"][0]) and result.summary["moved_most"][0] == "NaN or infinity after"
    assert result.metrics["after"].isna().all()


def test_other_heads_and_prefixes():
    masked, classifier = build("AutoModelForMaskedLM", "bert"), build("AutoModelForSequenceClassification", "bert", 1)
    classifier.bert.load_state_dict(masked.bert.state_dict(), strict=False)
    wrapped = {f"net.{name}": value for name, value in classifier.state_dict().items()}
    for after in (classifier, classifier.bert, wrapped):
        result = compare(masked, after, metrics="stable_rank")
        assert len(result.layers) == 14 and not result.layers["change"].any()
        assert [name.split(".")[-3] for name in result.unpaired["layer"][:2]] == ["transform", "pooler"]
        assert result.unpaired["layer"].str.contains("classifier").any() == (after is not classifier.bert)


def test_a_pattern_may_match_one_side_only():
    masked = build("AutoModelForMaskedLM", "bert")
    result = compare(masked, masked.bert, include="bert.encoder.layer.1.*", exclude="encoder.*query*")
    assert list(result.layers["block"]) == [1] * 5 and result.unpaired.empty
    with pytest.raises(InputError, match="matches nothing"):
        compare(masked, masked.bert, exclude="*querry*")


def test_an_encoder_alone_finds_its_own_stack(rng):
    layer = {name: rng.normal(size=(12, 12)) for name in ("layers.0.attn.q.weight", "layers.0.attn.v.weight")}
    twins = {f"{stack}.{name}": w * n for n, stack in enumerate(["text", "image"], 1) for name, w in layer.items()}
    with pytest.raises(InputError, match=r"fits both text\.\* and image\.\*"):
        compare(twins, layer)
    assert not compare(twins, layer, include="text.*").layers["change"].any()
    result = compare(twins | {"image.layers.0.cross.q.weight": np.eye(12)}, layer)
    assert list(result.layers["change"]) == [0, 0]


def test_a_head_that_was_untied_and_an_embedding_that_grew():
    tied, free = (build("AutoModelForCausalLM", "llama", tie_word_embeddings=tie) for tie in (True, False))
    free.load_state_dict(tied.state_dict())
    free.lm_head.weight.data *= 1.25
    result = compare(tied, free, metrics="stable_rank")
    assert result.unpaired.empty
    assert result.layers.query("change > 0").set_index("role")["change"].to_dict() == pytest.approx({"head": 0.25})
    grown = copy.deepcopy(tied)
    grown.resize_token_embeddings(53, mean_resizing=False)
    assert list(compare(tied, grown).unpaired["note"]) == ["it is 53 × 32 after", "it is 50 × 32 before"]


@pytest.mark.parametrize("kind", ["gpt_neox", "granitemoe"])
def test_a_state_dict_pairs_with_its_module_though_their_names_differ(kind):
    model = build("AutoModelForCausalLM", kind)
    result = compare(model, model.state_dict(), metrics="stable_rank")
    assert result.unpaired.empty and not result.layers["change"].any() and "key" in set(result.layers["role"])


def test_an_adapter_equals_its_merge(llama, tmp_path):
    settings = peft.LoraConfig(r=1, lora_alpha=4, target_modules=["q_proj", "down_proj"], init_lora_weights=False)
    adapted = peft.get_peft_model(copy.deepcopy(llama), settings)
    adapted.save_pretrained(tmp_path, save_embedding_layers=False)
    found = compare(llama, tmp_path).layers
    merged = compare(llama, adapted.merge_and_unload()).layers.query("change > 0").reset_index(drop=True)
    columns = ["layer", "change", "update_rank", "overlap", "stable_rank_after"]
    pd.testing.assert_frame_equal(found[columns], merged[columns], rtol=1e-4)
    assert list(found["update_rank"]) == pytest.approx([1] * 4, abs=1e-4)
    with pytest.raises(InputError, match="base model first"):
        compare(tmp_path, llama)


def test_what_an_adapter_saves_whole_is_compared_too(llama, tmp_path):
    settings = peft.LoraConfig(target_modules=["q_proj"], modules_to_save=["model.norm"], use_dora=True)
    adapted = peft.get_peft_model(copy.deepcopy(llama), settings)
    for name, weight in adapted.named_parameters():
        weight.data *= 1.5 if "modules_to_save" in name else 1.1 if "magnitude" in name else 1
    adapted.save_pretrained(tmp_path, save_embedding_layers=False)
    result = compare(llama, tmp_path)
    assert list(result.layers["change"]) == pytest.approx([0.1, 0.1], rel=1e-4)
    assert result.others.query("change > 0").values.tolist() == [["model.norm.weight", 0.5]]


def test_a_gguf_conversion_shows_its_rounding_and_its_one_fault(llama, tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "llama")
    names, kind = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 2), gguf.GGMLQuantizationType.Q8_0
    for name, tensor in llama.state_dict().items():
        values = tensor.numpy() * (2 if "1.mlp.down" in name else 1)
        if "q_proj" in name or "k_proj" in name:  # each head's halves are interleaved, as llama.cpp stores them
            values = np.stack(np.split(values.reshape(-1, 8, 32), 2, axis=1), axis=2).reshape(values.shape)
        packed = values.ndim == 2 and values.shape[1] == 32
        stored = gguf.quantize(values, kind) if packed else values
        writer.add_tensor(names.get_name(name, [".weight"]), stored, raw_dtype=kind if packed else None)
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()
    result = compare(llama, tmp_path / "model.gguf")
    assert result.unpaired.empty and len(result.layers) == 16
    assert list(result.layers.query("change > 0.01")["layer"]) == ["blk.1.ffn_down.weight"]
    assert result.layers["note"].str.contains("rotary").sum() == 4


def test_models_with_nothing_in_common(llama):
    same_size = build("AutoModelForMaskedLM", "bert", 1)
    for other in (same_size, build("AutoModelForCausalLM", "llama", hidden_size=24), {"w": np.eye(12)}):
        with pytest.raises(InputError, match="have no matrix in common: one has"):
            compare(llama, other)


@pytest.mark.parametrize("options", [{"metrics": "fro_dist"}, {"metrics": "alfa"}, {"xmin": "x"}, {"convention": "x"}])
def test_options_are_checked_before_a_model_is_opened(options):
    with pytest.raises(InputError, match=r"choose from|compare takes"):
        compare("missing.pt", "missing.pt", **options)


def test_memory_follows_the_largest_matrix_and_nothing_is_printed(rng, tmp_path, capfd):
    from threadpoolctl import threadpool_limits

    peaks = []
    for count in (2, 2, 12):
        for side in ("before", "after"):
            np.savez(tmp_path / side, **{f"h.{i}.w": rng.normal(size=(2000, 40)) for i in range(count)})
        with threadpool_limits(1):
            tracemalloc.start()
            compare(tmp_path / "before.npz", tmp_path / "after.npz", metrics="stable_rank")
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1] and capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", ["llama", "gpt2", "mamba"])
def test_a_head_that_a_folder_leaves_out_is_its_embedding(kind, tmp_path):
    tied, free = (build("AutoModelForCausalLM", kind, tie_word_embeddings=tie) for tie in (True, False))
    free.load_state_dict(tied.state_dict())
    free.lm_head.weight.data *= 2
    tied.save_pretrained(tmp_path / "tied")
    free.save_pretrained(tmp_path / "free")
    for sides, change in ((("tied", "free"), 1), (("free", "tied"), 0.5)):
        result = compare(*(tmp_path / side for side in sides), metrics="stable_rank")
        moved = result.layers.query("change > 0").set_index("layer")["change"]
        assert moved.to_dict() == pytest.approx({"lm_head.weight": change}) and result.unpaired.empty
    distance = analyze(tmp_path / "free", init=tmp_path / "tied", metrics="fro_dist").summary["fro_dist"]
    assert distance == pytest.approx(tied.lm_head.weight.square().sum().item())


@pytest.mark.parametrize("head", ["classifier.weight", "score.weight", "head.3.weight"])
def test_a_small_head_that_was_replaced_is_named(rng, head):
    body, old = {"fc.weight": rng.normal(size=(16, 16))}, {head: rng.normal(size=(2, 16))}
    wider = compare(body | old, body | {head: rng.normal(size=(3, 16))})
    assert list(wider.unpaired["note"]) == ["it is 3 × 16 after", "it is 2 × 16 before"]
    assert compare(body | old, body | {head: -old[head]}).others.values.tolist() == [[head, 2]]
    assert compare(body, body | old).unpaired.values.tolist() == [[head, "after", 2, 16, "only after"]]


def stacked(blocks, order, first=0):
    return {f"h.{n}.{name}.weight": w.copy() for n, old in enumerate(order, first) for name, w in blocks[old].items()}


@pytest.fixture
def blocks(rng):
    return [{name: rng.normal(size=(16, 16)) for name in ("attn.q", "mlp.up")} for _ in range(5)]


@pytest.mark.parametrize(
    ("order", "first", "cause"),
    [
        ([0, 2, 3], 0, "differ in depth"),
        ([0, 1, 2, 1, 2, 3], 0, "differ in depth"),
        ([0, 1, 2, 3], 1, "differ in depth"),
        ([0, 2, 1, 3], 0, r"renumbered: h\.1\.\S+ came from h\.2\."),
        ([0, 1, 1, 2], 0, r"renumbered: h\.2\.\S+ came from h\.1\."),
    ],
)
def test_blocks_are_not_paired_by_a_number_that_has_changed(rng, blocks, order, first, cause):
    before = stacked(blocks, range(4))
    after = {name: w + 0.1 * rng.normal(size=w.shape) for name, w in stacked(blocks, order, first).items()}
    for sides in ((before, after), (after, before))[: 2 if "depth" in cause else 1]:
        with pytest.raises(InputError, match=cause):
            compare(*sides)
    assert list(compare(before, after, include="h.[12].*").layers["block"]) == [1, 1, 2, 2]


def test_a_block_that_was_drawn_afresh_is_a_change_and_no_renumbering(blocks):
    change = compare(stacked(blocks, [0, 1, 2]), stacked(blocks, [0, 4, 2])).layers["change"]
    assert list(change) == pytest.approx([0, 0, 2**0.5, 2**0.5, 0, 0], rel=0.2)
