import argparse
import json
import pickle
import subprocess
import sys
import warnings

import gguf
import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from genmetrics import InputError, analyze
from genmetrics.weights import hub


@pytest.fixture
def model():
    torch.manual_seed(0)
    return nn.ModuleDict({"block": nn.ModuleList(nn.Linear(16, 24) for _ in range(11))})


def shard(state, folder, save, suffix, index=None):
    names = list(state)
    files = {f"model-0000{part + 1}-of-00002{suffix}": names[part::2] for part in range(2)}
    for file, members in files.items():
        save({name: state[name] for name in members}, folder / file)
    if index:
        (folder / index).write_text(json.dumps({"weight_map": {name: file for file in files for name in files[file]}}))
    return folder


def saved(save, content, path, **options):
    save(content, path, **options)
    return path


def trainer_folder(state, folder):
    torch.save({"state": {0: {"exp_avg": torch.ones(24, 16)}}}, folder / "optimizer.pt")
    torch.save(state, folder / "weights.pth")
    return folder


def checkpoint(state, key):
    optimiser = {"state": {0: {"exp_avg": torch.ones(24, 16)}}, "param_groups": []}
    return {key: state, "opt": optimiser, "args": argparse.Namespace(lr=1), "best": np.float64(0.5), "epoch": 3}


def from_a_gpu(state, path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda _: "cuda:0")
        torch.save(state, path)


