"""Python's own settings while agents and a learner share it. They are put back afterwards."""

import contextlib
import gc
import sys
from collections.abc import Iterator

_SWITCH_S = 1e-4
"""A learner's thread asks for the lock after each kernel, and by default waits 5 ms for it."""


@contextlib.contextmanager
def tuned_for_a_run() -> Iterator[None]:
    before = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_S)
    try:
        with _older_objects_frozen():
            yield
    finally:
        sys.setswitchinterval(before)


@contextlib.contextmanager
def _older_objects_frozen() -> Iterator[None]:
    """Each full garbage collection would walk all of PyTorch's objects, with every thread held.

    It is also the cheap moment to free the agents, which refer to each other and hold the models.
    """
    if gc.get_freeze_count():  # A sweep's worker has seen to it.
        yield
        return
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(100_000)  # A large swarm makes many objects, and few cycles.
    try:
        yield
    finally:
        gc.collect()
        gc.unfreeze()
        gc.set_threshold(*thresholds)
