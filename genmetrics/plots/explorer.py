"""A scatter of all runs, with menus and filters. It needs no server."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import pandas as pd
from matplotlib.colors import to_hex

from genmetrics.plots.style import label, level, ramp, spread_out
from genmetrics.runs.columns import settings_of
from genmetrics.stats.columns import target_sign
from genmetrics.stats.signed import oriented

HINT = "Point at a run, or tap it, for its values and settings."
DESCRIBE = """
const row = (cb_data.index ?? shown.selected).indices[0], data = shown.data
if (row === undefined) return
const value = (axis, values) => `${axis[0].axis_label} ${Number(values[row].toPrecision(4))}`
details.text = `Run ${data.run[row]}: ${value(plot.below, data.x)}, ${value(plot.left, data.y)}; ${data.settings[row]}`
"""
VARY = """
for (const menu of filters) menu.value = slices[cb_obj.value]?.[menu.name] ?? ""
if (cb_obj.value) group.value = cb_obj.value
"""
IN_A_ROW = 4


def _columns(final: pd.DataFrame, settings: Sequence[str]) -> dict[str, Any]:
    """What identifies each run, and its level, colour and place in the legend for each setting."""
    data: dict[str, Any] = {"run": list(final["run"])}
    for name in settings:
        levels = sorted(final[name].unique())
        colours = ramp(levels)
        data[f"colour {name}"] = [to_hex(colours[value]) for value in final[name]]
        data[f"level {name}"] = [level(value) for value in final[name]]
        data[f"order {name}"] = [levels.index(value) for value in final[name]]
    described = ([f"{label(name)} {text}" for text in data[f"level {name}"]] for name in settings)
    return data | {"settings": [", ".join(parts) for parts in zip(*described, strict=True)]}


def _fullest_slice(final: pd.DataFrame, settings: Sequence[str], varied: str) -> dict[str, str]:
    """The levels at which to hold the other settings, but for the seed, to see most levels and runs of this one."""
    held = [name for name in settings if name not in (varied, "seed")]
    if not held:
        return {}
    sizes = final.groupby(held)[varied].agg(["nunique", "size"]).reset_index()
    fullest = sizes.sort_values(["nunique", "size"], kind="stable")[held].astype(object).iloc[-1]
    return {name: level(fullest[name]) for name in held}


def explorer_page(final: pd.DataFrame, metrics: Sequence[str], targets: Sequence[str]) -> str:
    """A whole HTML page for a table of final values. The first metric and target are shown first.

    Each setting that varies has a filter, can colour the points, and can be left to vary alone.
    """
    from bokeh import models
    from bokeh.document import Document
    from bokeh.embed import file_html
    from bokeh.layouts import column, row
    from bokeh.models.widgets.inputs import Select
    from bokeh.models.widgets.markups import Div
    from bokeh.plotting import figure
    from bokeh.resources import INLINE

    settings = [name for name in settings_of(final) if final[name].nunique() > 1] or ["run"]
    data, labels = _columns(final, settings), {}
    for name in (*metrics, *targets):
        values, labels[name] = (final[name], label(name)) if name in targets else spread_out(final[name])
        data[name] = values.to_numpy(float)
    signs = oriented(pd.DataFrame(1, [0], list(dict.fromkeys(metrics))), metrics).iloc[0].to_dict()
    signs |= {name: target_sign(name) for name in targets}
    groups = sorted(settings, key=lambda name: name != "samples")
    first = {"x": metrics[0], "y": targets[0], "colour": f"colour {groups[0]}", "group": f"level {groups[0]}"}
    first |= {"run": "run", "settings": "settings"}
    shown = models.ColumnDataSource({name: data[source] for name, source in first.items()}, name="shown")

    plot = figure(
        sizing_mode="stretch_both", min_height=320, tools="box_zoom,reset,save", toolbar_location="above", name="plot"
    )
    plot.scatter(
        "x",
        "y",
        color="colour",
        size=9,
        alpha=0.8,
        nonselection_alpha=0.4,
        source=shown,
        hit_dilation=1.6,
    )
    plot.axis.axis_label_text_font_style, plot.toolbar.logo = "normal", None
    plot.xaxis.ticker = models.BasicTicker(desired_num_ticks=4)

    wide: dict[str, Any] = {"sizing_mode": "stretch_width", "min_width": 0, "styles": {"flex": "1 1 0"}}
    caption = Div(
        render_as_text=True, name="caption", height=20, sizing_mode="stretch_width", styles={"font-weight": "bold"}
    )
    key = Div(sizing_mode="stretch_width", disable_math=True)  # Bokeh's own legend does not wrap on a phone
    details = Div(render_as_text=True, disable_math=True, name="details", height=80, sizing_mode="stretch_width")
    describe = models.CustomJS(args={"shown": shown, "plot": plot, "details": details}, code=DESCRIBE)
    tooltips = [("run", "@run"), ("metric", "@x"), ("target", "@y")]
    plot.add_tools(
        models.HoverTool(tooltips=tooltips, callback=describe, limit=1, visible=False), models.TapTool(visible=False)
    )
    shown.selected.js_on_change("indices", describe)

    def menu(title: str, options: dict[str, str], **more: Any) -> Select:
        return Select(title=title, **{"options": list(options.items()), "value": next(iter(options)), **wide, **more})

    menus = {
        "metric": menu("Metric", {name: name for name in metrics}),
        "target": menu("Target", {name: label(name) for name in targets}),
        "group": menu("Colour by", {name: label(name) for name in groups}),
    }
    filters = [
        menu(label(name), {"": "all"} | {text: text for text in map(level, sorted(final[name].unique()))}, name=name)
        for name in settings
    ]
    shared = {
        "runs": models.ColumnDataSource(data),
        "shown": shown,
        "plot": plot,
        "caption": caption,
        "details": details,
    }
    redraw = models.CustomJS(
        args=menus | shared | {"filters": filters, "labels": labels, "signs": signs, "key": key, "hint": HINT},
        code=files("genmetrics.plots").joinpath("explorer.js").read_text("utf-8"),
        module=True,
    )
    for one in (*menus.values(), *filters):
        one.js_on_change("value", redraw)

    vary = menu("Vary only", {"": "(all runs)"} | {name: label(name) for name in settings if name != "seed"})
    slices = {name: _fullest_slice(final, settings, name) for name in settings}
    vary.js_on_change(
        "value", models.CustomJS(args={"filters": filters, "group": menus["group"], "slices": slices}, code=VARY)
    )

    lines = [[menus["metric"], vary], [menus["target"], menus["group"]]]
    lines += [filters[at : at + IN_A_ROW] for at in range(0, len(filters), IN_A_ROW)]
    document = Document()
    controls = (row(*line, sizing_mode="stretch_width") for line in lines)
    document.add_root(column(*controls, key, plot, caption, details, sizing_mode="stretch_both"))
    document.js_on_event("document_ready", redraw)
    return file_html(document, INLINE, "Explore the runs")
