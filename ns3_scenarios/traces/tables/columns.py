"""What a header's names mean. They are compared in lower case, without punctuation."""

import re
from functools import cache
from typing import NamedTuple

from ns3_scenarios.traces.recording import STATION
from ns3_scenarios.traces.settings import ReadingSettings

METRES = {"m": 1.0, "km": 1e3, "cm": 0.01, "mm": 1e-3, "ft": 0.3048, "yd": 0.9144, "mi": 1609.344}
NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
NANOSECONDS |= {"min": 60 * 10**9, "h": 3600 * 10**9, "d": 86400 * 10**9}
DEGREES = {"deg": 1.0, "rad": 57.29577951308232, "dege7": 1e-7}
SPELLINGS = {
    "m": "m meter meters metre metres",
    "km": "km kilometer kilometers kilometre kilometres",
    "cm": "cm centimeters centimetres",
    "mm": "mm millimeters millimetres",
    "ft": "ft feet foot",
    "yd": "yd yards",
    "mi": "mi miles",
    "ns": "ns nsec nanosecond nanoseconds nanos",
    "us": "us usec microsecond microseconds micros",
    "ms": "ms msec millisecond milliseconds millis",
    "s": "s sec secs second seconds",
    "min": "min mins minute minutes",
    "h": "h hr hour hours",
    "d": "d day days",
    "deg": "deg degree degrees decimaldegrees dd",
    "rad": "rad radian radians",
    "dege7": "dege7 e7 1e7",
}
UNITS = {word: unit for unit, words in SPELLINGS.items() for word in words.split()}

ONE_OF_A_PAIR = "a node1 nodea id1 uav1 uava host1 src source from"
# The likelier name comes first.
NAMES = {
    "time": "time t timestamp datetime datetimestamp updatetime simtime simulationtime elapsed "
    "elapsedtime timeelapsed flytime flighttime offsettime timeboot timestep timesteptime "
    "epoch epochtime unixtime unixtimestamp timeunix isotime utc seconds secs millis",
    "date": "date",
    "uav": "uav uavid uavname drone droneid dronename node nodeid vehicle vehicleid aircraft "
    "aircraftid agent agentid robot robotid sysid systemid deviceid trackid callsign id name "
    + ONE_OF_A_PAIR,
    "peer": "peer peerid b node2 nodeb id2 uav2 uavb host2 dst dest destination target to",
    "start": "start starttime timestart tstart up uptime begin begintime from",
    "end": "end endtime timeend tend down downtime until stop to",
    "duration": "duration",
    "x": "x east easting xeast px",
    "y": "y north northing ynorth py",
    "z": "z up zup pz",
    "down": "down zdown",
    "lat": "latitude lat sensorlatitude",
    "lon": "longitude lon lng long sensorlongitude",
    "alt": "altitudeabovesealevel altitudemsl altmsl altitudeamsl altamsl absolutealtitude absalt "
    "heightmsl altitude alt elevation ele sensortruealtitude",
    "height": "heightabovetakeoff relativealtitude relativealt relalt altrel relativeheight height "
    "altitudeagl altagl heightagl agl ascent",
    "fix": "fixtype fix fixquality",
    "satellites": "satellites satellitesused satellitesvisible numsats nsats sats gpsnum",
    "parked": "parked landed landedstate onground isonground groundorsky",
    "flying": "flying isflying inair airborne armed isarmed ismotoron ismotorup",
    "present": "present",
    "exact": "exact",
} | {role: role.replace("_", "") for role in STATION}
# The aircraft's own columns come before plain ones. A phone's or the home point's match nothing.
PREFIXES = "osd aircraft drone uav vehicle - custom gps gps0 gnss pos position local utc field loc"
PREFIXES += " location poseposition fieldposeposition globalposition"
SUFFIXES = "- pos position coord utc gmt local iso wgs84"
PLAIN_ONLY = ("uav", "peer", "present", "exact", *STATION)
SCALES: dict[str, dict[str, float] | dict[str, int]] = {
    **dict.fromkeys(("time", "start", "end", "duration"), NANOSECONDS),
    **dict.fromkeys(("x", "y", "z", "down", "alt", "height", *STATION), METRES),
    **dict.fromkeys(("lat", "lon"), DEGREES),
}
REMARK = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
NO_UNIT = re.compile(r"|utc|gmt|local|iso\w*|unix|epoch|a?msl|agl|wgs84|enu|[0-9]|[ymdhsf]{4,}")


