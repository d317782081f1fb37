"""Every metric, declared once. Tables, option checks, signs of correlations and the book's catalogue come from here."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from genmetrics.errors import unknown


@dataclass(frozen=True)
class Metric:
    name: str
    family: str  # shape, scale, hybrid or baseline
    needs: tuple[str, ...]  # beyond the eigenvalues: pl, e_tpl, exp, vectors, shuffle, init, model, data
    equation: str  # TeX; ⟨·⟩ is the mean over the matrices
    origin: str = "paper"  # paper, thesis or control
    larger_is_better: bool = False
    summed: bool = False  # over the matrices, where the others are averaged
    normalised: str = ""  # how sample normalisation applies: "root", "log" or not at all
    twin: str = ""  # the metric that this one nearly repeats, by construction
    aliases: tuple[str, ...] = ()


def _scale(name: str, needs: str, equation: str, origin: str = "paper", summed: bool = False, twin: str = "") -> Metric:
    normalised = "log" if name.startswith("log_") else "root"
    return Metric(
        name, "scale", tuple(needs.split()), equation, origin, summed=summed, normalised=normalised, twin=twin
    )


_BOUND = r" + \ln\frac{m}{\sigma} + 10"
_MAGNITUDE = (
    r"\tfrac14 \sum_k \ln \frac{\epsilon^2 + (\sigma'^2 + 1)\,%s/\omega}{\epsilon^2 + \sigma'^2 (w_k - w^0_k)^2}"
    r" + \ln\frac{m}{\sigma'} + 10"
)
_ALL = [
    Metric("pl_alpha", "shape", ("pl",), r"\langle \alpha \rangle"),
    Metric("pl_ks_distance", "shape", ("pl",), r"\langle D_\text{PL} \rangle"),
    Metric("e_tpl_beta", "shape", ("e_tpl",), r"\langle \beta \rangle", aliases=("TPL_alpha",)),
    Metric("e_tpl_lambda", "shape", ("e_tpl",), r"\langle \lambda_\text{E-TPL} \rangle", aliases=("exponent",)),
    Metric("e_tpl_ks_distance", "shape", ("e_tpl",), r"\langle D_\text{E-TPL} \rangle", aliases=("ks_distance",)),
    Metric("exp_lambda", "shape", ("exp",), r"\langle \lambda_\text{EXP} \rangle"),
    Metric("stable_rank", "shape", (), r"\langle F / S \rangle"),
    Metric("mp_softrank", "shape", (), r"\langle \min(1, x_\text{edge} / S) \rangle"),
    Metric("entropy", "shape", (), r"\langle -\sum_j p_j \ln p_j / \ln \text{rank} \rangle", "thesis"),
    Metric("rand_distance", "shape", ("shuffle",), r"\langle \text{JS}(p, p^\text{shuffled}) \rangle", "thesis", True),
    Metric("tail_mean_vec_entropy", "shape", ("vectors", "e_tpl"),
           r"\langle \bar H(v_j : x_j \ge x_\min) \rangle", "thesis"),
    Metric("bulk_mean_vec_entropy", "shape", ("vectors", "e_tpl"),
           r"\langle \bar H(v_j : x_j < x_\min) \rangle", "thesis"),
    Metric("alpha_weighted", "hybrid", ("pl",), r"\langle \alpha \log_{10} S \rangle"),
    Metric("log_alpha_norm", "hybrid", ("pl",), r"\langle \log_{10} \sum_j x_j^\alpha \rangle", twin="alpha_weighted"),
    Metric("log_norm", "scale", (), r"\langle \log_{10} F \rangle"),
    Metric("log_spectral_norm", "scale", (), r"\langle \log_{10} S \rangle"),
    _scale("param_norm", "", r"\sum F", summed=True),
    _scale("l2", "", r"\sqrt{\sum F}", "thesis", twin="param_norm"),
    _scale("log_prod_of_fro", "", r"\sum \ln F", "thesis", summed=True, twin="log_norm"),
    _scale("log_prod_of_spec", "", r"\sum \ln S", "thesis", summed=True, twin="log_spectral_norm"),
    _scale("log_sum_of_fro", "", r"\ln d + \frac1d \sum \ln F", "thesis", twin="log_norm"),
    _scale("log_sum_of_spec", "", r"\ln d + \frac1d \sum \ln S", "thesis", twin="log_spectral_norm"),
    _scale("fro_dist", "init", r"\sum \lVert W - W^0 \rVert_F^2", summed=True),
    _scale("l2_dist", "init", r"\sqrt{\sum \lVert W - W^0 \rVert_F^2}", "thesis", twin="fro_dist"),
    replace(_scale("dist_spec_init", "init", r"\sum \lVert W - W^0 \rVert_2^2", summed=True),
            aliases=("dist_spec_int",)),
    _scale("path_norm", "model", r"\sum_c f_{W^2}(\mathbf 1)_c"),
    _scale("inverse_margin", "model data", r"1 / \gamma^2"),
    _scale("path_norm_over_margin", "model data", r"\sum_c f_{W^2}(\mathbf 1)_c / \gamma^2", twin="path_norm"),
    _scale("log_prod_of_fro_over_margin", "model data", r"\sum \ln F - \ln \gamma^2", twin="log_norm"),
    _scale("log_prod_of_spec_over_margin", "model data", r"\sum \ln S - \ln \gamma^2", twin="log_spectral_norm"),
    _scale("log_sum_of_fro_over_margin", "model data", r"\ln d + \frac1d (\sum \ln F - \ln \gamma^2)", twin="log_norm"),
    _scale(
        "log_sum_of_spec_over_margin", "model data", r"\ln d + \frac1d (\sum \ln S - \ln \gamma^2)",
        twin="log_spectral_norm",
    ),
    _scale("pacbayes_init", "model data init", r"\frac{\lVert w - w^0 \rVert^2}{4\sigma^2}" + _BOUND),
    _scale("pacbayes_orig", "model data", r"\frac{\lVert w \rVert^2}{4\sigma^2}" + _BOUND, twin="pacbayes_init"),
    _scale("pacbayes_flatness", "model data", r"1 / \sigma^2"),
    _scale("pacbayes_mag_init", "model data init", _MAGNITUDE % r"\lVert w - w^0 \rVert^2"),
    _scale("pacbayes_mag_orig", "model data init", _MAGNITUDE % r"\lVert w \rVert^2"),
    _scale("pacbayes_mag_flatness", "model data", r"1 / \sigma'^2"),
    Metric("e_tpl_lambda_scaled", "shape", ("e_tpl",), r"\langle \lambda_\text{E-TPL} \, \bar x \rangle", "control"),
    Metric("exp_lambda_scaled", "shape", ("exp",), r"\langle \lambda_\text{EXP} \, \bar x \rangle", "control"),
    Metric("hill_alpha", "shape", (), r"\langle \alpha \text{ with } x_\min \text{ at the median} \rangle", "control"),
]  # fmt: skip
METRICS = {metric.name: metric for metric in _ALL}
PAPER = [metric.name for metric in _ALL if metric.origin == "paper"]

# Whom Table 1 of Yang et al. credits with each of its metrics, and the metric's equation in that paper
_PROPOSED = {
    "Yang et al. 2022": "e_tpl_beta:2 e_tpl_lambda:2 exp_lambda:3 e_tpl_ks_distance:12",
    "Martin and Mahoney 2021": "pl_alpha:1 log_norm:6 log_spectral_norm:7 mp_softrank:10 stable_rank:11 "
    "pl_ks_distance:12 alpha_weighted:13 log_alpha_norm:14",
    "Jiang et al. 2020": "param_norm:4 fro_dist:5 dist_spec_init:8 inverse_margin:17 pacbayes_mag_init:28 "
    "pacbayes_mag_orig:29 pacbayes_mag_flatness:30",
    "Neyshabur et al. 2015": "path_norm:9 path_norm_over_margin:22",
    "Bartlett et al. 2017, Pitas et al. 2017": "log_prod_of_spec_over_margin:18 log_sum_of_spec_over_margin:19 "
    "log_prod_of_fro_over_margin:20 log_sum_of_fro_over_margin:21",
    "Neyshabur et al. 2017": "pacbayes_init:25 pacbayes_orig:26 pacbayes_flatness:27",
}

# What a metric has to beat. `larger_norm` is `log_norm` read in the other direction.
BASELINES = {
    name: Metric(name, "baseline", (), "", "control", larger_is_better=not name.endswith("_loss"))
    for name in (
        "step",
        "epoch",
        "samples",
        "parameters",
        "width",
        "depth",
        "lr_factor",
        "weight_decay",
        "init_scale",
        "larger_norm",
        "train_loss",
        "val_loss",
        "val_bleu",
    )
}

# Studies store the fits again under other rules, in columns such as `e_tpl_lambda_median`.
VARIANTS = {
    "median": [m.name for m in _ALL if m.needs in (("e_tpl",), ("exp",))],
    "textbook": [m.name for m in _ALL if m.needs in (("pl",), ("e_tpl",), ("exp",))],
}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip()).casefold()


_SPELLINGS = {_plain(name): m for m in (*_ALL, *BASELINES.values()) for name in (m.name, *m.aliases)} | {
    _plain(f"{name}_{variant}"): replace(METRICS[name], name=f"{name}_{variant}")
    for variant, names in VARIANTS.items()
    for name in names
}


def lookup(name: str) -> Metric | None:
    """The declaration behind a column name, in any of the papers' spellings."""
    return _SPELLINGS.get(_plain(name))


