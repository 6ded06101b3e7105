"""Who can hear whom at this instant, and at what rate, as the world decides it."""

import bisect
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bridge.units import NEVER_NS, to_ns
from ns3_scenarios.causes import Causes
from ns3_scenarios.flow.interference import Interference
from ns3_scenarios.flow.links import LinkRates, ScheduledRates, WifiRates
from ns3_scenarios.flow.transfers import Transfer
from ns3_scenarios.radios import reach_m
from ns3_scenarios.world import World, holds

DRIFT = 0.03
"""A link budget is read again once the distance may have changed by this share of the reach."""
UNDISTURBED = 0.9
PROBES_FAIL_BELOW = 1e-4  # of the full rate


class Link(NamedTuple):
    rate: float
    """In bytes per nanosecond of the airtime that it gets."""
    turn_ns: float
    """Its weight in the contest for the air."""
    until_ns: int
    """When to read it again, unless the two cross the disc's edge sooner."""
    is_disturbed: bool
    """Whether other senders lower the rate, so that it rises when they finish."""
    failing: float = 0
    """Roughly the share of attempts that fail even when it is alone."""


class Medium:
    def __init__(self, world: World, causes: Causes, rates: LinkRates) -> None:
        plan, network = world.plan, world.plan.network
        self.world, self.causes, self._rates = world, causes, rates
        is_fading = network.propagation == "fading"
        self._fading = rates if is_fading and isinstance(rates, WifiRates) else None
        self._drifts = is_fading or not (network.is_wifi or world.flights.links is not None)
        self.has_spells = bool(network.loss or any(world.silences))
        self._passing_in_burst = 1 - network.loss.bad_probability if network.loss else 1
        self._steady_ns = max(to_ns(0.1), world.flights.time_to_cover_ns(DRIFT * reach_m(network)))
        self.interference = Interference(world, self._steady_ns)
        self.neighbours: list[set[int]] = [set() for _ in range(plan.uavs)]
        """Those near enough to disturb each UAV. On a disc, also those that it can reach."""
        self.sensing_m = reach_m(network)
        if self._fading:
            unlimited_m = reach_m(network.model_copy(update={"range_m": None}))
            self.sensing_m = min(rates.contention.sensing * unlimited_m, network.range_m or np.inf)

    def link(self, uav: int, peer: int, now_ns: int, activity: Mapping[int, float]) -> Link:
        """`activity` has the share of the time that each sender is on air."""
        failing = 0.0
        if self._fading:
            distance_m = self.distance_m(uav, peer, now_ns)
            alone = rate = self._fading.faded(distance_m)
            if alone:
                rate = self._fading.faded(distance_m, *self._company(uav, peer, now_ns, activity))
                failing = 1 - self._fading.detected(distance_m) ** 2
        elif peer not in self.neighbours[uav]:
            alone = rate = 0.0
        elif isinstance(self._rates, ScheduledRates):
            alone = rate = self._rates.at(self.distance_m(uav, peer, now_ns))
        else:
            alone = rate = self._rates.full
        until_ns = now_ns + self._steady_ns if self._drifts else NEVER_NS
        is_disturbed = rate < UNDISTURBED * alone
        turn_ns = self._rates.turn_ns(rate) if rate else 0.0
        if failing:
            turn_ns *= math.exp(-self._rates.contention.faint_handicap * failing)
        if self.has_spells:
            for spells, rate_left in self._spells(uav, peer, self._rates.in_burst):
                changes = bisect.bisect_right(spells, now_ns)
                if changes % 2:
                    rate *= rate_left
                    failing = 1 - (1 - failing) * rate_left
                    turn_ns *= rate_left**self._rates.contention.loss_handicap
                if changes < len(spells):
                    until_ns = min(until_ns, spells[changes])
        return Link(rate, turn_ns, until_ns, is_disturbed, failing)

    def distance_m(self, uav: int, peer: int, now_ns: int) -> float:
        """None to speak of with a contact trace, whose links are all at full rate."""
        flights = self.world.flights
        return flights.distance(uav, peer, now_ns) if flights.links is None else 0.0

    def passing(self, uav: int, peer: int, now_ns: int) -> float:
        """The chance that silent radios and bursts let a frame through."""
        for spells, chance in self._spells(uav, peer, self._passing_in_burst):
            if holds(spells, now_ns):
                return chance
        return 1.0

    def steady_until(self, uav: int, transfer: Transfer, now_ns: int) -> int:
        """When to read the links of all its copies again."""
        times_ns = [now_ns + self._steady_ns if self._drifts else NEVER_NS]
        for copy in transfer.copies:
            for spells, _ in self._spells(uav, copy.send.dst, 0):
                changes = bisect.bisect_right(spells, now_ns)
                times_ns += spells[changes : changes + 1]
        return min(times_ns)

    def _company(
        self, uav: int, peer: int, now_ns: int, activity: Mapping[int, float]
    ) -> tuple[float, int]:
        """At the receiver: the din of the senders that neither end senses, and those it does."""
        near, peer_near = self.neighbours[uav], self.neighbours[peer]
        din, crowd = 0.0, 0
        for other, power in self.interference.sources(peer, now_ns).items():
            if other in activity and other != uav:
                if other in peer_near:
                    crowd += 1
                elif other not in near:
                    din += power * activity[other]
        return din, crowd

    def worked_at(self, uav: int, peer: int, time_ns: int) -> bool:
        """Whether a unicast frame could have crossed the link at that time, now or earlier."""
        for spells, rate_left in self._spells(uav, peer, self._rates.in_burst):
            if rate_left < PROBES_FAIL_BELOW and holds(spells, time_ns):
                return False
        if self._fading:
            return self._fading.faded(self.distance_m(uav, peer, time_ns)) > 0
        return self.world.is_in_range(uav, peer, time_ns)

    def _spells(self, uav: int, peer: int, in_burst: float) -> list[tuple[Sequence[int], float]]:
        """Each with the share that it leaves, the least first."""
        if not self.has_spells:
            return []
        silences, off = self.world.silences, self.causes.off
        found: list[tuple[Sequence[int], float]] = []
        for spells in silences[uav], silences[peer], off[uav], off[peer]:
            if spells:
                found.append((spells, 0))
        if bursts := self.world.bursts(uav, peer):
            found.append((bursts, in_burst))
        return found
