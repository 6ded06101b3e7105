"""Runs a study: checks every arm, then hands out the runs that its folder lacks."""

import contextlib
import importlib.util
import os
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bridge.errors import InputError, RunError
from gl_agent.learner import memory
from skygossip import folder as run_layout
from skygossip.inputs import user_code
from skygossip.paths import in_full
from skygossip.studies.crew import Crew, LocalCrew, OnProgress
from skygossip.studies.definition import Study
from skygossip.studies.jobs import Job, Outcome
from skygossip.studies.plan import Plan, Run, plan, refusal
from skygossip.studies.store import Store

if TYPE_CHECKING:
    from skygossip.studies.result import StudyResult

REFRESH_S = 0.25
IDLE_WORKER_BYTES = 1_000_000_000


class SweepProgress(NamedTuple):
    folder: Path
    runs: int
    kept: int
    """Runs that were finished before this sweep."""
    done: int = 0
    """By this sweep, including those that failed or were replayed."""
    failed: int = 0
    replayed: int = 0
    under_way: float = 0.0
    """The finished shares of the runs in progress, summed."""
    set_aside: Path | None = None
    """Where the runs went that no longer belong to the study."""


def sweep(
    study: Study | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    jobs: int | None = None,
    ray: str | None = None,
    progress: Callable[[SweepProgress], None] | None = None,
) -> "StudyResult":
    """Runs what `out` lacks of a study, preset or file, here or on the Ray cluster at `ray`.

    Raises `InputError` before anything is written. Runs that fail are counted in the result.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs: should be at least 1; it is {jobs}")
    planned = plan(study if isinstance(study, Study) else Study.load(study))
    out = run_layout.choose(None, overwrite=False) if out is None else out
    folder = in_full(out)
    store = Store(folder, planned)
    due = [run for run in planned.runs if run not in store.finished]
    with contextlib.closing(_crew_for(due, jobs, ray)) as crew:
        dispatch = Dispatch(planned, store, crew, progress or (lambda _: None))
        fit_at_once = dispatch.check(due)
        if jobs is None and ray is None:
            crew.width = min(crew.width, fit_at_once)
        with store.claimed():
            try:
                dispatch.run()
            except OSError as error:
                raise RunError(f"{folder}: could not write the results: {error}") from error
            finally:
                crew.stop()
                from skygossip.studies.publishing import write_tables

                result = write_tables(folder)
    return result


def _crew_for(due: list[Run], jobs: int | None, ray: str | None) -> Crew:
    if ray is not None and due:
        if not importlib.util.find_spec("ray"):
            raise InputError("--ray needs Ray: pip install ray")
        from skygossip.studies.cluster import RayCrew

        return RayCrew(ray, jobs)
    by_default = min(_cores(), max(1, memory.host_bytes() // IDLE_WORKER_BYTES))
    return LocalCrew(min(jobs or by_default, len(due)))


def _cores() -> int:
    from skygossip.runner import usable_cores  # It loads all of a run, which a refusal is spared.

    return usable_cores()


class Dispatch:
    def __init__(
        self, plan: Plan, store: Store, crew: Crew, progress: Callable[[SweepProgress], None]
    ) -> None:
        self._plan, self._store, self._crew, self._report = plan, store, crew, progress
        self._recordings: dict[str | None, Path] = {}
        self._shares: dict[Run, float] = {}
        self._threads = 1

    def check(self, due: list[Run]) -> int:
        """Loads each arm's data, model and plug-ins. Gives how many runs fit in memory at once."""
        fit_at_once = len(due)
        one_of_each = deque({run.arm.name: run for run in _in_order(due)}.values())
        with contextlib.closing(self._outcomes(one_of_each, self._check_of)) as outcomes:
            for run, outcome in filter(None, outcomes):
                if outcome.error is not None:
                    raise refusal(self._plan.study, run.arm, outcome.error)
                fit_at_once = min(fit_at_once, outcome.fit_at_once)
        return fit_at_once

    def run(self) -> None:
        """Of the runs that may share a network, the others wait until one has recorded it."""
        store, runs = self._store, self._plan.runs
        self._recordings = {run.network: at for run, at in store.finished.items() if run.network}
        ready, waiting = deque[Run](), dict[str | None, list[Run]]()
        for run in _in_order([run for run in runs if run not in store.finished]):
            waiting.get(run.network, ready).append(run)
            if run.network and run.network not in self._recordings:
                waiting.setdefault(run.network, [])
        self._crew.width = max(1, self._crew.width)
        self._threads = max(1, _cores() // self._crew.width)
        now = SweepProgress(store.folder, len(runs), len(store.finished), set_aside=store.set_aside)
        self._report(now)
        with contextlib.closing(self._outcomes(ready, self._job_of)) as outcomes:
            for ended in outcomes:
                if ended:
                    run, outcome = ended
                    store.keep(run, outcome)
                    ready += self._released_by(run, waiting)
                    now = now._replace(
                        done=now.done + 1,
                        failed=now.failed + (outcome.error is not None),
                        replayed=now.replayed + outcome.replayed,
                    )
                self._report(now._replace(under_way=sum(list(self._shares.values()))))

    def _released_by(self, run: Run, waiting: dict[str | None, list[Run]]) -> list[Run]:
        if run.network not in waiting:
            return []
        if run in self._store.finished:
            self._recordings[run.network] = self._store.finished[run]
            return waiting.pop(run.network)
        return [waiting[run.network].pop(0)] if waiting[run.network] else []

    def _check_of(self, run: Run) -> Job:
        return Job(run.scenario.model_dump(exclude_none=True), str(Path.cwd()), run.contents)

    def _job_of(self, run: Run) -> Job:
        job, recording = self._check_of(run), self._recordings.get(run.network)
        job.out, job.threads = str(self._store.draft_of(run)), self._threads
        job.recording = str(recording) if recording else None
        return job

    def _do(self, run: Run, job: Job, note: OnProgress) -> Outcome:
        """A run whose files were edited meanwhile fails, or an arm would mix two versions."""
        if change := self._plan.change(run):
            return Outcome(change)
        outcome = self._crew.do(run, job, note)
        outcome.error = self._plan.change(run, outcome.opened) or outcome.error
        return outcome

    def _outcomes(
        self, ready: deque[Run], job_of: Callable[[Run], Job]
    ) -> Generator[tuple[Run, Outcome] | None, None, None]:
        """As the jobs end, with None now and then between. More may join `ready` meanwhile."""
        crew, running = self._crew, dict[Future[Outcome], Run]()
        with ThreadPoolExecutor(max(1, crew.width)) as threads:
            try:
                while ready or running:
                    while ready and len(running) < crew.width:
                        run = ready.popleft()
                        note = partial(self._shares.__setitem__, run)
                        running[threads.submit(self._do, run, job_of(run), note)] = run
                    for future in wait(running, REFRESH_S, FIRST_COMPLETED).done:
                        self._shares.pop(running[future], None)
                        yield running.pop(future), future.result()
                    yield None
            except BaseException:
                crew.stop()
                raise


def _in_order(runs: list[Run]) -> list[Run]:
    """So that a worker seldom has to load other data, or make way for other code."""
    return sorted(runs, key=lambda run: (user_code(run.scenario), run.scenario.train.dataset))
