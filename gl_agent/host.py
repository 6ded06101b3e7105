"""Runs the UAVs' protocols as SimPy processes, in step with the clock."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import simpy

from bridge.clock import MAX_STEPS_IN_AN_INSTANT
from bridge.errors import InputError, RunError
from bridge.messages import Command, Contact, Event, Send, TransferEnded
from bridge.plugins import explain
from bridge.units import to_s
from gl_agent.mission import Mission
from gl_agent.outbox import MergeRecord, Outbox
from gl_agent.tasks import Task, Version
from gl_agent.transport import Parcel, arrival
from gl_agent.uav import Uav


@dataclass
class RoundLog:
    number: int
    merges: list[MergeRecord]
    skipped_sends: int
    """So far in the run."""


@dataclass
class Round(RoundLog):
    """What a host's agents did in one round. Batches cut here are independent of load."""

    end_ns: int
    tasks: list[Task]
    models: dict[int, Version]
    """Those that the UAVs hold at its end."""
    ready_ns: dict[int, int]
    """When a UAV's newest model will be finished, if it is not yet."""
    trained: dict[int, list[Version]]
    """The trainings that ended in it."""
    missing: set[int]
    """The UAVs that were away from its start to its end."""


@dataclass
class Pause:
    """The agents wait, within a round, for values that these tasks and all earlier ones give."""

    tasks: list[Task]
    awaited: list[Version]


class Abroad(Protocol):
    """The other hosts."""

    def release(self, event: TransferEnded, parcel: Parcel) -> None:
        """A transfer from here to there has ended."""

    def collect(self, event: TransferEnded) -> Parcel:
        """One from there to here has."""