def as_list(names: str | Iterable[str] | None) -> list[str]:
    """Names given as a list, or in one string with commas as on a command line."""
    parts = names.split(",") if isinstance(names, str) else names or []
    return [part.strip() for part in parts if part.strip()]


def resolve(names: str | Iterable[str]) -> list[str]:
    """The catalogue's spelling of each name."""
    found = {name: lookup(name) for name in as_list(names)}
    for name, metric in found.items():
        if metric is None or metric.name not in METRICS:
            raise unknown("metric", name, METRICS)
    return list(dict.fromkeys(metric.name for metric in found.values() if metric))


def catalogue() -> pd.DataFrame:
    """A row per metric: its `family`, what it `needs`, its `equation` in TeX, its `source` and its direction."""
    table = pd.DataFrame(map(vars, _ALL)).set_index("name").rename_axis("metric")
    sources = {
        name: f"{authors}; Eq. {equation}"
        for authors, entries in _PROPOSED.items()
        for name, equation in (entry.split(":") for entry in entries.split())
    }
    others = table["origin"].map({"thesis": "only in the thesis", "control": "our control"})
    return table.assign(source=others.fillna(pd.Series(sources)))


def needing_only(*available: str) -> list[str]:
    """The metrics that the eigenvalues, their fits and `available` are enough for."""
    return [metric.name for metric in _ALL if set(metric.needs) <= {"pl", "e_tpl", "exp", *available}]
