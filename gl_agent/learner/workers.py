"""Threads that each compute alone, so that their number never changes a result."""

import contextlib
import queue
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

import torch

from bridge.errors import RunError

T = TypeVar("T")
Meanwhile = Callable[[], None] | None
"""What the caller does while it waits. Any jobs that it runs queue behind those under way."""


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Gives back both this thread's count and the one that new threads start with."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Pulse:
    """Counts small units of work, and ends the work at the next one once it is cancelled."""

    def __init__(self) -> None:
        self.steps = 0
        self.cancelled = False
        self._lock = threading.Lock()

    def tick(self) -> None:
        if self.cancelled:
            raise RunError("Training was cancelled.")
        with self._lock:
            self.steps += 1


_Errand = tuple[Callable[[], object], Future[None]]


def _serve(errands: queue.SimpleQueue[_Errand | None]) -> None:
    while errand := errands.get():
        work, done = errand
        try:
            work()
            done.set_result(None)
        except BaseException as error:
            done.set_exception(error)
        del errand, work, done


def _dismiss(errands: queue.SimpleQueue[_Errand | None], threads: list[threading.Thread]) -> None:
    for _ in threads:
        errands.put(None)
    for thread in set(threads) - {threading.current_thread()}:
        thread.join(timeout=1)


class Workers:
    """Not a `ThreadPoolExecutor`: Python joins those at exit, so a hung model would block it."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._errands: queue.SimpleQueue[_Errand | None] = queue.SimpleQueue()
        crew = [
            threading.Thread(target=_serve, args=[self._errands], name="learner", daemon=True)
            for _ in range(threads)
        ]
        for thread in crew:
            thread.start()
        weakref.finalize(self, _dismiss, self._errands, crew)
        everyone = threading.Barrier(threads)

        def prepare() -> None:
            torch.get_num_threads()  # a thread adopts the global count at its first such call
            torch.set_grad_enabled(False)
            everyone.wait()

        with one_thread():
            self._at_once(prepare, threads)

    def _at_once(self, work: Callable[[], object], times: int, meanwhile: Meanwhile = None) -> None:
        futures = [Future[None]() for _ in range(times)]
        for future in futures:
            self._errands.put((work, future))
        if meanwhile:
            meanwhile()
        for future in futures:
            future.result()

    def run(self, work: Callable[[T], None], jobs: list[T], meanwhile: Meanwhile = None) -> None:
        """Empties `jobs`, dropping each when it is done. Raises the earliest job's error."""
        pending = list(enumerate(jobs))[::-1]
        jobs.clear()
        errors: dict[int, Exception] = {}

        def drain() -> None:
            while not errors:
                try:
                    number, job = pending.pop()
                except IndexError:
                    return
                try:
                    work(job)
                except Exception as error:
                    errors[number] = error

        self._at_once(drain, min(self.threads, len(pending)), meanwhile)
        if errors:
            raise errors[min(errors)]
