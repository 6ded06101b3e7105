"""Works through one host's batches, and can put away or restore all that they have made."""

import time
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from bridge.errors import RunError
from gl_agent.host import Pause, Round
from gl_agent.mission import Mission
from gl_agent.scores import Score, accessible_in, score
from gl_agent.settings import BUILT_IN
from gl_agent.spread import Moments, Row
from gl_agent.stages import stages
from gl_agent.tasks import Initialise, Task, Version

if TYPE_CHECKING:
    from gl_agent.learner.learner import Learner

_MOST_BYTES_AHEAD = 64 << 20
_MOST_S_AHEAD = 1.0
"""Of a batch that is worked ahead. Its results stay in memory, and the round before it waits."""

UNNEEDED = object()
"""The state of a version that a checkpoint left out, as the run never used it again."""


class Facts(NamedTuple):
    """What the learner has found out about a version."""

    key: int
    loss: float | None
    accuracy: float | None
    size_bytes: int | None


class Kept(NamedTuple):
    """One state, and the versions that share it."""

    versions: list[Facts]
    accuracy: float | None
    is_copy: bool
    """Whether it was fetched from another host, which may since have scored it."""
    tensors: bytes


class Learnt(NamedTuple):
    """What one host's batch gave: the awaited values of a pause, or the rest for a round."""

    awaited: list[Facts]
    scores: list[Score]
    accessible: Moments | None = None
    inaccessible: Moments | None = None
    take_off: Moments | None = None
    """Given once, like the optimum."""
    optimum: Row | None = None


Shelf = Callable[[Iterable[int]], Iterator[Kept]]
"""Gives what a checkpoint holds of the versions with these keys."""


class Trainers(Protocol):
    """Those of all hosts. Each call concerns the next batch of every one."""

    @property
    def steps(self) -> int:
        """Rises with every small unit of work."""

    @property
    def name(self) -> str:
        """Of whatever is at work, for an error."""

    def cancel(self) -> None: ...

    def learn(self) -> list[Learnt]: ...

    def skip(self, awaited: list[Facts]) -> None:
        """For a batch that a checkpoint covers."""

    def restore(self, shelf: Shelf) -> None:
        """After the last such batch."""

    def kept(self) -> Iterator[Kept]:
        """All that is needed to go on from the last finished round."""

    def model_files(self) -> Iterator[tuple[int, bytes]]:
        """Each UAV's, after that round."""


