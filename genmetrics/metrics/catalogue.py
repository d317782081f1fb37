"""Every metric, declared once with its function. Tables, options, signs and the book's catalogue come from here.

A function asks for attributes of a `Layer` by its parameters' names; `x` is the ascending eigenvalues.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from genmetrics.errors import unknown
from genmetrics.metrics import formulas
from genmetrics.metrics.declaration import Metric, log_of_sum, root_of_sum
from genmetrics.metrics.layer import Rules
from genmetrics.spectra.randomness import bulk_edge, spectral_distance
from genmetrics.tables.names import as_list

# Whom Table 1 of Yang et al. credits, before the metric's equation in that paper
YANG, MARTIN, JIANG = "Yang et al. 2022; Eq. ", "Martin and Mahoney 2021; Eq. ", "Jiang et al. 2020; Eq. "
PATHS, BAYES = "Neyshabur et al. 2015; Eq. ", "Neyshabur et al. 2017; Eq. "
MARGINS, THESIS = "Bartlett et al. 2017, Pitas et al. 2017; Eq. ", "only in the thesis"
BOUND = r" + \ln\frac{m}{\sigma} + 10"
MAGNITUDE = (
    r"\tfrac14 \sum_k \ln \frac{\epsilon^2 + (\sigma'^2 + 1)\,%s/\omega}{\epsilon^2 + \sigma'^2 (w_k - w^0_k)^2}"
    r" + \ln\frac{m}{\sigma'} + 10"
)

_ALL = [
    Metric("pl_alpha", "shape", r"\langle \alpha \rangle", lambda pl: pl.exponent, MARTIN + "1"),
    Metric("pl_ks_distance", "shape", r"\langle D_\text{PL} \rangle", lambda pl: pl.ks_distance, MARTIN + "12"),
    Metric("e_tpl_beta", "shape", r"\langle \beta \rangle",
           lambda e_tpl: e_tpl.exponent, YANG + "2", aliases=("TPL_alpha",)),
    Metric("e_tpl_lambda", "shape", r"\langle \lambda_\text{E-TPL} \rangle",
           lambda e_tpl: e_tpl.rate, YANG + "2", aliases=("exponent",)),
    Metric("e_tpl_ks_distance", "shape", r"\langle D_\text{E-TPL} \rangle",
           lambda e_tpl: e_tpl.ks_distance, YANG + "12", aliases=("ks_distance",)),
    Metric("exp_lambda", "shape", r"\langle \lambda_\text{EXP} \rangle", lambda exp: exp.rate, YANG + "3"),
    Metric("stable_rank", "shape", r"\langle F / S \rangle", lambda x: x.sum() / x[-1], MARTIN + "11"),
    Metric("mp_softrank", "shape", r"\langle \min(1, x_\text{edge} / S) \rangle",
           lambda x, shape: min(1, bulk_edge(x, shape) / x[-1]), MARTIN + "10"),
    Metric("entropy", "shape", r"\langle -\sum_j p_j \ln p_j / \ln \text{rank} \rangle", formulas.entropy, THESIS),
    Metric("rand_distance", "shape", r"\langle \text{JS}(p, p^\text{shuffled}) \rangle",
           lambda x, shuffled: spectral_distance(x, shuffled), THESIS, larger_is_better=True),
    Metric("tail_mean_vec_entropy", "shape", r"\langle \bar H(v_j : x_j \ge x_\min) \rangle",
           lambda x, e_tpl, vector_entropies: vector_entropies[x >= e_tpl.xmin].mean(), THESIS),
    Metric("bulk_mean_vec_entropy", "shape", r"\langle \bar H(v_j : x_j < x_\min) \rangle",
           formulas.bulk_entropy, THESIS),
    Metric("alpha_weighted", "hybrid", r"\langle \alpha \log_{10} S \rangle",
           lambda x, pl: pl.exponent * math.log10(x[-1]), MARTIN + "13"),
    Metric("log_alpha_norm", "hybrid", r"\langle \log_{10} \sum_j x_j^\alpha \rangle",
           formulas.log_alpha_norm, MARTIN + "14", twin="alpha_weighted"),
    Metric("log_norm", "scale", r"\langle \log_{10} F \rangle", lambda x: math.log10(x.sum()), MARTIN + "6"),
    Metric("log_spectral_norm", "scale", r"\langle \log_{10} S \rangle", lambda x: math.log10(x[-1]), MARTIN + "7"),
    Metric("param_norm", "scale", r"\sum F", lambda x: x.sum(), JIANG + "4", math.fsum, of_zero=True),
    Metric("l2", "scale", r"\sqrt{\sum F}",
           lambda x: x.sum(), THESIS, root_of_sum, shares="param_norm", of_zero=True, twin="param_norm"),
    Metric("log_prod_of_fro", "scale", r"\sum \ln F", lambda x: math.log(x.sum()), THESIS, math.fsum, twin="log_norm"),
    Metric("log_prod_of_spec", "scale", r"\sum \ln S",
           lambda x: math.log(x[-1]), THESIS, math.fsum, twin="log_spectral_norm"),
    Metric("log_sum_of_fro", "scale", r"\ln d + \frac1d \sum \ln F",
           lambda x: math.log(x.sum()), THESIS, log_of_sum, shares="log_prod_of_fro", twin="log_norm"),
    Metric("log_sum_of_spec", "scale", r"\ln d + \frac1d \sum \ln S",
           lambda x: math.log(x[-1]), THESIS, log_of_sum, shares="log_prod_of_spec", twin="log_spectral_norm"),
    Metric("fro_dist", "scale", r"\sum \lVert W - W^0 \rVert_F^2",
           lambda update: update.x.sum(), JIANG + "5", math.fsum, of_zero=True),
    Metric("l2_dist", "scale", r"\sqrt{\sum \lVert W - W^0 \rVert_F^2}",
           lambda update: update.x.sum(), THESIS, root_of_sum, shares="fro_dist", of_zero=True, twin="fro_dist"),
    Metric("dist_spec_init", "scale", r"\sum \lVert W - W^0 \rVert_2^2",
           lambda update: update.x[-1], JIANG + "8", math.fsum, of_zero=True, aliases=("dist_spec_int",)),

    # These run the model. They ask for what `measure` finds, and for its norms.
    Metric("path_norm", "scale", r"\sum_c f_{W^2}(\mathbf 1)_c", lambda path_norm: path_norm, PATHS + "9"),
    Metric("inverse_margin", "scale", r"1 / \gamma^2", lambda margin: margin**-2, JIANG + "17"),
    Metric("path_norm_over_margin", "scale", r"\sum_c f_{W^2}(\mathbf 1)_c / \gamma^2",
           lambda path_norm, margin: path_norm / margin**2, PATHS + "22", twin="path_norm"),
    Metric("log_prod_of_fro_over_margin", "scale", r"\sum \ln F - \ln \gamma^2",
           lambda log_prod_of_fro, margin: log_prod_of_fro - np.log(margin**2), MARGINS + "20", twin="log_norm"),
    Metric("log_prod_of_spec_over_margin", "scale", r"\sum \ln S - \ln \gamma^2",
           lambda log_prod_of_spec, margin: log_prod_of_spec - np.log(margin**2),
           MARGINS + "18", twin="log_spectral_norm"),
    Metric("log_sum_of_fro_over_margin", "scale", r"\ln d + \frac1d (\sum \ln F - \ln \gamma^2)",
           lambda log_prod_of_fro, margin, d: np.log(d) + (log_prod_of_fro - np.log(margin**2)) / d,
           MARGINS + "21", twin="log_norm"),
    Metric("log_sum_of_spec_over_margin", "scale", r"\ln d + \frac1d (\sum \ln S - \ln \gamma^2)",
           lambda log_prod_of_spec, margin, d: np.log(d) + (log_prod_of_spec - np.log(margin**2)) / d,
           MARGINS + "19", twin="log_spectral_norm"),
    Metric("pacbayes_init", "scale", r"\frac{\lVert w - w^0 \rVert^2}{4\sigma^2}" + BOUND,
           lambda fro_dist, sigma, m: formulas.bound(fro_dist, sigma, m), BAYES + "25"),
    Metric("pacbayes_orig", "scale", r"\frac{\lVert w \rVert^2}{4\sigma^2}" + BOUND,
           lambda param_norm, sigma, m: formulas.bound(param_norm, sigma, m), BAYES + "26", twin="pacbayes_init"),
    Metric("pacbayes_flatness", "scale", r"1 / \sigma^2", lambda sigma: sigma**-2, BAYES + "27"),
    Metric("pacbayes_mag_init", "scale", MAGNITUDE % r"\lVert w - w^0 \rVert^2",
           lambda fro_dist, sigma_mag, log_variance, omega, m:
           formulas.magnitude_bound(fro_dist, sigma_mag, log_variance, omega, m), JIANG + "28"),
    Metric("pacbayes_mag_orig", "scale", MAGNITUDE % r"\lVert w \rVert^2",
           lambda param_norm, sigma_mag, log_variance, omega, m:
           formulas.magnitude_bound(param_norm, sigma_mag, log_variance, omega, m), JIANG + "29"),
    Metric("pacbayes_mag_flatness", "scale", r"1 / \sigma'^2", lambda sigma_mag: sigma_mag**-2, JIANG + "30"),

    # Our controls, which enter no mean over the papers' metrics
    Metric("e_tpl_lambda_scaled", "shape", r"\langle \lambda_\text{E-TPL} \, \bar x \rangle",
           lambda x, e_tpl: e_tpl.rate * x.mean()),
    Metric("exp_lambda_scaled", "shape", r"\langle \lambda_\text{EXP} \, \bar x \rangle",
           lambda x, exp: exp.rate * x.mean()),
    Metric("hill_alpha", "shape", r"\langle \alpha \text{ with } x_\min \text{ at the median} \rangle",
           lambda x: formulas.exponent(x, "median")),
    Metric("alpha_peak", "shape", r"\langle \alpha \text{ with } x_\min \le 1.5\,x_\text{peak} \rangle",
           lambda x: formulas.exponent(x, "up to the peak", "weightwatcher")),
    Metric("update_alpha", "shape", r"\langle \alpha \text{ of } W - W^0 \rangle",
           lambda update: formulas.exponent(formulas.moved(update), "search", update.rules.convention), of_zero=True),
    Metric("update_rank", "shape", r"\langle F / S \text{ of } W - W^0 \rangle",
           lambda update: formulas.moved(update).sum() / update.x[-1], of_zero=True),
]  # fmt: skip
METRICS = {metric.name: metric for metric in _ALL}

# What a metric has to beat. `larger_norm` is `log_norm` read in the other direction.
BASELINES = {
    name: Metric(name, "baseline", larger_is_better=not name.endswith("_loss"))
    for name in (
        "step", "epoch", "samples", "parameters", "width", "depth", "lr_factor", "weight_decay", "init_scale",
        "larger_norm", "train_loss", "val_loss", "val_bleu", "from_spectra", "from_settings", "from_both",
    )
}  # fmt: skip

# Studies store the fits again under other rules, in columns such as `e_tpl_lambda_median`.
VARIANT_RULES = {"median": Rules(xmin="median"), "textbook": Rules(convention="textbook")}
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


def resolve(names: str | Iterable[str]) -> list[Metric]:
    found = {}
    for name in as_list(names):
        if (metric := lookup(name)) is None or metric.name not in METRICS:
            raise unknown("metric", name, METRICS)
        found[metric.name] = metric
    return list(found.values())


def needing_only(*available: str) -> list[Metric]:
    return [metric for metric in _ALL if metric.follows_from(*available)]


def catalogue() -> pd.DataFrame:
    """A row per metric: its `family`, what it `needs`, its `equation` in TeX, its `source` and its direction."""
    columns = ["family", "needs", "equation", "origin", "larger_is_better", "normalised", "twin", "aliases", "source"]
    rows = [{name: getattr(m, name) for name in columns} | {"summed": m.over is math.fsum} for m in _ALL]
    return pd.DataFrame(rows, pd.Index(METRICS, name="metric"))
