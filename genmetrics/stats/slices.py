"""Views of a study's table: its epochs, its final values, and the correlations in time and across one setting."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from genmetrics.errors import InputError, choose
from genmetrics.metrics.catalogue import METRICS, VARIANTS, lookup
from genmetrics.metrics.own import STORED
from genmetrics.stats.columns import SETTINGS, columns_of, listed, numbers, one_row_each
from genmetrics.stats.signed import correlations
from genmetrics.stats.weighted import FEWEST_ROWS
from genmetrics.weights.roles import ROLES

MOST_GAPS = 0.05  # the share of the models that a reader's metric may take out of a comparison


def trained(runs: pd.DataFrame) -> pd.DataFrame:
    """The rows from epoch 1 on, with the baseline `larger_norm`: `log_norm`, read so that larger is better."""
    return runs[runs["epoch"] > 0].copy().assign(larger_norm=lambda table: table["log_norm"])


def _last_epochs(runs: pd.DataFrame, needed: str, count: int) -> pd.DataFrame:
    """So many rows from the end of each complete run, in order. A run that two studies share counts once."""
    if lacking := [name for name in ("run", "status", "epoch", needed, *SETTINGS) if name not in runs]:
        raise InputError(f"This table has no column {lacking[0]!r}; give the rows of `load_study`.")
    complete, keys = trained(runs[runs["status"] == "complete"]), ["run", "epoch"]
    late = complete["epoch"].between(complete["epochs"] - count + 1, complete["epochs"])
    found = complete["epoch"].where(late).groupby(complete["run"]).transform("nunique")
    if (found < complete["epochs"].clip(1, count)).any():
        ends = "three epochs" if count == 3 else "epoch"
        raise InputError(f"Some runs lack their last {ends}; to end them earlier, `.assign(epochs=10)`, say.")
    rows = complete[late]
    copies = rows[rows.duplicated(keys, keep=False)].drop_duplicates()
    if len(unlike := copies["run"][copies.duplicated(keys)]):
        raise InputError(f"The run {unlike.iloc[0]} is here twice, with unlike values; load its studies in one call.")
    return rows.drop_duplicates(keys).sort_values(keys, ignore_index=True)


def final_values(runs: pd.DataFrame) -> pd.DataFrame:
    """A row per complete run: the means of its last three epochs, and the last value of any column of text or flags."""
    late = _last_epochs(runs, "log_norm", 3).drop(columns="status")
    last = late.drop_duplicates("run", keep="last").set_index("run")
    varying = late.set_index("run").drop(columns=list(SETTINGS)).select_dtypes("number").astype(float).groupby("run")
    means = varying.mean().where(varying.min() != varying.max(), varying.min())  # three times 0.1 must give 0.1
    return pd.concat([last[list(SETTINGS)], means, last.drop(columns=[*SETTINGS, *means])], axis=1).copy().reset_index()


def untrained(runs: pd.DataFrame) -> pd.DataFrame:
    """Final values, with each metric replaced by that of the run's initial weights."""
    final, initial = final_values(runs), runs[runs["epoch"] == 0].drop_duplicates("run").set_index("run")
    names = [*METRICS, *(f"{name}_{variant}" for variant in VARIANTS for name in VARIANTS[variant])]
    names += [name for name in (*runs.attrs.get("extra", []), STORED) if name in runs]
    return final.drop(columns=names).join(initial[names], on="run").assign(larger_norm=lambda table: table["log_norm"])


def at_commonest(table: pd.DataFrame, setting: str) -> pd.DataFrame:
    return table[table[setting].isin(table[setting].mode()[:1])]


def at_equal_steps(runs: pd.DataFrame) -> pd.DataFrame:
    """A row per run, in sets of three or more sample sizes that agree in their last step, to a tenth, and in all
    settings but the epochs. Where a study has several such sets for those settings, the largest counts.

    The row is the last epoch's, since a mean of three would reach further back in a large sample. The setting `epochs`
    is 0, so that `in_slices` takes each set as a slice.
    """
    last, chosen = _last_epochs(runs, "step", 1), []
    for _, group in last.groupby([name for name in others("samples") if name != "epochs"]):
        near = (group[(group["step"] / step).between(1, 1.1)].drop_duplicates("samples") for step in group["step"])
        if len(largest := max(near, key=len)) >= FEWEST_ROWS:
            chosen += list(largest["run"])
    return last[last["run"].isin(chosen)].assign(epochs=0)


