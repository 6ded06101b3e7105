"""All that a protocol can know and do: wait, send, receive, train, merge."""

import itertools
import math
from collections.abc import Generator, Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import simpy

from bridge.messages import Listen, Look, Looked, Switch
from bridge.streams import stream
from gl_agent.board import Board
from gl_agent.mission import Mission
from gl_agent.outbox import Header, MergeRecord, Message, Note, Outbox, Weighted
from gl_agent.selection import Selection
from gl_agent.settings import Transport
from gl_agent.tasks import Combine, Initialise, Merge, Train, Version
from gl_agent.transport import Transmitter

Process: TypeAlias = Generator[simpy.Event, Any, None]


class Uav:
    """One UAV from the inside. It has no way to see outages, or what has not reached it.

    While it is away, its processes go on, but it sends, receives and computes nothing.
    """

    def __init__(self, number: int, mission: Mission, env: simpy.Environment, outbox: Outbox):
        self.id, self.mission = number, mission
        self.samples = mission.samples(number)
        self.is_present = True
        """False once it has left at its reserve, and where its trace has it absent."""
        self._env, self._outbox = env, outbox
        self._keys = itertools.count(number, mission.nodes)
        self._model = Version(owner=number, key=next(self._keys))
        self._contacts: set[int] = set()
        self._board = Board()
        self._transmitter = Transmitter(
            number, mission, env, outbox, self._contacts, self._board, self._keys
        )
        if mission.train.init == "shared":
            self._transmitter.start_from(self._model)
        self._earlier_models: list[Version] = []
        self._away_since_ns = 0
        self._is_asleep = False
        self._inbox: list[Message] = []
        self._notes: list[Note] = []
        self._news: simpy.Event | None = None
        self._view: simpy.Event | None = None
        self._listening_to: Literal["nothing", "messages", "everything"] = "nothing"
        self._trainings = 0
        self._training_ns = mission.training_ns(number)
        self._pass_ns = 2 * mission.workload.parameters / mission.flops_per_ns(number)
        outbox.tasks.append(Initialise(self._model, number))

    @property
    def model(self) -> Version:
        """Its newest. What is scored and saved is the newest that the board has finished."""
        return self._model

    @model.setter
    def model(self, model: Version) -> None:
        if self._model.ready_ns <= self._env.now:
            self._earlier_models.clear()
        self._earlier_models.append(self._model)
        self._model = self._own(model)

    @cached_property
    def random(self) -> np.random.Generator:
        return stream(self.mission.seed, "protocol", self.id)

    @property
    def options(self) -> Mapping[str, Any]:
        return self.mission.gossip.options or {}

    @property
    def now_ns(self) -> int:
        return int(self._env.now)

    @property
    def round(self) -> int:
        """From 1."""
        return self.now_ns // self.mission.round_ns + 1

    @property
    def is_computing(self) -> bool:
        return self._board.busy_until_ns > self._env.now

    def charge(self) -> float:
        """The share of its battery that is left now. 1 without a battery."""
        return self._outbox.charge(self.id)

    def switch_radio(self, *, on: bool) -> None:
        """Asleep it neither sends nor hears, and forgets its neighbours."""
        if self.is_present and on == self._is_asleep:
            self._is_asleep = not on
            self._outbox.commands.append(Switch(self.id, "on" if on else "asleep"))

    def start(self, process: Process) -> None:
        """Runs another process beside the one that calls."""
        self._env.process(process)

    def until(self, time_ns: float) -> simpy.Event:
        return self._env.timeout(max(0, int(time_ns) - self._env.now))

    def news(self, *, contacts: bool = False) -> simpy.Event:
        """Happens once a message or note is waiting, or, if asked, when a contact changes."""
        if self._inbox or self._notes:
            return self._env.timeout(0)
        if self._news is None or contacts:
            self._listen("everything" if contacts else "messages")
        self._news = self._news or self._env.event()
        return self._news

    def neighbours(self) -> list[int]:
        """The UAVs that this one has heard lately. Some may be gone."""
        return sorted(self._contacts) if self.is_present else []

    def look(self) -> simpy.Event:
        """Gives this UAV's own motion, and what each neighbour's last beacon said."""
        if self._view is None:
            self._view = self._env.event()
            self._outbox.commands.append(Look(self.id))
        return self._view

    def choose_peers(self) -> simpy.Event:
        """Gives the neighbours that `gossip.peers` chooses."""
        if self._contacts and self.is_present and self._selection.reads_beacons:
            return self._env.process(self._choose_by_beacons())
        return self._env.timeout(0, self._chosen(None))

    def send(
        self,
        peers: int | Iterable[int],
        model: Version | Message,
        deadline_ns: int,
        header: Header | None = None,
        transport: Transport | None = None,
    ) -> None:
        """Sends a model through the codec once it is ready, or passes a message on as it came."""
        if not (model.is_whole if isinstance(model, Message) else not model.partial):
            raise ValueError("what arrived in part can only be merged")
        transport = transport or self.mission.gossip.transport or "reliable"
        peers = _listed(peers) if self.is_present else []
        self._transmitter.send(peers, model, deadline_ns, header or {}, transport)

    def tell(self, peers: int | Iterable[int], deadline_ns: int, header: Header) -> None:
        """Sends a note: numbers with no model, reliably, to each peer in turn."""
        self._transmitter.tell(_listed(peers) if self.is_present else [], deadline_ns, header)

    def note_skipped_send(self) -> None:
        """For the summary: this UAV was still training when it should have sent."""
        self._outbox.skipped_sends += 1

    def receive(self) -> list[Message]:
        """The messages that have arrived since the last call, oldest first."""
        messages, self._inbox = self._inbox, []
        return messages

    def receive_notes(self) -> list[Note]:
        notes, self._notes = self._notes, []
        return notes

    def train(self, model: Version, correction: Version | None = None) -> Version:
        """`correction` is added to the gradient at every step."""
        start, added = self._own(model), correction and _whole(correction)
        if not self.is_present:
            return start
        result = self._compute(self._training_ns, self.id)
        self._outbox.tasks.append(Train(result, self.id, start, self._trainings, self.round, added))
        self._outbox.trained.append((self.id, result))
        self._trainings += 1
        return result

    def merge(self, model: Version, weighted: Weighted) -> Version:
        """The weighted mean, in which `model` has the weight that the messages leave.

        Where a message lacks a value, that value's weight stays with `model` too.
        """
        others, now_ns, uav = [], self.now_ns, self.id
        for message, weight in weighted if self.is_present else ():
            if weight:
                weight = float(weight)
                new_bytes = 0 if message.was_merged else message.arrived_bytes
                others.append((message.model, weight))
                age_ns, message.was_merged = now_ns - message.made_ns, True
                record = MergeRecord(now_ns, uav, message.transfer, weight, age_ns, new_bytes)
                self._outbox.merges.append(record)
        if not others:
            return model
        weights = [weight for _, weight in others]
        if not (min(weights) > 0 and sum(weights) < 1 + 1e-9):
            raise ValueError(f"weights must not be negative, nor total more than 1: {weights}")
        result = self._compute(self._pass_ns * (len(others) + 1), uav)
        self._outbox.tasks.append(Merge(result, self._own(model), tuple(others)))
        return result

    def combine(self, terms: Iterable[tuple[Version, float]], *, precise: bool = False) -> Version:
        """Σ factor × version, for a protocol's own state. `precise` keeps it in float64."""
        checked = tuple([(_whole(version), float(factor)) for version, factor in terms])
        if not checked or not math.isfinite(sum([factor for _, factor in checked])):
            raise ValueError("a combination needs at least one term, and finite factors")
        result = self._compute(self._pass_ns * len(checked), checked[0][0].owner)
        result.precise = precise
        self._outbox.tasks.append(Combine(result, checked))
        return result

    def loss_of(self, trained: Version) -> simpy.Event:
        """Gives the mean loss of a training once it is over, or None if there were no samples."""
        answer, readers = self._env.event(), self._outbox.readers
        self.until(self._own(trained).ready_ns).callbacks.append(
            lambda _: readers.append((trained, lambda: answer.succeed(trained.loss)))
        )
        return answer

    @cached_property
    def _selection(self) -> Selection:
        return self.mission.kit.selection(self)

    def _choose_by_beacons(self) -> Generator[simpy.Event, Looked, list[int]]:
        return self._chosen((yield self.look()))

    def _chosen(self, view: Looked | None) -> list[int]:
        neighbours = [one.peer for one in view.sightings] if view else self.neighbours()
        # The radio serves them in turn. In order of id, a deadline would always cut the same ones.
        self.random.shuffle(neighbours)
        return _listed(self._selection.choose(neighbours, view)) if neighbours else []

    def _own(self, model: Version) -> Version:
        if model.owner != self.id or model.precise:
            raise ValueError("this needs a float32 model of the UAV's own. Merge another's first")
        return model

    def _compute(self, duration_ns: float, owner: int | None) -> Version:
        ready_ns = self._board.work(self.now_ns, duration_ns * self.is_present)
        return Version(ready_ns, owner, key=next(self._keys))

    def _listen(self, to: Literal["nothing", "messages", "everything"]) -> None:
        if to != self._listening_to:
            self._listening_to = to
            self._outbox.commands.append(Listen(self.id, to))

    # The rest is for the host.

    def _finished_model(self, now_ns: int) -> Version:
        """The newest that it holds now. Older ones are let go."""
        models, newest = [*self._earlier_models, self._model], len(self._earlier_models)
        while models[newest].ready_ns > now_ns:
            newest -= 1
        del self._earlier_models[:newest]
        return models[newest]

    def _on_contact(self, peer: int, up: bool) -> None:
        (self._contacts.add if up else self._contacts.discard)(peer)
        if self._listening_to == "everything":
            self._wake()

    def _on_presence(self, present: bool) -> None:
        now_ns = self.now_ns
        self.is_present, self._away_since_ns, self._is_asleep = present, now_ns, False
        if present:
            return
        if self.is_computing:
            trained = self._outbox.trained
            trained[:] = [one for one in trained if one[0] != self.id or one[1].ready_ns <= now_ns]
        self._model, self._earlier_models = self._finished_model(now_ns), []
        self._board.abandon(now_ns)
        self._transmitter.abandon()
        self._inbox, self._notes = [], []

    def _on_arrival(self, arrival: Message | Note) -> None:
        if not self.is_present:
            return
        if isinstance(arrival, Message):
            self._inbox.append(arrival)
        else:
            self._notes.append(arrival)
        if self._listening_to != "nothing":
            self._wake()

    def _on_view(self, view: Looked) -> None:
        asked, self._view = self._view, None
        if asked:
            asked.succeed(view)

    def _wake(self) -> None:
        waiting, self._news = self._news, None
        if waiting:
            waiting.succeed()
        else:
            self._listen("nothing")


def _listed(peers: int | Iterable[int]) -> list[int]:
    return list(map(int, peers)) if isinstance(peers, (list, Iterable)) else [int(peers)]


def _whole(version: Version) -> Version:
    if version.partial:
        raise ValueError("values may be missing from this model, so it can only be merged")
    return version
