"""What passes from the UAVs to their host, and between UAVs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import msgspec

from bridge.messages import Command
from gl_agent.tasks import Task, Version

Header: TypeAlias = Mapping[str, Any]
"""Each value is a number or a tuple of numbers."""


class Note(msgspec.Struct, frozen=True, gc=False):
    """A few numbers, and no model."""

    sender: int
    header: Header


class Message(msgspec.Struct, gc=False):
    transfer: int
    sender: int
    model: Version
    header: Header
    made_ns: int
    """When the model was finished by the UAV that first sent it."""
    model_bytes: int
    """On the air, without the header."""
    arrived_bytes: int = 0
    is_whole: bool = True
    was_merged: bool = False

    def standing_for(self, model: Version) -> "Message":
        """To merge a model that was worked out from this message."""
        return msgspec.structs.replace(self, model=model)


Weighted: TypeAlias = Iterable[tuple[Message, float]]


class MergeRecord(msgspec.Struct, frozen=True, gc=False):
    time_ns: int
    uav: int
    transfer: int
    weight: float
    staleness_ns: int
    new_bytes: int
    """Zero for a message that was merged before."""


@dataclass
class Outbox:
    """What the UAVs of one host have asked for, until the host passes it on."""

    commands: list[Command] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)
    merges: list[MergeRecord] = field(default_factory=list)
    trained: list[tuple[int, Version]] = field(default_factory=list)
    readers: list[tuple[Version, Callable[[], object]]] = field(default_factory=list)
    """To be called in this instant, once the learner has that version's values."""
    skipped_sends: int = 0
    charge: Callable[[int], float] = lambda _: 1.0
    """Reads a UAV's battery."""