def same_epochs(table: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """A reader's metric exists only where eigenvalues are stored. Its competitors get those rows and no others, and a
    run that loses half of its rows drops out."""
    own = table[[name for name in columns_of(table, metrics) if not lookup(name)]]
    tried = own[table[STORED] > 0] if STORED in table else own[:0]
    for name, gaps in tried.isna().sum().items():
        if gaps > MOST_GAPS * len(tried):
            roles = f" The roles are {', '.join(ROLES)}." * (gaps == len(tried))
            raise InputError(
                f"The new metric {name!r} is NaN for every matrix of {gaps:,} of the {len(tried):,} models to compare; "
                f"all metrics are scored on the same models, so give it a value there.{roles}"
            )
    known = own.notna().all(axis=1)
    return table[known & (known.groupby(table["run"]).transform("mean") > 0.5)] if "run" in table else table[known]


def in_time(runs: pd.DataFrame, metrics: Sequence[str], target: str) -> pd.DataFrame:
    """A row per run and a column per metric: its signed correlation with the target over the run's epochs.

    A run gets none where half of its epochs lack the metric or the target. With a metric of your own, all get the same
    epochs.
    """
    rows = same_epochs(trained(runs), metrics)
    names = columns_of(rows, [*listed(metrics), target])
    covered = rows[names].notna().groupby(rows["run"]).transform("mean") > 0.5
    return correlations(rows.assign(**rows[names].where(covered)), metrics, target, ["run", *SETTINGS])


def others(setting: str) -> list[str]:
    """The names of all the settings of a run but this one. Runs that agree in those form a slice."""
    setting = choose("setting", setting, SETTINGS)
    return [name for name in SETTINGS if name != setting]


def in_slices(
    final: pd.DataFrame, metrics: Sequence[str], target: str, setting: str, method: str = "spearman"
) -> pd.DataFrame:
    """A row per slice and a column per metric. A slice is three or more runs that differ in `setting` alone.

    For a setting with two levels see `between_twins`, and for runs of several lengths `at_equal_steps`.
    """
    return correlations(same_epochs(one_row_each(final), metrics), metrics, target, others(setting), method)


def between_twins(final: pd.DataFrame, columns: Sequence[str], setting: str) -> pd.DataFrame:
    """A row per set of runs that differ in `setting` alone: the values at its highest level less those at its lowest.

    The index has the other settings, and those two levels as `from` and `to`. Names are in alphabetical order, so for
    the optimiser this is Muon less Adam.
    """
    setting = choose("setting", setting, SETTINGS)
    fixed = columns_of(final, others(setting))
    final = one_row_each(final).sort_values([*fixed, setting])
    twins = final[final.duplicated(fixed, keep=False)]
    low, high = (twins.drop_duplicates(fixed, keep=end, ignore_index=True) for end in ("first", "last"))
    index = low[fixed].assign(**{"from": low[setting], "to": high[setting]})
    return (numbers(high, columns) - numbers(low, columns)).set_index(pd.MultiIndex.from_frame(index))


def around_peak(final: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The runs of each rate slice up to, and from, the best rate.

    That is the one of its rates with the best validation BLEU in the other slices, each taken from its own mean. A
    slice cut at its own highest point would rise and then fall even if it were noise; only a study with a single slice
    is cut there.
    """
    final = one_row_each(final)
    slices, rate = final.groupby(others("lr_factor"))["val_bleu"], final["lr_factor"]
    gain = (final["val_bleu"] - slices.transform("mean")).where(slices.transform("size") > 2)
    elsewhere = (gain.groupby(rate).transform("sum") - gain) / (gain.groupby(rate).transform("count") - 1).replace(
        0, np.nan
    )
    score = elsewhere.fillna(gain).fillna(0)
    peak = rate[score.groupby(slices.ngroup()).transform("idxmax")].to_numpy()
    return final[final["lr_factor"] <= peak], final[final["lr_factor"] >= peak]


def normalised(final: pd.DataFrame) -> pd.DataFrame:
    """The same table with the scale metrics as they enter a bound: divided by the root of the sample size."""
    size = final["samples"]
    return final.assign(**{
        name: (final[name] - np.log(size)) / 2 if metric.normalised == "log" else (final[name] / size) ** 0.5
        for name, metric in METRICS.items()
        if metric.normalised
    })  # fmt: skip


def under_rule(table: pd.DataFrame, rule: str) -> pd.DataFrame:
    """The same table with the fit metrics taken under "median" or "textbook". "peak" leaves it as it is."""
    rule = choose("rule", rule, ["peak", *VARIANTS])
    return table.assign(**{name: table[f"{name}_{rule}"] for name in VARIANTS.get(rule, [])})


def family(name: str, without: Iterable[str] = ()) -> list[str]:
    """The paper's "shape", "scale" or "hybrid" metrics, counting those that nearly repeat each other once."""
    name = choose("family", name, ["shape", "scale", "hybrid"])
    return [
        metric.name
        for metric in METRICS.values()
        if metric.family == name and metric.origin == "paper" and not metric.twin and metric.name not in without
    ]
