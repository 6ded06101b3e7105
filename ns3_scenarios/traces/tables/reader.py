"""A table's rows as samples of position, or as contacts."""

import numpy as np
import polars as pl

from bridge.units import SECOND_NS, to_s
from ns3_scenarios.flights import Floats, Ints
from ns3_scenarios.traces import parking, text
from ns3_scenarios.traces.recording import (
    MAX_COORDINATE_M,
    STATION,
    UNNAMED,
    Bools,
    Clock,
    Frame,
    Recording,
    Samples,
    apart_m,
    counted,
    runs,
)
from ns3_scenarios.traces.source import Source
from ns3_scenarios.traces.tables.cells import Layout, find_layout, read_cells
from ns3_scenarios.traces.tables.columns import METRES, Column, is_of_contacts
from ns3_scenarios.traces.tables.names import from_cells
from ns3_scenarios.traces.tables.numbers import Numbers
from ns3_scenarios.traces.tables.times import FIGURE, Times, is_figures, read_times

OTHER_TIMES = ["time 2", "time 3", "time 4"]
SUSPECT_STEP_S = 2000
FEWEST_TIES = 10
PARKED_WORDS = {
    "parked": ["1", "1.0", "true", "yes", "ground", "on_ground"],
    "flying": ["0", "0.0", "false", "no", "disarmed"],
}


def read(source: Source) -> Recording:
    layout = find_layout(source)
    if layout is None:
        raise source.error(
            "this is no trace that Skygossip knows. docs/traces.md lists the formats; "
            "mobility.format names one."
        )
    wanted = _choose(source, layout)
    rows = read_cells(source, layout, wanted)
    if rows.is_empty():
        return Recording([])
    table = Numbers(source, rows, wanted, layout.separator)
    return _contacts(table) if "peer" in wanted else _positions(table)


def _choose(source: Source, layout: Layout) -> dict[str, Column]:
    roles, given = layout.roles, source.settings.columns.model_dump(exclude_none=True)
    header = ", ".join(filter(None, layout.titles))
    found = f"Its columns are: {header:.300}." if header else "It has no header."
    if lacking := [role for role in given if role not in roles]:
        key = f"mobility.columns.{lacking[0]}"
        raise source.error(f"it has no column {given[lacking[0]]!r}, which {key} names. {found}")
    heights = ["z", "height", "alt", "down"]
    kinds = [
        (["uav", "peer", "start", "end"], []),
        (["uav", "peer", "start", "duration"], []),
        (["uav", "peer", "time", "end"], []),
        (["time", "lat", "lon"], ["alt", "height", "z"]),
        (["time", "x", "y"], heights),
    ]
    if "time" not in roles and "date" in roles:
        roles["time"] = roles.pop("date")
    possible = [kind for kind in kinds if set(kind[0]) <= set(roles)]
    if not possible:
        place = ["lat", "lon"] if {"lat", "lon"} & set(roles) else ["x", "y"]
        needed = kinds[0][0] if {"peer", "end"} <= set(roles) else ["time", *place]
        missing = ", ".join(role for role in needed if role not in roles)
        raise source.error(
            f"no column is known for {missing}. {found} Give names or numbers in mobility.columns, "
            "as in {time = 1, uav = 2, x = 3, y = 4, z = 5}; or lat, lon and alt; or, for "
            "contacts, uav, peer, start and end."
        )
    needed, heights = max(possible, key=lambda kind: len(set(kind[0]) & set(given)))
    heights = [role for role in heights if role in roles]
    if "height" in heights and roles["height"][0].title.lower().startswith("osd"):
        heights.insert(0, "height")  # DJI's altitude is often a barometer's, or empty.
    heights.sort(key=lambda role: role not in given)
    extras = ["uav", "present", "exact", "parked", "flying"]
    extras += ["fix", "satellites"] if "lat" in needed else STATION
    if "peer" not in needed and "uav" in roles and is_of_contacts(roles["uav"][0]):
        del roles["uav"]
    chosen = [*needed, *heights[:1], "date", *(extras if "peer" not in needed else [])]
    wanted = {role: roles[role][0] for role in chosen if role in roles}
    for role in set(wanted) & set(vars(source.settings.columns)) - {"time", "date"}:
        first, *others = roles[role]
        if others and others[0].rank == first.rank and others[0].unit == first.unit:
            raise source.error(
                f"columns {first.place + 1} and {others[0].place + 1} are both {first.title!r}. "
                f"Give the number of one in mobility.columns.{role}."
            )
    if "alt" in wanted and "height" in roles and roles["height"][0].unit in (None, *METRES):
        wanted["height"] = roles["height"][0]  # It shows when the UAV is on the ground.
    if "peer" not in wanted:
        wanted |= dict(zip(OTHER_TIMES, roles["time"][1:], strict=False))
    return wanted


