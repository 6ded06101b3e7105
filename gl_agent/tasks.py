"""What agents ask of the learner. Nothing here holds or imports a tensor.

A task is a pure function of its inputs and the run's seed, so the learner may execute it long
after the agent asked, together with other UAVs' tasks.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gl_agent.codecs import Codec


@dataclass(slots=True, weakref_slot=True, eq=False)
class Version:
    """One immutable state of a model. Its memory is freed with the last reference to it."""

    ready_ns: int = 0
    owner: int | None = None
    """The UAV that may train it. None once it has been through a codec."""
    partial: bool = False
    """Whether values may be missing, so that it can only be merged."""
    precise: bool = False
    """Whether it is kept in float64."""
    key: int = 0
    """Names it in a checkpoint and to other hosts, and is the same in every deployment."""
    # The learner fills in the rest when it executes the task. They are not for agents.
    state: Any = None
    loss: float | None = None
    accuracy: float | None = None
    size_bytes: int | None = None


@dataclass(slots=True)
class Initialise:
    result: Version
    uav: int

    def inputs(self) -> Iterable[Version]:
        return ()


@dataclass(slots=True)
class Train:
    """Local epochs on the UAV's shard. Sets the result's `loss`, the mean over the samples seen."""

    result: Version
    uav: int
    start: Version
    count: int
    """How often this UAV has trained before. With the UAV it seeds the shuffle."""
    round: int
    """From 1. It places the task on the learning-rate schedule."""
    correction: Version | None = None
    """Added to the gradient at every step."""

    def inputs(self) -> Iterable[Version]:
        return (self.start, self.correction) if self.correction else (self.start,)


@dataclass(slots=True)
class Merge:
    """own + Σ weight × (other − own), over the values that each other has."""

    result: Version
    own: Version
    others: tuple[tuple[Version, float], ...]

    def inputs(self) -> Iterable[Version]:
        return [self.own, *[other for other, _ in self.others]]


@dataclass(slots=True)
class Combine:
    """Σ factor × version. What is not a weight, such as momentum, comes from the first."""

    result: Version
    terms: tuple[tuple[Version, float], ...]

    def inputs(self) -> Iterable[Version]:
        return [version for version, _ in self.terms]


@dataclass(slots=True)
class Encode:
    """What a receiver would decode. It also carries the codec's memory to the next time."""

    result: Version
    uav: int
    source: Version
    count: int
    """How often this UAV has encoded before. With the UAV it seeds the codec."""
    codec: "Codec"
    previous: Version | None
    """The last result, or before that the model that the whole swarm started from, if any."""

    def inputs(self) -> Iterable[Version]:
        return (self.source, self.previous) if self.previous else (self.source,)


@dataclass(slots=True)
class Trim:
    """Leaves the values that were in the chunks that arrived."""

    result: Version
    source: Version
    size_bytes: int
    chunks: bytes
    start: float
    """The share of the message, from 0 to 1, at which its first chunk began."""

    def inputs(self) -> Iterable[Version]:
        return (self.source,)


Place = tuple[int, int]
"""Of a task in its list: the trainings behind it, and the other tasks since the last of them."""


@dataclass(slots=True)
class Fetch:
    """Gets the tensors that a delivered transfer stood for, from the host of its sender."""

    result: Version
    transfer: int
    uav: int
    place: Place
    """Of the task that makes them there."""

    def inputs(self) -> Iterable[Version]:
        return ()


Task = Initialise | Train | Merge | Combine | Encode | Trim | Fetch


@dataclass(frozen=True, slots=True)
class Workload:
    """All that the simulation needs to know of the model and the data."""

    model_bytes: int
    """The whole model as it is sent: parameters and buffers."""
    parameters: int
    train_flops_per_sample: int
    """Forward and backward, for the model as it is defined."""
    test_samples: int
    class_counts: tuple[tuple[int, ...], ...]
    """For each UAV, its shard's samples of each class."""
    tensor_sizes: tuple[int, ...] = ()
    """The values in each tensor that a merge mixes."""
    smallest_batch: int = 1

    def epoch_samples(self, samples: int, batch: int) -> int:
        """A lone last sample is left out if the model cannot train on it."""
        return samples - (samples % batch == 1 < self.smallest_batch)
