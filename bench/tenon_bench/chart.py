"""The chart for the docs: every case as a dot, by family and size."""

from collections.abc import Callable
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from .cases import SIZES
from .results import LIMIT_TARGET, PEER_TARGET, Bandwidth, Results, geometric_mean

# Mid-tones on no background, so that one file suits light and dark pages.
INK = "#768390"
COLOURS = dict(zip(SIZES, ("#c98500", "#1fa27a", "#3b87e0", "#d1569b"), strict=True))
STYLE = {
    "svg.hashsalt": "tenon",
    "svg.fonttype": "none",
    "font.family": "sans-serif",
    "font.size": 10,
    "text.color": INK,
    "xtick.color": INK,
    "ytick.color": INK,
}


def _draw(
    axes: Axes, bandwidths: list[Bandwidth], value: Callable[[Bandwidth], float | None]
) -> None:
    families = list(dict.fromkeys(each.family for each in bandwidths))
    for place, (size, colour) in enumerate(COLOURS.items()):
        dots: list[tuple[float, float]] = []
        means: list[tuple[float, float]] = []
        for row, family in enumerate(families):
            group = [
                value(each) for each in bandwidths if (each.family, each.size) == (family, size)
            ]
            height = row + (place - 1.5) * 0.19
            dots += [(each, height) for each in group if each is not None]
            if (mean := geometric_mean(group)) is not None:
                means.append((mean, height))
        if dots:
            label = f"{size[:-1]} {size[-1]}iB"
            axes.plot(*zip(*dots, strict=True), "o", color=colour, ms=3, mew=0, alpha=0.5)
            axes.plot(*zip(*means, strict=True), "D", color=colour, ms=5.5, mew=0, label=label)
    for row in range(0, len(families), 2):
        axes.axhspan(row - 0.5, row + 0.5, color=INK, alpha=0.1, linewidth=0)
    axes.set_yticks(range(len(families)), families)
    axes.set_ylim(len(families) - 0.5, -0.5)
    axes.tick_params(length=0)
    for spine in axes.spines.values():
        spine.set_visible(False)


def draw(results: Results, file: Path) -> None:
    """The format is that of the file's suffix. The same results give the same bytes."""
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(9, 6.5), layout="constrained")
        peers, limit = figure.subplots(1, 2, sharey=True)

        _draw(peers, results.bandwidths, lambda each: each.speedup)
        peers.set_title("Speed over the fastest peer")
        peers.set_xscale("log", base=2)
        peers.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}x"))
        peers.xaxis.set_minor_locator(NullLocator())
        peers.axvline(1, color=INK, linewidth=1)
        peers.axvline(PEER_TARGET, color=INK, linewidth=1, linestyle="--")

        _draw(limit, results.bandwidths, lambda each: each.share_of_limit)
        limit.set_title("Share of the streaming limit")
        limit.set_xlim(left=0)
        limit.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{share:.0%}"))
        limit.axvline(LIMIT_TARGET, color=INK, linewidth=1, linestyle="--")

        figure.legend(
            *limit.get_legend_handles_labels(),
            title="Dots are cases, diamonds their geometric means, dashed lines the targets",
            loc="outside lower center",
            ncols=len(SIZES),
            frameon=False,
        )
        figure.savefig(file, transparent=True, metadata={"Date": None, "Creator": None})
