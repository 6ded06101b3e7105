"""Trains again on the network that a run recorded."""

import os
import time
from collections.abc import Callable, Mapping

from bridge.clock import EventDigest
from bridge.errors import InputError
from gl_agent.tasks import Workload
from ns3_scenarios.recorded import RecordedEngine
from ns3_scenarios.world import World
from skygossip import folder as layout
from skygossip import schema
from skygossip.recordings import recording_of
from skygossip.result import Result
from skygossip.runner import open_learner, own_host
from skygossip.scenario import Scenario
from skygossip.session import Progress, Session
from skygossip.simulation import kit_of, mission_of, play, supply_of
from skygossip.sources import Sources

DECIDE_THE_WORLD = ("seed", "uavs", "mobility.", "network.", "outage.", "gossip.round")
REFUSAL = "that would have altered the recorded network. Use `skygossip run`"


def replay(
    recording: str | os.PathLike[str],
    overrides: Mapping[str, object] | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Gives what `run` would with these overrides, or `InputError` if the traffic would differ."""
    started = time.perf_counter()
    original = Result(recording)
    if original.summary["status"] != "complete":
        raise InputError(f"{recording}: only a complete run can be replayed")
    if original.scenario.world_plan().digest() != original.summary["world_digest"]:
        raise InputError(f"{recording}: its {layout.SCENARIO} was edited after the run")
    scenario = Scenario.load(original.folder / layout.SCENARIO, overrides)
    for key in schema.all_values():
        changed = schema.value_at(scenario, key) != schema.value_at(original.scenario, key)
        if changed and key.startswith(DECIDE_THE_WORLD):
            raise InputError(f"{key}: a change to {REFUSAL}.")
    folder = layout.choose(out, overwrite=overwrite)
    if folder.resolve() == original.folder.resolve():
        raise InputError(f"{folder}: a replay can't replace its own recording")
    if scenario.world_plan() != original.scenario.world_plan():
        raise InputError(f"gossip: a change to the ground station, {REFUSAL}.")
    world, sources = World(scenario.world_plan()), Sources(scenario, [folder, original.folder])
    with sources.watched():
        kit, learner = kit_of(scenario, world), open_learner(scenario)
        host = own_host(scenario, kit, learner)
        session = Session(scenario, world, host, sources, folder, started)
        network = rehearsed(original, scenario, world, learner.workload)
        return session.run(network, overwrite=overwrite, progress=progress)


def rehearsed(
    original: Result, scenario: Scenario, world: World, workload: Workload
) -> RecordedEngine:
    """A model's size or training time can alter the traffic too, so the agents are tried first."""
    recording, digest = recording_of(original), EventDigest()
    network = RecordedEngine(recording)
    supply = supply_of(scenario, world, network)
    mission = mission_of(scenario, workload)  # With plug-ins of its own, as they may keep state.
    try:
        for tick in play(mission, network, supply):
            supply.entries.clear()
            digest.add(tick.events)
        network.finish()
    except InputError as difference:
        raise InputError(f"{original.folder}: {difference}. Use `skygossip run`.") from None
    if digest.hexdigest() != original.summary["events_digest"]:
        raise InputError(f"{original.folder}: its contacts or transfers were edited after the run")
    return RecordedEngine(recording)
