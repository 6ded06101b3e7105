"""What a sweep and its workers say to each other, as lines of JSON."""

from typing import Any

import msgspec


class Job(msgspec.Struct):
    scenario: dict[str, Any]
    directory: str
    """The sweep's working directory."""
    contents: dict[str, str]
    """The digests of its files, which the sweep has taken and keeps watch on."""
    out: str | None = None
    """The run's folder. Without one, the scenario is only checked."""
    recording: str | None = None
    """A finished run whose network may do for this one."""
    threads: int = 1
    only_load: bool = False
    """Less than a check: the user's code is loaded, with no regard to this machine's means."""
    mirror: str | None = None
    """On another machine: the folder below which the user's files have their own paths."""


class Alive(msgspec.Struct, tag=True):
    """The job has made progress."""

    share_done: float


class Outcome(msgspec.Struct, tag=True):
    error: str | None = None
    replayed: bool = False
    opened: list[str] = []
    """The user's own files that the user's code read."""
    output: str = ""
    """What was printed."""
    can_go_on: bool = False
    """Whether the worker may have another job."""
    fit_at_once: int = 1
    """From a check: how many such runs the memory holds."""
