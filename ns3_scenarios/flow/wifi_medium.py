"""A Wi-Fi link's rate at this instant, with its fading, its bursts and the din around it."""

import bisect
import math
from collections.abc import Mapping
from typing import NamedTuple

from bridge.units import NEVER_NS
from ns3_scenarios.causes import Causes
from ns3_scenarios.flow.interference import Interference
from ns3_scenarios.flow.links import WifiRates
from ns3_scenarios.flow.medium import Medium
from ns3_scenarios.radios import reach_m
from ns3_scenarios.world import World

UNDISTURBED = 0.9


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


class WifiMedium(Medium):
    def __init__(self, world: World, causes: Causes, rates: WifiRates) -> None:
        super().__init__(world, causes)
        network = world.plan.network
        self._rates, self._rate_in_burst = rates, rates.in_burst
        self._is_fading = network.propagation == "fading"
        self.interference = Interference(world, self._steady_ns)
        if self._is_fading:
            unlimited_m = reach_m(network.model_copy(update={"range_m": None}))
            sensing_m = rates.contention.sensing * unlimited_m
            self.sensing_m = min(sensing_m, network.range_m or math.inf)

    def link(self, uav: int, peer: int, now_ns: int, activity: Mapping[int, float]) -> Link:
        """`activity` has the share of the time that each sender is on air."""
        failing = 0.0
        if self._is_fading:
            distance_m = self.distance_m(uav, peer, now_ns)
            alone = rate = self._rates.faded(distance_m)
            if alone:
                rate = self._rates.faded(distance_m, *self._company(uav, peer, now_ns, activity))
                failing = 1 - self._rates.detected(distance_m) ** 2
        elif peer not in self.neighbours[uav]:
            alone = rate = 0.0
        else:
            alone = rate = self._rates.full
        until_ns = now_ns + self._steady_ns if self._drifts else NEVER_NS
        is_disturbed = rate < UNDISTURBED * alone
        turn_ns = self._rates.turn_ns(rate) if rate else 0.0
        if failing:
            turn_ns *= math.exp(-self._rates.contention.faint_handicap * failing)
        if self.has_spells:
            for spells, rate_left in self._spells(uav, peer, self._rate_in_burst):
                changes = bisect.bisect_right(spells, now_ns)
                if changes % 2:
                    rate *= rate_left
                    failing = 1 - (1 - failing) * rate_left
                    turn_ns *= rate_left**self._rates.contention.loss_handicap
                if changes < len(spells):
                    until_ns = min(until_ns, spells[changes])
        return Link(rate, turn_ns, until_ns, is_disturbed, failing)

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

    def _reached(self, uav: int, peer: int, time_ns: int) -> bool:
        if self._is_fading:
            return self._rates.faded(self.distance_m(uav, peer, time_ns)) > 0
        return super()._reached(uav, peer, time_ns)
