"""Executes each round's tasks on a thread behind the simulation, so that the two overlap."""

import queue
import statistics
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from bridge.errors import RunError
from gl_agent.host import Round
from gl_agent.spread import Spread, spread_of
from gl_agent.tasks import Evaluate, Task, Version

if TYPE_CHECKING:
    from gl_agent.learner.learner import Learner

MAX_ROUNDS_BEHIND = 4
"""Waiting tasks hold no tensors of their own, so this bounds memory whatever the model."""
POLL_S = 0.1


class Score(NamedTuple):
    """One UAV in one round. What was not measured is None."""

    time_ns: int
    accessible: bool
    loss: float | None
    accuracy: float | None
    present: bool


class Scores(NamedTuple):
    round: int
    by_uav: list[Score]
    spread: Spread = Spread()


def score(closed: Round, *, evaluated: bool) -> Scores:
    merged = {merge.uav for merge in closed.merges}
    scores = []
    for uav, model in enumerate(closed.models):
        losses = [one.loss for one in closed.trained.get(uav, ()) if one.loss is not None]
        loss = statistics.fmean(losses) if losses else None
        accuracy = model.accuracy if evaluated else None
        time_ns = max(closed.end_ns, model.ready_ns)
        scores.append(Score(time_ns, uav in merged, loss, accuracy, uav not in closed.missing))
    return Scores(closed.number, scores)


class Backlog:
    """Finished rounds gather in `scored`, in order, whenever the simulation's thread calls."""

    def __init__(self, learner: "Learner", hang_timeout_s: float) -> None:
        self._learner, self._hang_timeout_s = learner, hang_timeout_s
        self._waiting: queue.SimpleQueue[Callable[[], Scores | None] | None] = queue.SimpleQueue()
        self._done: queue.SimpleQueue[Scores | BaseException | None] = queue.SimpleQueue()
        self._behind = 0
        self.scored: list[Scores] = []
        self.models: list[Version] = []
        """Each UAV's model after the last round that was finished."""
        self._thread = threading.Thread(target=self._work, name="learner", daemon=True)
        self._thread.start()

    def submit(self, closed: Round, *, evaluate: bool) -> None:
        self._waiting.put(partial(self._finish, closed, evaluate))
        self._behind += 1

    def execute(self, tasks: list[Task]) -> None:
        self._waiting.put(partial(self._learner.execute, tasks))
        self._behind += 1
        self.catch_up()

    def catch_up(self, rounds_behind: int = 0) -> None:
        """Waits until the learner is no further behind."""
        steps, idle_s = self._learner.steps, 0.0
        while self._behind > rounds_behind or not self._done.empty():
            try:
                outcome = self._done.get(timeout=POLL_S)
            except queue.Empty:
                idle_s = idle_s + POLL_S if self._learner.steps == steps else 0.0
                steps = self._learner.steps
                if idle_s > self._hang_timeout_s:
                    raise RunError(
                        f"the learner hangs: it has made no step for {self._hang_timeout_s:g} s"
                    ) from None
                continue
            if isinstance(outcome, BaseException):
                raise outcome
            self._behind -= 1
            self.scored += [outcome] if outcome else []

    def stop(self) -> None:
        """Abandons the rounds that are not finished, and keeps those that are."""
        self._learner.cancel()
        self._waiting.put(None)
        self._thread.join(timeout=10)  # A hung model never returns.
        while not self._done.empty():
            if isinstance(outcome := self._done.get(), Scores):
                self.scored.append(outcome)

    def _work(self) -> None:
        try:
            while work := self._waiting.get():
                self._done.put(work())
                del work
        except BaseException as error:
            self._done.put(error)

    def _finish(self, closed: Round, evaluate: bool) -> Scores:
        if evaluate:
            closed.tasks += [Evaluate(model) for model in closed.models if model.accuracy is None]
        self._learner.execute(closed.tasks)
        scores, learner = score(closed, evaluated=evaluate), self._learner
        groups = [
            [
                m
                for m, one in zip(closed.models, scores.by_uav, strict=True)
                if one.accessible == kind
            ]
            for kind in (True, False)
        ]
        accessible, cut_off = ([one] if one else [] for one in learner.moments(groups))
        self.models = closed.models
        assert learner.take_off
        spread = spread_of(accessible, cut_off, learner.take_off.mean, learner.optimum)
        return scores._replace(spread=spread)
