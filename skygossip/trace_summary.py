"""What a trace amounts to: its size, speeds and connectivity."""

import datetime
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bridge.errors import InputError
from bridge.units import SECOND_NS
from ns3_scenarios.crowds import refuse_a_crowd
from ns3_scenarios.flights import Flights, Floats, Ints, places_within
from ns3_scenarios.traces.recording import Bools
from ns3_scenarios.traces.writing import while_present

if TYPE_CHECKING:
    from skygossip.trace_loading import Trace

MAX_INSTANTS, MAX_PAIRS = 1000, 10_000_000
NAMES_SHOWN = 8


class Connectivity(NamedTuple):
    """At evenly spaced instants, among the UAVs that are there."""

    time_s: Floats
    present: Ints
    links: Ints
    isolated: Ints
    groups: Ints


def connectivity(flights: Flights, range_m: float) -> Connectivity:
    from scipy.sparse import coo_array, csgraph

    if not 0 < range_m <= 1e9:
        raise InputError(f"the range must be a positive number of metres; it is {range_m:g}")
    uavs = flights.uavs
    count = int(np.clip(MAX_PAIRS / uavs**2, 10, MAX_INSTANTS))
    times_ns = ((np.arange(count) + 0.5) / count * flights.end_ns).astype(np.int64)
    present = np.ones((count, uavs), bool)
    for uav in flights.absences:
        present[:, uav] = flights.is_present(uav, times_ns)
    # One graph holds every instant: its node is instant × uavs + uav.
    pairs = _pairs(flights, times_ns, present, range_m)
    graph = coo_array((np.ones(len(pairs), bool), pairs.T), shape=(present.size, present.size))
    _, group = csgraph.connected_components(graph, directed=False)
    leads = np.zeros(present.size, bool)
    leads[np.unique(group, return_index=True)[1]] = True
    degree = np.bincount(pairs.ravel(), minlength=present.size).reshape(present.shape)
    return Connectivity(
        times_ns / SECOND_NS,
        present.sum(axis=1),
        degree.sum(axis=1) // 2,
        (present & (degree == 0)).sum(axis=1),
        (present & leads.reshape(present.shape)).sum(axis=1),
    )


def contact_rows(flights: Flights) -> Ints:
    """A contact trace's uav, peer, up_ns and down_ns."""
    links = flights.links or {}
    pairs = np.array(list(links), np.int64).reshape(-1, 2)
    spans_ns = np.array([time_ns for spells in links.values() for time_ns in spells], np.int64)
    counts = [len(spells) // 2 for spells in links.values()]
    return np.hstack([np.repeat(pairs, counts, axis=0), spans_ns.reshape(-1, 2)])


def _pairs(flights: Flights, times_ns: Ints, present: Bools, range_m: float) -> Ints:
    if flights.links is not None:
        contacts = contact_rows(flights)
        first, end = np.searchsorted(times_ns, contacts[:, 2:].T)
        owner = np.repeat(np.arange(len(contacts)), end - first)
        instant = first[owner] + places_within(owner)
        linked: Ints = contacts[owner, :2] + flights.uavs * instant[:, None]
        return linked
    from scipy.spatial import KDTree

    refuse_a_crowd(flights, range_m)
    instant, uav = np.nonzero(present)
    apart = np.column_stack([flights.positions(uav, times_ns[instant]), 2 * range_m * instant])
    near: Ints = np.flatnonzero(present)[KDTree(apart).query_pairs(range_m, output_type="ndarray")]
    return near


@dataclass(frozen=True)
class TraceSummary:
    formats: list[str]
    uavs: int
    names: list[str]
    duration_s: float
    start_utc: datetime.datetime | None
    origin: list[float] | None
    """The latitude, longitude and altitude of 0, 0, 0."""
    lowest_m: list[float] | None
    extent_m: list[float] | None
    """East, north and up. None in a contact trace, as are the speeds and the range."""
    mean_speed_mps: float | None
    top_speed_mps: float | None
    """Over any one second, so that the jitter of time stamps doesn't count."""
    contacts: int | None
    median_contact_s: float | None
    """These two are of a contact trace."""
    range_m: float | None
    present_mean: float
    neighbours_mean: float
    isolated_share: float
    connected_share: float
    notes: list[str]

    def __str__(self) -> str:
        shown = [name if name.isprintable() else repr(name) for name in self.names[:NAMES_SHOWN]]
        start = f", from {self.start_utc:%Y-%m-%d %H:%M:%S} UTC" if self.start_utc else ""
        lines = [
            f"Format: {', '.join(self.formats)}",
            f"UAVs: {self.uavs} ({', '.join(shown)}{', ...' * (self.uavs > NAMES_SHOWN)}), "
            f"{self.present_mean:.1f} present on average",
            f"Duration: {self.duration_s:.1f} s{start}",
        ]
        if self.extent_m and self.lowest_m:
            lines += [
                "Extent: {:.1f} m east, {:.1f} m north, {:.1f} m up".format(*self.extent_m)
                + f", from ({', '.join(f'{one:z.1f}' for one in self.lowest_m)})",
                f"Speed: {self.mean_speed_mps:.1f} m/s on average, "
                f"{self.top_speed_mps:.1f} at most",
            ]
        if self.origin:
            lines.append("Origin: {:.6f}, {:.6f}, at {:.1f} m".format(*self.origin))
        if self.contacts is not None:
            median = f", with a median of {self.median_contact_s:.1f} s" if self.contacts else ""
            lines.append(f"Contacts: {self.contacts}{median}. There are no positions")
        if not any(" between samples, " in note for note in self.notes):
            lines.append("Gaps: none")
        lines.append(
            f"Connectivity{f' at {self.range_m:g} m' if self.range_m else ''}: a UAV has "
            f"{self.neighbours_mean:.2f} neighbours on average, and none {self.isolated_share:.0%} "
            f"of the time; the swarm is connected {self.connected_share:.0%} of the time"
        )
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])


