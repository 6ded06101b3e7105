"""A host's trainer, on a thread of its own, doing what the network's process orders."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from gl_agent.backlog import PATIENCE_S
from gl_agent.mission import Mission
from gl_agent.split import messages as m
from gl_agent.tasks import Fetch, Version
from gl_agent.trainer import UNNEEDED, Kept, Trainer

if TYPE_CHECKING:
    from gl_agent.learner.learner import Learner


class _Abandoned(Exception):
    pass


class FarTrainer(Trainer):
    def __init__(
        self,
        learner: "Learner",
        mission: Mission,
        nodes: Iterable[int],
        post: Callable[[bytes], None],
    ) -> None:
        super().__init__(learner, mission)
        self._nodes, self._post = set(nodes), post
        self.yields = 0
        """Rises whenever more versions have their tensors."""
        self._orders: queue.SimpleQueue[m.LearnerOrder | None] = queue.SimpleQueue()
        self.tensors: queue.SimpleQueue[m.Tensors | None] = queue.SimpleQueue()
        self._is_abandoned = False
        self._unconfirmed: dict[int, Version] | None = None
        self.failure: BaseException | None = None
        self._thread = threading.Thread(target=self._work, name="learner", daemon=True)
        self._thread.start()

    def take(self, order: m.LearnerOrder) -> None:
        if isinstance(order, m.Abandon):
            self._is_abandoned = True
            self.cancel()
            self.tensors.put(None)
        self._orders.put(order)

    def work_ahead(self) -> None:
        """Never: hosts fetch from each other, so they all do the same batch."""

    def finish_round(self, models: dict[int, Version]) -> None:
        """It counts with the next order, which says that every host has finished it."""
        self._unconfirmed = models

    def stop(self) -> None:
        self.cancel()
        self._orders.put(None)
        self.tensors.put(None)
        self._thread.join(timeout=PATIENCE_S)  # A hung model never returns.

    def execute_stage(self, stage: list[Any]) -> None:
        if isinstance(stage[0], Fetch):
            self._fetch(stage)
        else:
            super().execute_stage(stage)
            self._announce()

    def is_from_abroad(self, key: int) -> bool:
        """A negative key is of a part of a message, which is cut where it arrives."""
        return key >= 0 and key % self._mission.nodes not in self._nodes

    def _announce(self) -> None:
        """Another host may be waiting for what was just made, or fetched and passed on."""
        self.yields += 1
        self._post(b"")

    def _fetch(self, tasks: list[Fetch]) -> None:
        awaited = {task.transfer: task.result for task in tasks}
        for task in tasks:
            self._say(m.AskTensors(task.transfer, task.uav))
        tasks.clear()
        while awaited:
            if (reply := self.tensors.get()) is None:
                raise EOFError
            state = self.learner.unpack(reply.packed, None) if reply.packed else UNNEEDED
            awaited.pop(reply.transfer).state = state
            if self.tensors.empty() or not awaited:
                self._announce()

    def _work(self) -> None:
        while self.failure is None:
            try:
                self._say(self._obey(self._next_order()))
            except _Abandoned:
                self._is_abandoned = False
                self._say(m.Abandoned())
            except BaseException as error:
                self.failure = None if self._is_abandoned else error

    def _obey(self, order: m.LearnerOrder) -> m.LearnerReply:
        match order:
            case m.Learn():
                return m.Learned(*self.learn())
            case m.Skip(awaited):
                self.skip(awaited)
            case m.Restore():
                self.restore(self._shelf)
            case m.Give("kept"):
                self._stream(map(m.Shelved, self.kept()))
            case m.Give("models"):
                self._stream(m.Model(*file) for file in self.model_files())
        return m.Done()

    def _stream(self, items: Iterable[m.LearnerReply]) -> None:
        for item in items:
            self._say(item)
            self._next_order()

    def _shelf(self, keys: Iterable[int]) -> Iterator[Kept]:
        self._say(m.Wanted(list(keys)))
        while isinstance(order := self._next_order(), m.Shelved):
            self._say(m.More())
            yield order.kept

    def _next_order(self) -> m.LearnerOrder:
        if (order := self._orders.get()) is None:
            self._is_abandoned = False
            raise EOFError
        models, self._unconfirmed = self._unconfirmed, None
        if models and not (isinstance(order, m.Abandon) and order.is_mid_batch):
            super().finish_round(models)
        if isinstance(order, m.Abandon):
            raise _Abandoned
        return order

    def _say(self, message: m.ToNetwork) -> None:
        self._post(m.encode(message))
