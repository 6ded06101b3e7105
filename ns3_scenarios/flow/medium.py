"""Who can hear whom at this instant, as the world decides it."""

import bisect
from collections.abc import Sequence

from bridge.units import NEVER_NS, to_ns
from ns3_scenarios.causes import Causes
from ns3_scenarios.flow.transfers import Transfer
from ns3_scenarios.radios import reach_m
from ns3_scenarios.world import World, holds

DRIFT = 0.03
"""A link budget is read again once the distance may have changed by this share of the reach."""
PROBES_FAIL_BELOW = 1e-4  # of the full rate


class Medium:
    def __init__(self, world: World, causes: Causes) -> None:
        plan, network = world.plan, world.plan.network
        self.world, self.causes = world, causes
        is_fading = network.propagation == "fading"
        self._drifts = is_fading or not (network.is_wifi or world.flights.links is not None)
        self.has_spells = bool(network.loss or any(world.silences))
        self._passing_in_burst = 1 - network.loss.bad_probability if network.loss else 1
        self._rate_in_burst = self._passing_in_burst
        """As a share of the rate outside one."""
        self._steady_ns = max(to_ns(0.1), world.flights.time_to_cover_ns(DRIFT * reach_m(network)))
        self.neighbours: list[set[int]] = [set() for _ in range(plan.uavs)]
        """Those near enough to disturb each UAV. On a disc, also those that it can reach."""
        self.sensing_m = reach_m(network)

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
        until_ns = now_ns + self._steady_ns if self._drifts else NEVER_NS
        for copy in transfer.copies if self.has_spells else ():
            for spells, _ in self._spells(uav, copy.send.dst, 0):
                if (changes := bisect.bisect_right(spells, now_ns)) < len(spells):
                    until_ns = min(until_ns, spells[changes])
        return until_ns

    def worked_at(self, uav: int, peer: int, time_ns: int) -> bool:
        """Whether a unicast frame could have crossed the link at that time, now or earlier."""
        for spells, rate_left in self._spells(uav, peer, self._rate_in_burst):
            if rate_left < PROBES_FAIL_BELOW and holds(spells, time_ns):
                return False
        return self._reached(uav, peer, time_ns)

    def _reached(self, uav: int, peer: int, time_ns: int) -> bool:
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
