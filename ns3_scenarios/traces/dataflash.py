"""ArduPilot's .bin: the fixes of its best GPS receiver, and when it stood on the ground.

pymavlink describes and decodes the records. Its own file reader is not used: it prints a line for
each damaged byte, and ends the process at a damaged format.
"""

import bisect
import contextlib
import io
import itertools
import struct
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from pymavlink.DFReader import DFFormat, DFMessage, null_term

from ns3_scenarios.traces.recording import (
    MAX_TIME_S,
    UNNAMED,
    Bools,
    Clock,
    Recording,
    Samples,
    counted,
    seconds_to_ns,
)
from ns3_scenarios.traces.source import CUT_OFF, Source

SIGNATURE = b"\xa3\x95"
FMT, FMT_LAYOUT = 0x80, struct.Struct("<BB4s16s64s")
RECEIVERS = ("GPS", "GPS2")
PAGE_BYTES = 528  # A log in flash is padded to whole pages.
FIX_3D = 3
GPS_EPOCH_S, WEEK_S = 315_964_800, 604_800
LEAPS_S = (1_341_100_800, 1_435_708_800, 1_483_228_800)
"""July 2012, July 2015 and January 2017: GPS time's lead over UTC grew from 15 s to 18 s."""
STATES = ("EV", "STAT")
LANDED_BY_EVENT = {18: True, 28: False}  # LAND_COMPLETE and NOT_LANDED
DISARMED_BY_EVENT = {11: True, 10: False}


def read(source: Source) -> Recording:
    receivers: dict[tuple[str, int], array[float]] = defaultdict(lambda: array("d"))
    reports: list[dict[str, Any]] = []
    try:
        for message in _messages(source):
            if (name := message["mavpackettype"]) in STATES:
                reports.append(message)
            else:
                receivers[name, message.get("I", 0)].extend((*_row(message), len(reports)))
    except (KeyError, TypeError, ValueError) as error:
        raise source.error(f"its GPS records are not ArduPilot's: {error!s:.100}") from None
    tables = [np.reshape(rows, (-1, 7)) for _, rows in sorted(receivers.items())] or [
        np.empty((0, 7))
    ]
    fixed = [(table[:, 0] >= FIX_3D) & (np.abs(table[:, 1]) < MAX_TIME_S) for table in tables]
    most = max(one.sum() for one in fixed)
    if not most:
        raise source.error("it holds no valid position: the GPS never had a fix")
    best = next(number for number, one in enumerate(fixed) if one.sum() > 0.9 * most)
    if unfixed := int((~fixed[best]).sum()):
        source.note(f"dropped {counted(unfixed, 'sample')} without a fix")
    rows = tables[best][fixed[best]]
    boot_s, utc_s = rows[:, 1], rows[:, 2]
    is_dated = (utc_s > GPS_EPOCH_S + WEEK_S) & (utc_s < MAX_TIME_S)
    offset_s = np.median((utc_s - boot_s)[is_dated]) if is_dated.any() else 0
    time_ns = seconds_to_ns(np.rint((boot_s + offset_s) * 1e6), 1000)
    samples = Samples.of(0, time_ns, rows[:, 3:6], _is_parked(reports)[rows[:, 6].astype(int)])
    clock: Clock = "utc" if is_dated.any() else "boot"
    return Recording([UNNAMED], samples, "altitude", clock, is_measured=True)


def _is_parked(reports: list[dict[str, Any]]) -> Bools:
    """Before the first report, and after each. Copter logs its changes, and Plane its state."""

    def after_each(states: list[bool | None], *, are_changes: bool) -> Bools:
        known = [state for state in states if state is not None]
        at_first = bool(known) and known[0] != are_changes
        held = itertools.accumulate(
            states, lambda last, state: last if state is None else state, initial=at_first
        )
        return np.array(list(held), bool)

    flying = [report.get("isFlying") for report in reports]
    is_parked = after_each([None if one is None else not one for one in flying], are_changes=False)
    for meaning in (LANDED_BY_EVENT, DISARMED_BY_EVENT):
        changes = [meaning.get(report.get("Id", 0)) for report in reports]
        is_parked |= after_each(changes, are_changes=True)
    return is_parked


def _row(fix: dict[str, Any]) -> tuple[float, ...]:
    """Status, seconds since boot, UTC, and the place. Older logs name their times otherwise."""
    week = fix.get("GWk", fix.get("Week", 0))
    of_week_s = fix.get("GMS", fix.get("TimeMS", fix.get("Time", 0))) / 1e3
    boot_s = fix["TimeUS"] / 1e6 if "TimeUS" in fix else fix["T"] / 1e3 if "T" in fix else of_week_s
    utc_s = GPS_EPOCH_S + week * WEEK_S + of_week_s - 15
    utc_s -= bisect.bisect(LEAPS_S, utc_s)
    return tuple(map(float, (fix["Status"], boot_s, utc_s, fix["Lat"], fix["Lng"], fix["Alt"])))


def _messages(source: Source) -> Iterator[dict[str, Any]]:
    data, size = source.data, len(source.data)
    lengths = {SIGNATURE + bytes([FMT]): 3 + FMT_LAYOUT.size}
    wanted: dict[int, DFFormat] = {}
    offset = 0
    while offset < size:
        length = lengths.get(data[offset : offset + 3])
        if length is None:
            found = data.find(SIGNATURE, offset + 1)
            if size - offset > PAGE_BYTES:
                source.note(CUT_OFF if found < 0 else "parts of it are damaged, and were skipped")
            offset = size if found < 0 else found
            continue
        if offset + length > size:
            source.note(CUT_OFF)
            return
        kind = data[offset + 2]
        if kind in wanted:
            # A record that another does not follow has lost its end, and holds something else's.
            if data.startswith(SIGNATURE, offset + length) or size - offset < PAGE_BYTES:
                values = struct.unpack_from(wanted[kind].msg_struct, data, offset + 3)
                yield DFMessage(wanted[kind], list(values), True, None).to_dict()
        elif kind == FMT:
            kind, its_length, *texts = FMT_LAYOUT.unpack_from(data, offset + 3)
            name, layout, columns = (null_term(one.decode("ascii", "replace")) for one in texts)
            if kind != FMT and its_length >= 3:
                lengths[SIGNATURE + bytes([kind])] = its_length
                wanted.pop(kind, None)
                if name in RECEIVERS + STATES:
                    wanted[kind] = _format(source, kind, name, its_length, layout, columns)
        offset += length


def _format(source: Source, kind: int, name: str, length: int, layout: str, columns: str) -> Any:
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            described = DFFormat(kind, name, length, layout, columns)
    except Exception as error:  # pymavlink raises nothing narrower.
        raise source.error(f"its format of {name} is damaged: {error}") from None
    if struct.calcsize(described.msg_struct) != length - 3 or len(described.columns) > len(layout):
        raise source.error(f"its format of {name} is damaged")
    return described