class Trainer:
    """Implements `Trainers`. Batches are added on the agents' thread, and done on another."""

    name = "the learner"

    def __init__(self, learner: "Learner", mission: Mission) -> None:
        self.learner, self._mission = learner, mission
        self.batches: deque[Round | Pause] = deque()
        self.cancel = learner.cancel
        self._made: list[weakref.ref[Version]] = []
        self._held: list[tuple[Version, float | None, float | None]] = []
        """With its own accuracy and its state's, which a round that is abandoned may yet set."""
        self._models: dict[int, Version] = {}
        self._has_told_of_take_off = self._is_ahead = False
        self._batch_s = 0.0
        self._failure_ahead: RunError | None = None

    @property
    def steps(self) -> int:
        return self.learner.steps

    def learn(self) -> list[Learnt]:
        if self._failure_ahead:
            raise self._failure_ahead
        batch, learner = self._next(), self.learner
        if self._is_ahead:
            batch.tasks.clear()
        else:
            self._execute(batch.tasks)
        self._is_ahead = False
        if isinstance(batch, Pause):
            return [Learnt(list(map(facts_of, batch.awaited)), [])]
        models, merged = batch.models, accessible_in(batch)
        evaluated = self._mission.train.evaluates(batch.number, self._mission.gossip.rounds)
        accessible, inaccessible = learner.measure(
            [model for model in models.values() if evaluated and model.accuracy is None],
            [[models[uav] for uav in models if (uav in merged) == kind] for kind in (True, False)],
            meanwhile=self.work_ahead,
        )
        scores = score(batch, evaluated=evaluated)
        del batch
        self.finish_round(models)
        learnt = Learnt([], scores, accessible, inaccessible)
        if not self._has_told_of_take_off:
            self._has_told_of_take_off = True
            learnt = learnt._replace(take_off=learner.take_off, optimum=learner.optimum)
        return [learnt]

    def work_ahead(self) -> None:
        """Does the next round's tasks, whose Python fills the cores that scoring leaves idle.

        The batch stays as it is, so a checkpoint holds the same. A user's code never runs ahead,
        as it might hang and lose the finished round.
        """
        codec = self._mission.gossip.codec
        if not self.batches or self.learner.why_not_batched or codec not in BUILT_IN["codec"]:
            return
        batch = self.batches[0]
        is_small = len(batch.tasks) * self.learner.workload.model_bytes <= _MOST_BYTES_AHEAD
        if isinstance(batch, Round) and is_small and self._batch_s <= _MOST_S_AHEAD:
            self._is_ahead = True
            try:
                self._execute(batch.tasks.copy())
            except RunError as error:
                self._failure_ahead = error

    def finish_round(self, models: dict[int, Version]) -> None:
        self._models = models
        self._hold()

    def skip(self, awaited: list[Facts]) -> None:
        batch = self._next()
        # These are made again, as drift is measured from them.
        self._execute([task for task in batch.tasks if isinstance(task, Initialise)])
        if isinstance(batch, Pause):
            _note(awaited, {version.key: version for version in batch.awaited})
        else:
            self._models = batch.models
            self._forget_the_dead()

    def restore(self, shelf: Shelf) -> None:
        alive = {version.key: version for version in self._forget_the_dead()}
        for kept in shelf(alive):
            state = self.learner.unpack(kept.tensors, kept.accuracy)
            for version in _note(kept.versions, alive):
                version.state = state
        for version in alive.values():
            version.state = version.state or UNNEEDED
        self._hold()

    def kept(self) -> Iterator[Kept]:
        sharers = defaultdict(list)
        for version, accuracy, state_accuracy in self._held:
            facts = facts_of(version)._replace(accuracy=accuracy)
            sharers[version.state, state_accuracy].append(facts)
        for (state, accuracy), versions in sharers.items():
            is_copy = all(self.is_from_abroad(one.key) for one in versions)
            yield Kept(versions, accuracy, is_copy, self.learner.pack(state))

    def is_from_abroad(self, key: int) -> bool:
        return False

    def model_files(self) -> Iterator[tuple[int, bytes]]:
        return ((uav, self.learner.model_file(model)) for uav, model in self._models.items())

    def execute_stage(self, stage: list[Any]) -> None:
        self.learner.execute_stage(stage)

    def _execute(self, tasks: list[Task]) -> None:
        started = time.monotonic()
        for stage in stages(tasks):
            self.execute_stage(stage)
        self._batch_s = time.monotonic() - started

    def _next(self) -> Round | Pause:
        batch = self.batches.popleft()
        self._made += [weakref.ref(task.result) for task in batch.tasks]
        return batch

    def _forget_the_dead(self) -> list[Version]:
        """Gives the living."""
        alive = [version for made in self._made if (version := made())]
        self._made = list(map(weakref.ref, alive))
        return alive

    def _hold(self) -> None:
        """States never change, so to hold them is enough for a checkpoint at any later moment."""
        self._held = []  # Or they would never die.
        self._held = [
            (version, version.accuracy, version.state.accuracy)
            for version in self._forget_the_dead()
            if version.state is not UNNEEDED
        ]


def facts_of(version: Version) -> Facts:
    return Facts(version.key, version.loss, version.accuracy, version.size_bytes)


def _note(found: list[Facts], versions: dict[int, Version]) -> list[Version]:
    known = [(versions[facts.key], facts) for facts in found if facts.key in versions]
    for version, facts in known:
        _, version.loss, version.accuracy, version.size_bytes = facts
    return [version for version, _ in known]
