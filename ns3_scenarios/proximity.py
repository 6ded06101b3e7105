"""Exactly when each pair of UAVs comes within a radius and leaves it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ns3_scenarios.flights import Flights, Floats, Ints, places_within
from ns3_scenarios.world import Crossing

FEW_UAVS = 60  # Below this, the cost of a window outweighs that of the pairs that it rules out.
TURNS_AT_ONCE = 200_000


def crossings(flights: Flights, radius_m: float) -> Iterator[Crossing]:
    """All crossings in order of time, window by window. Pairs that start near enter at 0."""
    window_ns = flights.time_to_cover_ns(radius_m * max(1, FEW_UAVS / flights.uavs) ** 2)
    for start_ns in range(0, flights.end_ns, window_ns):
        stop_ns = min(start_ns + window_ns, flights.end_ns)
        pairs = pairs_that_may_meet(flights, start_ns, stop_ns, radius_m)
        if len(pairs):
            yield from _in_window(flights, pairs, start_ns, stop_ns, radius_m)


def pairs_that_may_meet(flights: Flights, start_ns: int, stop_ns: int, radius_m: float) -> Ints:
    """Rows of (uav, peer), with uav < peer. They include all that come within the radius."""
    midway = flights.positions(np.arange(flights.uavs), (start_ns + stop_ns) // 2)
    closing_m = flights.cruise_m_per_ns * (stop_ns - start_ns + 1) + 1e-6
    rows = flights.jumps
    rows = rows[(flights.time_ns[rows] <= stop_ns) & (flights.time_ns[rows + 1] >= start_ns)]
    tree = KDTree(midway)
    pairs: Ints = tree.query_pairs(radius_m + closing_m, output_type="ndarray")
    if not len(rows):
        return pairs
    # A UAV that jumps strays further from its midway place, though not beyond its waypoints.
    jumpers, stray_m = np.unique(flights.uav[rows]), np.full(flights.uavs, closing_m / 2)
    firsts, lasts = flights.leg(jumpers, start_ns), flights.leg(jumpers, stop_ns - 1) + 1
    for uav, first, last in zip(jumpers, firsts, lasts, strict=True):
        offsets = flights.position_m[first : last + 1] - midway[uav]
        stray_m[uav] = np.linalg.norm(offsets, axis=1).max() + 1e-6
    near = tree.query_ball_point(midway[jumpers], radius_m + stray_m[jumpers] + stray_m.max())
    more = np.column_stack([np.repeat(jumpers, list(map(len, near))), np.concatenate(near)])
    apart_m = np.linalg.norm(midway[more[:, 0]] - midway[more[:, 1]], axis=1)
    more = np.sort(more[apart_m <= radius_m + stray_m[more].sum(axis=1)], axis=1)
    keys = np.union1d(pairs @ [flights.uavs, 1], more[more[:, 0] < more[:, 1]] @ [flights.uavs, 1])
    return np.column_stack(np.divmod(keys, flights.uavs))


def _in_window(
    flights: Flights, pairs: Ints, start_ns: int, stop_ns: int, radius_m: float
) -> Iterator[Crossing]:
    everyone = np.arange(flights.uavs)
    first = flights.leg(everyone, start_ns) + 1
    turns = flights.leg(everyone, stop_ns - 1) + 1 - first
    # A UAV stays in the box around its waypoints, which settles many pairs for the whole window.
    owner = np.repeat(everyone, turns + 2)
    corners = flights.position_m[first[owner] - 1 + places_within(owner)]
    starts = np.searchsorted(owner, everyone)
    low, high = np.minimum.reduceat(corners, starts), np.maximum.reduceat(corners, starts)
    gaps = np.array([low[ones] - high[others] for ones, others in (pairs.T, pairs.T[::-1])])
    may_meet = np.linalg.norm(gaps.max(axis=0).clip(0), axis=1) < radius_m + 1e-6
    may_part = np.linalg.norm(gaps.min(axis=0), axis=1) > radius_m - 1e-6
    pairs, counts = pairs[may_meet], (turns[pairs] * may_part[:, None])[may_meet]

    batch = np.cumsum(counts.sum(axis=1) + 2) // TURNS_AT_ONCE
    cuts, found = np.flatnonzero(np.diff(batch)) + 1, []
    for some, own in zip(np.split(pairs, cuts), np.split(counts, cuts), strict=True):
        pair, time_ns = _turns(flights, first[some], own, start_ns, stop_ns)
        found.append(_solve(flights, some, pair, time_ns, radius_m))
    when, uav, peer, entering, rows = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((~entering, rows, peer, uav, when))
    return zip(*(column[order].tolist() for column in (when, uav, peer, entering)), strict=True)


def _turns(
    flights: Flights, firsts: Ints, counts: Ints, start_ns: int, stop_ns: int
) -> tuple[Ints, Ints]:
    """For each pair, the window's ends and the times of so many waypoints of each UAV, in order."""
    numbers = np.arange(len(firsts))
    owners = [numbers, numbers]
    times = [np.full(len(numbers), start_ns), np.full(len(numbers), stop_ns)]
    for first, count in zip(firsts.T, counts.T, strict=True):
        owner = np.repeat(numbers, count)
        owners.append(owner)
        times.append(flights.time_ns[first[owner] + places_within(owner)])
    pair, time_ns = np.concatenate(owners), np.concatenate(times)
    order = np.lexsort((time_ns, pair))
    return pair[order], time_ns[order]


def _dot(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("ij,ij->i", left, right)
    return products


def _solve(
    flights: Flights, pairs: Ints, pair: Ints, time_ns: Ints, radius_m: float
) -> tuple[Ints, Ints, Ints, NDArray[np.bool_], Ints]:
    """The columns of the crossings, and the turn that each follows."""
    offset = flights.positions(pairs[pair, 0], time_ns) - flights.positions(pairs[pair, 1], time_ns)
    excess = _dot(offset, offset) - radius_m**2
    within = excess <= 0

    # Between two turns the offset is linear in time, so its squared length is a parabola.
    row = np.flatnonzero(pair[:-1] == pair[1:])
    change = offset[row + 1] - offset[row]
    square, half_slope = _dot(change, change), _dot(offset[row], change)
    discriminant = half_slope**2 - square * excess[row]
    before, after = within[row], within[row + 1]
    passes = ~before & ~after & (discriminant > 0) & (half_slope < 0) & (-half_slope < square)

    def root_ns(which: Ints, sign: int) -> Ints:
        share = (sign * np.sqrt(discriminant[which].clip(0)) - half_slope[which]) / square[which]
        begin, end = time_ns[row[which]], time_ns[row[which] + 1]
        roots: Ints = begin + np.rint(share.clip(0, 1) * (end - begin)).astype(np.int64)
        return roots

    enters = np.flatnonzero((~before & after) | passes)
    leaves = np.flatnonzero((before & ~after) | passes)
    at_start = np.flatnonzero(within & (time_ns == 0))
    rows = np.concatenate([at_start, row[enters], row[leaves]])
    when = np.concatenate([time_ns[at_start], root_ns(enters, -1), root_ns(leaves, +1)])
    entering = np.arange(len(rows)) < len(at_start) + len(enters)
    uav, peer = pairs[pair[rows]].T
    return when, uav, peer, entering, rows
