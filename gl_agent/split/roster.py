"""The hosts that the network's process has admitted, and what each has said."""

import logging
import queue
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from bridge.errors import InputError, RunError
from bridge.switchboard import Switchboard
from gl_agent.hosts import Outfit
from gl_agent.split import messages as m
from gl_agent.split.ranges import ranges_of

POLL_S = 0.05
MAX_NAME = 100

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Member:
    peer: bytes
    name: str
    uavs: list[int]
    outfit: Outfit | None = None
    steps: int = 0
    is_learning: bool = False
    for_clock: queue.SimpleQueue[Any] = field(default_factory=queue.SimpleQueue)
    for_learners: queue.SimpleQueue[Any] = field(default_factory=queue.SimpleQueue)

    def __str__(self) -> str:
        return f"agent host {self.name} (UAV{'s' * (len(self.uavs) > 1)} {ranges_of(self.uavs)})"


class Roster:
    """Implements the switchboard's `Listener`."""

    def __init__(
        self,
        switchboard: Switchboard,
        version: str,
        uavs: int,
        nodes: int,
        objection: Callable[[m.Hello], str | None],
    ) -> None:
        self._switchboard, self._version, self._objection = switchboard, version, objection
        self.uavs, self.nodes = uavs, nodes
        self._members: dict[bytes, Member] = {}
        self._host_of: dict[int, Member] = {}
        self.failure: InputError | RunError | None = None
        self.tensors_passed = 0
        switchboard.start(self)

    def muster(self, wait_s: float) -> list[Member]:
        """Once every UAV has a host that is ready. Loading may take any time, but claiming not."""
        give_up_at = time.monotonic() + wait_s
        while missing := [uav for uav in range(self.uavs) if uav not in self._host_of]:
            if time.monotonic() > give_up_at:
                raise RunError(f"no host has claimed UAVs {ranges_of(missing)} within {wait_s:g} s")
            self._doze()
        members = sorted(self._members.values(), key=lambda member: member.uavs)
        while not all(member.outfit for member in members):
            self._doze()
        return members

    def host_of(self, node: int) -> Member:
        """The ground station is with UAV 0."""
        return self._host_of[node % self.uavs]

    def send(self, member: Member, message: m.ToHost) -> None:
        self._switchboard.send(member.peer, m.encode(message))

    def expect(self, member: Member, lane: queue.SimpleQueue[Any], kind: Any) -> Any:
        """The member's next message in that lane, or None if there is none for a moment."""
        self.check()
        try:
            message = lane.get(timeout=POLL_S)
        except queue.Empty:
            return None
        if not isinstance(message, kind):
            raise RunError(f"{member} sent {type(message).__name__} out of turn")
        return message

    def check(self) -> None:
        if self.failure:
            raise self.failure

    def dismiss(self, ending: m.Ending) -> None:
        for member in list(self._members.values()):
            self.send(member, ending)

    def hear(self, peer: bytes, message: bytes) -> None:
        if not (member := self._members.get(peer)):
            return self._admit(peer, message)
        try:
            self._sort(member, m.decode_on_network(message), message)
        except (msgspec.DecodeError, KeyError, TypeError, ValueError, RecursionError) as error:
            self._fail(RunError(f"{member} sent what is no message: {error}"))

    def lose(self, peer: bytes) -> None:
        if member := self._members.get(peer):
            self._fail(RunError(f"{member} is lost: it died, was paused or was cut off"))

    def _doze(self) -> None:
        self.check()
        time.sleep(POLL_S)

    def _fail(self, error: InputError | RunError) -> None:
        self.failure = self.failure or error

    def _sort(self, member: Member, message: m.ToNetwork, packed: bytes) -> None:
        match message:
            case m.Beat(steps):
                member.steps = steps
            case m.Ready(outfit):
                member.outfit = outfit
            case m.Ending(reason, is_bad_input):
                self._fail((InputError if is_bad_input else RunError)(f"{member} {reason}"))
            case m.AskTensors(transfer, uav):
                if self.host_of(uav) is not member:
                    raise ValueError(f"UAV {uav} is not its own")
                self._switchboard.send(self.host_of(transfer % self.nodes).peer, packed)
            case m.Tensors(_, uav):
                self.tensors_passed += 1
                self._switchboard.send(self.host_of(uav).peer, packed)
            case _ if isinstance(message, m.ClockReply):
                member.for_clock.put(message)
            case _:
                member.is_learning = False
                member.for_learners.put(message)

    def _admit(self, peer: bytes, message: bytes) -> None:
        try:
            version = msgspec.msgpack.decode(message, type=m.Greeting).version
            if version != self._version:
                return self._refuse(peer, f"it is {version!r}, and the network {self._version!r}")
            hello = msgspec.msgpack.decode(message, type=m.Hello)
        except (msgspec.DecodeError, ValueError, RecursionError):
            return None
        if reason := self._objection(hello) or self._fault_in_claim(hello):
            return self._refuse(peer, reason)
        self._members[peer] = member = Member(peer, hello.name, sorted(set(hello.uavs)))
        self._host_of |= dict.fromkeys(member.uavs, member)
        self.send(member, m.Welcome())
        return log.info("Joined: %s", member)

    def _fault_in_claim(self, hello: m.Hello) -> str | None:
        if not (hello.name.isprintable() and 0 < len(hello.name) <= MAX_NAME):
            return f"its name must be 1 to {MAX_NAME} printable characters"
        if not (hello.uavs and min(hello.uavs) >= 0 and max(hello.uavs) < self.uavs):
            return f"it must claim some of the UAVs from 0 to {self.uavs - 1}"
        for uav in hello.uavs:
            if uav in self._host_of:
                return f"UAV {uav} is claimed already, by {self._host_of[uav]}"
        return None

    def _refuse(self, peer: bytes, reason: str) -> None:
        log.warning("Refused a host: %s", reason)
        self._switchboard.send(peer, m.encode(m.Ending(f"refused this host: {reason}", True)))
