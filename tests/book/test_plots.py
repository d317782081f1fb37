import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from genmetrics import InputError, plots


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


def test_only_a_positive_metric_of_many_magnitudes_is_drawn_as_its_logarithm():
    table = pd.DataFrame({"wide": [1e2, 1e6, 1e40], "narrow": [1, 2, 900], "signed": [-1, 1, 1e9], "bleu": [1, 2, 3]})
    panels = [plots.scatter(table, name, "bleu", fit="line") for name in ["wide", "narrow", "signed"]]
    assert [axes.get_xlabel() for axes in panels] == ["log₁₀ wide", "narrow", "signed"]
    drawn = [axes.collections[0].get_offsets()[:, 0] for axes in panels]
    np.testing.assert_allclose(drawn, [[2, 6, 40], table["narrow"], table["signed"]])


def test_points_grow_with_a_column_and_alike_in_every_group():
    table = pd.DataFrame({"x": range(5), "y": 1, "rate": [9, 0.1, 0.2, 9, 0.2], "group": list("aaabb")})
    first, second = (points.get_sizes() for points in plots.scatter(table, "x", "y", "group", size="rate").collections)
    assert first[1] < first[2] < first[0] and list(second) == [first[0], first[2]]


@pytest.mark.parametrize(
    ("second", "by", "shared"),
    [([0, 1], "a", True), ([0, 1], "b", False), ([2, 3], "a", False), ([1, 2], "a", False)],
)
def test_panels_share_a_legend_only_where_a_colour_means_one_thing(second, by, shared):
    left, right = plots.panels(2)
    plots.scatter(pd.DataFrame({"x": 1, "y": 1, "a": [0, 1]}), "x", "y", "a", ax=left)
    plots.lines(pd.DataFrame({"x": 1, "y": 1, by: second}), "x", "y", by, ax=right)
    assert len(left.figure.legends) == shared
    assert shared or [ax.get_legend().get_title().get_text() for ax in (left, right)] == ["a", by]


@pytest.mark.parametrize("each", ["", "run"])
def test_a_line_of_one_point_can_be_seen(each):
    table = pd.DataFrame({"run": list("aab"), "width": [64, 128, 512], "bleu": [1, 2, 3]})
    line, point = plots.lines(table, "width", "bleu", "run", each=each).lines
    assert (point.get_xydata().tolist(), point.get_marker()) == ([[512, 3]], "o") and line.get_marker() != "o"


def test_a_panel_with_its_own_legend_names_both_of_its_axes():
    (left, right), table = plots.panels(2), pd.DataFrame({"epoch": [1, 2], "a": 1, "b": 2})
    plots.tracks(table, "a", "b", ax=left), plots.scatter(table, "a", "b", "epoch", ax=right)
    assert [text.get_text() for text in left.get_legend().get_texts()] == ["b (left)", "a (right)"]


def test_a_point_without_a_group_is_drawn():
    ax = plots.scatter(pd.DataFrame({"x": [1, 2, 3], "y": 1, "tag": ["a", None, None]}), "x", "y", "tag")
    assert {points.get_label(): len(points.get_offsets()) for points in ax.collections} == {"a": 1, "(missing)": 2}


def test_a_short_run_does_not_bend_the_mean_of_a_long_one():
    runs = pd.DataFrame({"run": list("aabbb"), "epoch": [1, 2, 1, 2, 3], "bleu": [10, 20, 1, 2, 3], "log_norm": 1})
    assert [list(line.get_ydata()) for line in plots.tracks(runs, "log_norm", "bleu").lines] == [[10, 20], [1, 2, 3]]


@pytest.mark.parametrize("call", [plots.scatter, plots.tracks, lambda *given: plots.lines(*given, by="epoch")])
def test_a_misspelt_column_is_named(call):
    with pytest.raises(InputError, match="mean 'width'"):
        call(pd.DataFrame({"epoch": [1], "width": 1}), "wdith", "epoch")


def test_a_second_panel_keeps_the_rows_of_the_first_and_dots_are_means():
    table = pd.DataFrame({"pl_alpha": [0, 0, 0.9], "log_norm": [0.5, 0.6, 0.7]})
    left, right = plots.panels(2, sharey=True)
    assert plots.boxes(table, ax=left) is left and plots.boxes(-table, ax=right) is right
    assert [label.get_text() for label in left.get_yticklabels()] == ["log_norm", "pl_alpha"]
    np.testing.assert_allclose(right.collections[-1].get_offsets(), [[-0.6, 0], [-0.3, 1]])


def test_names_stay_text_on_a_readers_own_axes():
    table = pd.DataFrame({"$x^$": [1, 2], "y": [1, 2], "group": ["_a", "$b^$"]})
    figure, ax = plt.subplots()
    plots.scatter(table, "$x^$", "y", by="group", ax=ax)
    figure.savefig(io.BytesIO())
    assert {text.get_text().strip("\u200b") for text in ax.get_legend().get_texts()} == {"_a", "$b^$"}
    assert plt.rcParams["text.parse_math"]


def test_no_value_falls_off_an_axis_and_other_panels_keep_their_room():
    first, second, third, _ = plots.panels(4)
    height = first.figure.get_figheight()
    assert plots.boxes(pd.DataFrame({"a": [5, 7]}), ax=first).get_xlim()[1] > 6
    assert plots.intervals(pd.DataFrame({"value": [5]}), ax=second).get_xlim()[1] > 5
    table = pd.DataFrame({"decay": [0, 0.1, 1], "y": [1, 2, 3], "by": "adam"})
    assert plots.lines(table, "decay", "y", "by", log="x", ax=third).get_xscale() == "linear"
    assert first.figure.get_figheight() == height
