"""What a reader makes of one file, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bridge.units import SECOND_NS
from ns3_scenarios.flights import Floats, Ints

Bools: TypeAlias = NDArray[np.bool_]
Frame = Literal["local", "altitude", "height"]
"""Metres east, north and up; or latitude and longitude, with metres above the sea or take-off."""
Clock = Literal["run", "utc", "boot"]
"""A simulator's time, which is kept; calendar time; or a device's own count."""

YEAR_2000_S = 946_684_800
MAX_TIME_S = 4.5e9  # The year 2112. The difference of two such times in ns still fits 64 bits.
MAX_COORDINATE_M = 1e8
METRES_A_DEGREE = 111_200
UNNAMED = ""
STATION = ("station_x", "station_y", "station_z")


@dataclass
class Samples:
    """Rows of any number of UAVs. A UAV is absent before its first row and after its last."""

    uav: Ints
    time_ns: Ints
    place: Floats
    present: Bools
    """Whether the UAV is there from this row to its next."""
    parked: Bools
    """Whether it stands on the ground meanwhile."""

    @classmethod
    def of(cls, uav: ArrayLike, time_ns: Ints, place: ArrayLike, parked: ArrayLike = False) -> Self:
        uavs = np.broadcast_to(np.asarray(uav, np.int64), len(time_ns))
        places = np.array(place, float, order="C").reshape(len(time_ns), 3)
        return cls(
            uavs, time_ns, places, np.ones(len(time_ns), bool), np.full(len(time_ns), parked, bool)
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.uav)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        if isinstance(rows, slice):
            return type(self)(*(column[rows] for column in vars(self).values()))
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows  # `take` is far faster.
        return type(self)(*(column.take(rows, axis=0) for column in vars(self).values()))

    def order(self) -> Ints:
        """By UAV and time. Rows of one instant keep their order."""
        order = np.argsort(self.time_ns, kind="stable")
        return order[np.argsort(self.uav[order], kind="stable")]

    def sorted(self) -> Self:
        uav_steps = np.diff(self.uav)
        in_order = ((uav_steps > 0) | ((uav_steps == 0) & (np.diff(self.time_ns) >= 0))).all()
        return self if in_order else self[self.order()]

    @property
    def is_last(self) -> Bools:
        """Of its UAV, in sorted samples."""
        return np.diff(self.uav, append=-1).astype(bool)

    @property
    def is_first(self) -> Bools:
        return np.diff(self.uav, prepend=-1).astype(bool)

    def held(self, start_ns: int | None, end_ns: int) -> Self:
        """With each UAV standing at its first place from the start, and its last to the end."""
        rows = self.sorted()
        first, last = rows[rows.is_first], rows[rows.is_last]
        if start_ns is not None:
            first = replace(first, time_ns=np.minimum(first.time_ns, start_ns))
        return self.join([first, rows, replace(last, time_ns=np.maximum(last.time_ns, end_ns))])


def no_samples() -> Samples:
    return Samples.of(0, np.empty(0, np.int64), [])


@dataclass
class Recording:
    names: list[str]
    samples: Samples = field(default_factory=no_samples)
    frame: Frame = "local"
    clock: Clock = "run"
    is_sampled: bool = True
    """False where the rows are the exact corners of a path, and two in one instant are a jump."""
    is_measured: bool = False
    """A device's log, whose places and times may be off, and not a simulator's."""
    contacts: Ints | None = None
    """In place of samples: rows of uav, peer, up_ns, down_ns."""
    end_ns: int | None = None
    """Where the file says that it goes on after its last row."""
    station_m: list[float] | None = None


def seconds_to_ns(values: ArrayLike, unit_ns: int = SECOND_NS) -> Ints:
    """The whole part is scaled apart, or an epoch time would lose its last digits."""
    fraction, whole = np.modf(np.asarray(values, float))
    nanoseconds: Ints = np.rint(fraction * unit_ns).astype(np.int64)
    nanoseconds += whole.astype(np.int64) * unit_ns
    return nanoseconds


def apart_m(ones: Floats, others: Floats, frame: Frame) -> Floats:
    """Good to a percent for fixes near each other, which is enough to tell a jump."""
    first, second, up = (others - ones).T
    if frame != "local":
        east_deg = (second - 360 * np.rint(second / 360)) * np.cos(np.radians(ones[:, 0]))
        first, second = first * METRES_A_DEGREE, east_deg * METRES_A_DEGREE
    metres: Floats = np.sqrt(first**2 + second**2 + up**2)
    return metres


def runs(holds: Bools) -> tuple[Ints, Ints]:
    """Where each run of true values begins, and where the first false one after it is."""
    edges = np.flatnonzero(np.diff(holds, prepend=False, append=False))
    return edges[::2], edges[1::2]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