def summarise(trace: "Trace", range_m: float) -> TraceSummary:
    flights = trace.flights
    seen = connectivity(flights, range_m)
    present = max(1, int(seen.present.sum()))
    lowest_m = extent_m = mean_mps = top_mps = contacts = median_s = None
    if flights.links is None:
        rows = while_present(flights)
        flown = rows.present | np.roll(rows.present, 1)
        places = rows.place[flown] if flown.any() else rows.place
        lowest_m, extent_m = places.min(axis=0).tolist(), np.ptp(places, axis=0).tolist()
        legs = np.flatnonzero(rows.present & (np.diff(rows.time_ns, append=0) > 1))
        metres = np.linalg.norm(rows.place[legs + 1] - rows.place[legs], axis=1)
        seconds = (rows.time_ns[legs + 1] - rows.time_ns[legs]) / SECOND_NS
        mean_mps = float(metres.sum() / seconds.sum()) if len(legs) else 0.0
        top_mps = _top_speed_mps(metres, seconds)
    else:
        lengths_s = np.diff(contact_rows(flights)[:, 2:]).ravel() / SECOND_NS
        contacts, median_s = len(lengths_s), float(np.median(lengths_s)) if len(lengths_s) else None
    return TraceSummary(
        formats=trace.formats,
        uavs=flights.uavs,
        names=trace.names,
        duration_s=trace.duration_s,
        start_utc=trace.start_utc,
        origin=trace.origin,
        lowest_m=lowest_m,
        extent_m=extent_m,
        mean_speed_mps=mean_mps,
        top_speed_mps=top_mps,
        contacts=contacts,
        median_contact_s=median_s,
        range_m=range_m if flights.links is None else None,
        present_mean=float(seen.present.mean()),
        neighbours_mean=2 * int(seen.links.sum()) / present,
        isolated_share=int(seen.isolated.sum()) / present,
        connected_share=float((seen.groups == 1).mean()),
        notes=trace.notes,
    )


def _top_speed_mps(metres: Floats, seconds: Floats) -> float:
    clock_s, odometer_m = np.append(0, np.cumsum(seconds)), np.append(0, np.cumsum(metres))
    window_s = min(1, clock_s[-1]) or 1
    return float((np.interp(clock_s + window_s, clock_s, odometer_m) - odometer_m).max() / window_s)
