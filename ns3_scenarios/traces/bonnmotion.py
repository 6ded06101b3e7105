"""BonnMotion's .movements: a line for each node, of `t x y` or `t x y z` over and over."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ns3_scenarios.flights import Floats
from ns3_scenarios.traces import text
from ns3_scenarios.traces.recording import (
    MAX_COORDINATE_M,
    MAX_TIME_S,
    Recording,
    Samples,
    seconds_to_ns,
)
from ns3_scenarios.traces.source import CUT_OFF, Source

BYTES_AT_ONCE = 2**22
IN_3D = re.compile(rb"(?im)^\s{0,9}#\s?3D")


def read(source: Source) -> Recording:
    rows = _numbers(source)
    if rows.is_empty():
        return Recording([])
    values, line = rows["value"].to_numpy(), rows["line"].cast(pl.Int32).to_numpy()
    # Older releases, and INET, write four numbers a waypoint without saying so.
    is_marked = IN_3D.search(source.data[:1000]) is not None
    is_3d = is_marked or (_fault(values, line, 3) and not _fault(values, line, 4))
    width = 4 if is_3d else 3
    spare = int((line == line[-1]).sum()) % width
    if spare and len(values) > spare and text.is_unfinished(source, line[-1]):
        source.note(CUT_OFF)
        values, line = values[:-spare], line[:-spare]
    if fault := _fault(values, line, width):
        raise source.error(*fault)
    waypoints, rows = values.reshape(-1, width), rows.head(len(values)).gather_every(width)
    time_ns = seconds_to_ns(text.within(source, rows, waypoints[:, 0], MAX_TIME_S, "a time"))
    places = text.within(source, rows, waypoints[:, 1:], MAX_COORDINATE_M, "a coordinate")
    nodes, uav = np.unique(line[::width], return_inverse=True)
    samples = Samples.of(uav, time_ns, np.pad(places, ((0, 0), (0, 4 - width))))
    names = [str(number) for number in range(len(nodes))]
    return Recording(names, samples.held(0, time_ns.max()), is_sampled=False)


def _numbers(source: Source) -> pl.DataFrame:
    """Each `value` with its `line`. Words take far more room, so few are held at a time."""
    lines = text.below_the_title(text.statements(source, record_end=b" "), f"^{text.NUMBER}\\s")
    words = text.TEXT.str.extract_all(r"\S+")
    batched = lines.with_columns(batch=text.TEXT.str.len_bytes().cum_sum() // BYTES_AT_ONCE)
    rows = pl.concat(
        part.select("line", value=words).explode("value").cast({"value": pl.Float64}, strict=False)
        for part in batched.partition_by("batch") or [lines]
    )

    def problem(row: int) -> str:
        line = rows["line"][row]
        own = lines.filter(pl.col("line") == line).select(words).item()
        return f"{own[row - rows['line'].search_sorted(line, 'left')]!r:.40} is not a number"

    return text.refuse(source, rows, ~pl.col("value").is_finite().fill_null(False), problem)


def _fault(values: Floats, line: NDArray[np.int32], width: int) -> tuple[str, int] | None:
    """Why these numbers are not waypoints of this width, and on which line."""
    counts = np.bincount(line)
    if len(uneven := np.flatnonzero(counts % width)):
        form = "t x y z"[: 2 * width - 1]
        return f"its {counts[uneven[0]]:,} numbers are not whole groups of `{form}`", uneven[0]
    times, lines = values[::width], line[::width]
    if len(back := np.flatnonzero((np.diff(times) < 0) & (np.diff(lines) == 0))):
        return f"its time goes back from {times[back[0]]:g} to {times[back[0] + 1]:g}", lines[
            back[0]
        ]
    return None
