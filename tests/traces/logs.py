"""Flight logs of one flight, written from each format's specification."""

import datetime
import struct

from pymavlink.dialects.v10 import common as mavlink1
from pymavlink.dialects.v20 import common as mavlink2

UTC_S = 1_700_000_000
BOOT_S = 100


def fixes(latitude=47, longitude=8):
    """Seconds, fix or not, and place: two stale fixes, then 11.1 m north and 1 m up a second."""
    stale = [(second, False, latitude + 0.0005, longitude, 300) for second in (-2, -1)]
    return stale + [(t, True, latitude + t * 1e-4, longitude, 400 + t) for t in range(21)]


def gpx(rows, utc_s=UTC_S):
    points = "".join(
        f'<trkpt lat="{lat}" lon="{lon}"><ele>{alt}</ele>'
        f"<time>{datetime.datetime.fromtimestamp(utc_s + t, datetime.UTC).isoformat()}</time>"
        f"<fix>{'3d' if fix else 'none'}</fix></trkpt>\n"
        for t, fix, lat, lon, alt in rows
    )
    waypoint = '<wpt lat="1" lon="1"><time>2001-01-01T00:00:00Z</time></wpt>'
    return f"<gpx>{waypoint}<trk><trkseg>\n{points}</trkseg></trk></gpx>\n".encode()


def csv(rows):
    lines = (f"{UTC_S + t},{3 * fix},{lat},{lon},{alt}\n" for t, fix, lat, lon, alt in rows)
    return ("timestamp,fix_type,lat,lon,alt\n" + "".join(lines)).encode()


def ulog_of(*topics):
    """Of each topic in turn: its name, fields, packing and rows."""

    def message(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    head = b"ULog\x01\x12\x35\x01" + bytes(8) + message(b"B", bytes(40))
    body = []
    for number in range(len(topics) // 4):
        topic, fields, layout, rows = topics[4 * number : 4 * number + 4]
        head += message(b"F", f"{topic}:uint64_t timestamp;{fields}".encode())
        body.append(message(b"A", struct.pack("<BH", 0, number) + topic.encode()))
        body += (message(b"D", struct.pack(f"<HQ{layout}", number, *row)) for row in rows)
    return head + b"".join(body)


def _px4_times(t, fix):
    return round((BOOT_S + t) * 1e6), round((UTC_S + t) * 1e6), 3 * fix


def ulog(rows, *other_topics):
    fields = "uint64_t time_utc_usec;uint8_t fix_type;"
    fields += "double latitude_deg;double longitude_deg;double altitude_msl_m;"
    rows = [(*_px4_times(t, fix), *place) for t, fix, *place in rows]
    return ulog_of("sensor_gps", fields, "QBddd", rows, *other_topics)


def _whole(lat, lon, alt):
    return round(lat * 1e7), round(lon * 1e7), round(alt * 1000)


def old_ulog(rows):
    fields = "uint64_t time_utc_usec;uint8_t fix_type;int32_t lat;int32_t lon;int32_t alt;"
    rows = [(*_px4_times(t, fix), *_whole(*place)) for t, fix, *place in rows]
    return ulog_of("vehicle_gps_position", fields, "QBiii", rows)


def described(kind, length, *texts):
    return b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", kind, length, *texts)


def _dataflash(layout, columns, packing, rows):
    head = described(0x80, 89, b"FMT", b"BBnNZ", b"Type,Length,Name,Format,Columns")
    head += described(130, 3 + struct.calcsize(packing), b"GPS", layout, columns)
    return head + b"".join(b"\xa3\x95\x82" + struct.pack(packing, *row) for row in rows)


def gps_fix(t, fix, lat, lon, alt):
    week, of_week_s = divmod(UTC_S + t + 18 - 315_964_800, 604_800)
    place = round(lat * 1e7), round(lon * 1e7), round(alt * 100)
    return 3 if fix else 1, round(of_week_s * 1000), int(week), *place


def dataflash(rows):
    return dataflash_of([(round((BOOT_S + row[0]) * 1e6), 0, *gps_fix(*row)) for row in rows])


def dataflash_of(rows):
    return _dataflash(b"QBBIHLLe", b"TimeUS,I,Status,GMS,GWk,Lat,Lng,Alt", "<QBBIHiii", rows)


def old_dataflash(rows):
    rows = [(*gps_fix(*row), (BOOT_S + row[0]) * 1000) for row in rows]
    return _dataflash(b"BIHLLeI", b"Status,TimeMS,Week,Lat,Lng,Alt,T", "<BIHiiiI", rows)


def tlog(rows, mavlink=mavlink2, systems=(1, 255), burst_s=0, says=None):
    """The ground station reports a position too. The boot clock is useless, but for bursts."""
    records = []
    for t, fix, *place in rows:
        for system in systems:
            boot_ms = 1000 * (BOOT_S + t) if burst_s else int(t % 5)
            received_us = (UTC_S + t) * 10**6 + (burst_s and -t % burst_s) * 999_000
            link = mavlink.MAVLink(None, srcSystem=system, srcComponent=1)
            for message in (
                *(says(link, t) if says else [link.heartbeat_encode(2, 3, 128, 0, 4)]),
                link.gps_raw_int_encode(0, 3 * fix, *_whole(*place), 0, 0, 0, 0, 9),
                link.global_position_int_encode(boot_ms, *_whole(*place), 0, 0, 0, 0, 0),
            ):
                records.append(struct.pack(">Q", round(received_us)) + message.pack(link))
    return b"".join(records)


def old_tlog(rows):
    return tlog(rows, mavlink1)


WRITERS = [gpx, csv, ulog, old_ulog, dataflash, old_dataflash, tlog, old_tlog]
