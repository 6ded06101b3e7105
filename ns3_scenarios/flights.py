"""The swarm's trajectories: waypoints, with straight flight between them."""

import bisect
import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bridge.units import SECOND_NS

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Spells = list[int]
"""Times in ns at which a condition begins, ends, begins again, and so on."""
Track: TypeAlias = tuple[Ints, Floats]
"""Rising times in ns, and the place at each."""

JUMP_MPS = 400.0
"""Above any model's speed."""
IMPOSSIBLE_MPS = 150.0
"""In a recorded flight, this is taken for a fault of the record."""


def stay(place: Sequence[float], end_ns: int) -> Track:
    return np.array([0, end_ns]), np.array([place, place], dtype=float)


def at(times_ns: Ints, places: Floats, when_ns: Ints) -> Floats:
    """Where one track is at these times."""
    return np.column_stack([np.interp(when_ns, times_ns, axis) for axis in places.T])


def places_within(owners: Ints) -> Ints:
    """For sorted owners: how many earlier rows have the same one."""
    return np.arange(len(owners)) - np.searchsorted(owners, owners)


class Flights:
    """All UAVs' waypoints in flat arrays, ordered by UAV and time, from 0 to the run's end."""

    def __init__(
        self,
        tracks: Sequence[Track],
        absences: Mapping[int, Spells] | None = None,
        links: Mapping[tuple[int, int], Spells] | None = None,
        *,
        names: Sequence[str] | None = None,
        notes: Sequence[str] = (),
        has_station: bool = False,
        is_recorded: bool = False,
        is_parked: NDArray[np.bool_] | None = None,
    ) -> None:
        self.names = names
        """Each UAV's name in its trace, without the station. None where they count from 0."""
        self.notes = notes
        """What the user should be told of the trace: gaps, jumps, dropped samples."""
        self.flying = len(tracks) - has_station
        self.absences = absences or {}
        """When a UAV is not there. Its track stands still meanwhile."""
        self.links = links
        """From a contact trace: when each (uav, higher peer) hear each other, wherever they are."""
        counts = [len(times) for times, _ in tracks]
        self.uavs = len(tracks)
        self.uav: Ints = np.repeat(np.arange(self.uavs), counts)
        self.time_ns: Ints = np.concatenate([times for times, _ in tracks])
        self.position_m: Floats = np.concatenate([positions for _, positions in tracks])
        self.first: Ints = np.concatenate([[0], np.cumsum(counts)])
        self.is_parked = np.zeros(len(self.uav), bool) if is_parked is None else is_parked
        """Whether a log has the UAV on the ground, from each row to its next."""
        # Complex numbers sort by one part and then the other: one search serves every UAV.
        self._keys = self.uav + 1j * self.time_ns
        same_uav = np.diff(self.uav) == 0
        self.velocity_m_per_ns: Floats = np.zeros_like(self.position_m)
        self.velocity_m_per_ns[:-1][same_uav] = (
            np.diff(self.position_m, axis=0)[same_uav] / np.diff(self.time_ns)[same_uav, None]
        )
        self.end_ns = int(self.time_ns.max())
        speeds = np.linalg.norm(self.velocity_m_per_ns, axis=1)
        self.fastest_m_per_ns = float(speeds.max())
        is_jump = self._rare(speeds > JUMP_MPS / SECOND_NS, 0.01)
        self.jumps: Ints = np.flatnonzero(is_jump)
        """The rows from which a trace puts a UAV somewhere else, faster than it could fly."""
        self.cruise_m_per_ns = float(speeds[~is_jump].max())
        """The fastest, jumps aside."""
        is_false = self._rare(is_recorded & (speeds > IMPOSSIBLE_MPS / SECOND_NS), 0.25)
        self.unflown: Ints = np.flatnonzero(is_false)
        """The rows whose speed is the record's, and not the UAV's."""
        self._listed: dict[int, tuple[list[int], list[list[float]]]] = {}

    def _rare(self, is_fast: NDArray[np.bool_], share: float) -> NDArray[np.bool_]:
        """These legs; or, if the swarm really is that fast for this share of the time, instants."""
        legs_ns = np.diff(self.time_ns, append=0)
        is_usual = legs_ns[is_fast].sum(dtype=float) > share * self.end_ns * self.uavs
        return legs_ns == 1 if is_usual else is_fast

    def time_to_cover_ns(self, distance_m: float) -> int:
        """The least time in which any UAV flies so far, jumps aside, or else the whole run."""
        if distance_m >= self.cruise_m_per_ns * self.end_ns:
            return self.end_ns
        return max(1, int(distance_m / self.cruise_m_per_ns))

    def name(self, uav: int) -> str:
        return self.names[uav] if self.names and uav < self.flying else str(uav)

    def is_present(self, uav: int, times_ns: Ints) -> NDArray[np.bool_]:
        """An absence that lasts to the end covers the last instant too."""
        before_the_end = np.minimum(times_ns, self.end_ns - 1)
        changes = np.searchsorted(self.absences.get(uav, []), before_the_end, side="right")
        present: NDArray[np.bool_] = changes % 2 == 0
        return present

    def track(self, uav: int) -> Track:
        rows = slice(self.first[uav], self.first[uav + 1])
        return self.time_ns[rows], self.position_m[rows]

    def leg(self, uavs: Ints, times_ns: Ints | int) -> Ints:
        """The row of each UAV's last waypoint at or before its time."""
        return np.searchsorted(self._keys, uavs + 1j * times_ns, side="right") - 1

    def positions(self, uavs: Ints, times_ns: Ints | int) -> Floats:
        rows = self.leg(uavs, times_ns)
        flown_ns = times_ns - self.time_ns[rows]
        return self.position_m[rows] + self.velocity_m_per_ns[rows] * flown_ns[:, None]

    def distances(self, uavs: Ints, peers: Ints, times_ns: Ints | int) -> Floats:
        offsets = self.positions(uavs, times_ns) - self.positions(peers, times_ns)
        distances: Floats = np.linalg.norm(offsets, axis=1)
        return distances

    def distance(self, uav: int, peer: int, time_ns: int) -> float:
        """`distances` for one pair, at a tenth of NumPy's cost per call."""
        return math.dist(self._position(uav, time_ns), self._position(peer, time_ns))

    def _position(self, uav: int, time_ns: int) -> tuple[float, float, float]:
        if uav not in self._listed:
            rows = slice(self.first[uav], self.first[uav + 1])
            motion = np.hstack([self.position_m[rows], self.velocity_m_per_ns[rows]])
            self._listed[uav] = self.time_ns[rows].tolist(), motion.tolist()
        times_ns, legs = self._listed[uav]
        leg = max(0, bisect.bisect_right(times_ns, time_ns) - 1)
        (x, y, z, east, north, up), flown_ns = legs[leg], time_ns - times_ns[leg]
        return x + east * flown_ns, y + north * flown_ns, z + up * flown_ns
