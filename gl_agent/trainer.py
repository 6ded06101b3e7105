"""Works through one host's batches, and can put away or restore all that they have made."""

import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from gl_agent.host import Pause, Round
from gl_agent.mission import Mission
from gl_agent.scores import Score, score
from gl_agent.spread import Moments, Row
from gl_agent.stages import stages
from gl_agent.tasks import Evaluate, Fetch, Initialise, Task, Version

if TYPE_CHECKING:
    from gl_agent.learner.learner import Learner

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

    def kept(self) -> Iterator[Kept] | None:
        """All that is needed to go on from the last finished round, if that can be had."""

    def model_files(self) -> Iterator[tuple[int, bytes]]:
        """Each UAV's, after that round."""


class _Held(NamedTuple):
    state: Any
    accuracy: float | None
    versions: list[Facts]


class Trainer:
    """Implements `Trainers`. Batches are added on the agents' thread, and done on another."""

    name = "the learner"

    def __init__(self, learner: "Learner", mission: Mission) -> None:
        self.learner, self._mission = learner, mission
        self.batches: deque[Round | Pause] = deque()
        self.cancel = learner.cancel
        self._alive = weakref.WeakValueDictionary[int, Version]()
        self._copies: set[int] = set()
        self._held: list[_Held] = []
        self._models: dict[int, Version] = {}
        self._has_told_of_take_off = False

    @property
    def steps(self) -> int:
        return self.learner.steps

    def learn(self) -> list[Learnt]:
        batch, learner = self._next(), self.learner
        if isinstance(batch, Pause):
            self._execute(batch.tasks)
            return [Learnt(list(map(facts_of, batch.awaited)), [])]
        models = batch.models
        evaluated = self._mission.train.evaluates(batch.number, self._mission.gossip.rounds)
        if evaluated:
            batch.tasks += [Evaluate(model) for model in models.values() if model.accuracy is None]
        self._execute(batch.tasks)
        scores = score(batch, evaluated=evaluated)
        groups = [[models[s.uav] for s in scores if s.accessible == kind] for kind in (True, False)]
        accessible, inaccessible = learner.moments(groups)
        del batch, groups
        self._models = models
        self._hold()
        learnt = Learnt([], scores, accessible, inaccessible)
        if not self._has_told_of_take_off:
            self._has_told_of_take_off = True
            learnt = learnt._replace(take_off=learner.take_off, optimum=learner.optimum)
        return [learnt]

    def skip(self, awaited: list[Facts]) -> None:
        batch = self._next()
        # These are made again, as drift is measured from them.
        self._execute([task for task in batch.tasks if isinstance(task, Initialise)])
        self._note(awaited)
        if isinstance(batch, Round):
            self._models = batch.models

    def wanted(self) -> list[int]:
        return list(self._alive)

    def restore(self, shelf: Shelf) -> None:
        for kept in shelf(self.wanted()):
            state = self.learner.unpack(kept.tensors, kept.accuracy)
            for version in self._note(kept.versions):
                version.state = state
        for version in self._alive.values():
            version.state = version.state or UNNEEDED
        self._hold()

    def kept(self) -> Iterator[Kept]:
        for state, accuracy, versions in self._held:
            is_copy = all(one.key in self._copies for one in versions)
            yield Kept(versions, accuracy, is_copy, self.learner.pack(state))

    def model_files(self) -> Iterator[tuple[int, bytes]]:
        return ((uav, self.learner.model_file(model)) for uav, model in self._models.items())

    def execute_stage(self, stage: list[Any]) -> None:
        self.learner.execute_stage(stage)

    def _execute(self, tasks: list[Task]) -> None:
        for stage in stages(tasks):
            self.execute_stage(stage)

    def _next(self) -> Round | Pause:
        batch = self.batches.popleft()
        for task in batch.tasks:
            if not isinstance(task, Evaluate):
                self._alive[task.result.key] = task.result
            if isinstance(task, Fetch):
                self._copies.add(task.result.key)
        return batch

    def _note(self, found: list[Facts]) -> list[Version]:
        known = [(version, facts) for facts in found if (version := self._alive.get(facts.key))]
        for version, facts in known:
            _, version.loss, version.accuracy, version.size_bytes = facts
        return [version for version, _ in known]

    def _hold(self) -> None:
        """States never change, so to hold them is enough for a checkpoint at any later moment."""
        by_state: dict[Any, _Held] = {}
        for version in self._alive.values():
            if (state := version.state) is not UNNEEDED:
                held = by_state.setdefault(state, _Held(state, state.accuracy, []))
                held.versions.append(facts_of(version))
        self._held = list(by_state.values())
        self._copies = {key for key in self._copies if key in self._alive}


def facts_of(version: Version) -> Facts:
    return Facts(version.key, version.loss, version.accuracy, version.size_bytes)
