"""What every engine does alike: apply commands, run until someone must hear of it, reply."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

from bridge.messages import (
    Advance,
    Advanced,
    Broadcast,
    Event,
    Finished,
    Listen,
    Looked,
    Meter,
    Metered,
    Send,
    Switch,
    TransferEnded,
    witness,
)

# The clock hears from us about once a wall second, which tells a slow run from a hung one.
REPLY_WITHIN_S = 1.0


class Engine(ABC):
    """Implements `Network`."""

    def __init__(self) -> None:
        self.now_ns = 0
        self.listeners: dict[int, str] = {}
        self._cpu_s = 0.0

    @abstractmethod
    def send(self, command: Send) -> None: ...

    @abstractmethod
    def run_toward(self, until_ns: int) -> list[Event]:
        """Finishes a short stretch of time, going no further than a listener's first event."""

    def broadcast(self, command: Broadcast) -> None:
        for copy in command.copies:
            self.send(copy)

    def look(self, uav: int) -> Looked:
        """Called once the present instant is finished."""
        raise NotImplementedError

    def switch(self, command: Switch) -> None:
        raise NotImplementedError

    def meter(self, request: Meter) -> Metered:
        return Metered([0] * len(request.uavs), [0] * len(request.uavs))

    def listen(self, command: Listen) -> None:
        self.listeners[command.uav] = command.to
        if command.to == "nothing":
            del self.listeners[command.uav]

    def is_awaited(self, event: Event) -> bool:
        uav = witness(event)
        if uav is None or uav not in self.listeners:
            return False
        return isinstance(event, TransferEnded) or self.listeners[uav] == "everything"

    def advance(self, request: Advance) -> Advanced:
        cpu_before_s, reply_by = time.thread_time(), time.monotonic() + REPLY_WITHIN_S
        events: list[Event] = []
        lookers = []
        for command in request.commands:
            if isinstance(command, Send):
                self.send(command)
            elif isinstance(command, Broadcast):
                self.broadcast(command)
            elif isinstance(command, Listen):
                self.listen(command)
            elif isinstance(command, Switch):
                self.switch(command)
            else:
                lookers.append(command.uav)
        until_ns = self.now_ns if lookers else request.until_ns
        while True:
            fresh = self.run_toward(until_ns)
            events += fresh
            if (
                self.now_ns >= until_ns
                or (self.listeners and any(map(self.is_awaited, fresh)))
                or time.monotonic() > reply_by
            ):
                events += map(self.look, lookers)
                self._cpu_s += time.thread_time() - cpu_before_s
                return Advanced(self.now_ns, events)

    def start_advance(self, request: Advance) -> Callable[[], Advanced]:
        return partial(self.advance, request)

    def finish(self) -> Finished:
        return Finished(versions={}, counters={}, cpu_s=self._cpu_s)
