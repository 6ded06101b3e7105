"""Flights that are made up. Each UAV has its own stream, and a longer run extends its flight."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from bridge.streams import stream
from bridge.units import NEVER_NS, to_ns
from ns3_scenarios.flight_settings import MobilitySettings
from ns3_scenarios.flights import Floats, Ints, Track, at, places_within, stay
from ns3_scenarios.settings import WorldPlan

Place = list[float]
Leg = tuple[float, Place]
"""The seconds that it takes to reach a place."""
Random = np.random.Generator


def made_up(plan: WorldPlan, uav: int) -> Track:
    return MODELS[plan.mobility.model](plan, uav, stream(plan.seed, "flight", uav))


def legs_per_s(mobility: MobilitySettings) -> float:
    """Roughly, for one UAV."""
    fastest_mps = mobility.speed_mps[1]
    match mobility.model:
        case "random-waypoint":
            return 1 / (math.hypot(*mobility.area_m) / 3 / fastest_mps + mobility.pause_s)
        case "gauss-markov":
            height_m = mobility.altitude_m[1] - mobility.altitude_m[0] or math.inf
            walls_per_m = math.radians(mobility.pitch_sd_deg) / height_m + 1 / min(mobility.area_m)
            return 1 / mobility.step_s + fastest_mps * walls_per_m
        case "survey":
            return 2 / (mobility.area_m[1] / fastest_mps + 2 * mobility.pause_s)
    return 0


def _anywhere(mobility: MobilitySettings, random: Random) -> Place:
    east, north, up = random.random(3).tolist()
    lowest, highest = mobility.altitude_m
    return [east * mobility.area_m[0], north * mobility.area_m[1], lowest + up * (highest - lowest)]


def _follow(start: Place, legs: Iterator[Leg], end_ns: int) -> Track:
    times, places = [0], [start]
    while times[-1] < end_ns:
        leg_s, place = next(legs)
        times.append(times[-1] + max(1, to_ns(min(leg_s, NEVER_NS))))
        places.append(place)
    positions = np.array(places)
    share_flown = (end_ns - times[-2]) / (times[-1] - times[-2])
    positions[-1] = positions[-2] + share_flown * (positions[-1] - positions[-2])
    return np.array([*times[:-1], end_ns]), positions


def _visit(here: Place, target: Place, speed_mps: float, pause_s: float) -> Iterator[Leg]:
    yield math.dist(here, target) / speed_mps, target
    if pause_s:
        yield pause_s, target


def _hover(plan: WorldPlan, uav: int, random: Random) -> Track:
    given = plan.mobility.positions_m
    return stay(given[uav] if given else _anywhere(plan.mobility, random), plan.duration_ns)


def _random_waypoint(plan: WorldPlan, uav: int, random: Random) -> Track:
    mobility = plan.mobility

    def roam(here: Place) -> Iterator[Leg]:
        while True:
            target = _anywhere(mobility, random)
            yield from _visit(here, target, random.uniform(*mobility.speed_mps), mobility.pause_s)
            here = target

    if not mobility.steady_state:
        start = _anywhere(mobility, random)
        return _follow(start, roam(start), plan.duration_ns)
    start, under_way = _caught_at_random(mobility, random)
    return _follow(start, itertools.chain(under_way, roam(under_way[-1][1])), plan.duration_ns)


def _caught_at_random(mobility: MobilitySettings, random: Random) -> tuple[Place, list[Leg]]:
    """A random instant falls in a leg or pause in proportion to its length. This draws one so."""
    slowest, fastest = mobility.speed_mps
    ratio = math.log(fastest) - math.log(slowest)
    mean_s_per_m = ratio / (fastest - slowest) if ratio else 1 / fastest
    diagonal_m = math.hypot(*mobility.area_m, mobility.altitude_m[1] - mobility.altitude_m[0])
    paused_share = mobility.pause_s / (mobility.pause_s + diagonal_m * mean_s_per_m)
    while True:
        source, target = _anywhere(mobility, random), _anywhere(mobility, random)
        state, length, done, pace = random.random(4).tolist()
        if state < paused_share:
            return source, [((1 - done) * mobility.pause_s, source)]
        if length * diagonal_m < math.dist(source, target):
            here = [one + done * (other - one) for one, other in zip(source, target, strict=True)]
            speed_mps = fastest * math.exp(-pace * ratio)  # Slow legs last longer.
            return here, list(_visit(here, target, speed_mps, mobility.pause_s))


def _survey(plan: WorldPlan, uav: int, random: Random) -> Track:
    """Each UAV mows its own strip in lanes that run north, and then retraces its path."""
    mobility = plan.mobility
    speed_mps, up_m = random.uniform(*mobility.speed_mps), random.uniform(*mobility.altitude_m)
    strip_m = mobility.area_m[0] / plan.flying
    lanes = math.ceil(strip_m / mobility.lane_m)
    last = 2 * lanes - 1

    def corner(count: int) -> Place:
        number = last - abs(last - count % (2 * last))
        north_m = mobility.area_m[1] * (number % 4 in (1, 2))
        return [strip_m * (uav + (number // 2 + 0.5) / lanes), north_m, up_m]

    corners = itertools.pairwise(map(corner, itertools.count()))
    legs = (leg for ends in corners for leg in _visit(*ends, speed_mps, mobility.pause_s))
    return _follow(corner(0), legs, plan.duration_ns)


def _gauss_markov(plan: WorldPlan, uav: int, random: Random) -> Track:
    """Speed, heading and pitch are stationary AR(1) processes. The box's walls are mirrors."""
    mobility, step_ns = plan.mobility, to_ns(plan.mobility.step_s)
    (slowest, fastest), (lowest, highest) = mobility.speed_mps, mobility.altitude_m
    start, mean_heading = _anywhere(mobility, random), random.uniform(0, math.tau)
    steps = -(-plan.duration_ns // step_ns)
    speed, heading, pitch = (
        _correlated(noise, mobility.memory) for noise in random.standard_normal((steps, 3)).T
    )
    speed = ((slowest + fastest) / 2 + speed * (fastest - slowest) / 4).clip(slowest, fastest)
    heading = mean_heading + heading * math.radians(mobility.heading_sd_deg)
    pitch = pitch * math.radians(mobility.pitch_sd_deg) * (highest > lowest)
    course = np.cos(pitch) * np.cos(heading), np.cos(pitch) * np.sin(heading), np.sin(pitch)
    moves = np.column_stack(course) * (speed * mobility.step_s)[:, None]
    floor, size = np.array([0, 0, lowest]), np.array([*mobility.area_m, highest - lowest or 1])
    # In units of the box, flying on through its mirror images.
    times_ns = np.arange(steps + 1) * step_ns
    unfolded = np.cumsum(np.vstack([start - floor, moves]), axis=0) / size
    turns_ns = np.union1d(times_ns, _walls_ns(times_ns, unfolded, plan.duration_ns))
    turns_ns = np.append(turns_ns[turns_ns < plan.duration_ns], plan.duration_ns)
    return turns_ns, floor + size * (1 - np.abs(at(times_ns, unfolded, turns_ns) % 2 - 1))


def _walls_ns(times_ns: Ints, unfolded: Floats, end_ns: int) -> Ints:
    """When a coordinate passes a whole number. A long step in a small box passes several."""
    flown = np.vstack([unfolded[:-1], at(times_ns, unfolded, np.array([end_ns]))])
    walls = np.abs(np.diff(np.floor(flown), axis=0)).astype(np.int64).ravel()
    owner = np.repeat(np.arange(len(walls)), walls)
    step, axis = np.divmod(owner, 3)
    before, after = unfolded[step, axis], unfolded[step + 1, axis]
    wall = np.floor(np.maximum(before, flown[step + 1, axis])) - places_within(owner)
    share = (wall - before) / (after - before)
    walls_ns: Ints = times_ns[step] + np.rint(share * np.diff(times_ns)[step]).astype(np.int64)
    return walls_ns


def _correlated(noise: Floats, memory: float) -> Floats:
    fresh = math.sqrt(1 - memory**2)
    series = itertools.accumulate(noise.tolist(), lambda last, new: memory * last + fresh * new)
    return np.fromiter(series, float, len(noise))


MODELS: dict[str, Callable[[WorldPlan, int, Random], Track]] = {
    "static": _hover,
    "random-waypoint": _random_waypoint,
    "gauss-markov": _gauss_markov,
    "survey": _survey,
}
