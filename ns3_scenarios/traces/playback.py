"""From a trace to a run's flights: cropped, scaled, cloned, and looped or padded to its length."""

import itertools
from typing import NamedTuple

import numpy as np

from bridge.errors import InputError
from bridge.units import to_ns, to_s
from ns3_scenarios.flights import Flights, Floats, Ints, Spells, Track, at, stay
from ns3_scenarios.traces.recording import Bools, counted
from ns3_scenarios.traces.settings import MAX_UAVS, TraceSettings
from ns3_scenarios.traces.trace import Trace, natural_order, united

MAX_WAYPOINTS = 20_000_000
MAX_LENGTH_NS = 2**53  # 104 days: what a float holds to the nanosecond.
ROUNDING_NS = 1_000_000


class Path(NamedTuple):
    time_ns: Ints
    place: Floats
    present: Bools
    parked: Bools
    """These two hold from each row to the next."""


class Timing(NamedTuple):
    start_ns: int
    stop_ns: int
    scale: float
    duration_ns: int

    def of(self, time_ns: Ints) -> Ints:
        """The trace's times as the run's."""
        since_ns = time_ns - self.start_ns
        return since_ns if self.scale == 1 else np.rint(since_ns * self.scale).astype(np.int64)

    @property
    def lap_ns(self) -> int:
        return round((self.stop_ns - self.start_ns) * self.scale)

    @property
    def laps(self) -> int:
        return -(-self.duration_ns // self.lap_ns)


def play(trace: Trace, settings: TraceSettings, duration_ns: int | None = None) -> Flights:
    """For a run of this length, or else for as long as the trace lasts."""
    notes = list(trace.notes)
    timing = _timing(trace, settings, duration_ns, notes)
    names = _cloned_names(trace, settings)
    rows = len(trace.samples if trace.contacts is None else trace.contacts) * settings.clones
    if (rows := rows * (timing.laps + 1 if settings.loop else 1)) > MAX_WAYPOINTS:
        raise InputError(
            f"the flights would have {rows:,} waypoints, and the limit is {MAX_WAYPOINTS:,}. Lower "
            "mobility.clones or gossip.rounds, or raise mobility.tolerance_m."
        )
    order = natural_order(names)
    names = [names[place] for place in order]
    kept_names = None if names == [str(number) for number in range(len(names))] else names
    if trace.contacts is not None:
        links = _links(trace.contacts, settings, timing)
        tracks = [stay((0, 0, 0), timing.duration_ns)] * len(names)
        return Flights(tracks, links=links, names=kept_names, notes=notes)

    paths = _paths(trace, settings, timing)
    flown = [_flown(paths[place], timing.duration_ns) for place in order]
    absences = {uav: spells for uav, (_, spells) in enumerate(flown) if spells}
    never = sum(spells == [0, timing.duration_ns] for spells in absences.values())
    if never == len(names) and timing.duration_ns > 1:
        raise InputError(
            f"no UAV is there in the {to_s(timing.duration_ns):,g} s flown. The trace's samples "
            f"run from {to_s(trace.samples.time_ns.min()):,g} to {to_s(trace.end_ns):,g} s. Set "
            'mobility.crop_s, or mobility.align_time = "start".'
        )
    if never and timing.duration_ns > 1:
        notes.append(f"The part flown lacks {counted(never, 'UAV')} of the {len(names):,}.")
    if len(names) == 1:
        notes.append("The trace holds one UAV. mobility.clones makes a swarm of it.")
    tracks = [track for track, _ in flown]
    is_parked = np.concatenate(
        [_is_parked(paths[place], track[0]) for place, track in zip(order, tracks, strict=True)]
    )
    return Flights(
        tracks, absences, names=kept_names, notes=notes, is_recorded=True, is_parked=is_parked
    )


def _is_parked(path: Path, times_ns: Ints) -> Bools:
    rows: Ints = (np.searchsorted(path.time_ns, times_ns, side="right") - 1).clip(0)
    return path.parked[rows]


def _timing(
    trace: Trace, settings: TraceSettings, duration_ns: int | None, notes: list[str]
) -> Timing:
    start_ns, stop_ns = map(to_ns, settings.crop_s) if settings.crop_s else (0, trace.end_ns)
    if start_ns > trace.end_ns - bool(settings.crop_s):
        raise InputError(
            f"the trace ends at {to_s(trace.end_ns):,g} s, and is flown from {to_s(start_ns):,g} "
            's. Set mobility.crop_s, or mobility.align_time = "start".'
        )
    if not settings.crop_s and (first_ns := trace.samples.time_ns.min(initial=0)) < 0:
        notes.append(f"The trace begins at {to_s(first_ns):,g} s; it is flown from 0 s on.")
    timing = Timing(start_ns, min(stop_ns, trace.end_ns), settings.time_scale, 0)
    lags_ns = 0 if settings.loop else (settings.clones - 1) * to_ns(settings.clone_offset_s)
    length_ns = timing.lap_ns + lags_ns
    if length_ns > MAX_LENGTH_NS:
        raise InputError(
            f"the trace lasts {to_s(length_ns):,.0f} s, and the limit is "
            f"{to_s(MAX_LENGTH_NS):,.0f}. Set mobility.crop_s, or check mobility.units.time."
        )
    if settings.loop and not timing.lap_ns:
        raise InputError('mobility.loop: the trace has no length. Set mobility.pad = "hover".')
    if duration_ns is None:
        return timing._replace(duration_ns=max(1, length_ns))
    if duration_ns > length_ns + ROUNDING_NS:
        lengths = f"{to_s(duration_ns):,g} s, and the trace {to_s(length_ns):,g} s"
        if not (settings.loop or settings.pad):
            raise InputError(
                f"the run is longer than its trace: gossip.rounds × gossip.round_s is {lengths}. "
                'Shorten the run, or set mobility.loop = true, or mobility.pad = "hover" or '
                '"absent", or stretch the trace with mobility.time_scale.'
            )
        then = {
            None: "it starts again, with each UAV put back at its beginning",
            "hover": "each UAV stays as its track ends",
            "absent": "no UAV is there",
        }
        notes.append(f"The run lasts {lengths}. After that {then[settings.pad]}.")
    return timing._replace(duration_ns=duration_ns)


def _cloned_names(trace: Trace, settings: TraceSettings) -> list[str]:
    clones = range(settings.clones)
    if len(clones) > 1 and trace.contacts is not None:
        raise InputError("mobility.clones: a contact trace has no flights to clone")
    if (uavs := len(trace.names) * len(clones)) > MAX_UAVS:
        raise InputError(f"the swarm would have {uavs:,} UAVs, and the limit is {MAX_UAVS:,}")
    if len(clones) == 1:
        return trace.names
    if len(trace.names) == 1:
        return [str(clone) for clone in clones]
    return [f"{name}-{clone}" for name in trace.names for clone in clones]


def _paths(trace: Trace, settings: TraceSettings, timing: Timing) -> list[Path]:
    samples, paths = trace.samples, []
    bounds = np.searchsorted(samples.uav, np.arange(len(trace.names) + 1)).tolist()
    for first, end in itertools.pairwise(bounds):
        own = samples[first:end]
        path = Path(own.time_ns, own.place, own.present, own.parked & own.present)
        path.parked[-1] = path.parked[-2:][0]  # It ends as its last leg does.
        if settings.pad == "hover" and own.time_ns[-1] <= timing.start_ns:
            path = Path(
                np.array([timing.start_ns]), own.place[-1:], own.present[-1:], path.parked[-1:]
            )
        else:
            path = _between(path, timing.start_ns, timing.stop_ns)
        path = path._replace(time_ns=timing.of(path.time_ns))
        if settings.loop:
            laps = np.arange(-1, timing.laps + 1)
            path = Path(
                (laps[:, None] * timing.lap_ns + path.time_ns).ravel(),
                np.tile(path.place, (len(laps), 1)),
                np.tile(path.present, len(laps)),
                np.tile(path.parked, len(laps)),
            )
        for clone in range(settings.clones):
            lag_ns = clone * to_ns(settings.clone_offset_s)
            lag_ns = lag_ns % timing.lap_ns if settings.loop else lag_ns
            offset_m = clone * np.array(settings.clone_offset_m)
            moved = path._replace(time_ns=path.time_ns + lag_ns, place=path.place + offset_m)
            missing_ns = timing.duration_ns - moved.time_ns[-1]
            is_rounding = moved.present[-2:].any() and missing_ns <= ROUNDING_NS
            if missing_ns > 0 and (settings.pad == "hover" or is_rounding):
                moved = Path(
                    np.append(moved.time_ns, timing.duration_ns),
                    np.vstack([moved.place, moved.place[-1]]),
                    np.append(moved.present[:-1], [True, False]),
                    np.append(moved.parked, moved.parked[-1]),
                )
            paths.append(_between(_one_an_instant(moved), 0, timing.duration_ns))
    return paths


def _one_an_instant(path: Path) -> Path:
    """Of rows that share an instant, the earlier move back by nanoseconds, to make a jump."""
    is_tied = np.append(np.diff(path.time_ns) == 0, False)
    if not is_tied.any():
        return path
    count = np.arange(len(is_tied))
    times_ns = np.minimum.accumulate((path.time_ns - count)[::-1])[::-1] + count
    # A UAV that is there on both sides of the instant is there throughout.
    ends = np.flatnonzero(~is_tied)
    before = np.append(False, path.present[ends[:-1]])
    through = (before & path.present[ends])[np.searchsorted(ends, count)]
    return path._replace(time_ns=times_ns, present=np.where(is_tied, through, path.present))


def _between(path: Path, start_ns: int, stop_ns: int) -> Path:
    """The part of a path. Of one that lies outside, a single row remains, and so no presence."""
    times_ns = path.time_ns
    if start_ns <= times_ns[0] and times_ns[-1] <= stop_ns:
        return path
    ends_ns = np.unique(np.clip([times_ns[0], times_ns[-1]], start_ns, stop_ns))
    inside = (times_ns > ends_ns[0]) & (times_ns < ends_ns[-1])
    cut_ns = np.concatenate([ends_ns[:1], times_ns[inside], ends_ns[1:]])
    rows = (np.searchsorted(times_ns, cut_ns, side="right") - 1).clip(0)
    present = path.present[rows]
    places = np.where(present[:, None], at(times_ns, path.place, cut_ns), path.place[rows])
    return Path(cut_ns, places, np.append(present[:-1], False), path.parked[rows])


def _flown(path: Path, end_ns: int) -> tuple[Track, Spells]:
    """A track from 0 to the end, and its absences. It depends on no row inside an absence."""
    times_ns, places, present, _ = path
    if not present.any():
        return stay(places[0].tolist(), end_ns), [0, end_ns]
    was_present = np.roll(present, 1)
    arrivals, departures = present & ~was_present, was_present & ~present
    changes_ns = [0, *times_ns[arrivals | departures].tolist(), end_ns]
    spells = changes_ns[2 * (changes_ns[1] == 0) : -2 if changes_ns[-2] == end_ns else None]
    if not spells:
        return (times_ns, places), spells
    # Meanwhile it stands still. It is put where it returns in the last nanosecond.
    returns, left = np.flatnonzero(arrivals)[1:], np.flatnonzero(departures)
    seen = np.flatnonzero(present | was_present)
    rows = np.concatenate([seen, left[:-1], seen[[0, -1]]])
    every_ns = np.concatenate([times_ns[seen], times_ns[returns] - 1, [0, end_ns]])
    track_ns, firsts = np.unique(every_ns, return_index=True)
    return (track_ns, places[rows[firsts]]), spells


def _links(
    contacts: Ints, settings: TraceSettings, timing: Timing
) -> dict[tuple[int, int], Spells]:
    spans_ns = timing.of(contacts[:, 2:].clip(timing.start_ns, timing.stop_ns))
    contacts = np.hstack([contacts[:, :2], spans_ns])[spans_ns[:, 0] < spans_ns[:, 1]]
    if settings.loop:
        laps_ns = np.arange(timing.laps)[:, None, None] * timing.lap_ns
        contacts = (contacts + laps_ns * np.array([0, 0, 1, 1])).reshape(-1, 4)
    elif settings.pad == "hover":
        contacts[contacts[:, 3] == timing.lap_ns, 3] = max(timing.lap_ns, timing.duration_ns)
    contacts[:, 2:] = contacts[:, 2:].clip(0, timing.duration_ns)
    contacts = united(contacts)
    firsts = np.flatnonzero(np.diff(contacts[:, :2], axis=0, prepend=-1).any(axis=1))
    spells, bounds = contacts[:, 2:].ravel().tolist(), [*(2 * firsts).tolist(), 2 * len(contacts)]
    return {
        (uav, peer): spells[start:end]
        for (uav, peer), start, end in zip(
            contacts[firsts, :2].tolist(), bounds, bounds[1:], strict=False
        )
    }
