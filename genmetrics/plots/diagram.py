"""A drawing of the Transformer."""

from matplotlib.axes import Axes

from genmetrics.plots.style import FAINT, INK, own_axes, styled

STACKS = {
    0: ["German tokens", "embedding (1)", "self-attention (4)", "feed-forward (2)"],
    1: [
        "English so far", "embedding (1)", "self-attention (4)", "cross-attention (4)", "feed-forward (2)",
        "output (1)", "next token",
    ],
}  # fmt: skip
ARROW = {"arrowstyle": "-|>", "color": INK, "shrinkA": 0, "shrinkB": 0}


@styled
def transformer(*, ax: Axes | None = None) -> Axes:
    """The blocks of the book's translation model, each with its number of weight matrices."""
    axes = own_axes(ax)
    axes.set(xlim=(-0.7, 1.7), ylim=(-0.3, 6.3))
    axes.set_axis_off()
    for x, blocks in STACKS.items():
        for y, name in enumerate(blocks):
            box = {"boxstyle": "round,pad=0.3", "facecolor": "white", "edgecolor": INK} if "(" in name else None
            axes.text(x, y, name, ha="center", va="center", bbox=box)
            if y:
                axes.annotate("", (x, y - 0.27), (x, y - 0.73), arrowprops=ARROW)
        axes.fill_between([x - 0.33, x + 0.33], 1.55, 3.45 + x, color=FAINT, alpha=0.4, linewidth=0)
        axes.text(x + (0.36 if x else -0.36), 2.5 + x / 2, "× depth", ha="left" if x else "right", va="center")
    axes.annotate("", (0.7, 3), (0.28, 3), arrowprops=ARROW)
    return axes
