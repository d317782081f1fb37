"""What a reader's own table shows, as the findings of its report."""

from collections.abc import Iterator

import pandas as pd

from genmetrics.analysis.findings import Finding
from genmetrics.book.notebook import number, with_interval
from genmetrics.errors import counted, some
from genmetrics.stats.bootstrap import Estimate
from genmetrics.tables.logs import counts_time


def _estimate(row: pd.Series) -> str:
    return with_interval(Estimate(row["correlation"], row["low"], row["high"]))


def _score(row: pd.Series) -> str:
    return f"{row['metric']}, at {_estimate(row)}"


def _leader(metrics: pd.DataFrame) -> Finding:
    best = metrics.iloc[0]
    if pd.isna(best["low"]):
        return "These rows cannot show how far to trust a metric.", f"The best is {_score(best)} ({best['note']})."
    if best["low"] <= 0:
        return "No metric clearly points the right way.", f"The best is {_score(best)}."
    picked = f" It was picked from {len(metrics)}, so expect less of it on new runs." if len(metrics) > 1 else ""
    return f"The best metric is {_score(best)}.", f"That is its rank correlation, with a 95% interval.{picked}"


def _choosing(metrics: pd.DataFrame, clocks: pd.DataFrame, quality: str) -> Finding:
    last, best = clocks["regret"].iloc[0], metrics.loc[metrics["regret"].idxmin()]
    costs = f"Taking the last loses {number(last, '.3g')} in {quality} on average, and following {best['metric']} loses"
    if not (better := (metrics["regret"] < last - 1e-12).sum()):
        return (
            "Within a run, no metric picks a better checkpoint than the last.",
            f"{costs} {number(best['regret'], '.3g')}.",
        )
    return (
        f"Within a run, {best['metric']} picks better checkpoints than the last.",
        f"{costs} {number(best['regret'], '.3g')}. {better} of {len(metrics)} metrics beat the last here; the winner "
        "was found after the fact, so try it on other runs.",
    )


def _among_runs(picks: pd.DataFrame, metrics: pd.DataFrame, quality: str) -> Iterator[Finding]:
    lost = picks["of all: regret"]
    if {"(the best)", "(take the last)"} <= set(picks.index) and len(own := lost.filter(metrics["metric"])):
        run, step = picks.loc["(the best)", ["of all: run", "of all: step"]]
        yield (
            f"The best checkpoint is step {step:,.0f} of {run}." if pd.notna(step) else "Several checkpoints are best.",
            f"{(own < 1e-12).sum()} of {len(own)} metrics pick it out of all the runs. The median metric's pick loses "
            f"{number(own.median(), '.3g')} in {quality}, and the last checkpoint of a run drawn at random "
            f"{number(lost['(take the last)'], '.3g')}.",
        )


def _of_metrics(metrics: pd.DataFrame, rivals: pd.DataFrame, quality: str, last: pd.DataFrame) -> Iterator[Finding]:
    clocks = rivals[rivals["metric"].map(counts_time).astype(bool)].dropna(subset="within_runs")
    if len(clocks) and metrics["regret"].notna().any():
        yield _choosing(metrics, clocks, quality)
    yield _leader(metrics)
    best = metrics.iloc[0]
    if (end := last.loc[best["metric"]])["n"] < best["n"] and pd.notna(end["correlation"]):
        yield (
            f"Between finished runs {best['metric']} scores {_estimate(end)}.",
            "That takes only the last row of each run.",
        )
    if len(clocks) and (clock := clocks.iloc[0])["within_runs"] >= best["within_runs"]:
        yield (
            f"Inside a run {best['metric']} scores {number(best['within_runs'])},",
            f"where {clock['metric']}, which needs no weights, scores {number(clock['within_runs'])}.",
        )
    for kind, what in (("baseline", "A baseline"), ("other", "A column outside the catalogue")):
        if len(ahead := rivals[(rivals["kind"] == kind) & (rivals["correlation"] >= best["correlation"])]):
            yield f"{what} scores at least as high:", f"{_score(ahead.iloc[0])}."
    if len(wrong := metrics[metrics["high"] < 0][::-1]):
        yield "Clearly pointing the wrong way:", f"{some(wrong['metric'])}."
    if len(apart := metrics[(metrics["correlation"] - metrics["within_runs"]).abs() > 0.3]):
        first = apart.iloc[0]
        yield (
            "Choosing a checkpoint differs from choosing a run",
            f"for {some(apart['metric'])}. Over all rows {first['metric']} scores {number(first['correlation'])}, "
            f"and inside a run {number(first['within_runs'])}.",
        )


def table_findings(
    ranking: pd.DataFrame, quality: str, last: pd.DataFrame, simpson: pd.DataFrame, picks: pd.DataFrame | None = None
) -> Iterator[Finding]:
    """A lead and its evidence for each finding, from the table of `correlate`.

    `last` is that table for the last row of each run, indexed by metric, and `simpson` that of the test for reversals.
    `picks` is from `stats.picks`.
    """
    if (scored := ranking.dropna(subset="correlation")).empty:
        yield "Nothing could be ranked.", f"{ranking['metric'][0]}: {ranking['note'][0]}."
        return
    known, unknown = (scored[(scored["direction"] == "unknown") == side] for side in (False, True))
    if len(known):
        metrics = next(rows for kind in ("metric", "other", "baseline") if len(rows := known[known["kind"] == kind]))
        if picks is not None and len(picks):
            yield from _among_runs(picks, metrics, quality)
        yield from _of_metrics(metrics, known.drop(metrics.index), quality, last)
    if len(unknown):
        yield (
            f"Nothing says which way {some(unknown['metric'])} should point.",
            f"For such a column, positive means that higher values go with better models. "
            f"The strongest is {_score(unknown.iloc[0])}.",
        )
    rows, runs = ranking["n"].max(), ranking["runs"].max()
    in_runs = pd.notna(runs) and runs < rows
    ends = " That takes the last row of each run." if in_runs else ""
    if len(simpson) and not simpson["paradox"].any():
        yield "No trend clearly reverses", f"at a fixed {' or '.join(simpson['grouped_by'].unique())}.{ends}"
    for setting, found in simpson[simpson["paradox"]].groupby("grouped_by", sort=False) if len(simpson) else []:
        yield f"At a fixed {setting} the trend reverses", f"for {some(found['metric'])}.{ends}"
    yield (
        f"This rests on {rows:,} rows of {counted(runs, 'run')}." if in_runs else f"This rests on {rows:,} rows.",
        f"The quality is {quality}, where {ranking['quality_direction'][0]}.",
    )
