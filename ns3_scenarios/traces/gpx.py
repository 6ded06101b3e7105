"""GPX tracks. They are streamed, as gpxpy's tree has no line numbers and needs a whole file."""

import datetime
import itertools
import math
from array import array

import numpy as np
from gpxpy.gpx import GPXException
from gpxpy.gpxfield import parse_time

from ns3_scenarios.flights import Ints
from ns3_scenarios.traces import markup
from ns3_scenarios.traces.recording import (
    MAX_TIME_S,
    UNNAMED,
    Recording,
    Samples,
    counted,
    seconds_to_ns,
)
from ns3_scenarios.traces.source import Source

TRACK, TIME, LATITUDE, LONGITUDE, ELEVATION = range(5)


def read(source: Source) -> Recording:
    rows, tracks, levels_in = array("d"), 0, 0
    point: list[float] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal tracks, levels_in
        if levels_in:
            levels_in += 1
        elif tag.endswith("trkpt"):
            latitude, longitude = float(attributes["lat"]), float(attributes["lon"])
            if abs(latitude) > 90 or abs(longitude) > 360:
                raise ValueError(f"there is no latitude {latitude:g}, longitude {longitude:g}")
            point[:], levels_in = (tracks, math.nan, latitude, longitude, math.nan), 1
        elif tag.endswith("trk"):
            tracks += 1

    def end(tag: str, content: str) -> None:
        nonlocal levels_in
        if levels_in == 1:
            rows.extend(point)
        elif levels_in == 2 and (content := content.strip()):
            match tag.rpartition(":")[2]:
                case "time":
                    point[TIME] = _epoch_s(content)
                case "ele":
                    point[ELEVATION] = float(content)
                case "fix" if content == "none":
                    point[LATITUDE] = math.nan
                case "fix" if content == "2d":  # The schema puts it after `ele`.
                    point[ELEVATION] = math.nan
        levels_in -= levels_in > 0

    markup.scan(source, start, end)
    table = np.reshape(rows, (-1, 5))
    timed = table[np.abs(table[:, TIME]) < MAX_TIME_S]
    if not len(timed):
        raise source.error("it has no track point with a time. Waypoints and routes are no flight.")
    if len(timed) < len(table):
        source.note(f"dropped {counted(len(table) - len(timed), 'point')} without a time")
    time_ns = seconds_to_ns(np.rint(timed[:, TIME] * 1e6), 1000)
    numbers, track = np.unique(timed[:, TRACK], return_inverse=True)
    names = [UNNAMED]
    if _run_side_by_side(track, time_ns):
        source.note("its tracks run at the same time, so each is a UAV")
        names = [str(number) for number in range(len(numbers))]
    samples = Samples.of(track * (len(names) > 1), time_ns, timed[:, LATITUDE:])
    return Recording(names, samples, "altitude", "utc", is_measured=True)


def _epoch_s(time: str) -> float:
    try:
        moment = datetime.datetime.fromisoformat(time)  # Ten times as fast, for the usual form.
    except ValueError:
        try:
            moment = parse_time(time) or datetime.datetime.min
        except GPXException:
            raise ValueError(f"{time!r} is not a time such as 2024-01-31T12:00:00Z") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)).timestamp()


def _run_side_by_side(track: Ints, time_ns: Ints) -> bool:
    firsts = np.flatnonzero(np.diff(track, prepend=-1))
    starts, ends = np.minimum.reduceat(time_ns, firsts), np.maximum.reduceat(time_ns, firsts)
    spans = sorted(zip(starts.tolist(), ends.tolist(), strict=True))
    return any(
        end - later > (later_end - later) / 2 > 0
        for (_, end), (later, later_end) in itertools.pairwise(spans)
    )
