"""Correlations within series of pretrained models, under each notion of which model is better."""

from collections.abc import Sequence
from itertools import pairwise

import pandas as pd

from genmetrics.stats.bootstrap import resample
from genmetrics.stats.correlation import FEWEST_ROWS, correlations
from genmetrics.stats.selection import regret

GRID_SERIES = "Smaller BERT"  # a grid of widths and depths, not an ordered series
QUALITIES = {"order": "listed order", "loss": "measured loss", "published": "published score"}


def comparable(pretrained: pd.DataFrame, quality: str) -> pd.DataFrame:
    """The measured models that have this quality, in the series that have at least three such."""
    table = pretrained.assign(published=pretrained["score"].where(pretrained["higher_is_better"], -pretrained["score"]))
    table = table[
        table["measured"] & (table["series"] != GRID_SERIES) & table.reindex(columns=[quality])[quality].notna()
    ]
    return table[table.groupby("series")["series"].transform("size") >= FEWEST_ROWS]


def in_series(pretrained: pd.DataFrame, metrics: Sequence[str], quality: str) -> pd.DataFrame:
    """A coefficient per series and metric."""
    table = comparable(pretrained, quality)
    return (
        correlations(table, metrics, quality, ["series"])
        if len(table)
        else pd.DataFrame(columns=list(metrics), dtype=float)
    )


def picks_best(pretrained: pd.DataFrame, metrics: Sequence[str], quality: str) -> pd.DataFrame:
    """1 where the model that a metric ranks first is the best of its series, else 0."""
    lost = regret(comparable(pretrained, quality), metrics, quality, ["series"])
    return (lost == 0).astype(float).where(lost.notna())


def bert_grid(pretrained: pd.DataFrame) -> pd.DataFrame:
    """The smaller BERTs, with the depth and width that their names give."""
    grid = pretrained[pretrained["series"] == GRID_SERIES]
    sizes = grid["model"].str.extract(r"L-(?P<depth>\d+)_H-(?P<width>\d+)").astype(float)
    return grid.join(sizes).dropna(subset=["depth"])


def loss_steps(pretrained: pd.DataFrame) -> pd.DataFrame:
    """The change in loss from each measured model to the next of its series, with an interval over the passages."""
    steps = []
    table = pretrained.reindex(columns=["series", "model", "passage_nats", "passage_tokens"]).dropna()
    for _, members in table[table["series"] != GRID_SERIES].groupby("series", sort=False):
        for smaller, larger in pairwise(members.itertuples()):
            resamples = resample(pd.DataFrame(index=range(len(smaller.passage_nats))))
            before, after = (
                resamples.weights @ model.passage_nats / (resamples.weights @ model.passage_tokens)
                for model in (smaller, larger)
            )
            steps.append((smaller.model, larger.model, resamples.estimate(after - before)))
    return pd.DataFrame(steps, columns=["smaller", "larger", "change"])
