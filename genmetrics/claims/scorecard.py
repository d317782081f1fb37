"""`scorecard`: every metric in every situation, beside what is known without it."""

from collections.abc import Iterable, Iterator

import pandas as pd

from genmetrics.claims.evidence import Evidence
from genmetrics.claims.papers import GRID, beside
from genmetrics.errors import InputError, choose
from genmetrics.metrics.catalogue import VARIANTS, needing_only
from genmetrics.metrics.own import Extra, declare, functions_in
from genmetrics.pretrained.series import load_pretrained
from genmetrics.runs.columns import in_epochs, scores_of, select_columns, usual_target
from genmetrics.runs.loading import Studies
from genmetrics.stats import situations
from genmetrics.stats.grids import around_peak, at_equal_steps
from genmetrics.stats.series import in_series
from genmetrics.stats.situations import Situation, across, in_steps, over_all
from genmetrics.stats.slices import final_values, with_baseline
from genmetrics.tables.names import as_list
from genmetrics.translation.predictors import PREDICTORS

FROM_WEIGHTS = [m.name for m in needing_only("vectors", "shuffle")] + [f"{name}_median" for name in VARIANTS["median"]]
BASELINES = ["larger_norm", "train_loss", "val_loss", "val_bleu"]
SEEDS = ["seed"]  # the interventions' settings were chosen, so their intervals speak for other seeds


def _of_translation(evidence: Evidence, names: list[str], target: str) -> Iterator[Situation]:
    main, intervened = evidence.table("main"), evidence.table("interventions")
    yield in_steps("epochs", main[main["weight_decay"] == 0], names, target, GRID)
    yield in_steps("epochs, with decay", intervened.query("weight_decay > 0"), names, target, SEEDS)
    final, changed = final_values(main), final_values(intervened)
    below, above = around_peak(final)
    for name, runs, setting, clusters in [
        ("rate", final, "lr_factor", beside("lr_factor")),
        ("rate, below the best", below, "lr_factor", beside("lr_factor")),
        ("rate, above the best", above, "lr_factor", beside("lr_factor")),
        ("data", final, "samples", beside("samples")),
        ("data, equal steps", at_equal_steps(evidence.table("equal_steps")), "samples", SEEDS),
        ("width", final, "width", GRID),
        ("depth", final, "depth", GRID),
        ("decay", changed, "weight_decay", SEEDS),
        ("initial scale", changed, "init_scale", SEEDS),
        ("optimiser", changed, "optimizer", SEEDS),
    ]:
        yield Situation(name, across(runs, names, target, setting), setting, clusters)
    if not evidence.study and evidence.is_complete("search"):
        yield over_all("random search", evidence.search, [*names, *PREDICTORS], target, "samples")
    models = with_baseline(load_pretrained(evidence.survey, evidence.extra))
    lacking = [name for name in models.attrs.get("extra", []) if models[name][models["measured"]].isna().any()]
    known = [name for name in names if name in models and name not in lacking]
    yield Situation("pretrained size", in_series(models, [*known, "parameters"], "loss"), "parameters", ["series"])


def scorecard(
    extra: Extra | None = None,
    metrics: str | Iterable[str] | None = None,
    *,
    study: Studies | pd.DataFrame | None = None,
    target: str | None = None,
) -> pd.DataFrame:
    """A row per metric and situation: its mean `correlation` with quality, the interval `low` to `high`, and `n`.

    `extra` adds your own metrics, as for `load_study`. `metrics` are those to compare with; by default, all that need
    only the weights. `study` may be a folder of `track` or `record`, or any table of runs. That gets a situation for
    the steps, one for each setting that varies, and one for all the runs. `target` is by default test BLEU, or else
    `eval_loss` or `val_loss`.

    Within a situation all are scored on the same rows, and the mean is over all other settings. Where a setting has
    two values, a metric scores 1 for preferring the better run and −1 if it does not. Pretrained models are ranked by
    their held-out loss, and only by a metric that has a value for each. There is no interval where all cases agree.

    The metric `guess` is the free baseline: more is better, and of two names the later in the alphabet (Muon, against
    Adam). `lead` is a metric's gain over that guess, or over its reverse where that does better, and `beats_guess` says
    whether it is clear once the number of metrics is allowed for. Where `control_beats_guess` is False, not even
    validation BLEU (for other runs, the target itself) passes that test, so a failure says nothing. `baseline` marks
    what is no metric.
    """
    functions = functions_in(extra)
    evidence = Evidence(None if isinstance(study, pd.DataFrame) else study, None, functions)
    runs = study if isinstance(study, pd.DataFrame) else evidence.loaded(evidence.study or ["main"])
    target = (
        usual_target(runs) if target is None else choose("target", target, [*scores_of(runs), *runs.filter([target])])
    )
    for metric in declare(functions):
        if metric.name not in runs or (not metric.follows_from() and runs[metric.name].isna().all()):
            raise InputError(f"These runs store no matrices for {metric.name!r}; give it to `track` or `record`.")
    own = list(runs.attrs.get("extra", []))
    if in_epochs(runs) and not isinstance(study, pd.DataFrame):
        chosen = select_columns([*(as_list(metrics) or [name for name in FROM_WEIGHTS if name in runs]), *own], runs)
        baselines, control = [*BASELINES, *PREDICTORS], "val_bleu"
        found = _of_translation(evidence, list(dict.fromkeys(chosen + BASELINES)), target)
    else:
        chosen = select_columns([*(as_list(metrics) or ["all"]), *own], runs)
        baselines = [*with_baseline(runs[:0]).filter(["larger_norm", "train_loss"]), control := target]
        found = situations.of_any_table(runs, list(dict.fromkeys(chosen + baselines)), target)
    parts = [situations.score(one, chosen, control) for one in found]
    table = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
    if constant := [name for name in functions if name not in set(table["metric"])]:
        raise InputError(f"The new metric {constant[0]!r} is the same for all the models, so it cannot rank them.")
    table["baseline"] = table["metric"].isin(["guess", *baselines])
    table.attrs = runs.attrs
    return table
