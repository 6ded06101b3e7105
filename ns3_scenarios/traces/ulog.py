"""PX4's ULog: the estimator's global position, else the receiver's, else the local one."""

import contextlib
import io
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pyulog import ULog

from ns3_scenarios.flights import Floats, Ints
from ns3_scenarios.traces.recording import (
    MAX_TIME_S,
    UNNAMED,
    Bools,
    Frame,
    Recording,
    Samples,
    counted,
)
from ns3_scenarios.traces.source import CUT_OFF, Source

Topic: TypeAlias = dict[str, NDArray[Any]]
GLOBAL, LOCAL = "vehicle_global_position", "vehicle_local_position"
LANDED = "vehicle_land_detected"
RECEIVERS = ["vehicle_gps_position", "sensor_gps"]
HEADER_BYTES, MAX_FIELDS = 16, 65_535
MAX_RETURNS = 20
"""From the end of the file. The search for a sync mark needs a few."""
FIX_3D = 3


class _Bytes(io.BytesIO):
    """pyulog steps back a byte at a time over damage, and for ever where that meets the end."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._size, self._returns_left = len(data), MAX_RETURNS

    def seek(self, offset: int, whence: int = 0, /) -> int:
        self._returns_left -= self.tell() == self._size
        if self._returns_left < 0:
            raise EOFError("its definitions are damaged")
        return super().seek(offset, whence)


def _check_formats(header: ULog) -> None:
    """pyulog makes an object for each element of each array, however many are declared."""

    @cache
    def fields(kind: str) -> int:
        if kind not in header.message_formats:
            return 1
        parts = header.message_formats[kind].fields
        return sum(max(1, count) * max(1, fields(part)) for part, count, _ in parts)

    if max(map(fields, header.message_formats), default=0) > MAX_FIELDS:
        raise ValueError(f"a message may have at most {MAX_FIELDS:,} fields")


def read(source: Source) -> Recording:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # pyulog prints its complaints.
            _check_formats(ULog(_Bytes(source.data), parse_header_only=True))
            log = ULog(_Bytes(source.data), [GLOBAL, LOCAL, LANDED, *RECEIVERS])
    except Exception as error:  # It has no one type for the ways in which a file can be wrong.
        raise source.error(f"this is no readable ULog: {error!s:.200}") from None
    if log.file_corruption:
        source.note("parts of it are damaged, and were skipped")
    elif not log.has_data_appended and not _ends_with_a_message(source.data):
        source.note(CUT_OFF)

    def topics(*names: str) -> list[Topic]:
        return [one.data for name in names for one in log.data_list if one.name == name]

    try:
        return _recording(source, topics(GLOBAL), topics(*RECEIVERS), topics(LOCAL), topics(LANDED))
    except KeyError as error:
        raise source.error(f"its position messages lack the field {error}") from None


def _ends_with_a_message(data: bytes) -> bool:
    offset, last = HEADER_BYTES, len(data) - 3
    while offset <= last:
        offset += 3 + data[offset] + 256 * data[offset + 1]
    return offset == len(data)


def _recording(
    source: Source,
    estimates: list[Topic],
    receivers: list[Topic],
    local: list[Topic],
    landed: list[Topic],
) -> Recording:
    offset_us = _utc_offset_us(receivers)
    choices = [
        *((topic, topic.get("lat_lon_valid", True)) for topic in estimates),
        *((topic, topic["fix_type"] >= FIX_3D) for topic in receivers),
        *((topic, topic["xy_valid"]) for topic in local),
    ]
    for topic, has_fix in choices:
        is_local = "xy_valid" in topic
        if is_local:
            places = np.column_stack([topic["y"], topic["x"], -topic["z"]])
        else:
            places = _geographic(topic)
        boot_us = _boot_us(topic)
        if "fix_type" not in topic:  # An estimate is published a varying time after it holds.
            sampled_us = _boot_us(topic, "timestamp_sample")
            boot_us = np.where(np.abs(boot_us - sampled_us) < 10**6, sampled_us, boot_us)
        valid = np.isfinite(places[:, :2]).all(axis=1) & (has_fix != 0) & (boot_us > 0)
        valid &= np.isfinite(places[:, 2]) if is_local else places[:, :2].any(axis=1)
        if valid.sum() < 2:
            continue
        if not valid.all():
            source.note(f"dropped {counted(int((~valid).sum()), 'sample')} without a fix")
        if is_local:
            source.note("it has no global position, so it is measured from its own take-off")
        places[topic.get("z_valid" if is_local else "alt_valid", True) == 0, 2] = np.nan
        boot_us = boot_us[valid]
        time_ns = (boot_us + (offset_us or 0)) * 1000
        samples = Samples.of(0, time_ns, places[valid], _has_landed(landed, boot_us))
        frame: Frame = "local" if is_local else "altitude"
        return Recording(
            [UNNAMED], samples, frame, "utc" if offset_us else "boot", is_measured=True
        )
    raise source.error("it holds no valid position: the vehicle never had a fix")


def _has_landed(reports: list[Topic], boot_us: Ints) -> Bools:
    if not reports:
        return np.zeros(len(boot_us), bool)
    latest = np.searchsorted(_boot_us(reports[0]), boot_us, side="right") - 1
    return np.asarray(reports[0]["landed"][latest.clip(0)], bool)


def _boot_us(topic: Topic, field: str = "timestamp") -> Ints:
    """0 for a time that only damage explains."""
    time_us = topic.get(field, topic["timestamp"])
    return np.where(time_us < MAX_TIME_S * 1e6, time_us, 0).astype(int)


def _geographic(topic: Topic) -> Floats:
    if "latitude_deg" in topic:  # From PX4 1.15
        names = "latitude_deg", "longitude_deg", "altitude_msl_m"
    else:
        names = "lat", "lon", "alt"
    scales = (1e-7, 1e-7, 1e-3) if topic[names[0]].dtype.kind == "i" else (1, 1, 1)
    places: Floats = np.column_stack([topic[name] for name in names]).astype(float) * scales
    return places


def _utc_offset_us(receivers: list[Topic]) -> int | None:
    for topic in receivers:
        utc_us = topic.get("time_utc_usec", topic.get("time_gps_usec", np.zeros(1)))
        is_known = (utc_us > 1e15) & (utc_us < MAX_TIME_S * 1e6) & (topic["fix_type"] >= FIX_3D)
        if is_known.any():
            boot_us = _boot_us(topic) + topic.get("timestamp_time_relative", 0)
            return int(np.median((utc_us.astype(int) - boot_us)[is_known]))
    return None
