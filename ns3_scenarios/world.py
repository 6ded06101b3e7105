"""What happens whatever the agents do: flights, outages, absences and bursts of loss."""

import bisect
import heapq
import math
from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from bridge.errors import InputError
from bridge.streams import stream
from bridge.units import NEVER_NS, SECOND_NS, to_s
from ns3_scenarios.crowds import refuse_a_crowd, refuse_a_dense_graph
from ns3_scenarios.flights import Flights, Spells
from ns3_scenarios.mobility import fly
from ns3_scenarios.radios import reach_m
from ns3_scenarios.settings import WorldPlan

Crossing = tuple[int, int, int, bool]
"""(time_ns, uav, peer, within), with uav < peer: the pair enters or leaves a radius."""
NO_CROSSING: Crossing = (NEVER_NS, 0, 0, False)
ITSELF = -1
"""In place of a peer, for a change in the UAV's own radio."""


def holds(spells: Sequence[int], time_ns: int) -> bool:
    return bisect.bisect_right(spells, time_ns) % 2 == 1


def either(first: Spells, second: Spells) -> Spells:
    """The spells in which at least one of the two holds."""
    if not (first and second):
        return first or second
    spells: Spells = []
    for time_ns in sorted({*first, *second}):
        if (holds(first, time_ns) or holds(second, time_ns)) != len(spells) % 2:
            spells.append(time_ns)
    return spells


def update_neighbours(neighbours: list[set[int]], crossing: Crossing) -> None:
    _, uav, peer, within = crossing
    for one, other in ((uav, peer), (peer, uav)):
        (neighbours[one].add if within else neighbours[one].discard)(other)


class World:
    """A function of the plan's seed, so that runs which differ in all else share it."""

    def __init__(self, plan: WorldPlan) -> None:
        refuse_a_dense_graph(plan)
        self.plan = plan
        self.reach_m = reach_m(plan.network)
        """Beyond this, a pair counts as out of range."""
        self._bursts = lru_cache(maxsize=64 * plan.uavs)(partial(_bursts, plan))

    @cached_property
    def flights(self) -> Flights:
        flights, network = fly(self.plan), self.plan.network
        if flights.links is not None and (network.graph or network.propagation == "fading"):
            setting = "network.graph" if network.graph else 'network.propagation = "fading"'
            raise InputError(f"{setting} can't go with a contact trace, which gives the links")
        if not network.graph:
            refuse_a_crowd(flights, self.reach_m)
        return flights

    def crossings(self, radius_m: float) -> Iterator[Crossing]:
        """In order of time. A contact trace's links take the place of any radius."""
        if (links := self.flights.links) is not None:
            changes = [
                change for pair, spells in links.items() for change in self.changes(spells, *pair)
            ]
            return iter(sorted(changes, key=lambda change: change[:3]))
        from ns3_scenarios.proximity import crossings  # SciPy is slow to import.

        return crossings(self.flights, radius_m)

    def changes(self, spells: Spells, uav: int, peer: int) -> Iterator[Crossing]:
        """The spells' beginnings and ends. The run's end is neither."""
        for index, time_ns in enumerate(spells):
            if time_ns < self.plan.duration_ns:
                yield time_ns, uav, peer, index % 2 == 0

    def radio_changes(self) -> Iterator[Crossing]:
        """Where `silences` begin and end, in order of time."""
        by_uav = (self.changes(spells, uav, ITSELF) for uav, spells in enumerate(self.silences))
        return heapq.merge(*by_uav)

    def is_in_range(self, uav: int, peer: int, time_ns: int) -> bool:
        if (links := self.flights.links) is not None:
            return holds(links.get((min(uav, peer), max(uav, peer)), []), time_ns)
        return self.flights.distance(uav, peer, time_ns) <= self.reach_m

    @cached_property
    def silences(self) -> list[Spells]:
        """When each UAV neither sends nor hears: in an outage, or absent."""
        absences = self.flights.absences
        return [either(spells, absences.get(uav, [])) for uav, spells in enumerate(self.outages)]

    @cached_property
    def outages(self) -> list[Spells]:
        return [self._outages_of(uav) for uav in range(self.plan.uavs)]

    def _outages_of(self, uav: int) -> Spells:
        plan, outage = self.plan, self.plan.outage
        if not outage.probability or uav >= plan.flying:
            return []
        random = stream(plan.seed, "outage", uav)
        rounds: list[int] = []
        working_from = 0
        while (start := working_from + random.geometric(outage.probability) - 1) < plan.rounds:
            length = max(1, math.ceil(random.exponential(1 / outage.rate)))
            working_from = min(start + length, plan.rounds)
            if rounds and rounds[-1] == start:
                rounds[-1] = working_from
            else:
                rounds += [start, working_from]
        return [number * plan.round_ns for number in rounds]

    def bursts(self, uav: int, peer: int) -> Sequence[int]:
        """The pair's bad spells, the same in both directions."""
        if self.plan.network.loss is None:
            return ()
        return self._bursts(uav, peer) if uav < peer else self._bursts(peer, uav)


def _bursts(plan: WorldPlan, uav: int, peer: int) -> "array[int]":
    """The chain starts stationary. An array takes a fifth of a list's memory."""
    loss, random = plan.network.loss, stream(plan.seed, "burst", uav, peer)
    assert loss
    starts_bad = random.random() < loss.bad_s / (loss.good_s + loss.bad_s)
    means_s = (loss.bad_s, loss.good_s) if starts_bad else (loss.good_s, loss.bad_s)
    spells, last_ns, end_ns = array("q", [0] * starts_bad), 0, plan.duration_ns
    cycles = min(32 + int(to_s(end_ns) / sum(means_s)), 1000)  # More could overflow the sum.
    while last_ns < end_ns:
        lengths_ns = (random.exponential(means_s, size=(cycles, 2)) * SECOND_NS).clip(1, end_ns)
        changes = last_ns + np.cumsum(lengths_ns.astype(np.int64))
        spells.frombytes(changes[changes < end_ns].tobytes())
        last_ns = int(changes[-1])
    return spells
