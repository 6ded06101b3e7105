"""What the plain and the batched path have in common."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from gl_agent.learner.data.source import Indices
from gl_agent.learner.sgd import Sgd
from gl_agent.learner.state import Layout, State

Step = Callable[[Tensor], None]


@dataclass(frozen=True, slots=True)
class Labelled:
    """Samples on the device."""

    inputs: Tensor
    labels: Tensor

    def chunks(self, size: int) -> list["Labelled"]:
        """Parts of this size. A lone last sample, on which some models fail, joins the rest."""
        cuts = list(range(size, len(self.labels) - 1, size))
        return list(map(Labelled, self.inputs.tensor_split(cuts), self.labels.tensor_split(cuts)))


@dataclass(frozen=True, slots=True)
class Lesson:
    """The local epochs of a group of UAVs, the one with the most samples first."""

    samples: Labelled
    starts: Sequence[State]
    orders: Iterable[Indices]
    """For each epoch, a row of samples for each UAV."""
    sizes: Sequence[int]
    """How much of its row each UAV trains on."""
    batch_size: int
    sgd: Sgd
    seed: Callable[[int], int]
    """For dropout, by a UAV's place in the group."""
    mixed_precision: bool = False
    cuda_graphs: bool = False
    corrections: Tensor | None = None
    """A row for each UAV, which is added to its gradient at every step."""


class Backend(Protocol):
    layout: Layout
    calls: int
    """The operations in a pass over a group, or 0 if it takes one UAV at a time."""

    def train(self, lesson: Lesson) -> tuple[list[State], Tensor]:
        """Each UAV's new state, and the sum of its samples' losses."""

    def count_correct(self, states: Sequence[State], test: Labelled, chunk: int) -> Tensor:
        """Each model's right answers, `chunk` samples at a time."""
