"""Correlations within series of pretrained models, under each notion of which model is better."""

from collections.abc import Sequence

import pandas as pd

from genmetrics.stats.columns import columns_of
from genmetrics.stats.signed import correlations

GRID_SERIES = "Smaller BERT"  # a grid of widths and depths, not an ordered series


def in_series(pretrained: pd.DataFrame, metrics: Sequence[str], quality: str) -> pd.DataFrame:
    """A row per series of three or more measured models, and a column per metric.

    `quality` is "order" (the place in its series), "loss", "bits_per_byte" or "published" (the publisher's score).
    """
    table = pretrained.assign(published=pretrained["score"].where(pretrained["higher_is_better"], -pretrained["score"]))
    target = f"{quality}↑" if quality in ("order", "published") else quality
    rows = table.assign(**{target: table[columns_of(table, quality)[0]]})
    return correlations(rows[table["measured"] & (table["series"] != GRID_SERIES)], metrics, target, ["series"])


def bert_grid(pretrained: pd.DataFrame) -> pd.DataFrame:
    """The measured smaller BERTs, with the depth and width that their names give."""
    grid = pretrained[pretrained["measured"] & (pretrained["series"] == GRID_SERIES)]
    sizes = grid["model"].str.extract(r"L-(?P<depth>\d+)_H-(?P<width>\d+)").astype(float)
    return grid.join(sizes).dropna(subset=["depth"])