def _names(table: Numbers, *roles: str) -> tuple[list[str], Ints]:
    cells = pl.concat([table.rows[role] for role in roles])
    spelt, spelling = text.numbered(cells)
    for place, name in enumerate(spelt):
        if "\ufffd" in name:
            line = table.rows["line"][int((spelling == place).argmax()) % len(table.rows)]
            raise table.source.error(f"the name {name!r} is not UTF-8. Save it as UTF-8.", line)
    meant = from_cells(spelt)
    names, merged = text.numbered(pl.Series(meant, dtype=pl.String))
    if len(names) < len(spelt):
        cell, name = next(pair for pair in zip(spelt, meant, strict=True) if pair[0] != pair[1])
        table.source.note(f"names such as {cell!r:.40} and {name!r:.40} were taken for one UAV")
    return names, np.append(merged, -1)[spelling]


def _refuse_blanks(table: Numbers, is_blank: Bools, role: str) -> None:
    if is_blank.any():
        line = table.rows["line"][int(is_blank.argmax())]
        raise table.source.error(f"column {table.title(role)} is empty", line)


def _positions(table: Numbers) -> Recording:
    source, wanted = table.source, table.wanted
    frame, places = _places(table)
    names, uav = _names(table, "uav") if "uav" in wanted else ([], np.zeros(len(places), np.int64))
    if not names or _counts_the_rows(table, names):
        names, uav = [UNNAMED], np.zeros_like(uav)
    has_fix = np.isfinite(places[:, :2]).all(axis=1) & _has_fix(table)
    times = _best_times(table, uav, has_fix, prefer_elapsed=frame == "local")
    valid = has_fix & times.is_known
    _refuse_blanks(table, valid & (uav < 0), "uav")
    for lost, what in ((~has_fix, "a fix"), (has_fix & ~valid, "a time")):
        if lost.any():
            source.note(f"dropped {counted(int(lost.sum()), 'row')} without {what}")
    samples = Samples.of(uav, times.ns, places, _says_parked(table))
    if "present" in wanted and table.rows["present"].is_in(["0", "1"]).all():
        samples.present = (table.rows["present"] == "1").to_numpy()
    samples, lines = samples[valid], table.rows["line"].to_numpy()[valid]
    if not len(samples):
        raise source.error("none of its rows has both a time and a position")
    order = samples.order()
    samples, lines = samples[order], lines[order]
    if "parked" not in wanted and (height_m := _above_take_off_m(table, frame, places)) is not None:
        samples.parked |= parking.at_take_off_height(samples, height_m[valid][order], frame)
    is_exact = "exact" in wanted and (table.rows["exact"] == "1").all()
    _check_steps(table, samples, lines, frame)
    clock = _clock(times, "run" if frame == "local" else "boot")
    alone = samples[samples.is_first & samples.is_last & samples.present]
    if len(alone) and len(samples) > len(alone):
        source.note(f"{counted(len(alone), 'UAV')} with a single row stayed there to the end")
        samples = Samples.join([samples, alone.held(None, samples.time_ns.max())])
    return Recording(
        names,
        samples,
        frame,
        clock,
        is_sampled=not is_exact,
        is_measured=not is_exact,
        station_m=_station(table),
    )


def _says_parked(table: Numbers) -> Bools:
    for role, words in PARKED_WORDS.items():
        if role in table.wanted:
            cells = table.rows[role].str.to_lowercase().forward_fill()
            return cells.is_in(words).fill_null(False).to_numpy()
    return np.zeros(len(table.rows), bool)


