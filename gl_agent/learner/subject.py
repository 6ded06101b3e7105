"""What the swarm learns: a classifier or a convex problem."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from gl_agent.learner.state import State
from gl_agent.spread import Row
from gl_agent.tasks import Train, Workload


class Subject(Protocol):
    workload: Workload
    device: torch.device
    threads: int
    why_not_batched: str | None
    optimum: Row | None
    sizes: list[int]
    """The samples in each UAV's epoch."""
    trained_together: int
    evaluated_together: int

    def first_state(self, uav: int) -> State: ...

    def train(self, tasks: list[Train], lr: float) -> tuple[list[State], Tensor]:
        """Each UAV's new state, and the sum of its samples' losses. The largest shard is first."""

    def accuracies(
        self, states: Sequence[State], uavs: Sequence[int | None]
    ) -> Sequence[float | None]:
        """Each on that UAV's own test set, or for None on the shared one."""

    def state_dict(self, state: State) -> dict[str, Tensor]:
        """Views, for reading only."""

    def estimate_bytes(self) -> int:
        """The likely peak, beyond the libraries."""

    def time_round(self, groups: list[list[Train]]) -> float:
        """The likely wall time of these trainings, and of a round's evaluations."""

    def explain(self, error: BaseException) -> str: ...


def corrections_of(tasks: list[Train]) -> Tensor | None:
    """A row for each UAV, unless none has a correction."""
    if not any(task.correction for task in tasks):
        return None
    none = torch.zeros_like(tasks[0].start.state.weights)
    return torch.stack(
        [t.correction.state.weights.float() if t.correction else none for t in tasks]
    )
