"""SGD on a convex problem. Its few weights stay on the CPU."""

import timeit
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from bridge.plugins import explain
from gl_agent.learner.problems import Batch, open_problem, pooled
from gl_agent.learner.settings import TrainSettings
from gl_agent.learner.sgd import Sgd, known
from gl_agent.learner.state import State, momentum_of
from gl_agent.learner.subject import corrections_of
from gl_agent.spread import Row
from gl_agent.tasks import Train


class Convex:
    device, threads = torch.device("cpu"), 1
    why_not_batched: str | None = None

    def __init__(
        self, settings: TrainSettings, seed: int, uavs: int, pools: bool, tick: Callable[[], None]
    ) -> None:
        self._settings, self._pools, self._tick = settings, pools, tick
        self._problem = open_problem(settings, seed=seed, uavs=uavs)
        self.workload = self._problem.workload
        self.optimum: Row | None = self._problem.optimum.astype(np.float32)
        self.sizes = [settings.batch_size * uavs] if pools else [settings.batch_size] * uavs
        self.trained_together = self.evaluated_together = uavs

    def first_state(self, uav: int) -> State:
        if self._settings.init == "shared":
            return State(torch.zeros(self._problem.dimensions), ())
        return State(torch.tensor(self._problem.start(uav), dtype=torch.float32), ())

    def train(self, tasks: list[Train], lr: float) -> tuple[list[State], Tensor]:
        problem, settings = self._problem, self._settings
        sgd, starts = Sgd(lr, settings.momentum, 0.0), [task.start.state for task in tasks]
        weights = torch.stack([state.weights for state in starts]).double()
        velocities = (
            [torch.stack(list(map(momentum_of, starts))).double()] if sgd.momentum else None
        )
        added = corrections_of(tasks)
        corrections = None if added is None else [added]
        points, losses = weights.numpy(), np.zeros(len(tasks))
        with np.errstate(all="ignore"):  # The learner reports a model that has diverged.
            for epoch in range(settings.local_epochs):
                self._tick()
                batch = self._batches(tasks, epoch)
                losses += problem.objective(points, batch) * self.sizes[0]
                gradient = known(torch.from_numpy(problem.gradient(points, batch)))
                sgd.step([weights], velocities, {0: [gradient]}, corrections)
        states = [State(row.float(), ()) for row in weights]
        for state, row in zip(states, velocities[0] if velocities else (), strict=False):
            state.momentum = row.float()
        return states, torch.from_numpy(losses)

    def accuracies(
        self, states: Sequence[State], uavs: Sequence[int | None]
    ) -> Sequence[float | None]:
        return [self._problem.accuracy(state.weights.numpy()) for state in states]

    def state_dict(self, state: State) -> dict[str, Tensor]:
        return {"weight": state.weights}

    def estimate_bytes(self) -> int:
        return self._problem.step_bytes

    def time_round(self, groups: list[list[Train]]) -> float:
        return timeit.timeit(lambda: [self.train(group, 0.0) for group in groups], number=1)

    def explain(self, error: BaseException) -> str:
        return f"training failed: {explain(error)}"

    def _batches(self, tasks: list[Train], epoch: int) -> Batch:
        """A UAV's samples follow from how often it has trained, whoever else trains with it."""
        epochs = self._settings.local_epochs
        if self._pools:
            draws = [pooled(self._problem.draw(task.count * epochs + epoch)) for task in tasks]
            return Batch(*map(np.concatenate, zip(*draws, strict=True)))
        counts, uavs = np.array([(task.count, task.uav) for task in tasks]).T
        inputs = np.empty((len(tasks), self.sizes[0], self._problem.dimensions))
        targets = np.empty(inputs.shape[:2])
        for count in np.unique(counts).tolist():
            alike, drawn = counts == count, self._problem.draw(count * epochs + epoch)
            inputs[alike], targets[alike] = (part[0, uavs[alike]] for part in drawn)
        return Batch(inputs, targets)