FORMS = {
    "state dict": lambda s, d: s,
    "arrays": lambda s, d: {name: tensor.numpy() for name, tensor in s.items()},
    "safetensors": lambda s, d: str(saved(save_file, s, d / "m.safetensors")),
    "shards": lambda s, d: shard(s, d, save_file, ".safetensors"),
    "indexed shards": lambda s, d: shard(s, d, save_file, ".safetensors", "model.safetensors.index.json"),
    "an index": lambda s, d: shard(s, d, torch.save, ".bin", "any.index.json") / "any.index.json",
    "bin": lambda s, d: saved(torch.save, s, d / "m.bin"),
    "old format": lambda s, d: saved(torch.save, s, d / "m.pth", _use_new_zipfile_serialization=False),
    "ckpt": lambda s, d: saved(torch.save, checkpoint(s, "state_dict"), d / "m.ckpt"),
    "nested": lambda s, d: saved(torch.save, checkpoint(s, "model"), d / "m.pt"),
    "prefixed": lambda s, d: saved(torch.save, {f"module.{name}": t for name, t in s.items()}, d / "m.pt"),
    "from a GPU": lambda s, d: saved(from_a_gpu, s, d / "m.pt"),
    "npz": lambda s, d: saved(lambda c, p: np.savez(p, **c), s, d / "m.npz"),
    "trainer folder": trainer_folder,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(model, tmp_path, form):
    found = analyze(FORMS[form](dict(model.state_dict()), tmp_path), metrics="all").layers
    assert list(found["layer"]) == [f"block.{number}.weight" for number in range(11)]
    pd.testing.assert_frame_equal(found, analyze(model, metrics="all").layers)


def test_one_array(rng, tmp_path):
    matrix = rng.normal(size=(20, 12))
    np.save(tmp_path / "w.npy", matrix)
    for source in (matrix, torch.tensor(matrix), tmp_path / "w.npy"):
        assert analyze(source).summary["param_norm"] == pytest.approx((matrix**2).sum())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_its_exact_upcast(model, tmp_path, dtype):
    state = model.to(dtype).state_dict()
    expected = analyze({name: tensor.double() for name, tensor in state.items()}).summary
    assert analyze(model).summary.equals(expected)
    save_file(state, tmp_path / "m.safetensors")
    assert analyze(tmp_path).summary.equals(expected)


class RunsCode:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_code_in_a_file_is_never_run(model, tmp_path):
    payload = RunsCode(tmp_path / "ran")
    for content in ({"state_dict": model.state_dict(), "extra": payload}, model):
        with pytest.raises(InputError, match=r"needs code.*state_dict"):
            analyze(saved(torch.save, content, tmp_path / "m.pt"))
    np.save(tmp_path / "m.npy", np.array([payload]))
    with pytest.raises(InputError, match=r"needs code.*savez"):
        analyze(tmp_path / "m.npy")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("form", ["shards", "indexed shards"])
def test_a_missing_shard(model, tmp_path, form):
    FORMS[form](dict(model.state_dict()), tmp_path)
    (tmp_path / "model-00002-of-00002.safetensors").unlink()
    with pytest.raises(InputError, match=r"model-00002-of-00002.safetensors is missing"):
        analyze(tmp_path)
    with pytest.raises(InputError, match="one shard"):
        analyze(tmp_path / "model-00001-of-00002.safetensors")


def test_sources_that_are_not_one_model(model, tmp_path):
    with pytest.raises(InputError, match="no weights file"):
        analyze(tmp_path)
    with pytest.raises(InputError, match="no file or folder"):
        analyze("missing.safetensors")
    for name in ("a.pt", "b.pt"):
        torch.save(model.state_dict(), tmp_path / name)
    with pytest.raises(InputError, match=r"several models \(a.pt, b.pt\)"):
        analyze(tmp_path)


def test_a_hub_id_fetches_one_weights_file(model, fake_hub):
    folder = fake_hub.publish("owner/name")
    save_file(model.state_dict(), folder / "model.safetensors")
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    assert analyze("owner/name").summary.equals(analyze(model).summary)
    assert fake_hub.downloads == [("owner/name", "model.safetensors")]
    with pytest.raises(hub.UnavailableError, match=r"owner/other \(HTTP 404.*no such file"):
        analyze("owner/other")


def write_gguf(state, path):
    writer = gguf.GGUFWriter(path, "llama")
    for name, tensor in state.items():
        writer.add_tensor(name, tensor.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


WRITERS = {
    ".safetensors": save_file,
    ".gguf": write_gguf,
    ".npz": lambda state, path: np.savez(path, **state),
    ".pt": torch.save,
}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\n<!DOCTYPE html><html>Please log in</html>", "is not a"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer"),
        (b"epoch,loss\n1,0.5\n", "is not a"),
    ],
)
def test_a_file_that_is_something_else(tmp_path, suffix, content, cause):
    (tmp_path / f"m{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        analyze(tmp_path)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_cut_off_file(model, tmp_path, suffix, share):
    path = saved(WRITERS[suffix], model.state_dict(), tmp_path / f"m{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="cut off"):
        analyze(path)


@pytest.mark.parametrize("zipped", [True, False])
def test_pickle_protocols(model, tmp_path, zipped):
    options = {"_use_new_zipfile_serialization": zipped}
    with warnings.catch_warnings(action="error"):
        path = saved(torch.save, model.state_dict(), tmp_path / "m.pt", pickle_protocol=3, **options)
        assert len(analyze(path, metrics="l2").layers) == 11
        path.write_bytes(path.read_bytes()[:-3000])
        with pytest.raises(InputError, match="cut off"):
            analyze(path)
        with pytest.raises(InputError, match="default pickle protocol"):
            analyze(saved(torch.save, model.state_dict(), path, pickle_protocol=4, **options))
        path.write_bytes(pickle.dumps({"weight": [1.0]}, protocol=2))
        with pytest.raises(InputError, match="not a checkpoint that torch"):
            analyze(path)


@pytest.mark.parametrize(("numbers", "total"), [((0, 1, 2), 3), ((0, 1, 2), 2), ((1, 2, 3), 3)])
def test_shards_may_count_from_zero(tmp_path, numbers, total):
    files = [tmp_path / f"model-{number:05}-of-{total:05}.safetensors" for number in numbers]
    for number, file in enumerate(files):
        save_file({f"block.{number}.weight": torch.eye(12)}, file)
    assert len(analyze(tmp_path, metrics="l2").layers) == 3
    files[1].unlink()
    with pytest.raises(InputError, match=f"{files[1].name} is missing"):
        analyze(tmp_path)


MEASURE_EACH = r"""
import re, sys, genmetrics
for path in sys.argv[1:]:
    norm = genmetrics.analyze(path, metrics="param_norm").summary["param_norm"]
    print(norm, "torch" in sys.modules, re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_memory_follows_the_largest_matrix_and_only_pickles_need_torch(tmp_path):
    paths = [
        saved(write, {f"w{number}": torch.ones(5000, 20) for number in range(count)}, tmp_path / f"{count}{suffix}")
        for suffix, write in WRITERS.items()
        for count in (4, 400)  # 1.6 MB and 160 MB
    ]
    narrow = {"a.weight": torch.ones(12, 12).to(torch.float8_e4m3fn), "a.weight_scale": torch.tensor(3.0)}
    first = saved(save_file, narrow | {"b.weight": torch.ones(12, 12).bfloat16()}, tmp_path / "narrow.safetensors")
    printed = subprocess.check_output([sys.executable, "-c", MEASURE_EACH, first, *paths], text=True)
    norms, with_torch, peaks = zip(*map(str.split, printed.splitlines()), strict=True)
    assert list(map(float, norms)) == pytest.approx([1440] + [4e5, 4e7] * 4)
    assert with_torch == ("False",) * 7 + ("True",) * 2
    assert all(int(many) < int(few) + 80_000 for few, many in zip(peaks[1::2], peaks[2::2], strict=True))
    for path in paths:
        path.unlink()
