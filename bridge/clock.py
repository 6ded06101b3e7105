"""The one simulated clock, which moves the network and the agents in lock step."""

import bisect
import hashlib
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import NamedTuple, Protocol

import msgspec

from bridge.errors import RunError
from bridge.messages import Advance, Command, Event, Network, event_order
from bridge.units import to_s

MAX_STEPS_IN_AN_INSTANT = 10_000


class Agents(Protocol):
    def step(self, now_ns: int, events: list[Event]) -> tuple[list[Command], int]:
        """Shows the events, runs the agents that are due; gives commands and the next wake-up."""


class Crew(Agents, Protocol):
    """Agents as the energy ledger needs them."""

    def worked_ns(self, uavs: list[int], now_ns: int) -> list[int]:
        """How long each board has computed so far."""

    def set_present(self, uav: int, present: bool) -> None:
        """From the next step on."""

    def fit_gauge(self, charge: Callable[[int], float]) -> None: ...


class Tick(NamedTuple):
    """The events up to `now_ns`, and the commands that the agents then gave."""

    now_ns: int
    events: list[Event]
    commands: list[Command]


class EventDigest:
    """A fingerprint of the event log, however it was cut into ticks."""

    def __init__(self) -> None:
        self._hash, self._encoder = hashlib.sha256(), msgspec.json.Encoder()
        self._latest: list[Event] = []
        """Of the last instant, to which the next tick may add."""
        self._latest_lines = b""

    def add(self, events: list[Event]) -> None:
        if not events:
            return
        if self._latest and self._latest[0].time_ns == events[0].time_ns:
            events = sorted(self._latest + events, key=event_order)
        else:
            self._hash.update(self._latest_lines)
        last = bisect.bisect_left(events, events[-1].time_ns, key=attrgetter("time_ns"))
        self._hash.update(self._encoder.encode_lines(events[:last]))
        self._latest = events[last:]
        self._latest_lines = self._encoder.encode_lines(self._latest)

    def hexdigest(self) -> str:
        whole = self._hash.copy()
        whole.update(self._latest_lines)
        return whole.hexdigest()


def ticks(
    network: Network, agents: Agents, end_ns: int, digest: EventDigest | None = None
) -> Iterator[Tick]:
    """Runs both sides up to and including the instant `end_ns`.

    The digest has each event before the agents do, so it is exact as they close a round.
    A network in another process goes on while the caller has a tick.
    """
    now_ns, steps_in_instant = 0, 0
    goes_on, awaited = True, network.start_advance(Advance(0, []))
    while goes_on:
        reply = awaited()
        steps_in_instant = steps_in_instant + 1 if reply.now_ns == now_ns else 0
        if steps_in_instant > MAX_STEPS_IN_AN_INSTANT:
            raise RunError(f"the agents keep acting at {to_s(now_ns):g} s and let no time pass")
        now_ns = reply.now_ns
        events = sorted(reply.events, key=event_order)
        if digest:
            digest.add(events)
        commands, wake_ns = agents.step(now_ns, events)
        commands.sort(key=attrgetter("uav"))  # Stable, so each UAV's own order is kept.
        if goes_on := bool(commands) or now_ns < end_ns or wake_ns <= end_ns:
            awaited = network.start_advance(Advance(min(wake_ns, end_ns), commands))
        yield Tick(now_ns, events, commands)