class AgentHost:
    """Implements the clock's `Crew`. Without `on_pause`, no protocol can read a value."""

    abroad: Abroad
    """Needed if `nodes` leaves any to other hosts."""

    def __init__(
        self,
        mission: Mission,
        on_round: Callable[[Round], None],
        on_pause: Callable[[Pause], None] | None = None,
        nodes: Iterable[int] | None = None,
    ) -> None:
        self._env, self.outbox = simpy.Environment(), Outbox()
        self._mission, self._on_round, self._on_pause = mission, on_round, on_pause
        self._round_ns, self._rounds = mission.gossip.round_ns, mission.gossip.rounds
        self._rounds_closed = 0
        nodes = [0] if mission.gossip.pools_data else nodes or range(mission.nodes)
        self._uavs = {uav: Uav(uav, mission, self._env, self.outbox) for uav in nodes}
        self._presences: list[tuple[int, bool]] = []
        self._blamed(self._take_off)

    def worked_ns(self, uavs: list[int], now_ns: int) -> list[int]:
        if self._mission.gossip.pools_data:
            uavs = [0] * len(uavs)
        return [self._uavs[uav]._board.worked_ns(now_ns) for uav in uavs]

    def set_present(self, uav: int, present: bool) -> None:
        self._presences.append((uav, present))

    def fit_gauge(self, charge: Callable[[int], float]) -> None:
        self.outbox.charge = charge

    def step(self, now_ns: int, events: list[Event]) -> tuple[list[Command], int]:
        self.act(now_ns, events)
        while self.outbox.readers:
            if self._on_pause is None:
                raise InputError(
                    "gossip: this protocol or codec reads values that come from training, so it "
                    "can't run network-only or be replayed"
                )
            self._on_pause(self.pause())
            self.proceed()
        return self.orders()

    def act(self, now_ns: int, events: list[Event]) -> None:
        """Runs this instant, as far as it needs no value from the learner."""
        env, has_radios = self._env, not self._mission.gossip.pools_data
        if now_ns > env.now:
            env.run(until=now_ns)  # Only moves the time: what is due at `now_ns` is left for below.
        # Before the round closes, or the wall clock's cut of the ticks would choose a task's batch.
        if has_radios:
            self._show(events)
        if now_ns == self._round_end_ns:
            self._close_round()
        if self._rounds_closed == self._rounds:
            return
        for uav, present in self._presences if has_radios else ():
            self._uavs[uav]._on_presence(present)
        self._presences.clear()
        self._blamed(self._run_instant)

    def pause(self) -> Pause:
        tasks, self.outbox.tasks = self.outbox.tasks, []
        return Pause(tasks, [version for version, _ in self.outbox.readers])

    def proceed(self) -> None:
        """Once the learner has caught up with the pause."""
        while self.outbox.readers:
            self.outbox.readers.pop(0)[1]()
        self._blamed(self._run_instant)

    def orders(self) -> tuple[list[Command], int]:
        """The commands given since the last call, and the next wake-up."""
        if self._rounds_closed == self._rounds:
            return [], self._round_end_ns
        commands, self.outbox.commands = self.outbox.commands, []
        return commands, int(min(self._env.peek(), self._round_end_ns))

    def parcel_of(self, send: Send) -> Parcel:
        return self._uavs[send.uav]._transmitter.parcel_of(send.transfer)

    def _take_off(self) -> None:
        for uav in self._uavs.values():
            uav.start(self._mission.kit.protocol(uav).run())

    def _show(self, events: list[Event]) -> None:
        uavs, nodes = self._uavs, self._mission.nodes
        for event in events:
            if isinstance(event, TransferEnded):
                src = event.transfer % nodes
                sender, receiver = uavs.get(src), uavs.get(event.dst)
                parcel = sender._transmitter.ended(event) if sender else self.abroad.collect(event)
                if not receiver:
                    self.abroad.release(event, parcel)
                elif arrived := arrival(event, src, parcel, self.outbox):
                    receiver._on_arrival(arrived)
            elif isinstance(event, Contact):
                uavs[event.uav]._on_contact(event.peer, event.up)
            else:
                uavs[event.uav]._on_view(event)

    def _run_instant(self) -> None:
        env, now_ns = self._env, self._env.now
        for _ in range(MAX_STEPS_IN_AN_INSTANT + 100 * len(self._uavs)):
            if env.peek() > now_ns:
                return
            env.step()
        raise RunError(f"the agents keep acting at {to_s(int(now_ns)):g} s and let no time pass")

    def _blamed(self, action: Callable[[], None]) -> None:
        try:
            action()
        except RunError:
            raise
        except Exception as error:
            original: BaseException = error
            while type(original.__cause__) is type(error) and original.__cause__:
                original = original.__cause__  # SimPy raises copies.
            when = f"at {to_s(int(self._env.now)):g} s"
            raise RunError(f"{when} the protocol failed: {explain(original)}") from original

    @property
    def _round_end_ns(self) -> int:
        return (self._rounds_closed + 1) * self._round_ns

    def _close_round(self) -> None:
        outbox, end_ns, uavs = self.outbox, self._round_end_ns, self._mission.uavs
        start_ns = end_ns - self._round_ns
        self._rounds_closed += 1
        trained, under_way = defaultdict(list), []
        for uav, version in outbox.trained:
            if version.ready_ns <= end_ns:
                trained[uav].append(version)
            else:
                under_way.append((uav, version))
        scored = {number: uav for number, uav in self._uavs.items() if number < uavs}
        if self._mission.gossip.pools_data:
            scored = dict.fromkeys(range(uavs), scored[0])
            trained.update(dict.fromkeys(range(uavs), trained[0]))
        models = {number: uav._finished_model(end_ns) for number, uav in scored.items()}
        ready_ns = {
            number: uav.model.ready_ns
            for number, uav in scored.items()
            if uav.model is not models[number]
        }
        missing = {
            uav.id
            for uav in self._uavs.values()
            if not uav.is_present and uav._away_since_ns <= start_ns
        }
        log = self._rounds_closed, outbox.merges, outbox.skipped_sends
        closed = Round(*log, end_ns, outbox.tasks, models, ready_ns, trained, missing)
        outbox.tasks, outbox.merges, outbox.trained = [], [], under_way
        self._on_round(closed)
