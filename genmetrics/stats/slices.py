"""Views of a table of runs: its final values, and the correlations in time and across one setting."""

from collections.abc import Sequence

import pandas as pd

from genmetrics.errors import InputError, choose
from genmetrics.metrics.catalogue import lookup
from genmetrics.runs import format_1
from genmetrics.runs.columns import STORED, clock_of, in_epochs, settings_of
from genmetrics.stats.columns import columns_of, listed, numbers, one_row_each
from genmetrics.stats.signed import correlations
from genmetrics.weights.roles import ROLES

MOST_GAPS = 0.05  # the share of the models that a reader's metric may take out of a comparison
Settings = Sequence[str] | None  # by default, those that the table lists


def with_baseline(table: pd.DataFrame) -> pd.DataFrame:
    return table.copy().assign(larger_norm=table["log_norm"]) if "log_norm" in table else table


def trained(runs: pd.DataFrame) -> pd.DataFrame:
    """The rows without a study's epoch 0, or without the recorded runs that diverged. They get the baseline
    `larger_norm`: `log_norm`, with larger as better."""
    if in_epochs(runs):
        return with_baseline(runs[runs["epoch"] > 0])
    return with_baseline(runs[runs["status"] != "diverged"] if "status" in runs else runs)


def last_epochs(runs: pd.DataFrame, count: int) -> pd.DataFrame:
    """So many rows from the end of each complete run of a study, in order. A run that two studies share counts once."""
    if lacking := [name for name in ("run", "status", "epoch", "epochs") if name not in runs]:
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


def final_values(runs: pd.DataFrame, target: str | None = None) -> pd.DataFrame:
    """A row per run: its last, or the last that has the `target`. For a study file, a row per complete run, with the
    means of its last three epochs."""
    if not in_epochs(runs):
        keys = columns_of(runs, ["run", clock_of(runs)])
        scored = trained(one_row_each(runs if target is None else runs.dropna(subset=columns_of(runs, [target])), keys))
        return scored.sort_values(keys).drop_duplicates("run", keep="last", ignore_index=True)
    late, settings = last_epochs(runs, 3).drop(columns="status"), settings_of(runs)
    last = late.drop_duplicates("run", keep="last").set_index("run")
    varying = late.set_index("run").drop(columns=settings).select_dtypes("number").astype(float).groupby("run")
    means = varying.mean().where(varying.min() != varying.max(), varying.min())  # three times 0.1 must give 0.1
    final = pd.concat([last[settings], means, last.drop(columns=[*settings, *means])], axis=1).copy().reset_index()
    final.attrs = runs.attrs
    return final


def same_epochs(table: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """A reader's metric exists only where eigenvalues are stored. Its competitors get those rows and no others, and a
    run that loses half of its rows drops out."""
    described = {*table.attrs.get("settings", ()), *table.attrs.get("scores", ())}
    own = table[[name for name in columns_of(table, metrics) if not lookup(name) and name not in described]]
    tried = own[table[STORED] > 0] if STORED in table else own[:0]
    for name, gaps in tried.isna().sum().items():
        if gaps > MOST_GAPS * len(tried):
            roles = f" The roles are {', '.join(ROLES)}." if gaps == len(tried) else ""
            raise InputError(
                f"The new metric {name!r} is NaN for every matrix of {gaps:,} of the {len(tried):,} models to compare; "
                f"all metrics are scored on the same models, so give it a value there.{roles}"
            )
    known = own.notna().all(axis=1)
    return table[known & (known.groupby(table["run"]).transform("mean") > 0.5)] if "run" in table else table[known]


def in_time(runs: pd.DataFrame, metrics: Sequence[str], target: str, *, settings: Settings = None) -> pd.DataFrame:
    """A row per run and a column per metric: its signed correlation with the target over the run's epochs or steps.

    A run of a study file gets none where half of its epochs lack the metric or the target. With a metric of your own,
    all get the same rows. The index has the run and its settings.
    """
    rows = same_epochs(trained(runs), metrics)
    names = columns_of(rows, [*listed(metrics), target, "run"])[:-1]
    if in_epochs(runs):
        rows = rows.assign(**rows[names].where(rows[names].notna().groupby(rows["run"]).transform("mean") > 0.5))
    return correlations(rows, metrics, target, ["run", *settings_of(runs, settings)])


def others(setting: str, table: pd.DataFrame | None = None, settings: Settings = None) -> list[str]:
    """All the settings of a table, or of a study file's runs, but this one. Runs that agree in those form a slice."""
    known = list(format_1.SETTINGS) if table is None else settings_of(table, settings)
    if table is None or setting not in table:
        setting = choose("setting", setting, known)
    return [name for name in known if name != setting]


def held_fixed(final: pd.DataFrame, setting: str, settings: Settings) -> list[str]:
    """`others`, for a table with a row per run. One that does not list its settings must not hide any."""
    fixed = others(setting, one_row_each(final), settings)
    if (
        settings is None
        and "settings" not in final.attrs
        and final.duplicated([*fixed, *columns_of(final, setting)]).any()
    ):
        raise InputError(f"Some runs agree in {', '.join([*fixed, setting])}; name all that you varied as `settings`.")
    return fixed


def in_slices(
    final: pd.DataFrame,
    metrics: Sequence[str],
    target: str,
    setting: str,
    method: str = "spearman",
    *,
    settings: Settings = None,
) -> pd.DataFrame:
    """A row per slice and a column per metric. A slice is three or more runs that differ in `setting` alone.

    For a setting with two levels see `between_twins`, and for runs of several lengths `at_equal_steps`.
    """
    fixed = held_fixed(final, setting, settings) or ["slice"]
    rows = same_epochs(final.reset_index(drop=True).assign(slice=0), metrics)
    varies = rows.groupby(fixed, dropna=False)[choose("setting", setting, map(str, rows))].transform("nunique") > 1
    return correlations(rows[varies], metrics, target, fixed, method)


def between_twins(
    final: pd.DataFrame, columns: Sequence[str], setting: str, *, settings: Settings = None
) -> pd.DataFrame:
    """A row per set of runs that differ in `setting` alone: the values at its highest level less those at its lowest.

    The index has the other settings, and those two levels as `from` and `to`. Names are in alphabetical order, so for
    the optimiser this is Muon less Adam.
    """
    fixed, setting = held_fixed(final, setting, settings) or ["slice"], choose("setting", setting, map(str, final))
    ordered = final.assign(slice=0).sort_values([*fixed, setting])
    twins = ordered[ordered.groupby(fixed, dropna=False)[setting].transform("nunique") > 1]
    levels = numbers(twins, columns).groupby(twins.groupby([*fixed, setting], dropna=False).ngroup().to_numpy())
    means = levels.transform("mean")  # of runs that agree in every setting
    low, high = (~twins.duplicated(fixed, keep=end).to_numpy() for end in ("first", "last"))
    index = twins[fixed][low].assign(**{"from": twins[setting][low].to_numpy(), "to": twins[setting][high].to_numpy()})
    return (means[high] - means[low].to_numpy()).set_index(pd.MultiIndex.from_frame(index))
