"""MAVLink telemetry logs: each frame behind the time at which the ground station got it."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import common as mavlink

from ns3_scenarios.flights import Ints
from ns3_scenarios.traces.recording import UNNAMED, Recording, Samples, counted
from ns3_scenarios.traces.source import CUT_OFF, Source

# Microseconds since 1970 in eight bytes, big-endian, and the mark of MAVLink 1 or 2.
RECORD = re.compile(rb"\x00[\x00-\x0e][\x00-\xff]{6}[\xfe\xfd]")
TIME_BYTES, SHORTEST = 8, 16
RAW, FUSED = mavlink.MAVLINK_MSG_ID_GPS_RAW_INT, mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT
HEARTBEAT, EXTENDED = mavlink.MAVLINK_MSG_ID_HEARTBEAT, mavlink.MAVLINK_MSG_ID_EXTENDED_SYS_STATE
GROUND_STATION = 255
GROUND_TYPES = mavlink.MAV_TYPE_GCS, mavlink.MAV_TYPE_ANTENNA_TRACKER
LONGEST_STALL_US = 5_000_000


class _Sender:
    def __init__(self) -> None:
        self.is_a_vehicle, self._tells_of_landing = True, False
        self.parked: list[bool] = []
        """By each of its reports."""

    def hear(self, message: Any) -> None:
        if message.get_msgId() == HEARTBEAT:
            self.is_a_vehicle = message.type not in GROUND_TYPES
            if not self._tells_of_landing:
                is_armed = message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED
                self.parked.append(
                    not is_armed or message.system_status == mavlink.MAV_STATE_STANDBY
                )
        elif message.landed_state != mavlink.MAV_LANDED_STATE_UNDEFINED:
            self._tells_of_landing = True
            self.parked.append(message.landed_state == mavlink.MAV_LANDED_STATE_ON_GROUND)


def read(source: Source) -> Recording:
    found: dict[tuple[int, int, int], array[int]] = defaultdict(lambda: array("q"))
    fix_types: dict[int, int] = {}
    had_a_fix = set()
    senders: dict[tuple[int, int], _Sender] = defaultdict(_Sender)
    for time_us, message in _messages(source):
        system, kind = message.get_srcSystem(), message.get_msgId()
        sender = senders[system, message.get_srcComponent()]
        if kind in (HEARTBEAT, EXTENDED):
            sender.hear(message)
            continue
        if kind == RAW:
            fix_types[system] = message.fix_type
        has_fix = fix_types.get(system, mavlink.GPS_FIX_TYPE_3D_FIX) >= mavlink.GPS_FIX_TYPE_3D_FIX
        if kind == RAW and has_fix:
            had_a_fix.add(system)
        boot_us = 1000 * message.time_boot_ms if kind == FUSED else message.time_usec % 2**62
        row = time_us, has_fix, message.lat, message.lon, message.alt, boot_us, len(sender.parked)
        found[system, kind, message.get_srcComponent()].extend(row)

    best: dict[int, tuple[tuple[bool, int], int, Any]] = {}
    for (system, kind, component), rows in found.items():
        table, sender = np.reshape(rows, (-1, 7)), senders[system, component]
        table[:, 6] = np.array(sender.parked or [False])[(table[:, 6] - 1).clip(0)]
        flies_without_gps = kind == FUSED and system not in had_a_fix
        valid = table[((table[:, 1] == 1) | flies_without_gps) & table[:, 2:4].any(axis=1)]
        merit = kind == FUSED, len(valid)
        if (
            system != GROUND_STATION
            and sender.is_a_vehicle
            and len(valid) > 1
            and merit > best.get(system, [(False, 0)])[0]
        ):
            best[system] = merit, len(table) - len(valid), valid
    if not best:
        raise source.error("it holds no valid position: no vehicle reported a fix")
    if unfixed := sum(dropped for _, dropped, _ in best.values()):
        source.note(f"dropped {counted(unfixed, 'sample')} without a fix")
    parts = [
        Samples.of(
            uav,
            _when_sent_us(rows[:, 0], rows[:, 5]) * 1000,
            rows[:, 2:5] * (1e-7, 1e-7, 1e-3),
            rows[:, 6],
        )
        for uav, (_, _, rows) in enumerate(best.values())
    ]
    names = [str(system) for system in best] if len(best) > 1 else [UNNAMED]
    return Recording(names, Samples.join(parts), "altitude", "utc", is_measured=True)


def _when_sent_us(received_us: Ints, boot_us: Ints) -> Ints:
    """A link stalls and then delivers a burst, which would be flown as a halt and a dash.

    The vehicle's own clock shows by how much each frame lags behind the later ones. It restarts,
    stands still or runs fast in some logs, so the ground station's stays the frame of time.
    """
    lag_us = received_us - boot_us
    stall_us = lag_us - np.minimum.accumulate(lag_us[::-1])[::-1]
    is_credible = boot_us.any() and stall_us.max() <= LONGEST_STALL_US
    return received_us - stall_us if is_credible else received_us


def _messages(source: Source) -> Iterator[tuple[int, Any]]:
    """Only these frames are decoded, which is most of the time saved."""
    data, size, decoder = source.data, len(source.data), mavlink.MAVLink(None)
    offset, damaged = 0, "parts of it are damaged, and were skipped"
    while (record := RECORD.search(data, offset)) and record.start() + SHORTEST <= size:
        if record.start() > offset:
            source.note(damaged)
        frame = record.start() + TIME_BYTES
        if data[frame] == mavlink.PROTOCOL_MARKER_V1:
            kind, offset = data[frame + 5], frame + 8 + data[frame + 1]
        else:
            kind = int.from_bytes(data[frame + 7 : frame + 10], "little")
            signature = mavlink.MAVLINK_SIGNATURE_BLOCK_LEN * (data[frame + 2] & 1)
            offset = frame + 12 + data[frame + 1] + signature
        if kind in (RAW, FUSED, HEARTBEAT, EXTENDED) and offset <= size:
            try:
                message = decoder.decode(bytearray(data[frame:offset]))
            except mavlink.MAVError:
                source.note(damaged)
            else:
                yield int.from_bytes(data[record.start() : frame], "big"), message
    if offset != size:
        source.note(CUT_OFF)
