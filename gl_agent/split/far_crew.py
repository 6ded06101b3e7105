"""The agents of all hosts, as the clock and the ledger see them."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from bridge.errors import RunError
from bridge.messages import Command, Event, TransferEnded, witness
from gl_agent.host import RoundLog
from gl_agent.split import messages as m
from gl_agent.split.roster import POLL_S, Member, Roster


class FarCrew:
    """Implements `Crew`. Hosts step at the same time, and are heard in order of UAV."""

    def __init__(
        self,
        roster: Roster,
        members: list[Member],
        hang_timeout_s: float,
        on_round: Callable[[RoundLog], None],
        on_pause: Callable[[], None],
    ) -> None:
        self._roster, self._hang_timeout_s = roster, hang_timeout_s
        self._on_round, self._on_pause = on_round, on_pause
        self._wake_ns = dict.fromkeys(members, 0)
        self._presences: list[tuple[int, bool]] = []
        self._tickets: dict[int, m.Ticket] = {}

    def fit_gauge(self, charge: Callable[[int], float]) -> None:
        self._charge = charge

    def set_present(self, uav: int, present: bool) -> None:
        self._presences.append((uav, present))

    def worked_ns(self, uavs: list[int], now_ns: int) -> list[int]:
        shares, worked = defaultdict(list), dict[int, int]()
        for uav in uavs:
            shares[self._roster.host_of(uav)].append(uav)
        for member, own in shares.items():
            self._roster.send(member, m.AskWorked(own, now_ns))
        for member, own in shares.items():
            worked.update(zip(own, self._await(member, m.Worked).durations_ns, strict=True))
        return [worked[uav] for uav in uavs]

    def step(self, now_ns: int, events: list[Event]) -> tuple[list[Command], int]:
        self._roster.check()
        commands: list[Command] = []
        paused = self._ask(self._steps(now_ns, events), commands)
        while paused:
            for member in self._wake_ns:
                self._roster.send(member, m.Cut())
            self._on_pause()
            paused = self._ask(dict.fromkeys(paused, m.Proceed()), commands)
        return commands, min(self._wake_ns.values())

    def _steps(self, now_ns: int, events: list[Event]) -> dict[Member, m.ToHost]:
        """For each host that is due, or has something to be shown."""
        host_of, steps = self._roster.host_of, defaultdict[Member, m.Step](lambda: m.Step(now_ns))
        for event in events:
            if not isinstance(event, TransferEnded):
                steps[host_of(event.uav)].events.append(event)
                continue
            steps[host_of(event.transfer % self._roster.nodes)].events.append(event)
            if (ticket := self._tickets.pop(event.transfer, None)) and witness(event) is not None:
                step = steps[host_of(event.dst)]
                step.events.append(event)
                step.tickets[event.transfer] = ticket
        for presence in self._presences:
            steps[host_of(presence[0])].presences.append(presence)
        self._presences = []
        wakes = self._wake_ns.items()
        return {one: steps[one] for one, wake_ns in wakes if one in steps or wake_ns <= now_ns}

    def _ask(self, requests: dict[Member, m.ToHost], commands: list[Command]) -> list[Member]:
        """Adds the hosts' commands, and gives those hosts whose agents wait for a value."""
        for member, request in requests.items():
            self._roster.send(member, request)
        paused, logs = [], []
        for member in requests:
            while isinstance(reply := self._await(member, m.Stepped | m.AskCharge), m.AskCharge):
                self._roster.send(member, m.Charge(self._charge(reply.uav)))
            commands += reply.commands
            self._wake_ns[member] = reply.wake_ns
            self._tickets |= reply.tickets
            paused += [member] if reply.is_paused else []
            logs += [reply.closed] if reply.closed else []
        if logs:
            merges = [merge for one in logs for merge in one.merges]
            self._on_round(RoundLog(logs[0].number, merges, sum(one.skipped_sends for one in logs)))
        return paused

    def _await(self, member: Member, kind: Any) -> Any:
        for _ in range(round(self._hang_timeout_s / POLL_S)):
            if message := self._roster.expect(member, member.for_clock, kind):
                return message
        raise RunError(
            f"{member} hangs: its agents have not answered for {self._hang_timeout_s:g} s"
        )
