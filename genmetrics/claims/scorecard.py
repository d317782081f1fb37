"""`scorecard`: every metric in every situation, beside what is known without it."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from genmetrics.analysis.describe import select_columns
from genmetrics.claims.evidence import Evidence
from genmetrics.claims.papers import CORRELATION, GRID, beside
from genmetrics.errors import InputError, choose
from genmetrics.metrics.catalogue import VARIANTS, as_list, needing_only
from genmetrics.metrics.own import Extra, functions_in
from genmetrics.pretrained.series import load_pretrained
from genmetrics.runs.loading import Studies
from genmetrics.stats.bootstrap import mean
from genmetrics.stats.series import in_series
from genmetrics.stats.signed import goodness, oriented
from genmetrics.stats.slices import (
    around_peak,
    at_equal_steps,
    between_twins,
    final_values,
    in_slices,
    in_time,
    same_epochs,
)

FROM_WEIGHTS = [*needing_only("vectors", "shuffle"), *(f"{name}_median" for name in VARIANTS["median"])]
BASELINES = ["larger_norm", "train_loss", "val_loss", "val_bleu"]
SEEDS = ["seed"]  # the interventions' settings were chosen, so their intervals speak for other seeds

# A situation's name, its coefficients, the column that is its guess, and its clusters
Situation = tuple[str, pd.DataFrame, str, Sequence[str]]


def _in_pairs(final: pd.DataFrame, names: list[str], target: str, setting: str) -> pd.DataFrame:
    """Two runs have no rank correlation but its sign: 1 where a metric prefers the better one, and −1 where not."""
    final = same_epochs(final, names)
    scores = final.assign(**oriented(final, names), _quality=goodness(final, target))
    signs = between_twins(scores, [*names, "_quality"], setting).apply(np.sign).replace(0, np.nan)
    signs[setting] = 1.0  # the guess that more is better
    return signs.mul(signs.pop("_quality"), axis=0).dropna(how="all")


def _situations(evidence: Evidence, names: list[str], target: str) -> Iterator[Situation]:
    def sliced(title: str, final: pd.DataFrame, setting: str, clusters: Sequence[str]) -> Situation:
        if final[setting].nunique() <= 2:
            return title, _in_pairs(final, names, target, setting), setting, clusters
        return title, in_slices(final, [*names, setting], target, setting), setting, clusters

    main = evidence.table("main")
    final = final_values(main)
    intervened = evidence.table("interventions")
    yield "epochs", in_time(main[main["weight_decay"] == 0], [*names, "step"], target), "step", GRID
    yield "epochs, with decay", in_time(intervened.query("weight_decay > 0"), [*names, "step"], target), "step", SEEDS
    for title, side in zip(
        ["rate", "rate, below the best", "rate, above the best"], [final, *around_peak(final)], strict=True
    ):
        yield sliced(title, side, "lr_factor", beside("lr_factor"))
    yield sliced("data", final, "samples", beside("samples"))
    yield sliced("data, equal steps", at_equal_steps(evidence.table("equal_steps")), "samples", SEEDS)
    yield sliced("width", final, "width", GRID)
    yield sliced("depth", final, "depth", GRID)
    final = final_values(intervened)
    yield sliced("decay", final, "weight_decay", SEEDS)
    yield sliced("initial scale", final, "init_scale", SEEDS)
    yield sliced("optimiser", final, "optimizer", SEEDS)
    models = load_pretrained(evidence.survey, evidence.extra).assign(larger_norm=lambda table: table["log_norm"])
    lacking = [name for name in models.attrs.get("extra", []) if models[name][models["measured"]].isna().any()]
    known = [name for name in names if name in models and name not in lacking]
    yield "pretrained size", in_series(models, [*known, "parameters"], "loss"), "parameters", ["series"]


def scorecard(
    extra: Extra | None = None,
    metrics: str | Iterable[str] | None = None,
    *,
    study: Studies | None = None,
    target: str = "test_bleu",
) -> pd.DataFrame:
    """A row per metric and situation: its mean `correlation` with quality, the interval `low` to `high`, and `n`.

    `extra` adds your own metrics, as for `load_study`. `metrics` are those to compare with; by default, all that need
    only the weights. Within a situation all are scored on the same runs and epochs, and the mean is over all other
    settings. Where a setting has two values, a metric scores 1 for preferring the better run and −1 if it does not.
    Pretrained models are ranked by their held-out loss, and only by a metric that has a value for each of them.

    The metric `guess` is the free baseline: more is better, and Muon is better than Adam. `lead` is a metric's gain
    over that guess, or over its reverse where that does better, and `beats_guess` says whether it is clear once the
    number of metrics is allowed for. `baseline` marks the guess, the norm read backwards and the scores on data.
    """
    evidence = Evidence(study, None, functions := functions_in(extra))
    main = evidence.table("main")
    target = choose("target", target, main.filter(regex=r"^gap$|_(bleu|chrf|loss)$"))
    chosen = list(dict.fromkeys([*select_columns(as_list(metrics) or FROM_WEIGHTS, main), *functions]))
    rows = []
    for situation, found, guess, clusters in _situations(evidence, list(dict.fromkeys(chosen + BASELINES)), target):
        if found.empty:
            continue
        free = found[guess] * (-1 if found[guess].mean() < 0 else 1)
        for name, values in found.assign(guess=found[guess]).drop(columns=[guess] * (guess not in chosen)).items():
            if values.isna().all():
                continue
            lead = mean(values - free, clusters, candidates=len(chosen))
            score = vars(mean(values, clusters, CORRELATION)).values()
            rows.append((name, situation, *score, lead.value, lead.low > 1e-9))
    table = pd.DataFrame(
        rows, columns=["metric", "situation", "correlation", "low", "high", "n", "lead", "beats_guess"]
    )
    if constant := [name for name in functions if name not in set(table["metric"])]:
        raise InputError(f"The new metric {constant[0]!r} is the same for all the models, so it cannot rank them.")
    table["baseline"] = table["metric"].isin(["guess", *BASELINES])
    table.attrs = main.attrs
    return table
