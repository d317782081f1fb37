import numpy as np
import pandas as pd

from genmetrics.plots.scatter import scatter


def test_only_a_positive_metric_of_many_magnitudes_is_drawn_as_its_logarithm():
    table = pd.DataFrame({"wide": [1e2, 1e6, 1e40], "narrow": [1, 2, 900], "signed": [-1, 1, 1e9], "bleu": [1, 2, 3]})
    panels = scatter(table, ["wide", "narrow", "signed"], "bleu", fit="line").axes
    assert [axes.get_xlabel() for axes in panels] == ["log₁₀ wide", "narrow", "signed"]
    drawn = [axes.collections[0].get_offsets()[:, 0] for axes in panels]
    np.testing.assert_allclose(drawn, [[2, 6, 40], table["narrow"], table["signed"]])
