"""One run, from the claim of its folder to its summary, however it ends."""

import contextlib
import gc
import importlib.metadata
import platform
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bridge.clock import ticks
from bridge.errors import InputError, RunError
from bridge.messages import Finished, Network
from bridge.units import to_s
from gl_agent.backlog import MAX_ROUNDS_BEHIND, Backlog
from gl_agent.checkpoint import Checkpoint
from gl_agent.host import Round, RoundLog
from gl_agent.hosts import Hosts
from gl_agent.scores import Scores, score
from ns3_scenarios.energy.supply import Supply
from ns3_scenarios.recorded import RecordedEngine
from ns3_scenarios.world import World
from skygossip import folder as layout
from skygossip import inputs
from skygossip.recorder import Recorder
from skygossip.report import write_run_report
from skygossip.result import Result
from skygossip.resuming import Earlier
from skygossip.scenario import Scenario
from skygossip.simulation import figures_of, supply_of
from skygossip.sources import Sources


class Progress(NamedTuple):
    folder: Path
    simulated_s: float
    rounds_done: int
    rounds: int
    accuracy_mean: float | None


Watcher = Callable[[Progress], None] | None


@contextlib.contextmanager
def older_objects_frozen() -> Iterator[None]:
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


class Session:
    """It writes to a draft, which replaces what the folder held once it has caught up with that."""

    def __init__(
        self,
        scenario: Scenario,
        world: World,
        hosts: Hosts,
        sources: Sources,
        folder: Path,
        started: float,
        as_written: Scenario | None = None,
    ) -> None:
        """`as_written` is recorded in place of a scenario whose files are copies of the user's."""
        self._as_written = as_written or scenario
        self._scenario, self._world, self._hosts = scenario, world, hosts
        self._sources, self._folder, self._started = sources, folder, started
        packages = {name: importlib.metadata.version(name) for name in ("skygossip", "numpy")}
        self._versions = {"python": platform.python_version()} | packages | hosts.outfit.versions
        self._finished = Finished(versions={}, counters={}, cpu_s=0.0)
        self._startup_s, self._replayed, self._is_published = 0.0, False, False
        self._checkpoint: Checkpoint | None = None
        self._resumes: list[dict[str, Any]] = []
        self._first_summary: dict[str, Any] = {}

    def run(self, network: Network, *, overwrite: bool, progress: Watcher) -> Result:
        with layout.hold(self._folder):
            layout.choose(self._folder, overwrite=overwrite)
            return self._conduct(network, progress)

    def resume(self, network: Network, earlier: Earlier, progress: Watcher) -> Result:
        """The caller holds the folder."""
        self._checkpoint = earlier.checkpoint
        self._sources.data_read |= earlier.summary.get("data_read", {})
        before = {key: earlier.summary[key] for key in ("device", "versions")}
        self._resumes = [*earlier.summary["resumes"], {"after_round": self._rounds_saved} | before]
        return self._conduct(network, progress)

    @property
    def _rounds_saved(self) -> int:
        return self._checkpoint.rounds if self._checkpoint else 0

    def _conduct(self, network: Network, progress: Watcher) -> Result:
        self._replayed = isinstance(network, RecordedEngine)
        self._startup_s = time.perf_counter() - self._started
        try:
            with older_objects_frozen(), layout.draft_in(self._folder) as draft:
                self._record(network, draft, progress or (lambda _: None))
        except OSError as error:
            raise RunError(f"{self._folder}: could not write the results: {error}") from error
        finally:
            if self._is_published:
                write_run_report(self._folder)
        return Result(self._folder)

    def _record(self, network: Network, draft: Path, progress: Callable[[Progress], None]) -> None:
        files = contextlib.ExitStack()
        supply = supply_of(self._scenario, self._world, network)
        recorder = Recorder(draft, files, self._world, self._hosts.outfit.workload, supply)
        ending = {"status": "interrupted"}
        try:
            with files:
                recorder.take_off()
                files.callback(recorder.close_contacts)
                self._simulate(network, supply, recorder, progress)
            layout.make_durable(self._folder)
            ending = {"status": "complete"}
        except Exception as error:
            ending = {"status": "failed", "error": str(error)}
            raise
        finally:
            if self._is_published:
                layout.write_summary(self._folder, self._summary(recorder, ending))
        (self._folder / layout.CHECKPOINT).unlink(missing_ok=True)

    def _simulate(
        self,
        network: Network,
        supply: Supply,
        recorder: Recorder,
        progress: Callable[[Progress], None],
    ) -> None:
        trainers, settings = self._hosts.trainers, self._scenario.run
        rounds = self._scenario.gossip.rounds
        backlog = trainers and Backlog(
            trainers,
            self._folder / layout.CHECKPOINT,
            self._checkpoint,
            rounds=rounds,
            checkpoint_s=settings.checkpoint_s,
            hang_timeout_s=settings.hang_timeout_s,
        )
        scored = backlog.scored if backlog else []

        def on_round(closed: RoundLog) -> None:
            recorder.round(closed)
            if backlog:
                backlog.submit(recorder.digest.hexdigest(), closed.number)
            elif isinstance(closed, Round):
                scored.append(Scores(closed.number, score(closed, evaluated=False)))

        def on_pause() -> None:
            assert backlog
            backlog.submit(recorder.digest.hexdigest())
            backlog.catch_up()

        def report() -> None:
            done = recorder.rounds_done
            if self._sources.catch_up() and self._is_published:
                layout.write_summary(self._folder, self._first_summary | self._data_read())
            if not self._is_published and done >= self._rounds_saved:
                self._publish(recorder)
            if self._is_published:
                now_s = to_s(recorder.now_ns)
                progress(Progress(self._folder, now_s, done, rounds, recorder.accuracy_mean))

        def take_scores(rounds_behind: int) -> None:
            if backlog:
                backlog.catch_up(rounds_behind)
            while scored:
                recorder.scores(scored.pop(0))
                report()

        try:
            report()
            crew = supply.carrying(self._hosts.crew(on_round, on_pause))
            for tick in ticks(network, crew, self._world.plan.duration_ns, recorder.digest):
                recorder.tick(tick)
                take_scores(MAX_ROUNDS_BEHIND)
                report()
            self._finished = network.finish()
            while rounds_left := rounds - recorder.rounds_done:
                take_scores(rounds_left - 1)
            if backlog:
                backlog.stop()
                self._save_models()
        except BaseException:
            if backlog:
                self._keep_what_is_finished(backlog, recorder)
            raise
        finally:
            if backlog:
                backlog.close()

    def _publish(self, recorder: Recorder) -> None:
        draft = self._folder / layout.DRAFT
        (draft / layout.SCENARIO).write_text(self._as_written.to_toml(), encoding="utf-8")
        # It says "interrupted" until we know better, which stays true after a kill -9.
        self._first_summary = self._summary(recorder, {"status": "interrupted"})
        layout.write_summary(draft, self._first_summary)
        layout.publish(draft, self._folder, is_resumed=bool(self._resumes))
        self._is_published = True
        recorder.move_to(self._folder)

    def _keep_what_is_finished(self, backlog: Backlog, recorder: Recorder) -> None:
        backlog.stop()
        if not self._is_published:
            return
        # What stopped the run may stop this too, and is the error to report.
        with contextlib.suppress(OSError, RunError, InputError):
            while backlog.scored:
                recorder.scores(backlog.scored.pop(0))
            backlog.checkpoint()
            self._save_models()

    def _save_models(self) -> None:
        assert self._hosts.trainers
        layout.write_models(self._folder, self._hosts.trainers.model_files())

    def _data_read(self) -> dict[str, dict[str, str]]:
        self._sources.catch_up()
        return {"data_read": self._sources.data_read}

    def _summary(self, recorder: Recorder, ending: dict[str, str]) -> dict[str, Any]:
        scenario, outfit = self._scenario, self._hosts.outfit
        is_open = ending["status"] != "complete"
        return {
            "format_version": layout.FORMAT_VERSION,
            **ending,
            "engine": scenario.network.engine,
            "network_only": self._hosts.trainers is None,
            "device": outfit.device,
            "versions": self._versions | self._finished.versions,
            "not_batched": outfit.why_not_batched,
            "replayed": self._replayed,
            "resumes": self._resumes,
            "world_digest": self._as_written.world_plan().digest(),
            "inputs": self._sources.contents | (inputs.settings_of(scenario) if is_open else {}),
            **(self._data_read() if is_open else {}),
            "uavs": scenario.uavs,
            "model_bytes": outfit.workload.model_bytes,
            **recorder.totals(),
            **self._finished.counters,
            "figures": {name: one._asdict() for name, one in figures_of(scenario).items()},
            "wall_s": round(time.perf_counter() - self._started, 4),
            "startup_s": round(self._startup_s, 4),
            "network_cpu_s": round(self._finished.cpu_s, 4),
        }
