import argparse
import json
import subprocess
import sys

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
def test_half_precision_is_its_exact_upcast_and_needs_no_torch(model, tmp_path, dtype):
    state = model.to(dtype).state_dict()
    expected = analyze({name: tensor.double() for name, tensor in state.items()}).summary
    assert analyze(model).summary.equals(expected)
    save_file(state, tmp_path / "m.safetensors")
    script = (
        "import sys, genmetrics; print(genmetrics.analyze(sys.argv[1]).summary['pl_alpha'], 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "m.safetensors"], text=True)
    assert printed.split() == [str(expected["pl_alpha"]), "False"]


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
    with pytest.raises(InputError, match="more than plain arrays"):
        analyze(tmp_path / "m.npy")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("form", ["safetensors", "bin", "old format", "npz"])
def test_a_cut_off_file(model, tmp_path, form):
    FORMS[form](dict(model.state_dict()), tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(InputError, match="cut off"):
        analyze(path)


@pytest.mark.parametrize("form", ["shards", "indexed shards"])
def test_a_missing_shard(model, tmp_path, form):
    FORMS[form](dict(model.state_dict()), tmp_path)
    (tmp_path / "model-00002-of-00002.safetensors").unlink()
    with pytest.raises(InputError, match=r"model-00002-of-00002.safetensors is missing"):
        analyze(tmp_path)
    assert "one shard" in analyze(tmp_path / "model-00001-of-00002.safetensors", metrics="l2").note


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


@pytest.mark.parametrize("suffix", [".safetensors", ".pt"])
def test_memory_follows_the_largest_matrix(tmp_path, suffix):
    if sys.platform != "linux":
        pytest.skip("reads the peak memory from /proc")
    script = (
        "import re, sys, genmetrics; genmetrics.analyze(sys.argv[1], metrics='l2');"
        r"print(re.search(r'VmHWM:\s*(\d+)', open('/proc/self/status').read())[1])"
    )
    peaks = []
    for count in (4, 400):  # 2 MB and 200 MB
        state = {f"w{number}": torch.randn(4000, 32) for number in range(count)}
        path = saved(save_file if suffix == ".safetensors" else torch.save, state, tmp_path / f"m{suffix}")
        peaks.append(int(subprocess.check_output([sys.executable, "-c", script, path])) / 1000)
    assert peaks[1] < peaks[0] + 80
