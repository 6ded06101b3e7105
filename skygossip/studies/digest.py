"""The few figures of a study that a reader wants first, as tables of text."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from skygossip.studies.definition import NAMED
from skygossip.studies.metrics import METRICS
from skygossip.studies.result import StudyResult
from skygossip.wording import prefix_for

LEARNING = ("accuracy_mean", "inaccessible_mean", "delivered_share", "sent_bytes")
ENERGY = ("total_j", "learning_j", "target_time_s", "target_total_j", "target_learning_j")
COMPARED = ("accuracy_mean", "learning_j", "target_time_s", "target_learning_j")
SHORT_LABELS = {
    "total_j": "Total",
    "learning_j": "Learning",
    "target_total_j": "Total to target",
    "target_learning_j": "Learning to target",
}
INTERVALS = "± is half the 95% interval (Student's t), and needs two seeds."
SOME = "(n of m) marks a value that only n of the m seeds have."


class Table(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]
    names: int = 1
    """The columns, from the left, that hold names rather than figures."""


def tables(result: StudyResult) -> list[Table]:
    """Learning, energy, and the differences for each factor."""
    counts, name = result.counts.to_dict("records"), result.study.name
    endings = [[str(arm["arm"]), _ending(arm)] for arm in counts]
    reached = [
        [str(arm["arm"]), f"{arm['complete'] - arm['never_reached']} of {arm['complete']}"]
        for arm in counts
    ]
    targets = result.results.target_accuracy.dropna().unique()
    target = f"the target of {100 * targets[0]:g}%" if len(targets) == 1 else "each arm's target"
    learning, compared = (_measured(one, result.results) for one in (LEARNING, COMPARED))
    found = [
        table_of(f"{name}: means over seeds.", ["Arm", "Runs"], endings, result.summary, learning),
        table_of(
            f"{name}: the swarm's energy, and the way to {target}.",
            ["Arm", "Reached"],
            reached,
            result.summary,
            ENERGY,
        ),
    ]
    for factor, rows in result.differences.groupby("factor", sort=False):
        pairs = [[arm, result.arms[0].levels[str(factor)]] for arm in rows.arm.unique()]
        what = "between the named arms" if factor == NAMED else f"by {factor}"
        caption = f"{name}: differences {what}, paired by seed."
        found.append(table_of(caption, ["Arm", "Less"], pairs, rows, compared)._replace(names=2))
    return found


def _measured(metrics: tuple[str, ...], results: pd.DataFrame) -> tuple[str, ...]:
    """A convex problem has distances, and perhaps no accuracy."""
    if results.optimum_distance.isna().all():
        return metrics
    known = [name for name in metrics if results[name].notna().any()]
    return ("optimum_distance", "consensus_distance", *known)


def _ending(arm: dict[Any, Any]) -> str:
    others = [f"{arm[status]} {status}" for status in ("failed", "missing") if arm[status]]
    return ", ".join(
        [f"{arm['complete']} of {arm['seeds']}" if others else str(arm["seeds"]), *others]
    )


def table_of(
    caption: str,
    header: list[str],
    starts: list[list[str]],
    estimates: pd.DataFrame,
    metrics: tuple[str, ...],
) -> Table:
    columns = [list(_column(estimates[estimates.metric == name], name)) for name in metrics]
    titles, *cells = map(list, zip(*columns, strict=True))
    rows = [start + figures for start, figures in zip(starts, cells, strict=True)]
    is_partial = any(cell.endswith(")") for figures in cells for cell in figures)
    return Table(" ".join([caption, INTERVALS, *[SOME] * is_partial]), header + titles, rows)


def _column(estimates: pd.DataFrame, name: str) -> Iterator[str]:
    """Its title, then its cells, all in one unit."""
    label, unit, _ = METRICS[name]
    is_difference, size = "baseline" in estimates, 0.01 if unit == "%" else 1.0
    if unit in ("B", "J"):
        sizes = estimates["mean"].abs()
        least = sizes[sizes > sizes.max() / 1e5].min()
        size, prefix = prefix_for(least)
        unit = prefix + unit
    unit = "points" if is_difference and unit == "%" else unit
    yield ", ".join(filter(None, (SHORT_LABELS.get(name, label), unit)))
    for n, seeds, mean, high in estimates[["n", "seeds", "mean", "high"]].to_numpy().tolist():
        if not n:
            yield "\N{EN DASH}"
            continue
        text = with_margin(mean / size, (high - mean) / size, signed=is_difference)
        yield text if n == seeds else f"{text} ({n:.0f} of {seeds:.0f})"


def with_margin(mean: float, margin: float, *, signed: bool = False) -> str:
    """To the margin's second digit, but no further than the mean's fourth; else to its third."""
    places = _places(mean, 3)
    if margin > 0:
        places = min(_places(margin, 2), _places(max(abs(mean), margin), 4))
    figure = f"{mean:{'+' * (signed and mean != 0)}z,.{places}f}".replace("-", "−")
    return figure if math.isnan(margin) else f"{figure} ± {margin:,.{places}f}"


def _places(value: float, digits: int) -> int:
    return min(6, max(0, digits - 1 - math.floor(math.log10(abs(value))))) if value else 0
