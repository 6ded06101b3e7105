"""Learning curves: of one run with the spread of its UAVs, or of arms with that of their seeds."""

import warnings
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from bridge.units import SECOND_NS
from ns3_scenarios.flights import Floats
from skygossip.report import charts
from skygossip.report.charts import Axis, Plot, Series, axis_for
from skygossip.report.records import Records

Curves: TypeAlias = dict[str, Floats]
"""Each quantity by round, NaN where it was not measured."""

LOG_RATIO = 30
ACCURACY = Axis("Accuracy", "%")
PLOTS = {
    "accuracy-rounds": ("Accuracy by round", "round", "accuracy"),
    "accuracy-time": ("Accuracy against time", "time_s", "accuracy"),
    "accuracy-bytes": ("Accuracy against bytes", "sent_bytes", "accuracy"),
    "accuracy-joules": ("Accuracy against energy", "learning_j", "accuracy"),
    "optimum": ("How far the mean model is from the optimum", "round", "optimum"),
    "loss": ("Training loss", "round", "loss"),
    "consensus": ("How far the models are from agreeing", "round", "consensus"),
}
AXES = {
    "round": Axis("Round", least=0, whole=True),
    "time_s": Axis("Simulated time", "s", least=0),
    "accuracy": ACCURACY,
    "loss": Axis("Training loss", least=0),
    "optimum": Axis("Distance from the optimum", least=0),
    "consensus": Axis("Distance from the mean model", least=0),
}
PREFIXED = {
    "sent_bytes": ("Sent by the swarm", "B"),
    "learning_j": ("Computing and radio energy", "J"),
    "total_j": ("Energy with flight", "J"),
}


class Trend(NamedTuple):
    """One line in every plot. `band` gives a quantity's lower and upper edge, if it has them."""

    name: str
    curves: Curves
    band: Callable[[str], tuple[Floats, Floats] | None]


def _over_uavs(run: Records, reduce: Callable[..., Floats]) -> Curves:
    with warnings.catch_warnings(action="ignore"):  # A round may have no measurement.
        return {
            "accuracy": 100 * reduce(run.scores["accuracy"], axis=1),
            "loss": reduce(run.scores["loss"], axis=1),
        }


def curves_of(run: Records) -> Curves:
    swarm = run.swarm
    learning_j = swarm["compute_j"] + swarm["radio_j"]
    return _over_uavs(run, np.nanmean) | {
        "round": swarm["round"].astype(float),
        "time_s": swarm["round"] * run.round_ns / SECOND_NS,
        "sent_bytes": np.cumsum(swarm["sent_bytes"], dtype=float),
        "learning_j": learning_j,
        "total_j": learning_j + swarm["flight_j"],
        "optimum": swarm["optimum_distance"],
        "consensus": swarm["consensus_distance"],
    }


def trend_of(run: Records) -> Trend:
    low, high = _over_uavs(run, np.nanmin), _over_uavs(run, np.nanmax)
    return Trend("Mean", curves_of(run), lambda y: (low[y], high[y]) if y in low else None)


def look_of(number: int) -> tuple[str, int]:
    """An arm's colour and style. No two of the first 40 have both alike."""
    return charts.COLOURS[number % len(charts.COLOURS)], number


def axis_of(quantity: str, ends: list[float]) -> tuple[Axis, float]:
    """Logarithmic where the series end far apart. Also gives what to divide the values by."""
    if quantity in AXES:
        return AXES[quantity], 1
    axis, size = axis_for(*PREFIXED[quantity], max(ends))
    if max(ends) > LOG_RATIO * min([end for end in ends if end > 0], default=np.inf):
        axis.log, axis.least = True, None
    return axis, size


def plot_of(name: str, title: str, x: str, y: str, trends: list[Trend]) -> Plot | None:
    """None if there is nothing to show."""
    shown = {
        number: measured
        for number, trend in enumerate(trends)
        if (measured := np.isfinite(trend.curves[y])).any()
    }
    ends = {number: float(trends[number].curves[x][at][-1]) for number, at in shown.items()}
    if not any(ends.values()):
        return None
    x_axis, size = axis_of(x, list(ends.values()))
    series = []
    for number, at in shown.items():
        trend, (colour, style) = trends[number], look_of(number)
        at = at & (trend.curves[x] > 0) if x_axis.log else at
        if at.any():
            low, high = (edge[at] for edge in band) if (band := trend.band(y)) else (None, None)
            values = trend.curves[x][at] / size, trend.curves[y][at]
            series.append(Series(trend.name, *values, colour, "line", style, low, high))
    at_zero = ", ".join(trends[number].name for number, end in ends.items() if not end)
    caption = f"At zero, and so off this scale: {at_zero}." if at_zero and x_axis.log else ""
    y_axis = _y_axis(AXES[y], series, is_convex=any(map(_is_convex, trends)))
    return Plot(name=name, title=title, caption=caption, x=x_axis, y=y_axis, series=series)


def _is_convex(trend: Trend) -> bool:
    return bool(np.isfinite(trend.curves["optimum"]).any())


def _y_axis(axis: Axis, series: list[Series], *, is_convex: bool) -> Axis:
    """A convex problem's errors fall through decades, which a linear scale would hide."""
    values = np.concatenate([one.y for one in series])
    if is_convex and axis is not ACCURACY and 0 < LOG_RATIO * values.min() < values.max():
        return Axis(axis.label, log=True)
    return axis


def learning_plots(trends: list[Trend], target: float | None) -> list[Plot]:
    plots = [one for name, what in PLOTS.items() if (one := plot_of(name, *what, trends))]
    for one in plots:
        if one.y is ACCURACY and target is not None:
            every_x = np.concatenate([series.x for series in one.series])
            across = np.array([every_x.min() if one.x.log else 0, every_x.max()])
            label, level = f"Target, {100 * target:g}%", np.full(2, 100 * target)
            one.series.append(Series(label, across, level, charts.GREY, "guide"))
    return plots
