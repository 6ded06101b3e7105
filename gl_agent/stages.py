"""Ordering tasks into stages whose members can run together."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from gl_agent.tasks import Fetch, Initialise, Place, Task, Train, Version

BEFORE_THIS_LIST = (0, 0)


def place_of(task: Task, places: dict[Version, Place]) -> Place:
    """Also notes the place of its result. UAVs train together whether or not they merged first."""
    place = BEFORE_THIS_LIST
    for version in task.inputs():
        if version in places:
            place = max(place, places[version])
    trainings, others = place
    if isinstance(task, Train):
        place = trainings + 1, 0
    elif isinstance(task, Fetch):
        place = task.place
    elif not isinstance(task, Initialise):
        place = trainings, others + 1
    places[task.result] = place
    return place


def stages(tasks: list[Task]) -> Iterator[list[Any]]:
    """Empties the list into stages of one kind of task, each needing only earlier stages.

    They depend on nothing but the list. A host fetches last at each place, so no two hosts can
    wait for each other.
    """
    places: dict[Version, Place] = {}
    staged: defaultdict[tuple[Place, bool, str], list[Task]] = defaultdict(list)
    for task in tasks:
        kind = type(task)
        staged[place_of(task, places), kind is Fetch, kind.__name__].append(task)
    tasks.clear()
    return (staged.pop(place) for place in sorted(staged))
