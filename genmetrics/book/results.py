"""What a reader's own table shows, as the findings of its report."""

from collections.abc import Iterator

import pandas as pd

from genmetrics.book.notebook import number, with_interval
from genmetrics.stats.bootstrap import Estimate

MOST_NAMED = 5


def _named(names: pd.Series) -> str:
    return ", ".join(names[:MOST_NAMED]) + (f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else "")


def _score(row: pd.Series) -> str:
    return f"{row['metric']}, at {with_interval(Estimate(row['correlation'], row['low'], row['high']))}"


def _leader(metrics: pd.DataFrame) -> tuple[str, str]:
    best = metrics.iloc[0]
    if pd.isna(best["low"]):
        return "These rows cannot show how far to trust a metric.", f"The best is {_score(best)} ({best['note']})."
    if best["low"] <= 0:
        return "No metric clearly points the right way.", f"The best is {_score(best)}."
    picked = f" It was picked from {len(metrics)}, so expect less of it on new runs." * (len(metrics) > 1)
    return f"The best metric is {_score(best)}.", f"That is its rank correlation, with a 95% interval.{picked}"


def table_findings(
    ranking: pd.DataFrame, quality: str, last: pd.DataFrame, simpson: pd.DataFrame
) -> Iterator[tuple[str, str]]:
    """A lead and its evidence for each finding, from the table of `correlate`.

    `last` is that table for the last row of each run, indexed by metric, and `simpson` that of the test for reversals.
    """
    scored = ranking.dropna(subset="correlation")
    kinds = {kind: scored[scored["kind"] == kind] for kind in ("metric", "other", "baseline")}
    metrics = next((rows for rows in kinds.values() if len(rows)), scored)
    if metrics.empty:
        yield "Nothing could be ranked.", f"{ranking['metric'][0]}: {ranking['note'][0]}."
        return
    yield _leader(metrics)
    best, clocks = metrics.iloc[0], kinds["baseline"].dropna(subset="within_runs")
    if (end := last.loc[best["metric"]])["n"] < best["n"] and pd.notna(end["correlation"]):
        between = with_interval(Estimate(end["correlation"], end["low"], end["high"]))
        yield f"Between finished runs it scores {between}.", "That takes only the last row of each run."
    if len(clocks := clocks[(clocks["within_runs"] >= best["within_runs"]) & (clocks["metric"] != best["metric"])]):
        clock = clocks.loc[clocks["within_runs"].idxmax()]
        yield (
            f"Inside a run it scores {number(best['within_runs'])},",
            f"where {clock['metric']}, which needs no weights, scores {number(clock['within_runs'])}.",
        )
    for kind, what in (("baseline", "A baseline that needs no weights"), ("other", "A column outside the catalogue")):
        if (
            len(rivals := kinds[kind])
            and rivals is not metrics
            and rivals["correlation"].iloc[0] >= metrics["correlation"].iloc[0]
        ):
            yield f"{what} scores at least as high:", f"{_score(rivals.iloc[0])}."
    if len(wrong := metrics[metrics["high"] < 0][::-1]):
        yield "Clearly pointing the wrong way:", f"{_named(wrong['metric'])}."
    if len(apart := metrics[(metrics["correlation"] - metrics["within_runs"]).abs() > 0.3]):
        first = apart.iloc[0]
        yield (
            "Choosing an epoch differs from choosing a run",
            f"for {_named(apart['metric'])}. Over all rows {first['metric']} scores {number(first['correlation'])}, "
            f"and inside a run {number(first['within_runs'])}.",
        )
    for setting, found in simpson[simpson["paradox"]].groupby("grouped_by", sort=False) if len(simpson) else []:
        yield f"At a fixed {setting} the trend reverses", f"for {_named(found['metric'])}."
    rows, runs = ranking["n"].max(), ranking["runs"].max()
    of_runs = f" of {runs:,} run{'s' * int(runs != 1)}" if pd.notna(runs) and runs < rows else ""
    yield (
        f"This rests on {rows:,} rows{of_runs}.",
        f"The quality is {quality}, where {ranking['quality_direction'][0]}. Positive means the right way.",
    )
