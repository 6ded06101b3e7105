"""A host of agents in a process of its own, which the network's process steps."""

import contextlib
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from bridge.errors import InputError, RunError
from bridge.line import Line
from gl_agent.host import AgentHost, Pause, Round, RoundLog
from gl_agent.hosts import outfit_of
from gl_agent.mission import Mission
from gl_agent.split import messages as m
from gl_agent.split.exchange import Exchange
from gl_agent.split.far_trainer import FarTrainer
from gl_agent.trainer import UNNEEDED

if TYPE_CHECKING:
    from gl_agent.learner.learner import Learner

BEAT_S = 0.2


def receive(line: Line) -> m.ToHost | None:
    """Raises if the network has stopped, and not because the run is complete."""
    if not (packed := line.receive()):
        return None
    try:
        message = m.decode_on_host(packed)
    except msgspec.DecodeError as error:
        raise RunError(f"{line.name} sent what is no message: {error}") from None
    if isinstance(message, m.Ending) and message.reason:
        raise (InputError if message.is_bad_input else RunError)(f"{line.name} {message.reason}")
    return message


@contextlib.contextmanager
def welcomed(line: Line, hello: m.Hello) -> Iterator[None]:
    """If the block fails, the network is told why."""
    line.send(m.encode(hello))
    while not isinstance(receive(line), m.Welcome):
        pass
    try:
        yield
    except BaseException as error:
        line.send(m.encode(m.ending_by(error)))
        raise


class FarHost:
    def __init__(self, line: Line, mission: Mission, learner: "Learner", uavs: list[int]) -> None:
        self._line = line
        nodes = [*uavs, mission.station] if mission.station and 0 in uavs else uavs
        self._host = AgentHost(mission, self._cut, nodes=nodes)
        self._host.abroad = self._exchange = Exchange(self._host, nodes)
        self._host.fit_gauge(self._charge)
        self._trainer = FarTrainer(learner, mission, nodes, line.post)
        self._closed: RoundLog | None = None
        self._asked: list[m.AskTensors] = []
        self._yields_seen, self._beat_at = 0, 0.0

    def serve(self) -> None:
        """Until the run is complete."""
        try:
            self._send(m.Ready(outfit_of(self._trainer.learner)))
            while not isinstance(self._turn(), m.Ending):
                pass
        finally:
            self._trainer.stop()

    def _turn(self) -> m.ToHost | None:
        message, host, trainer = receive(self._line), self._host, self._trainer
        if trainer.failure:
            raise trainer.failure
        match message:
            case m.Step():
                self._exchange.tickets = message.tickets
                for presence in message.presences:
                    host.set_present(*presence)
                host.act(message.now_ns, message.events)
                self._report()
            case m.Cut():
                self._cut(host.pause())
            case m.Proceed():
                host.proceed()
                self._report()
            case m.AskWorked(uavs, now_ns):
                self._send(m.Worked(host.worked_ns(uavs, now_ns)))
            case m.AskTensors() if not self._answer(message):
                self._asked.append(message)
            case m.Tensors():
                trainer.tensors.put(message)
            case m.Learn() | m.Skip():
                self._exchange.note_batch_begun()
        if isinstance(message, m.LearnerOrder):
            trainer.take(message)
        if self._yields_seen != trainer.yields:
            self._yields_seen = trainer.yields
            self._asked = [asked for asked in self._asked if not self._answer(asked)]
        if time.monotonic() > self._beat_at + BEAT_S:
            self._beat_at = time.monotonic()
            self._send(m.Beat(trainer.steps))
        return message

    def _report(self) -> None:
        (commands, wake_ns), closed, self._closed = self._host.orders(), self._closed, None
        tickets = self._exchange.tickets_for(commands)
        self._send(m.Stepped(commands, wake_ns, tickets, closed, bool(self._host.outbox.readers)))

    def _cut(self, batch: Round | Pause) -> None:
        self._trainer.batches.append(batch)
        self._exchange.note_cut()
        if isinstance(batch, Round):
            self._closed = RoundLog(batch.number, batch.merges, batch.skipped_sends)

    def _charge(self, uav: int) -> float:
        """The ledger asks back how long the board has worked, so messages are served meanwhile."""
        self._send(m.AskCharge(uav))
        while not isinstance(reply := self._turn(), m.Charge):
            pass
        return reply.share

    def _answer(self, asked: m.AskTensors) -> bool:
        """False until the learner has made them."""
        if (state := self._exchange.delivered(asked.transfer, asked.uav).state) is None:
            return False
        packed = None if state is UNNEEDED else self._trainer.learner.pack(state)
        self._send(m.Tensors(asked.transfer, asked.uav, packed))
        return True

    def _send(self, message: m.ToNetwork) -> None:
        self._line.send(m.encode(message))
