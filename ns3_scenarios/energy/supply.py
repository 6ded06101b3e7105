"""Stands between the clock and the agents: keeps the ledger, and takes UAVs out and back in."""

import heapq
from typing import Literal, NamedTuple

import numpy as np

from bridge.clock import Agents, Crew
from bridge.messages import Command, Event, Meter, Metered, Network, Switch
from bridge.units import NEVER_NS, to_ns
from ns3_scenarios.energy.ledger import Consumers, Ledger, Spent
from ns3_scenarios.energy.settings import EnergySettings
from ns3_scenarios.flights import Floats, Ints
from ns3_scenarios.world import World, holds

JOULES_PER_WH = 3600
RESOLUTION_NS = 1000
"""A UAV leaves once it could reach its reserve within this time."""


def capacities_j(energy: EnergySettings, uavs: int) -> Floats:
    return np.resize(np.array(energy.battery_wh or np.inf, float) * JOULES_PER_WH, uavs)


class Statement(NamedTuple):
    """Every UAV's entry at the end of a round."""

    time_ns: int
    spent: Spent
    charge_j: Floats
    """Infinite without a battery."""
    capacity_j: Floats
    battery: Ints
    """Which of the UAV's batteries that is, from 1."""


class Reading(NamedTuple):
    """Of the radios' meters, between the ends of rounds."""

    time_ns: int
    uavs: list[int]
    metered: Metered