def _above_take_off_m(table: Numbers, frame: Frame, places: Floats) -> Floats | None:
    """A simulator's z of 0 is no ground. An altitude that begins at 0 is a height."""
    wanted = table.wanted
    if "height" in wanted and "alt" in wanted and is_figures(table.rows["height"]):
        return table.scaled(
            "height", "height", table.source.settings.units.height, MAX_COORDINATE_M
        )
    return places[:, 2] if frame != "local" or "height" in wanted else None


def _station(table: Numbers) -> list[float] | None:
    if not set(STATION) <= set(table.wanted):
        return None
    place = [float(table.scaled(role, "length", None, MAX_COORDINATE_M)[0]) for role in STATION]
    return place if np.isfinite(place).all() else None


def _counts_the_rows(table: Numbers, names: list[str]) -> bool:
    """As a database's `id` does. UAVs that are each placed once would share a time."""
    rows, is_guessed = table.rows, table.source.settings.columns.uav is None
    return is_guessed and 2 < len(names) == len(rows) < 2 * rows["time"].n_unique()


def _clock(times: Times, of_elapsed: Clock) -> Clock:
    return "utc" if times.kind == "calendar" else "boot" if times.kind == "of-day" else of_elapsed


def _places(table: Numbers) -> tuple[Frame, Floats]:
    wanted, units = table.wanted, table.source.settings.units
    height = next((role for role in ("z", "alt", "height", "down") if role in wanted), None)
    if height:
        chosen = units.height or (None if "lat" in wanted else units.length)
        up = table.scaled(height, "height", chosen, MAX_COORDINATE_M) * (1 - 2 * (height == "down"))
    else:
        up = np.zeros(len(table.rows))
        table.source.note("no column of heights was found (mobility.columns), so all are 0")
    if "lat" not in wanted:
        x, y = (table.scaled(role, "length", units.length, MAX_COORDINATE_M) for role in "xy")
        return "local", np.column_stack([x, y, up])
    latitude = table.scaled("lat", "angle", units.angle, 90)
    longitude = table.scaled("lon", "angle", units.angle, 360)
    is_above_sea = height == "alt" and "agl" not in wanted["alt"].title.lower()
    return "altitude" if is_above_sea else "height", np.column_stack([latitude, longitude, up])


def _has_fix(table: Numbers) -> Bools:
    """A column that never shows a fix is not in use."""
    has_fix = np.ones(len(table.rows), bool)
    for role in {"fix", "satellites"} & set(table.wanted):
        cells = table.rows[role].str.to_lowercase()
        values = cells.cast(pl.Float64, strict=False).to_numpy()
        # NMEA's 1 is a fix. MAVLink's is none, and its scale goes on to 3.
        is_mavlink = role == "fix" and (values == 3).any()
        says_no = cells.str.contains("^(no|false)").fill_null(False).to_numpy()
        lacks = (values < 1 + is_mavlink) | says_no
        has_fix &= ~lacks | lacks.all()
    return has_fix


