"""Trains again on the network that a run recorded."""

import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from bridge.errors import InputError
from skygossip import folder as layout
from skygossip import schema
from skygossip.result import Result
from skygossip.runner import open_learner, own_host
from skygossip.scenario import Scenario
from skygossip.sources import Sources

if TYPE_CHECKING:
    from skygossip.session import Watcher

DECIDE_THE_WORLD = ("seed", "uavs", "mobility.", "network.", "outage.", "gossip.round")
REFUSAL = "that would have altered the recorded network. Use `skygossip run`"


def replay(
    recording: str | os.PathLike[str],
    overrides: Mapping[str, object] | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    progress: "Watcher" = None,
) -> Result:
    """Gives what `run` would with these overrides, or `InputError` if the traffic would differ."""
    started = time.perf_counter()
    original = Result(recording)
    if original.summary["status"] != "complete":
        raise InputError(f"{recording}: only a complete run can be replayed")
    scenario = Scenario.load(original.folder / layout.SCENARIO, overrides)
    for key in schema.all_values():
        changed = schema.value_at(scenario, key) != schema.value_at(original.scenario, key)
        if changed and key.startswith(DECIDE_THE_WORLD):
            raise InputError(f"{key}: a change to {REFUSAL}.")
    folder = layout.choose(out, overwrite=overwrite)
    if folder.resolve() == original.folder.resolve():
        raise InputError(f"{folder}: a replay can't replace its own recording")
    if original.scenario.world_plan().digest() != original.summary["world_digest"]:
        raise InputError(f"{recording}: its {layout.SCENARIO} was edited after the run")
    if scenario.world_plan() != original.scenario.world_plan():
        raise InputError(f"gossip: a change to the ground station, {REFUSAL}.")
    # A refusal is spared these.
    from ns3_scenarios.world import World
    from skygossip.recordings import rehearsed
    from skygossip.session import Session
    from skygossip.simulation import kit_of

    world, sources = World(scenario.world_plan()), Sources(scenario, [folder, original.folder])
    with sources.watched():
        kit, learner = kit_of(scenario, world), open_learner(scenario)
        host = own_host(scenario, kit, learner)
        session = Session(scenario, world, host, sources, folder, started)
        network = rehearsed(original, scenario, world, learner.workload)
        return session.run(network, overwrite=overwrite, progress=progress)
