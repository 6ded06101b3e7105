"""Reads each file, and joins them into one trace."""

import datetime
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pymap3d

from bridge.errors import InputError
from bridge.units import SECOND_NS, to_s
from ns3_scenarios.flights import Ints
from ns3_scenarios.traces import formats, thinning
from ns3_scenarios.traces.recording import UNNAMED, YEAR_2000_S, Recording, Samples, counted
from ns3_scenarios.traces.settings import MAX_UAVS, ReadingSettings
from ns3_scenarios.traces.source import MAX_ROWS, Source
from ns3_scenarios.traces.tidying import tidy
from ns3_scenarios.traces.trace import Trace, natural_order, united

ANOTHER_DAY_NS = 3600 * SECOND_NS
ANOTHER_PLACE_M = 20_000
MAX_NOTES = 40


class Log(NamedTuple):
    path: Path
    stem: str
    recording: Recording
    start_ns: int
    end_ns: int


def join(paths: Sequence[Path], settings: ReadingSettings) -> Trace:
    logs, kinds, remarks, rows = [], [], [], 0
    for path in paths:
        source = Source(path, settings)
        kind, recording = formats.read(source)
        logs.append(_log(source, recording))
        kinds.append(kind)
        remarks += [(path.name, note) for note in source.notes]
        if (rows := rows + len(recording.samples)) > MAX_ROWS:
            raise source.error(f"a trace may hold at most {MAX_ROWS:,} samples, in all its files")
    notes = _shortened(remarks)
    logs.sort(key=lambda log: (log.start_ns, log.path))
    _check_alike(logs)
    zeros_ns, start_utc_ns = _zeros_of_time(logs, settings, notes)
    origin = _into_one_frame(logs, settings, notes)
    names, numbers = _numbered(logs)
    samples, contacts = [], []
    for log, zero_ns, number in zip(logs, zeros_ns, numbers, strict=True):
        own, pairs = log.recording.samples, log.recording.contacts
        samples.append(replace(own, uav=number[own.uav], time_ns=own.time_ns - zero_ns))
        if pairs is not None:
            contacts.append(np.hstack([number[pairs[:, :2]], pairs[:, 2:] - zero_ns]))
    thinned = _thinned(samples, logs, settings, notes)
    end_ns = max(log.end_ns - zero_ns for log, zero_ns in zip(logs, zeros_ns, strict=True))
    links = united(np.concatenate(contacts)) if contacts else None
    station_m = None if settings.align_place == "start" else logs[0].recording.station_m
    return Trace(
        names, thinned, links, end_ns, sorted(set(kinds)), origin, start_utc_ns, notes, station_m
    )


def _shortened(remarks: list[tuple[str, str]]) -> list[str]:
    """From files' names and notes. The first of each kind stays, however many come before it."""
    notes: list[str] = []
    kinds = set()
    for number, (name, note) in enumerate(remarks):
        kind = re.sub(r"[0-9,.]|s\b| of UAV .*", "", note)
        if number < MAX_NOTES or (kind not in kinds and len(notes) < 2 * MAX_NOTES):
            notes.append(f"{name}: {note}.")
        kinds.add(kind)
    if left_out := len(remarks) - len(notes):
        notes.append(f"Left out: {counted(left_out, 'more note')}.")
    return notes


def _log(source: Source, recording: Recording) -> Log:
    if not recording.names:
        raise source.error("it holds no position and no contact")
    if len(recording.names) > MAX_UAVS:
        raise source.error(f"it names {len(recording.names):,} UAVs, and the limit is {MAX_UAVS:,}")
    if recording.contacts is None:
        tidy(source, recording)
        left, recording.samples.uav = np.unique(recording.samples.uav, return_inverse=True)
        if lost := len(recording.names) - len(left):
            source.note(f"left out {counted(lost, 'UAV')} without any position")
        recording.names = [recording.names[uav] for uav in left]
    times_ns = recording.samples.time_ns
    if recording.contacts is not None:
        times_ns = np.append(recording.contacts[:, 2:], recording.end_ns or 0)
    end_ns = max(int(times_ns.max()), recording.end_ns or int(times_ns.max()))
    if recording.clock == "run" and times_ns.min() > YEAR_2000_S * SECOND_NS:
        recording.clock = "utc"  # A GPS log that was turned into a simulator's format.
    return Log(source.path, source.stem, recording, int(times_ns.min()), end_ns)


def _check_alike(logs: list[Log]) -> None:
    contacts = [log for log in logs if log.recording.contacts is not None]
    if 0 < len(contacts) < len(logs):
        raise InputError(f"{contacts[0].path}: a contact trace can't be joined with positions")


def _when(time_ns: int) -> str:
    return f"{datetime.datetime.fromtimestamp(to_s(time_ns), datetime.UTC):%Y-%m-%d %H:%M:%S} UTC"


