"""A reader's metrics, in the forms that people write them."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import genmetrics
from genmetrics.metrics.own import declare, functions_in
from genmetrics.runs.filling import from_spectra

SPECTRA = pd.DataFrame(
    {"run": "a", "layer": ["q_proj.weight", "lm_head.weight"], "rows": [3, 50], "columns": 3}
).assign(eigenvalues=[np.array([1.0, 2, 4]), np.array([10.0, 20, 40])])


def value_of(function, spectra=SPECTRA):
    return from_spectra(spectra, ["run"], declare({"mine": function}))["mine"].item()


def top(eigenvalues, role=None, shape=(1, 1), k=1):
    return np.nan if role == "head" else eigenvalues[-k] * shape[0]


class Top:
    def __call__(self, eigenvalues, role=None, shape=(1, 1)):
        return top(eigenvalues, role, shape)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (top, 12),
        (Top(), 12),
        (Top().__call__, 12),
        (partial(top, k=2), 6),
        (partial(top, shape=(2, 2)), 8),
        (max, 22),
        (np.sum, 38.5),
        (lambda x: x[-1:], 22),
        (lambda x: x[-1] > 5, 0.5),
    ],
)
def test_any_callable_gets_what_it_asks_for_and_may_give_any_single_number(function, expected):
    assert value_of(function) == expected


def test_a_tensor_is_a_number():
    torch = pytest.importorskip("torch")
    assert value_of(lambda x: torch.tensor(x).max()) == 22


def test_the_stored_runs_have_roles_and_shapes():
    def heads(eigenvalues, role, shape):
        return max(shape) if role == "head" else np.nan

    assert set(genmetrics.load_study("reference", {"heads": heads})["heads"]) == {2000}


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x[999], "IndexError"),
        (lambda x: x, "one number.*not 3 of them"),
        (lambda x: "3", "not a str"),
        (lambda x: None, "not a NoneType"),
        (lambda x: 1j, "not a complex"),
        (lambda x: -np.inf, "gives -inf"),
    ],
)
def test_a_failing_function_is_named_with_its_matrix(function, cause):
    with pytest.raises(genmetrics.InputError, match=rf"'mine' fails on q_proj\.weight.*{cause}"):
        value_of(function)


def test_the_matrices_of_a_diverged_run_are_not_the_functions_fault():
    assert np.isnan(value_of(max, SPECTRA.assign(eigenvalues=[np.full(3, np.inf), np.full(3, np.nan)])))


SCRIPT = """
from functools import partial
from numpy import median
from beside_the_metrics import K

class Settings: ...
settings = Settings()
def _helper(x): return x
def top(x, k=K): return _helper(x)[-k]
top1 = partial(top, k=1)
"""


@pytest.mark.parametrize(
    ("ending", "expected"), [("", {"top": 11, "top1": 22}), ("__all__ = ['median', 'K']", {"median": 11})]
)
def test_a_files_metrics(tmp_path, ending, expected):
    (tmp_path / "beside_the_metrics.py").write_text("K = 2")
    (tmp_path / "mine.py").write_text(SCRIPT + ending)
    assert {name: value_of(one) for name, one in functions_in(tmp_path / "mine.py").items()} == expected


def test_a_helper_in_a_file_is_told_how_to_hide(tmp_path):
    (tmp_path / "mine.py").write_text("def normalise(x): return x / x.sum()")
    with pytest.raises(genmetrics.InputError, match="start its name with an underscore"):
        value_of(functions_in(tmp_path / "mine.py")["normalise"])


def test_a_bare_function_is_told_the_forms():
    with pytest.raises(genmetrics.InputError, match=r"or the path of a Python file, not a function"):
        functions_in(top)