class Supply:
    """Implements the clock's `Agents`.

    Nobody knows what the radio and the board will draw. So a battery is looked at when it could
    first be empty, at their greatest draw, and again from there. That closes in within a few looks.
    """

    def __init__(
        self, world: World, network: Network, energy: EnergySettings, consumers: Consumers
    ) -> None:
        self.entries: list[Statement | Reading] = []
        """For the caller to take."""
        self.consumers = consumers
        plan, self._absences = world.plan, world.flights.absences
        self._network, self.energy = network, energy
        self._round_ns, self._statement_ns, self._now_ns = plan.round_ns, plan.round_ns, 0
        self._everyone: Ints = np.arange(plan.flying)
        self._ledger = Ledger(plan.flying, consumers)
        self._capacity_j = capacities_j(energy, plan.flying)
        self._most_w = consumers.most_beside_flight_w()
        self._battery = np.ones(plan.flying, np.int64)
        self._spent_j, self._earlier_batteries_j = np.zeros((2, plan.flying))
        self._read_ns = np.zeros(plan.flying, np.int64)
        self._back_ns: dict[int, int] = {}
        """For each UAV that has left."""
        self._due = [
            change[:2]
            for uav, spells in self._absences.items()
            for change in world.changes(spells, uav, uav)
        ]
        heapq.heapify(self._due)
        self._switches: list[Command] = []

    def carrying(self, crew: Crew) -> Agents:
        self._crew = crew
        crew.fit_gauge(self._charge)
        self._watch(self._everyone)
        return self

    def step(self, now_ns: int, events: list[Event]) -> tuple[list[Command], int]:
        self._now_ns = now_ns
        if now_ns == self._statement_ns:
            spent, _ = self._read(self._everyone)
            self.entries.append(
                Statement(
                    now_ns,
                    spent,
                    self._left_j(self._everyone),
                    self._capacity_j,
                    self._battery.copy(),
                )
            )
            self._statement_ns += self._round_ns
            self._watch(self._everyone)
        while self._due and self._due[0][0] <= now_ns:
            due = set()
            while self._due and self._due[0][0] <= now_ns:
                due.add(heapq.heappop(self._due)[1])
            self._attend(np.array(sorted(due)))
        commands, wake_ns = self._crew.step(now_ns, events)
        self._note_sleep([command for command in commands if type(command) is Switch])
        commands[:0], self._switches = self._switches, []
        return commands, min(
            wake_ns, self._statement_ns, self._due[0][0] if self._due else NEVER_NS
        )

    def _charge(self, uav: int) -> float:
        if not self.energy.battery_wh or uav >= len(self._everyone):
            return 1.0
        self._read_if_stale(np.array([uav]))
        return float(self._left_j(uav) / self._capacity_j[uav])

    def _left_j(self, uavs: Ints | int) -> Floats:
        left_j: Floats = self._capacity_j[uavs] - (
            self._spent_j[uavs] - self._earlier_batteries_j[uavs]
        )
        return left_j

    def _bring_up(self, uavs: Ints) -> None:
        self._ledger.up_to(uavs, self._now_ns, self._crew.worked_ns(uavs.tolist(), self._now_ns))

    def _read(self, uavs: Ints) -> tuple[Spent, Metered]:
        self._bring_up(uavs)
        metered = self._network.meter(Meter(uavs.tolist()))
        spent = self._ledger.spent(uavs, metered)
        self._spent_j[uavs], self._read_ns[uavs] = spent.total_j, self._now_ns
        return spent, metered

    def _read_if_stale(self, uavs: Ints) -> None:
        if len(stale := uavs[self._read_ns[uavs] < self._now_ns]):
            self.entries.append(Reading(self._now_ns, stale.tolist(), self._read(stale)[1]))

    def _watch(self, uavs: Ints) -> None:
        """Plans a look at each battery that could reach its reserve before the round is over."""
        if not self.energy.battery_wh:
            return
        uavs, flight = uavs[self._ledger.is_present[uavs]], self.consumers.flight
        window = self._now_ns, self._statement_ns
        usable_j = self._left_j(uavs) - self.energy.reserve * self._capacity_j[uavs]
        most_j = flight.until(uavs, window[1]) - flight.until(uavs, window[0])
        most_j += self._most_w[uavs] * (window[1] - window[0]) / to_ns(1)
        for uav, joules in zip(
            uavs[usable_j < most_j].tolist(), usable_j[usable_j < most_j], strict=True
        ):
            empty_ns = flight.time_to_spend(uav, joules, self._most_w[uav], *window)
            if empty_ns - self._now_ns >= RESOLUTION_NS:
                heapq.heappush(self._due, (empty_ns, uav))
            elif empty_ns < window[1]:
                self._leave(uav)

    def _attend(self, uavs: Ints) -> None:
        if self.energy.battery_wh:
            self._read_if_stale(uavs)
        else:
            self._bring_up(uavs)
        for uav in uavs.tolist():
            if self._back_ns.get(uav) == self._now_ns:
                del self._back_ns[uav]
                self._battery[uav] += 1
                self._earlier_batteries_j[uav] = self._spent_j[uav]
                self._switch(uav, "on")
            is_absent = holds(self._absences.get(uav, []), self._now_ns)
            self._set_present(uav, not is_absent and uav not in self._back_ns)
        self._watch(uavs)

    def _leave(self, uav: int) -> None:
        self._back_ns[uav] = NEVER_NS
        if self.energy.swap_s:
            self._back_ns[uav] = self._now_ns + to_ns(self.energy.swap_s)
            heapq.heappush(self._due, (self._back_ns[uav], uav))
        self._switch(uav, "battery")
        self._set_present(uav, False)

    def _set_present(self, uav: int, present: bool) -> None:
        if present != self._ledger.is_present[uav]:
            self._ledger.is_present[uav] = present
            self._crew.set_present(uav, present)
            if present and self._ledger.is_asleep[uav]:
                self._switch(uav, "on")

    def _switch(self, uav: int, to: Literal["on", "battery"]) -> None:
        self._ledger.is_asleep[uav] = False
        self._switches.append(Switch(uav, to))

    def _note_sleep(self, switches: list[Switch]) -> None:
        if asleep := {
            one.uav: one.to == "asleep" for one in switches if one.uav < len(self._everyone)
        }:
            uavs = np.array(list(asleep))
            self._bring_up(uavs)
            self._ledger.is_asleep[uavs] = list(asleep.values())
