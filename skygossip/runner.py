"""Runs a scenario: starts both sides, turns the clock, and leaves a run folder however it ends."""

import contextlib
import gc
import importlib.metadata
import os
import platform
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bridge.errors import RunError
from bridge.messages import Finished, Network
from bridge.units import to_s
from gl_agent.backlog import MAX_ROUNDS_BEHIND, Backlog, score
from gl_agent.host import Round
from gl_agent.kit import Kit
from gl_agent.learner.workload import describe
from gl_agent.tasks import Version
from ns3_scenarios.energy.supply import Supply
from ns3_scenarios.launch import launch
from ns3_scenarios.recorded import RecordedEngine
from ns3_scenarios.world import World
from skygossip import folder as layout
from skygossip.recorder import Recorder
from skygossip.report import write_run_report
from skygossip.result import Result
from skygossip.scenario import Scenario
from skygossip.simulation import figures_of, kit_of, mission_of, play, supply_of

if TYPE_CHECKING:
    from gl_agent.learner.learner import Learner


class Progress(NamedTuple):
    folder: Path
    simulated_s: float
    rounds_done: int
    rounds: int
    accuracy_mean: float | None


def run(
    scenario: Scenario | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    network_only: bool = False,
    overwrite: bool = False,
    progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Runs a scenario, preset or file into `out`, or a new folder under runs/.

    Raises `InputError` before anything is written, or `RunError` with the finished rounds kept.
    """
    started = time.perf_counter()
    folder = layout.choose(out, overwrite=overwrite)
    if not isinstance(scenario, Scenario):
        scenario = Scenario.load(scenario)
    scenario = scenario.with_paths_from(Path.cwd())
    world = World(scenario.world_plan(str(folder.absolute() / layout.PCAP)))
    kit = kit_of(scenario, world)
    hang_timeout_s = scenario.run.hang_timeout_s
    with launch(world, beside_learner=not network_only, hang_timeout_s=hang_timeout_s) as network:
        cores_taken = int(scenario.network.engine == "ns3")
        learner = None if network_only else open_learner(scenario, cores_taken=cores_taken)
        session = Session(scenario, kit, world, learner, folder, started)
        return session.run(network(), overwrite=overwrite, progress=progress)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_learner(scenario: Scenario, *, cores_taken: int = 0) -> "Learner":
    from gl_agent.learner.learner import Learner

    return Learner(
        scenario.train,
        seed=scenario.seed,
        uavs=scenario.uavs,
        rounds=scenario.gossip.rounds,
        spare_cores=max(1, usable_cores() - cores_taken),
        pooled=scenario.gossip.pools_data,
    )


@contextlib.contextmanager
def _older_objects_frozen() -> Iterator[None]:
    """Each full garbage collection would walk all of PyTorch's objects, with every thread held."""
    if gc.get_freeze_count():  # A sweep's worker has seen to it.
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


class Session:
    """One run, from the claim of its folder to its summary. With no learner, no tensors."""

    def __init__(
        self,
        scenario: Scenario,
        kit: Kit,
        world: World,
        learner: "Learner | None",
        folder: Path,
        started: float,
        as_written: Scenario | None = None,
    ) -> None:
        """`as_written` is recorded in place of a scenario whose files are copies of the user's."""
        self._as_written = as_written or scenario
        self._scenario, self._world, self._learner = scenario, world, learner
        self._folder, self._started = folder, started
        self.workload = (
            learner.workload
            if learner
            else describe(scenario.train, seed=scenario.seed, uavs=scenario.uavs)
        )
        self.mission = mission_of(scenario, self.workload, kit)
        packages = ("skygossip", "numpy", *(["torch"] if learner else []))
        self._versions = {"python": platform.python_version()} | {
            name: importlib.metadata.version(name) for name in packages
        }
        self._finished = Finished(versions={}, counters={}, cpu_s=0.0)
        self._startup_s, self._replayed = 0.0, False

    def run(
        self, network: Network, *, overwrite: bool, progress: Callable[[Progress], None] | None
    ) -> Result:
        self._replayed = isinstance(network, RecordedEngine)
        with layout.claim(self._folder, self._as_written.to_toml(), overwrite=overwrite):
            self._startup_s = time.perf_counter() - self._started
            try:
                self._record(network, progress or (lambda _: None))
            except OSError as error:
                raise RunError(f"{self._folder}: could not write the results: {error}") from error
            finally:
                write_run_report(self._folder)
        return Result(self._folder)

    def _record(self, network: Network, progress: Callable[[Progress], None]) -> None:
        files = contextlib.ExitStack()
        supply = supply_of(self._scenario, self._world, network)
        recorder = Recorder(self._folder, files, self._world, self.mission, supply)
        # It says "interrupted" until we know better, which stays true after a kill -9.
        ending = {"status": "interrupted"}
        try:
            with files, _older_objects_frozen():
                self._write_summary(recorder, ending)
                recorder.take_off()
                files.callback(recorder.close_contacts)
                self._simulate(network, supply, recorder, progress)
            ending = {"status": "complete"}
        except Exception as error:
            ending = {"status": "failed", "error": str(error)}
            raise
        finally:
            self._write_summary(recorder, ending)

    def _simulate(
        self,
        network: Network,
        supply: Supply,
        recorder: Recorder,
        progress: Callable[[Progress], None],
    ) -> None:
        scenario, learner = self._scenario, self._learner

        def report() -> None:
            rounds = recorder.rounds_done, scenario.gossip.rounds
            progress(Progress(self._folder, to_s(recorder.now_ns), *rounds, recorder.accuracy_mean))

        def on_round(closed: Round) -> None:
            recorder.round(closed)
            if backlog:
                evaluate = scenario.train.evaluates(closed.number, scenario.gossip.rounds)
                backlog.submit(closed, evaluate=evaluate)
            else:
                scored.append(score(closed, evaluated=False))

        def record_scores() -> None:
            while scored:
                recorder.scores(scored.pop(0))
                report()

        backlog = Backlog(learner, scenario.run.hang_timeout_s) if learner else None
        scored = backlog.scored if backlog else []
        try:
            report()
            execute = backlog.execute if backlog else None
            for tick in play(self.mission, network, supply, on_round, execute):
                recorder.tick(tick)
                if backlog:
                    backlog.catch_up(MAX_ROUNDS_BEHIND)
                record_scores()
                report()
            self._finished = network.finish()
            while backlog and (rounds_left := scenario.gossip.rounds - recorder.rounds_done):
                backlog.catch_up(rounds_left - 1)
                record_scores()
        finally:
            if learner and backlog:
                backlog.stop()
                while scored:
                    recorder.scores(scored.pop(0))
                try:
                    self._save(learner, backlog.models)
                except KeyboardInterrupt:  # It came too late to save any time.
                    self._save(learner, backlog.models)
                    raise

    def _save(self, learner: "Learner", models: list[Version]) -> None:
        (self._folder / layout.MODELS).mkdir(exist_ok=True)
        for uav, model in enumerate(models):
            layout.model_path(self._folder, uav).write_bytes(learner.model_file(model))

    def _write_summary(self, recorder: Recorder, ending: dict[str, str]) -> None:
        scenario, learner = self._scenario, self._learner
        summary: dict[str, Any] = {
            "format_version": layout.FORMAT_VERSION,
            **ending,
            "engine": scenario.network.engine,
            "network_only": learner is None,
            "device": learner.device if learner else None,
            "versions": self._versions | self._finished.versions,
            "not_batched": learner.why_not_batched if learner else None,
            "replayed": self._replayed,
            "world_digest": self._as_written.world_plan().digest(),
            "uavs": scenario.uavs,
            "model_bytes": self.workload.model_bytes,
            **recorder.totals(),
            **self._finished.counters,
            "figures": {name: one._asdict() for name, one in figures_of(scenario).items()},
            "wall_s": round(time.perf_counter() - self._started, 4),
            "startup_s": round(self._startup_s, 4),
            "network_cpu_s": round(self._finished.cpu_s, 4),
        }
        layout.write_summary(self._folder, summary)