def _best_times(table: Numbers, uav: Ints, has_fix: Bools, *, prefer_elapsed: bool) -> Times:
    """Logs often have a fine count since take-off, and a calendar time to the second."""
    filled = [role for role in ("time", *OTHER_TIMES) if role in table.wanted]
    filled = [role for role in filled if table.rows[role].count()] or filled
    usable = [
        role
        for role in filled
        if table.rows[role].drop_nulls().head(9).str.contains(f"{FIGURE}|[0-9]:[0-9]").any()
    ]
    counts = [role for role in usable if is_figures(table.rows[role])]
    written = [role for role in usable if role not in counts]
    found = [read_times(table, role) for role in counts[:2]]
    elapsed = next((one for one in found if one.kind == "elapsed"), None)
    if elapsed and prefer_elapsed:
        return elapsed
    found += [read_times(table, role) for role in (written[:1] if usable else filled[:1])]
    calendar = next((one for one in found if one.kind == "calendar"), None)
    if not (calendar and elapsed):
        return calendar or found[0]
    both = has_fix & calendar.is_known & elapsed.is_known
    if not both.any():
        return elapsed
    if (calendar.ns[both] % SECOND_NS).any():
        return calendar
    # The calendar time is rounded down, so the largest lead is the true one.
    leads = pl.DataFrame({"uav": uav, "lead": calendar.ns - elapsed.ns, "both": both})
    lead = (
        pl.col("lead").filter("both").sort().get(pl.col("both").sum() * 95 // 100, null_on_oob=True)
    )
    lead_ns = leads.select(lead.over("uav")).to_series()
    time_ns = elapsed.ns + lead_ns.fill_null(0).to_numpy()
    if np.quantile(np.abs(time_ns - calendar.ns)[both], 0.9) > 5 * SECOND_NS:
        return calendar  # The count restarts, or is in another unit than it says.
    return Times(time_ns, elapsed.is_known & lead_ns.is_not_null().to_numpy(), "calendar")


def _check_steps(table: Numbers, rows: Samples, lines: Ints, frame: Frame) -> None:
    """Signs that a column of names or a unit of time has been missed."""
    same_uav, steps_ns = ~rows.is_last[:-1], np.diff(rows.time_ns)
    ties = np.flatnonzero(same_uav & (steps_ns == 0))
    apart = np.abs(rows.place[ties + 1, :2] - rows.place[ties, :2]).max(axis=1, initial=0)
    # A log may stamp several fixes with one second, but they lie within metres of each other.
    clashes = ties[apart > (1 if frame == "local" else 1e-4)]
    is_ambiguous = len(clashes) > (0 if frame == "local" else len(rows) / 10)
    if is_ambiguous and not (len(ties) >= FEWEST_TIES and _follow_one_path(rows, ties, frame)):
        raise table.source.error(
            f"this row and line {lines[clashes[0]]} put one UAV in two places at one time. Name "
            "the column of UAVs in mobility.columns.uav, or a finer one in mobility.columns.time.",
            lines[clashes[0] + 1],
        )
    if table.source.settings.units.time or table.wanted["time"].unit or same_uav.sum() < 20:
        return
    step_s = to_s(int(np.median(steps_ns[same_uav])))
    if step_s > SUSPECT_STEP_S and is_figures(table.rows["time"]):
        raise table.source.error(
            f"read as seconds, column {table.title('time')} has {step_s:,.0f} s between samples. "
            'Set mobility.units.time to "s", "ms" or "us".'
        )


def _follow_one_path(rows: Samples, ties: Ints, frame: Frame) -> bool:
    """One UAV's next instant goes on from its last fix. Several UAVs' go on from their first."""
    first, last = runs(np.isin(np.arange(len(rows)), ties))
    goes_on = ~rows.is_last[last]
    first, last, level = first[goes_on], last[goes_on], np.nan_to_num(rows.place) * (1, 1, 0)
    from_last_m, from_first_m = (
        apart_m(level[start], level[last + 1], frame).sum() for start in (last, first)
    )
    return bool(from_last_m < 0.8 * from_first_m)


def _contacts(table: Numbers) -> Recording:
    source, wanted = table.source, table.wanted
    first, last = "start" if "start" in wanted else "time", "end" if "end" in wanted else "duration"
    names, hosts = _names(table, "uav", "peer")
    uav, peer = hosts.reshape(2, -1)
    start, end = read_times(table, first), read_times(table, last)
    for role, is_blank in (("uav", uav < 0), (first, ~start.is_known), (last, ~end.is_known)):
        _refuse_blanks(table, is_blank, role)
    end_ns = end.ns + start.ns * (last == "duration")
    if (backwards := end_ns < start.ns).any():
        line = table.rows["line"][int(backwards.argmax())]
        raise source.error("this contact ends before it begins", line)
    # A row without a peer only says that the UAV exists, and until when.
    contacts = np.column_stack([uav, np.where(peer < 0, uav, peer), start.ns, end_ns])
    return Recording(names, clock=_clock(start, "run"), contacts=contacts, end_ns=int(end_ns.max()))