class Column(NamedTuple):
    rank: tuple[int, ...]
    place: int
    title: str
    unit: str | None
    """As it is written, if it is not one of ours."""


def squashed(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower().replace("µ", "u").replace("μ", "u"))


def is_of_contacts(column: Column) -> bool:
    """Beside positions, `a` is an acceleration and `source` a kind of sensor."""
    return bool(column.rank) and _readings(column.title)[0][0] in ONE_OF_A_PAIR.split()


@cache
def _meanings() -> dict[str, dict[str, tuple[int, ...]]]:
    meanings: dict[str, dict[str, tuple[int, ...]]] = {}
    for role, names in NAMES.items():
        plain = role in PLAIN_ONLY
        for second, name in enumerate(names.split()):
            for first, prefix in enumerate(["-"] if plain else PREFIXES.split()):
                for third, suffix in enumerate(["-"] if plain else SUFFIXES.split()):
                    spelt = f"{prefix}{name}{suffix}".replace("-", "")
                    meanings.setdefault(spelt, {}).setdefault(role, (first, second, third))
    return meanings


def _readings(title: str) -> list[tuple[str, str | None]]:
    """Each way to take a title as a name and a unit."""
    name = squashed(REMARK.sub("", title))
    words = [word for remark in REMARK.findall(title) for word in re.split(r"[\s,_]", remark)]
    stated = [UNITS[word] for word in map(squashed, words) if word in UNITS]
    stated += [word for word in words if not NO_UNIT.fullmatch(squashed(word))]
    readings = [(name, stated[0] if stated else "ms" if name == "millis" else None)]
    for word, unit in UNITS.items():
        if name.endswith(word):
            readings += (name[: -len(word)], unit), (name[: -len(word)].removesuffix("in"), unit)
    return readings


def match(titles: list[str], settings: ReadingSettings) -> dict[str, list[Column]]:
    """The columns that could play each role, the likeliest first. The user's choice is alone."""
    found: dict[str, list[Column]] = {}
    for place, title in enumerate(titles):
        for number, (name, unit) in enumerate(_readings(title)):
            for role, rank in _meanings().get(name, {}).items():
                if number == 0 or unit in SCALES.get(role, ()):
                    found.setdefault(role, []).append(Column(rank, place, title, unit))
    given = {}
    for role, wanted in settings.columns.model_dump(exclude_none=True).items():
        places = [
            place
            for spelling in (str.strip, squashed, lambda title: squashed(REMARK.sub("", title)))
            for place, title in enumerate(titles)
            if wanted == place + 1 or spelling(title) == spelling(str(wanted)) != ""
        ]
        given[role] = [_chosen(role, place, titles[place]) for place in places[:1]]
    taken = {column.place for columns in given.values() for column in columns}
    found = {
        role: sorted(
            {one.place: one for one in reversed(columns) if one.place not in taken}.values()
        )
        for role, columns in found.items()
    }
    return {role: columns for role, columns in (found | given).items() if columns}


def _chosen(role: str, place: int, title: str) -> Column:
    unit = _readings(title)[0][1] or UNITS.get(re.split(r"[\W_]", title.lower())[-1])
    is_a_name = unit is not None and squashed(title) in UNITS and unit not in SCALES.get(role, ())
    return Column((), place, title, None if is_a_name else unit)
