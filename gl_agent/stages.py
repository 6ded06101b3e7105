"""Ordering tasks into stages whose members can run together."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from gl_agent.tasks import Evaluate, Initialise, Task, Train, Version

_BEFORE_THIS_LIST = (0, 0)
_LAST = 1 << 62


def stages(tasks: list[Task]) -> Iterator[list[Any]]:
    """Empties the list into stages of one kind of task, each needing only earlier stages.

    A place is (trainings behind it, other tasks since the last of them). So UAVs train together
    whether or not they merged first, and the stages depend on nothing but the list.
    """
    places: dict[Version, tuple[int, int]] = {}
    staged: defaultdict[tuple[int, int, str], list[Task]] = defaultdict(list)
    for task in tasks:
        known = [places.get(version, _BEFORE_THIS_LIST) for version in task.inputs()]
        trainings, others = max(known, default=_BEFORE_THIS_LIST)
        if isinstance(task, Evaluate):
            others = _LAST
        elif not isinstance(task, Initialise):
            place = (trainings + 1, 0) if isinstance(task, Train) else (trainings, others + 1)
            trainings, others = places[task.result] = place
        staged[trainings, others, type(task).__name__].append(task)
    tasks.clear()
    return (staged.pop(place) for place in sorted(staged))
