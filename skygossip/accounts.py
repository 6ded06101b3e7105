"""A run's energy: its tables, and what the summary says of it."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from bridge.messages import Send, Switch, TransferEnded
from bridge.units import SECOND_NS, to_s
from ns3_scenarios.energy.supply import Reading, Statement, Supply
from skygossip.tables import Table


class Joules(NamedTuple):
    """Of the whole swarm."""

    flight: float = 0.0
    compute: float = 0.0
    radio: float = 0.0

    def beside_learning(self, per: float = 1) -> dict[str, float] | None:
        """Flight dwarfs the rest, so a total alone would hide every difference."""
        shares = {"total": sum(self), "learning": self.compute + self.radio, "radio": self.radio}
        return {name: joules / per for name, joules in shares.items()} if per else None


class Accounts:
    def __init__(
        self, supply: Supply, tables: Mapping[str, Table], uavs: int, round_ns: int
    ) -> None:
        self._supply, self._tables, self._uavs, self._round_ns = supply, tables, uavs, round_ns
        self._by_round = [Joules()]
        self._latest: Statement | None = None
        self._failed_ns = 0
        self._resumable_ns: dict[int, int] = {}
        self._departures, self._first_departure_ns = 0, 0
        self._target_round: int | None = None

    def take_entries(self) -> None:
        for entry in self._supply.entries:
            if isinstance(entry, Reading):
                meters_s = (
                    np.array([entry.metered.transmit_ns, entry.metered.receive_ns]) / SECOND_NS
                )
                self._tables["meters"].add(
                    zip(repeat(to_s(entry.time_ns)), entry.uavs, *meters_s.tolist())
                )
            else:
                self._statement(entry)
        self._supply.entries.clear()

    def switches(self, now_ns: int, switches: list[Switch]) -> None:
        self._tables["switches"].add((to_s(now_ns), one.uav, one.to) for one in switches)
        if not self._departures:
            self._first_departure_ns = now_ns
        self._departures += sum(one.to == "battery" for one in switches)

    def transfer(self, send: Send, ended: TransferEnded) -> None:
        """It failed if the receiver got nothing to merge, unless a later one finishes it."""
        airtime_ns = ended.airtime_ns if send.uav < self._uavs else 0
        earlier_ns = 0 if send.resumes is None else self._resumable_ns.pop(send.resumes, 0)
        if ended.outcome == "delivered":
            self._failed_ns -= earlier_ns
        elif not ended.chunks:
            self._failed_ns += airtime_ns
            if earlier_ns or ended.delivered_bytes:
                self._resumable_ns[send.transfer] = earlier_ns + airtime_ns

    def accuracy(self, number: int, mean: float) -> None:
        if self._target_round is None and mean >= self._supply.energy.target_accuracy:
            self._target_round = number

    def joules_after(self, number: int) -> Joules:
        return self._by_round[min(number, len(self._by_round) - 1)]

    def totals(self, delivered_bytes: int, merged_bytes: int) -> dict[str, Any]:
        joules, latest, draws = self._by_round[-1], self._latest, self._supply.consumers.radio
        states_s = {
            state: float(getattr(latest.spent, f"{state}_s").sum()) if latest else 0.0
            for state in ("transmit", "receive", "idle", "sleep")
        }
        states_j = {
            state: seconds * getattr(draws, f"{state}_w") for state, seconds in states_s.items()
        }
        learning_j, flown_s = joules.compute + joules.radio, sum(states_s.values()) / self._uavs
        has_battery = latest is not None and self._supply.energy.battery_wh
        return {
            "energy_j": joules._asdict(),
            "learning_j": learning_j,
            "radio_j": states_j,
            "radio_above_idle_j": sum(
                states_j[state] - states_s[state] * draws.idle_w
                for state in ("transmit", "receive")
            ),
            "failed_transfers_j": to_s(self._failed_ns) * draws.transmit_w,
            "j_per_delivered_mb": joules.beside_learning(delivered_bytes / 1e6),
            "j_per_merged_mb": joules.beside_learning(merged_bytes / 1e6),
            "flight_time_lost_s": flown_s * learning_j / joules.flight if joules.flight else 0.0,
            "departures": self._departures,
            "first_departure_s": to_s(self._first_departure_ns) if self._departures else None,
            "least_charge": float((latest.charge_j / latest.capacity_j).min())
            if latest and has_battery
            else None,
        }

    def to_target(self) -> dict[str, Any]:
        number = self._target_round
        return {
            "accuracy": self._supply.energy.target_accuracy,
            "reached": number is not None,
            "round": number,
            "time_s": to_s(number * self._round_ns) if number else None,
            "energy_j": self.joules_after(number).beside_learning() if number else None,
        }

    def _statement(self, entry: Statement) -> None:
        spent, self._latest = entry.spent, entry
        columns = (*spent[:3], entry.charge_j, entry.battery, *spent[3:])
        # An unlimited battery's charge is infinite, which is written as an empty cell.
        when = repeat(len(self._by_round)), repeat(to_s(entry.time_ns)), range(self._uavs)
        self._tables["energy"].add(
            zip(*when, *(column.tolist() for column in columns), strict=False)
        )
        self._by_round.append(Joules(*(float(column.sum()) for column in spent[:3])))
