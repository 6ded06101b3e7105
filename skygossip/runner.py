"""Runs a scenario, or the rest of one, with its agents in this process.

The parts of a run are imported as they are needed, so that a refusal comes at once.
"""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from skygossip import folder as layout
from skygossip.result import Result
from skygossip.resuming import Earlier, reopened
from skygossip.scenario import Scenario
from skygossip.sources import Sources

if TYPE_CHECKING:
    from gl_agent.hosts import OwnHost
    from gl_agent.kit import Kit
    from gl_agent.learner.learner import Learner
    from skygossip.session import Watcher


def run(
    scenario: Scenario | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    network_only: bool = False,
    overwrite: bool = False,
    progress: "Watcher" = None,
) -> Result:
    """Runs a scenario, preset or file into `out`, or a new folder under runs/.

    Raises `InputError` before anything is written, or `RunError` with the finished rounds kept.
    """
    folder = layout.choose(out, overwrite=overwrite)
    if not isinstance(scenario, Scenario):
        scenario = Scenario.load(scenario)
    return _run(scenario.with_paths_from(Path.cwd()), folder, network_only, overwrite, progress)


def resume(
    folder: str | os.PathLike[str],
    overrides: Mapping[str, object] | None = None,
    *,
    progress: "Watcher" = None,
) -> Result:
    """Finishes a run that stopped. `overrides` may move its files, or change its device."""
    with reopened(folder, overrides or {}) as (result, scenario, earlier):
        if earlier is None:
            return result
        network_only = result.summary["network_only"]
        return _run(scenario, Path(folder).expanduser(), network_only, False, progress, earlier)


def _run(
    scenario: Scenario,
    folder: Path,
    network_only: bool,
    overwrite: bool,
    progress: "Watcher",
    earlier: Earlier | None = None,
) -> Result:
    from skygossip.simulation import kit_of, world_of

    started, world = time.perf_counter(), world_of(scenario, folder)
    sources, hang_timeout_s = Sources(scenario, [folder]), scenario.run.hang_timeout_s
    with sources.watched():
        kit, learns = kit_of(scenario, world), not network_only
        from ns3_scenarios.launch import launch
        from skygossip.session import Session

        with launch(world, beside_learner=learns, hang_timeout_s=hang_timeout_s) as network:
            cores_taken = int(scenario.network.engine == "ns3")
            learner = open_learner(scenario, cores_taken=cores_taken) if learns else None
            host = own_host(scenario, kit, learner)
            session = Session(scenario, world, host, sources, folder, started)
            if earlier:
                return session.resume(network(), earlier, progress)
            return session.run(network(), overwrite=overwrite, progress=progress)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_learner(
    scenario: Scenario, *, cores_taken: int = 0, hosted: int | None = None
) -> "Learner":
    from gl_agent.learner.learner import Learner

    return Learner(
        scenario.train,
        seed=scenario.seed,
        uavs=scenario.uavs,
        rounds=scenario.gossip.rounds,
        spare_cores=max(1, usable_cores() - cores_taken),
        pooled=scenario.gossip.pools_data,
        hosted=hosted,
    )


def own_host(scenario: Scenario, kit: "Kit", learner: "Learner | None") -> "OwnHost":
    from gl_agent.hosts import OwnHost
    from gl_agent.learner.workload import describe
    from skygossip.simulation import mission_of

    workload = (
        learner.workload
        if learner
        else describe(scenario.train, seed=scenario.seed, uavs=scenario.uavs)
    )
    return OwnHost(mission_of(scenario, workload, kit), learner)