def _zeros_of_time(
    logs: list[Log], settings: ReadingSettings, notes: list[str]
) -> tuple[list[int], int | None]:
    """What each log's clock shows when the trace begins; and the UTC of that, where it has one."""
    if settings.align_time == "start":
        return [log.start_ns for log in logs], None
    remedy = 'Set mobility.align_time = "start" to begin them together'
    dated = [log for log in logs if log.recording.clock == "utc"]
    undated = [log for log in logs if log.recording.clock != "utc"]
    if undated and len(logs) > 1 and (dated or settings.align_time):
        raise InputError(f"{undated[0].path} has no UTC time to align it by. {remedy}.")
    if all(log.recording.clock == "run" for log in logs):
        return [0] * len(logs), None
    if undated and logs[-1].start_ns - logs[0].start_ns > SECOND_NS:
        notes.append(f"The logs have no UTC time, and were taken to share a clock. {remedy}.")
    latest = logs[0]
    for log in logs[1:]:
        idle_ns = log.start_ns - latest.end_ns
        if idle_ns > ANOTHER_DAY_NS and dated and not settings.align_time:
            raise InputError(
                f"the logs are from different days or hours: {latest.path} ends at "
                f"{_when(latest.end_ns)}, and {log.path} begins at {_when(log.start_ns)}. "
                f'{remedy}, or "utc" to keep them apart.'
            )
        if idle_ns > 0:
            notes.append(
                f"{log.path.name} begins {to_s(idle_ns):,.0f} s after {latest.path.name} ends, so "
                f"those never meet. {remedy}."
            )
        latest = max(latest, log, key=lambda one: one.end_ns)
    return [logs[0].start_ns] * len(logs), logs[0].start_ns if dated else None


def _into_one_frame(
    logs: list[Log], settings: ReadingSettings, notes: list[str]
) -> list[float] | None:
    """Turns each place into metres. The origin is the first fix, at the lowest altitude."""
    if logs[0].recording.contacts is not None:
        return None
    if settings.align_place == "start":
        for log in logs:
            _to_metres([log])
            samples = log.recording.samples
            samples.place = samples.place - samples.place[samples.time_ns.argmin()] * (1, 1, 0)
        return None
    remedy = 'Set mobility.align_place = "start" to begin them all at one point'
    local = [log for log in logs if log.recording.frame == "local"]
    if 0 < len(local) < len(logs):
        raise InputError(f"{local[0].path} has no latitude and longitude, as others do. {remedy}.")
    if local:
        return None
    if len({log.recording.frame for log in logs}) > 1:
        notes.append("Some logs have heights above take-off, taken as the others' lowest altitude.")
    origin = _to_metres(logs)
    if not settings.align_place and (far := _farthest_apart(logs)):
        raise InputError(
            f"the logs are from different places: {far[1].path} is {far[0] / 1000:,.0f} km from "
            f'{logs[0].path}. {remedy}, or "map" to keep them apart.'
        )
    return origin


def _to_metres(logs: list[Log]) -> list[float]:
    first = logs[0].recording.samples
    latitude, longitude, _ = first.place[first.time_ns.argmin()].tolist()
    recordings = [log.recording for log in logs if log.recording.frame != "local"]
    altitudes = [one.samples.place[:, 2].min() for one in recordings if one.frame == "altitude"]
    origin = [latitude, longitude, float(min(altitudes, default=0))]
    for one in recordings:
        north, east, up = one.samples.place.T
        altitude = up + origin[2] * (one.frame == "height")
        one.samples.place = np.column_stack(pymap3d.geodetic2enu(north, east, altitude, *origin))
    return origin


def _farthest_apart(logs: list[Log]) -> tuple[float, Log] | None:
    """A log that lies far from the box around those that begin nearer to the origin."""
    places = [log.recording.samples.place for log in logs]
    boxes = [np.array([(axis.min(), axis.max()) for axis in own.T]).T for own in places]
    low, high = boxes[0]
    for number in np.argsort([np.linalg.norm(own[0]) for own in places]):
        own_low, own_high = boxes[number]
        apart_m = float(np.linalg.norm(np.maximum(own_low - high, low - own_high).clip(0)))
        if apart_m > ANOTHER_PLACE_M:
            return apart_m, logs[number]
        low, high = np.minimum(low, own_low), np.maximum(high, own_high)
    return None


def _numbered(logs: list[Log]) -> tuple[list[str], list[Ints]]:
    """All the names in order, and each log's UAVs' places among them."""
    labels = [log.stem for log in logs]
    if len(set(labels)) < len(labels):
        root = os.path.commonpath([log.path for log in logs])
        labels = [log.path.relative_to(root).as_posix() for log in logs]
    if len(logs) == 1:
        labels = ["0"]
    own = [
        [label if name == UNNAMED else name for name in log.recording.names]
        for log, label in zip(logs, labels, strict=True)
    ]
    # Contact traces speak of the same hosts, but two logs' vehicle 1 are two vehicles.
    uses = Counter(name for names in own for name in names)
    if logs[0].recording.contacts is None and max(uses.values()) > 1:
        own = [[f"{label}/{one}" for one in ones] for ones, label in zip(own, labels, strict=True)]
    names = list({name for names in own for name in names})
    names = [names[place] for place in natural_order(names)]
    numbers = {name: number for number, name in enumerate(names)}
    return names, [np.array([numbers[name] for name in names], np.int64) for names in own]


def _thinned(
    parts: list[Samples], logs: list[Log], settings: ReadingSettings, notes: list[str]
) -> Samples:
    given_m = settings.tolerance_m
    tolerance_m = thinning.DEFAULT_TOLERANCE_M if given_m is None else given_m
    before = sum(map(len, parts))
    for number, (part, log) in enumerate(zip(parts, logs, strict=True)):
        if tolerance_m and len(part) and (given_m or log.recording.is_sampled):
            may_go = np.ones(len(part), bool) if given_m else thinning.is_dense(part)
            parts[number] = thinning.thin(part, may_go, tolerance_m)
    samples = Samples.join(parts)
    if len(samples) < before:
        notes.append(
            f"{before:,} samples were thinned to {len(samples):,}, which moves no position by more "
            f"than {tolerance_m:g} m (mobility.tolerance_m)."
        )
    return samples[np.argsort(samples.uav, kind="stable")]
