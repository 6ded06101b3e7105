"""Writes a run's tables as it goes, and keeps the totals for its summary."""

import contextlib
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

from bridge.clock import EventDigest, Tick
from bridge.messages import Broadcast, Contact, Looked, Send, Switch, TransferEnded
from bridge.units import SECOND_NS, to_s
from gl_agent.host import RoundLog
from gl_agent.scores import Scores
from gl_agent.spread import Spread
from gl_agent.tasks import Workload
from ns3_scenarios.energy.supply import Supply
from ns3_scenarios.traces.writing import write_trajectories
from ns3_scenarios.world import World
from skygossip.accounts import Accounts
from skygossip.folder import TABLES
from skygossip.tables import Table, node_names


@dataclass(slots=True)
class Traffic:
    """Of one round."""

    sent_bytes: int = 0
    delivered_bytes: int = 0
    merged_bytes: int = 0
    staleness_s: float | None = None


class Recorder:
    def __init__(
        self,
        folder: Path,
        files: contextlib.ExitStack,
        world: World,
        workload: Workload,
        supply: Supply,
    ) -> None:
        self._folder, self._world, self._workload = folder, world, workload
        self._names = node_names(world.flights.names, has_station=world.plan.has_station)
        self._tables = {
            name: Table(folder, name, files, self._names)
            for name in TABLES
            if name != "trajectories"
        }
        self._accounts = Accounts(supply, self._tables, world.plan.flying, world.plan.round_ns)
        self.digest = EventDigest()
        """For the clock to feed."""
        self._on_air: dict[int, tuple[int, Send, str, int]] = {}
        self._round_ns = world.plan.round_ns
        self._traffic = defaultdict[int, Traffic](Traffic)
        self._contacts_up: dict[tuple[int, int], int] = {}
        self._outcomes: Counter[str] = Counter()
        self._sent_bytes = self._delivered_bytes = self._merged_bytes = self._inaccessible = 0
        self._skipped_sends = self._models_ready_ns = 0
        self._accuracies: list[float] = []
        self._spread = Spread()
        self.accuracy_mean: float | None = None
        self.now_ns = self.rounds_done = self._rounds_closed = 0
        self._totals_after = {0: self._network_totals()}

    def take_off(self) -> None:
        """Writes what is known before the first round."""
        world, workload = self._world, self._workload
        with (self._folder / "trajectories.csv").open("xb") as file:
            write_trajectories(world.flights, file)
        self._tables["outages"].add(
            (uav, to_s(start_ns), to_s(end_ns))
            for uav, spells in enumerate(world.outages)
            for start_ns, end_ns in zip(spells[::2], spells[1::2], strict=True)
        )
        self._tables["shards"].add(
            (uav, label, samples)
            for uav, counts in enumerate(workload.class_counts)
            for label, samples in enumerate(counts)
            if samples
        )
        self._flush()

    def move_to(self, folder: Path) -> None:
        (self._folder / "trajectories.csv").replace(folder / "trajectories.csv")
        for table in self._tables.values():
            table.move_to(folder)

    def tick(self, tick: Tick) -> None:
        self.now_ns = tick.now_ns
        contacts, transfers = [], []
        for event in tick.events:
            if isinstance(event, TransferEnded):
                transfers.append(self._transfer(event))
            elif not isinstance(event, Contact):
                self._view(event)
            elif event.up:
                self._contacts_up[event.uav, event.peer] = event.time_ns
            else:
                up_ns = self._contacts_up.pop((event.uav, event.peer))
                contacts.append((event.uav, event.peer, to_s(up_ns), to_s(event.time_ns), 0))
        # An asynchronous protocol has a tick for each message, and most add to one table at most.
        if contacts:
            self._tables["contacts"].add(contacts)
        if transfers:
            self._tables["transfers"].add(transfers)
        self._accounts.take_entries()
        if self._rounds_closed not in self._totals_after:
            self._totals_after[self._rounds_closed] = self._network_totals()
        sent_bytes, switches = 0, []
        for command in tick.commands:
            if isinstance(command, Send):
                transport = "reliable" if command.reliable else "best-effort"
                self._on_air[command.transfer] = tick.now_ns, command, transport, command.transfer
                sent_bytes += command.size_bytes
            elif isinstance(command, Broadcast):
                first = command.copies[0]
                for copy in command.copies:
                    self._on_air[copy.transfer] = tick.now_ns, copy, "broadcast", first.transfer
                sent_bytes += first.size_bytes
            elif isinstance(command, Switch):
                switches.append(command)
        if switches:
            self._accounts.switches(tick.now_ns, switches)
        self._traffic[tick.now_ns // self._round_ns + 1].sent_bytes += sent_bytes
        self._sent_bytes += sent_bytes

    def round(self, closed: RoundLog) -> None:
        self._rounds_closed = closed.number
        self._skipped_sends, traffic = closed.skipped_sends, self._traffic[closed.number]
        self._tables["merges"].add(
            (
                one.time_ns / SECOND_NS,
                one.uav,
                one.transfer,
                one.weight,
                one.staleness_ns / SECOND_NS,
            )
            for one in sorted(closed.merges, key=attrgetter("time_ns", "uav"))
        )
        if closed.merges:
            traffic.merged_bytes = sum([one.new_bytes for one in closed.merges])
            ages_ns = [one.staleness_ns for one in closed.merges]
            traffic.staleness_s = sum(ages_ns) / len(ages_ns) / SECOND_NS
            self._merged_bytes += traffic.merged_bytes

    def scores(self, scores: Scores) -> None:
        self._tables["rounds"].add(
            (
                scores.round,
                to_s(time_ns),
                uav,
                int(accessible),
                loss,
                accuracy,
                int(present),
                to_s(ready_ns or time_ns),
            )
            for uav, time_ns, accessible, loss, accuracy, present, ready_ns in scores.by_uav
        )
        traffic = self._traffic.pop(scores.round)
        self._spread, accessible = scores.spread, sum(one.accessible for one in scores.by_uav)
        volumes = traffic.sent_bytes, traffic.delivered_bytes, traffic.merged_bytes
        end_s = to_s(scores.round * self._round_ns)
        joules = self._accounts.joules_after(scores.round)
        self._tables["swarm"].add(
            [
                (
                    scores.round,
                    end_s,
                    accessible,
                    *self._spread,
                    traffic.staleness_s,
                    *volumes,
                    *joules,
                )
            ]
        )
        self.rounds_done = scores.round
        self._totals_after.pop(scores.round - 1, None)
        self._models_ready_ns = max(one.ready_ns or one.time_ns for one in scores.by_uav)
        self._inaccessible += len(scores.by_uav) - accessible
        if measured := [one.accuracy for one in scores.by_uav if one.accuracy is not None]:
            self._accuracies, self.accuracy_mean = measured, statistics.fmean(measured)
            self._accounts.accuracy(scores.round, self.accuracy_mean)
        self._flush()

    def close_contacts(self) -> None:
        """Those still up when the run stops."""
        self._tables["contacts"].add(
            (uav, peer, to_s(up_ns), to_s(self.now_ns), 1)
            for (uav, peer), up_ns in sorted(self._contacts_up.items())
        )

    def totals(self) -> dict[str, Any]:
        """Up to the last scored round, though the network may have got further."""
        rounds = self.rounds_done
        earlier = self._totals_after.get(rounds) if rounds < self._world.plan.rounds else None
        return {
            "rounds": rounds,
            "models_ready_s": to_s(self._models_ready_ns),
            "accuracy_mean": self.accuracy_mean,
            "accuracy_min": min(self._accuracies, default=None),
            "accuracy_max": max(self._accuracies, default=None),
            "consensus_distance": self._spread.consensus_distance,
            "drift": self._spread.drift,
            "optimum_distance": self._spread.optimum_distance,
            "inaccessible_mean": self._inaccessible / rounds if rounds else None,
            **(earlier or self._network_totals()),
            "target": self._accounts.to_target(),
            "names": self._names,
            "notes": list(self._world.flights.notes),
        }

    def _network_totals(self) -> dict[str, Any]:
        return {
            "events_digest": self.digest.hexdigest(),
            "simulated_s": to_s(self.now_ns),
            "skipped_sends": self._skipped_sends,
            "transfers": dict(self._outcomes.most_common()),
            "sent_bytes": self._sent_bytes,
            "delivered_bytes": self._delivered_bytes,
            "merged_bytes": self._merged_bytes,
            **self._accounts.totals(self._delivered_bytes, self._merged_bytes),
        }

    def _view(self, view: Looked) -> None:
        """The UAV's own motion is the row in which it is its own peer."""
        when = to_s(view.time_ns), view.uav
        rows = [(*when, view.uav, when[0], None, *view.position_m, *view.velocity_mps)]
        self._tables["sightings"].add(rows)
        self._tables["sightings"].add(
            (
                *when,
                one.peer,
                to_s(one.heard_ns),
                one.signal_dbm,
                *one.position_m,
                *one.velocity_mps,
            )
            for one in view.sightings
        )

    def _transfer(self, event: TransferEnded) -> tuple[float | str | None, ...]:
        start_ns, send, transport, transmission = self._on_air.pop(event.transfer)
        self._outcomes[event.outcome] += 1
        if send.resumes is not None or event.outcome != "delivered":
            self._accounts.transfer(send, event)
        self._delivered_bytes += event.delivered_bytes
        last_ns = max(start_ns, event.time_ns - 1)  # A round's end still belongs to it.
        self._traffic[last_ns // self._round_ns + 1].delivered_bytes += event.delivered_bytes
        if event.chunks:  # The prefix keeps a spreadsheet from taking it for a number.
            self._tables["chunks"].add([(event.transfer, f"x{event.chunks.hex()}")])
        return (
            send.transfer,
            send.uav,
            send.dst,
            start_ns / SECOND_NS,
            event.time_ns / SECOND_NS,
            send.size_bytes,
            event.delivered_bytes,
            event.outcome,
            send.deadline_ns / SECOND_NS,
            transport,
            transmission,
            send.resumes,
            event.airtime_ns / SECOND_NS,
        )

    def _flush(self) -> None:
        for table in self._tables.values():
            table.flush()
