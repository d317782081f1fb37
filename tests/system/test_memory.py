import numpy as np
import pytest

import genmetrics
from genmetrics.errors import InputError
from genmetrics.system import memory

VERSION_2 = {"memory.max": "9000", "memory.current": "8000", "memory.stat": "anon 5\nactive_file 30\ninactive_file 4\n"}
VERSION_1 = {
    "memory.limit_in_bytes": "9000",
    "memory.usage_in_bytes": "8000",
    "memory.stat": "active_file 1\ntotal_active_file 30\ntotal_inactive_file 4\n",
}


@pytest.fixture
def confine(tmp_path, monkeypatch):
    def confine(membership, groups):
        (tmp_path / "cgroup").write_text(membership)
        for group, files in groups.items():
            (tmp_path / group).mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                (tmp_path / group / name).write_text(text)

    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    return confine


@pytest.mark.parametrize(
    ("membership", "groups"),
    [
        ("0::/\n", {".": VERSION_2}),
        ("0::/job/step\n", {"job": VERSION_2, "job/step": VERSION_2 | {"memory.max": "max"}}),
        ("5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n0::/\n", {"memory": VERSION_1}),
    ],
    ids=["container", "batch job", "container, version 1"],
)
def test_the_tightest_limit_counts(confine, membership, groups):
    confine(membership, groups)
    assert memory.available_memory() == 1034
    with pytest.raises(InputError, match="free memory"):
        genmetrics.analyze(np.eye(100))


def test_without_control_groups_the_machine_is_the_limit(confine):
    assert memory.available_memory() > 1e6
