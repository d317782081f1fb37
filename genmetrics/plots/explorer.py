"""A scatter of all runs with menus for the metric, the target and the grouping. It needs no server."""

from collections.abc import Sequence

import pandas as pd
from bokeh.embed import file_html
from bokeh.layouts import column, row
from bokeh.models import ColumnDataSource, CustomJS, HoverTool
from bokeh.models.widgets.inputs import Select
from bokeh.models.widgets.markups import Div
from bokeh.plotting import figure
from bokeh.resources import INLINE
from matplotlib.colors import to_hex

from genmetrics.plots.style import label, level, ramp, spread_out

REDRAW = """
const data = source.data
source.data = {...data, x: data[metric.value], y: data[target.value],
               colour: data["colour " + group.value], group: data["level " + group.value]}
horizontal.axis_label = labels[metric.value]
vertical.axis_label = labels[target.value]
caption.text = captions[metric.value + " " + target.value]
"""


def _menu(title: str, names: Sequence[str]) -> Select:
    options: list[str | tuple[str, str]] = [(name, label(name)) for name in names]
    return Select(title=title, value=names[0], options=options, sizing_mode="stretch_width")


def explorer_page(final: pd.DataFrame, correlations: pd.DataFrame, groups: Sequence[str]) -> str:
    """`correlations` has a row per metric and a column per target. Returns a whole HTML page."""
    metrics, targets = list(correlations.index), list(correlations)
    final = final.sort_values(list(groups))
    data, labels = {}, {}
    for name in metrics + targets:
        values, labels[name] = spread_out(final[name]) if name in metrics else (final[name], label(name))
        data[name] = values.to_numpy("float32")
    for name in groups:
        colours = ramp(sorted(final[name].unique()))
        data[f"colour {name}"] = [to_hex(colours[value]) for value in final[name]]
        data[f"level {name}"] = [level(value) for value in final[name]]
    first = {"x": metrics[0], "y": targets[0], "colour": f"colour {groups[0]}", "group": f"level {groups[0]}"}
    source = ColumnDataSource(data | {name: data[shown] for name, shown in first.items()}, name="runs")

    plot = figure(height=420, sizing_mode="stretch_width", tools="box_zoom,reset,save", toolbar_location="above")
    plot.scatter("x", "y", color="colour", legend_field="group", size=8, alpha=0.8, source=source)
    plot.add_tools(HoverTool(tooltips=[(label(name), f"@{{level {name}}}") for name in groups]))
    plot.add_layout(plot.legend[0], "right")
    plot.xaxis.axis_label, plot.yaxis.axis_label = labels[metrics[0]], labels[targets[0]]
    plot.axis.axis_label_text_font_style, plot.toolbar.logo = "normal", None

    captions = {
        f"{metric} {target}": f"Signed Spearman correlation over all {len(final)} runs: {value:+.2f}"
        for (metric, target), value in correlations.stack().items()
    }
    caption = Div(text=captions.get(f"{metrics[0]} {targets[0]}", ""), render_as_text=True, name="caption")
    menus = {
        key: _menu(title, names)
        for key, title, names in (
            ("metric", "Metric", metrics),
            ("target", "Target", targets),
            ("group", "Colour by", groups),
        )
    }
    shared = {"source": source, "horizontal": plot.xaxis[0], "vertical": plot.yaxis[0], "caption": caption}
    redraw = CustomJS(args=menus | shared | {"labels": labels, "captions": captions}, code=REDRAW)
    for menu in menus.values():
        menu.js_on_change("value", redraw)
    lower = row(menus["target"], menus["group"], sizing_mode="stretch_width")
    return file_html(column(menus["metric"], lower, plot, caption, sizing_mode="stretch_width"), INLINE, "Explorer")
