"""Executes the agents' tasks."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch

from bridge.errors import RunError
from gl_agent.learner import coding, mixing, packing
from gl_agent.learner.classifier import Classifier
from gl_agent.learner.convex import Convex
from gl_agent.learner.device import repeatable
from gl_agent.learner.settings import TrainSettings
from gl_agent.learner.sizing import cut
from gl_agent.learner.state import State
from gl_agent.learner.subject import Subject
from gl_agent.learner.workers import Meanwhile, Pulse, Workers, one_thread
from gl_agent.spread import Moments
from gl_agent.stages import stages
from gl_agent.tasks import Combine, Encode, Initialise, Merge, Task, Train, Trim, Version

_LIBRARY_BYTES = 850_000_000  # Python with torch loaded
_BOOKKEEPING_S = 25e-6  # for a UAV's tasks of one round, whatever its model
_MERGED_BYTES_PER_JOB = 4 << 20  # below this, threads only contend for the interpreter

_Sharers = tuple[tuple[State, int | None], list[Version]]


class Learner:
    def __init__(
        self,
        settings: TrainSettings,
        *,
        seed: int,
        uavs: int,
        rounds: int,
        spare_cores: int,
        pooled: bool = False,
        hosted: int | None = None,
    ) -> None:
        """If `pooled`, UAV 0 holds all the data, and each step takes a batch for every UAV.

        `hosted` counts the UAVs that this learner trains, if others train the rest.
        """
        self._settings = settings = settings.with_paths_from(Path.cwd())
        self._seed, self._rounds = seed, rounds
        self._pulse = Pulse()
        hosted = 1 if pooled else min(hosted or uavs, uavs)
        self.subject: Subject
        given = settings, seed, uavs, pooled, self._pulse.tick
        with one_thread(), torch.inference_mode(False):
            if settings.problem:
                self.subject = Convex(*given)
            else:
                self.subject = Classifier(*given, hosted=hosted, spare_cores=spare_cores)
        self.workload, self.why_not_batched = self.subject.workload, self.subject.why_not_batched
        self._device, self._sizes = self.subject.device, self.subject.sizes
        self.device = str(self._device)
        self.take_off: Moments | None = None
        """Of the UAVs' first models, once they are made."""
        self.optimum = self.subject.optimum
        """The weights that solve the task, where they are known."""
        self._workers = Workers(self.subject.threads)

    @property
    def steps(self) -> int:
        """Rises with every small unit of work."""
        return self._pulse.steps

    def cancel(self) -> None:
        """Makes `execute` raise at its next step, now and from now on."""
        self._pulse.cancelled = True

    def execute(self, tasks: list[Task]) -> None:
        """Runs the tasks, whose inputs come from earlier in the list or from earlier lists."""
        for stage in stages(tasks):
            self.execute_stage(stage)

    def execute_stage(self, stage: list[Any]) -> None:
        work, groups = self._plan(stage)
        stage.clear()
        self._run(work, groups)

    def measure(
        self, scored: list[Version], groups: list[list[Version]], meanwhile: Meanwhile = None
    ) -> list[Moments | None]:
        """Sets the accuracy of those `scored`. Gives each group's moments, unless it is empty."""
        found: list[Moments | None] = [None] * len(groups)

        def spread(at: int) -> None:
            self._pulse.tick()
            found[at] = moments = mixing.moments([model.state.weights for model in groups[at]])
            if not math.isfinite(moments.variance):
                uav = next(one.owner for one in groups[at] if not _is_finite(one.state))
                raise RunError(
                    f"The model of UAV {uav} is no longer finite, after a merge or a combination."
                )

        jobs = [partial(self._evaluate, group) for group in self._evaluation_groups(scored)]
        jobs += [partial(spread, at) for at, group in enumerate(groups) if group]
        self._run(operator.call, jobs, meanwhile)
        return found

    def model_file(self, version: Version) -> bytes:
        """The model, as the factory's own module names and shapes it."""
        views = self.subject.state_dict(version.state)
        # By NumPy: outside the workers, a copy by torch would leave its own threads spinning.
        return safetensors.numpy.save(
            {key: np.asarray(view.numpy(force=True), order="C") for key, view in views.items()}
        )

    def pack(self, state: State) -> bytes:
        return packing.pack(state)

    def unpack(self, packed: bytes, accuracy: float | None) -> State:
        return packing.unpack(packed, self._device, accuracy)

    def estimate_bytes(self) -> int:
        """The likely peak."""
        return _LIBRARY_BYTES + self.subject.estimate_bytes()

    def estimate_round_s(self) -> float:
        """The likely wall time of a round."""
        seconds: list[float] = []

        def measure(_: None) -> None:
            start, uavs = Version(state=self.subject.first_state(0)), range(len(self._sizes))
            groups = self._training_groups([Train(Version(), uav, start, 0, 1) for uav in uavs])
            seconds.append(self.subject.time_round(groups))

        self._run(measure, [None])
        return seconds[0] + len(self._sizes) * _BOOKKEEPING_S

    def _run(
        self, work: Callable[[Any], None], jobs: list[Any], meanwhile: Meanwhile = None
    ) -> None:
        try:
            with repeatable(self._device):
                self._workers.run(work, jobs, meanwhile)
        except RunError:
            raise
        except (Exception, SystemExit) as error:
            raise RunError(self.subject.explain(error)) from error

    def _plan(self, stage: list[Any]) -> tuple[Callable[[Any], None], list[Any]]:
        """What to do for a stage, and the groups to do it for."""
        match stage[0]:
            case Initialise():
                # One job, since every module draws from the one global generator.
                return self._initialise, [stage.copy()]
            case Train():
                return self._train_group, self._training_groups(stage)
            case _:
                most = max(1, _MERGED_BYTES_PER_JOB // self.workload.model_bytes)
                return self._merge if isinstance(stage[0], Merge) else self._each, cut(stage, most)

    def _initialise(self, tasks: list[Initialise]) -> None:
        for task in tasks:
            self._pulse.tick()
            task.result.state = self.subject.first_state(task.uav)
        if rows := [task.result.state.weights for task in tasks if task.uav < len(self._sizes)]:
            self.take_off = mixing.moments(rows)

    def _merge(self, tasks: list[Merge]) -> None:
        self._pulse.tick()
        mixing.merge(tasks, keep_momentum=self._settings.momentum_at_merge == "keep")

    def _each(self, tasks: list[Combine | Encode | Trim]) -> None:
        for task in tasks:
            self._pulse.tick()
            if isinstance(task, Combine):
                mixing.combine(task)
            elif isinstance(task, Encode):
                coding.encode(task, self._seed)
            else:
                coding.trim(task)

    def _training_groups(self, tasks: list[Train]) -> list[list[Train]]:
        at_rate = defaultdict(list)
        for task in sorted(tasks, key=lambda task: (-self._sizes[task.uav], task.uav)):
            if self._sizes[task.uav] and self._settings.local_epochs:
                at_rate[self._settings.lr_at(task.round, self._rounds)].append(task)
            else:
                task.result.state = task.start.state
        most = self.subject.trained_together
        return [group for alike in at_rate.values() for group in cut(alike, most)]

    def _train_group(self, tasks: list[Train]) -> None:
        states, losses = self.subject.train(
            tasks, self._settings.lr_at(tasks[0].round, self._rounds)
        )
        # A norm is not finite if any term is not, and costs less than testing each.
        norms = torch.stack(torch._foreach_norm([state.weights for state in states], 1))
        for task, state, loss, norm in zip(
            tasks, states, losses.tolist(), norms.tolist(), strict=True
        ):
            if not math.isfinite(loss + norm):
                raise RunError(
                    f"The model of UAV {task.uav} diverged in round {task.round}: its loss or "
                    f"weights are no longer finite. Lower train.lr (now {self._settings.lr:g})."
                )
            task.result.state = state
            task.result.loss = loss / (self._sizes[task.uav] * self._settings.local_epochs)

    def _evaluation_groups(self, models: list[Version]) -> list[list[_Sharers]]:
        """Versions with one state have one score, unless each UAV has its own test set."""
        sharers, is_shared = defaultdict(list), self._settings.test_set == "shared"
        for model in models:
            model.accuracy = model.state.accuracy if is_shared else None
            if model.accuracy is None:
                sharers[model.state, None if is_shared else model.owner].append(model)
        return cut(list(sharers.items()), self.subject.evaluated_together)

    def _evaluate(self, group: list[_Sharers]) -> None:
        states, uavs = zip(*(key for key, _ in group), strict=True)
        scores = self.subject.accuracies(states, uavs)
        for ((state, uav), versions), accuracy in zip(group, scores, strict=True):
            if uav is None:
                state.accuracy = accuracy
            for version in versions:
                version.accuracy = accuracy


def _is_finite(state: State) -> bool:
    return bool(state.weights.isfinite().all())
