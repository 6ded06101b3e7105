"""Charts in matplotlib, sized for a paper. A title is left to the paper's caption."""

import io
import textwrap
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from skygossip.report import charts
from skygossip.report.charts import Bars, Chart, Differences, Grid, Plot, Series, Snapshot, axis_for
from skygossip.report.provenance import shortened

MM_AN_INCH, DPI, MOST_NAMED, MOST_VECTORS = 25.4, 400, 20, 10_000
SCREEN_DPI = 110
DASHES: list[Any] = ["-", (0, (4, 1.5)), (0, (1, 1.5)), (0, (5, 1.5, 1, 1.5)), (0, (2, 1))]
MARKERS = "os^Dv"
STYLE: Any = {
    "font.size": 8,
    "legend.fontsize": 7,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": charts.MIST,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "text.usetex": False,
}
Key = list[tuple[Artist, str]]


class ShownFigure(Figure):
    """A notebook shows a plain figure as text until pyplot has drawn one."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png", dpi=SCREEN_DPI)
        return image.getvalue()


def draw(chart: Chart, width_mm: float) -> ShownFigure:
    width = width_mm / MM_AN_INCH
    with matplotlib.rc_context(STYLE):
        figure = ShownFigure((width, min(0.66 * width, 3.2)), DPI, layout="constrained")
        axes = figure.subplots()
        painters: Any = {Plot: _plot, Bars: _bars, Grid: _grid, Snapshot: _snapshot}
        painters[Differences] = _differences
        if key := painters[type(chart)](chart, axes, figure):
            _legend(figure, key)
        if chart.stamp:
            axes.set_title(chart.stamp, loc="right", fontsize=7, color=charts.GREY, pad=2)
    return figure


def files_of(chart: Chart, width_mm: float) -> dict[str, bytes]:
    """The same bytes each time. Publishers refuse Type 3 fonts."""
    figure, files = draw(chart, width_mm), {}
    saving: Any = {"pdf.fonttype": 42, "savefig.bbox": None}
    for kind, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
        with matplotlib.rc_context(STYLE | saving):
            figure.savefig(file := io.BytesIO(), format=kind, dpi=DPI, metadata=metadata)
        figure.set_layout_engine("none")
        files[f"{chart.name}.{kind}"] = file.getvalue()
    return files


def _legend(figure: Figure, key: Key) -> None:
    """Below the axes, which keep their size."""
    characters = int(figure.get_figwidth() * 17)
    labels = [textwrap.fill(shortened(label, 200), characters - 8) for _, label in key]
    widths = np.array([len(label) + 8 for label in labels])
    columns = max(
        (
            count
            for count in range(1, len(labels) + 1)
            if sum(map(max, np.array_split(widths, count))) <= characters
        ),
        default=1,
    )
    lines = -(-sum(label.count("\n") + 1 for label in labels) // columns)
    figure.set_figheight(figure.get_figheight() + 0.15 * lines + 0.1)
    handles = [handle for handle, _ in key]
    legend = figure.legend(handles, labels, loc="outside lower center", ncols=columns)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _plot(plot: Plot, axes: Axes, _: Figure) -> Key:
    key = [(_series(series, axes), series.name) for series in plot.series]
    axes.set(xlabel=plot.x.text, ylabel=plot.y.text, xscale="log" if plot.x.log else "linear")
    axes.set(yscale="log" if plot.y.log else "linear")
    axes.set(xlim=(plot.x.least, plot.x.most), ylim=(plot.y.least, plot.y.most))
    for axis, drawn in ((plot.x, axes.xaxis), (plot.y, axes.yaxis)):
        if not axis.log:
            drawn.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=axis.whole))
    if plot.y.unit == "%":
        axes.set_ylim(max(axes.get_ylim()[0], 0), min(axes.get_ylim()[1], 102))
    axes.grid(axis="y")
    return key if len(key) > 1 or plot.series[0].name != "Mean" else []


def _series(series: Series, axes: Axes) -> Artist:
    x, y, colour, low, high = series.x, series.y, series.colour, series.low, series.high
    if series.mark == "guide":
        return axes.plot(x, y, color=colour, linewidth=0.6, linestyle=(0, (3, 3)))[0]
    if series.mark == "column" and series.left is not None and series.right is not None:
        edges = np.append(series.left, series.right[-1])
        return axes.stairs(np.asarray(high), edges, baseline=low, fill=True, color=colour, lw=0)
    if series.mark == "point" or len(x) == 1:
        if low is not None and high is not None:
            axes.vlines(x, low, high, color=colour, linewidth=0.7)
        if series.left is not None and series.right is not None:
            axes.hlines(y, series.left, series.right, color=colour, linewidth=0.7)
        marker, size = MARKERS[series.style % len(MARKERS)], 4 if len(x) <= 50 else 1.2
        return axes.plot(x, y, marker, color=colour, markersize=size)[0]
    if low is not None and high is not None:
        axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
    dashes = DASHES[series.style % len(DASHES)]
    return axes.plot(x, y, color=colour, linewidth=1.1, linestyle=dashes)[0]


def _bars(chart: Bars, axes: Axes, figure: Figure) -> Key:
    """Each label stands above its bar, where it has the whole width."""
    axis, size = axis_for(chart.measure, chart.unit, chart.longest)
    characters = int(figure.get_figwidth() * 17)
    looks: Any = {"transform": axes.get_yaxis_transform(), "fontsize": 7, "parse_math": False}
    for row, bar in enumerate(chart.bars):
        axes.barh(row, bar.value / size, 0.4, color=bar.colour)
        label = shortened(bar.label, characters - len(bar.text) - 2)
        axes.text(0.01, row - 0.29, label, **looks)
        axes.text(1, row - 0.29, bar.text, ha="right", **looks)
        if bar.interval:
            ends = np.array(bar.interval) / size
            axes.plot(ends, [row, row], "|-", color=charts.BLACK, linewidth=0.7, markersize=4)
    axes.set(xlabel=axis.text, xlim=(0, 1.01 * chart.longest / size))
    axes.set(ylim=(len(chart.bars) - 0.6, -0.7), yticks=[])
    figure.set_figheight(0.5 + 0.3 * len(chart.bars))
    return []


def _differences(chart: Differences, axes: Axes, figure: Figure) -> Key:
    key: Key = []
    rows, apart = np.arange(len(chart.labels)), 0.4 / len(chart.series)
    for at, one in enumerate(chart.series):
        y = rows + at * apart
        axes.hlines(y, one.low, one.high, color=one.colour, linewidth=0.9)
        marker = MARKERS[at % len(MARKERS)]
        key.append((axes.plot(one.mean, y, marker, color=one.colour, markersize=3.5)[0], one.name))
    looks: Any = {"transform": axes.get_yaxis_transform(), "fontsize": 7, "parse_math": False}
    for row, label in enumerate(chart.labels):
        axes.text(0.01, row - 0.22, label, bbox={"color": "white", "pad": 0.5}, **looks)
    axes.axvline(0, color=charts.SILVER, linewidth=0.8, zorder=0)
    axes.set(xlabel=chart.measure, ylim=(len(rows) - 0.5, -0.65), yticks=[])
    figure.set_figheight(0.6 + 0.36 * len(rows))
    return key


def _grid(grid: Grid, axes: Axes, _: Figure) -> Key:
    colours = np.array([to_rgb(one.colour) for one in grid.categories], np.float32)
    half = (grid.rounds[1] - grid.rounds[0]) / 2 if len(grid.rounds) > 1 else 0.5
    extent = grid.rounds[0] - half, grid.rounds[-1] + half, len(grid.uavs) - 0.5, -0.5
    axes.imshow(colours[grid.cells], aspect="auto", extent=extent, interpolation="none")
    steps = (step * 10**power for power in range(4) for step in (1, 2, 5))
    every = next(step for step in steps if len(grid.uavs) <= 16 * step)
    names = [shortened(name, 14) for name in grid.uavs[::every]]
    axes.set_yticks(range(0, len(grid.uavs), every), names, parse_math=False)
    axes.set(xlabel=f"Round (one in {2 * half:.0f})" if half > 0.5 else "Round", ylabel="UAV")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    used = [grid.categories[code] for code in np.unique(grid.cells)]
    return [(Patch(facecolor=one.colour), one.label) for one in used]


def _snapshot(chart: Snapshot, axes: Axes, figure: Figure) -> Key:
    figure.set_figheight(min(0.8 * figure.get_figwidth(), 4.5))
    places, station = np.split(chart.places, [len(chart.uavs)])
    x, y = places.T
    size = min(24, max(2, 1500 / max(1, len(places))))
    links = LineCollection(list(chart.contacts), colors=charts.SILVER, linewidths=0.6, zorder=1)
    links.set_rasterized(len(chart.contacts) > MOST_VECTORS)
    key: Key = [(axes.add_collection(links), "In contact")]
    if np.isfinite(chart.accuracy).any():
        dots = axes.scatter(x, y, s=size, c=chart.accuracy, cmap="viridis", linewidths=0)
        figure.colorbar(dots, label="Accuracy (%)", aspect=30)
    else:
        axes.scatter(x, y, s=size, color=charts.GREY, linewidths=0)
    ring: Any = {"facecolors": "none", "edgecolors": charts.VERMILION, "linewidths": size**0.5 / 5}
    key.append(
        (
            axes.scatter(x[chart.cut_off], y[chart.cut_off], s=3 * size, clip_on=False, **ring),
            "Merged nothing",
        )
    )
    if len(station):
        key.append(
            (
                axes.scatter(station[:, 0], station[:, 1], s=20, marker="s", c=charts.BLACK),
                "Ground station",
            )
        )
    for name, place in zip(chart.uavs, places.tolist(), strict=True):
        if len(places) <= MOST_NAMED:
            looks: Any = {"textcoords": "offset points", "fontsize": 6, "parse_math": False}
            axes.annotate(shortened(name, 14), place, (4, 4), **looks)
    axes.margins(0.1)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set(xlabel="East (m)", ylabel="North (m)")
    axes.axis(chart.in_metres)
    return key
