"""The two sides of a run, each in a process of its own: the network, and a host of agents."""

import contextlib
import importlib.metadata
import logging
import time
from pathlib import Path

from bridge.keys import read_keys
from bridge.line import dial
from bridge.messages import PROTOCOL_VERSION
from bridge.switchboard import listen
from bridge.wire import Address
from gl_agent.split.far_host import FarHost, welcomed
from gl_agent.split.far_hosts import FarHosts
from gl_agent.split.messages import Ending, Hello, ending_by
from gl_agent.split.ranges import parse_ranges
from gl_agent.split.roster import Roster
from ns3_scenarios.launch import launch
from ns3_scenarios.world import World
from skygossip import inputs
from skygossip.result import Result
from skygossip.resuming import Earlier
from skygossip.runner import open_learner
from skygossip.scenario import Scenario
from skygossip.session import Session, Watcher, older_objects_frozen
from skygossip.simulation import kit_of, mission_of, world_of
from skygossip.sources import Sources

log = logging.getLogger(__name__)


def spoken_version() -> str:
    return f"Skygossip {importlib.metadata.version('skygossip')}, protocol {PROTOCOL_VERSION}"


def serve_network(
    scenario: Scenario,
    folder: Path,
    address: Address,
    keys: Path | None,
    wait_s: float,
    *,
    overwrite: bool = False,
    earlier: Earlier | None = None,
    progress: Watcher = None,
) -> Result:
    """Runs the engine, the clock and the ledger, and writes the run's folder. It needs no torch.

    With `earlier`, the caller holds the folder.
    """
    started, sources = time.perf_counter(), Sources(scenario, [folder])
    ours = inputs.settings_of(scenario) | sources.contents
    world, hang_timeout_s = world_of(scenario, folder), scenario.run.hang_timeout_s

    def objection(hello: Hello) -> str | None:
        if changed := inputs.difference(ours, hello.fingerprint):
            return f"its scenario is another: {changed}"
        if scenario.gossip.pools_data and len(hello.uavs) < scenario.uavs:
            return f"{scenario.gossip.protocol} is one learner, so one host must have every UAV"
        return None

    with contextlib.ExitStack() as stack:
        switchboard = stack.enter_context(
            listen(address, read_keys(keys, "network", may_make=True))
        )
        roster = Roster(switchboard, spoken_version(), scenario.uavs, world.plan.uavs, objection)
        log.info("Waiting for the agents on %s", switchboard.address)
        try:
            with launch(world, beside_learner=True, hang_timeout_s=hang_timeout_s) as when_started:
                hosts = FarHosts(roster, roster.muster(wait_s), hang_timeout_s)
                session = Session(scenario, world, hosts, sources, folder, started)
                if earlier:
                    result = session.resume(when_started(), earlier, progress)
                else:
                    result = session.run(when_started(), overwrite=overwrite, progress=progress)
        except BaseException as error:
            roster.dismiss(ending_by(error))
            raise
        roster.dismiss(Ending(None))
        return result


def serve_agents(
    scenario: Scenario,
    address: Address,
    keys: Path | None,
    wait_s: float,
    name: str,
    uavs: str | None,
) -> None:
    """Flies these UAVs' agents, or all, until the run is complete. It writes nothing."""
    own = list(range(scenario.uavs)) if uavs is None else parse_ranges(uavs, scenario.uavs)
    hello = Hello(spoken_version(), name, own, inputs.fingerprint(scenario))
    own_keys = read_keys(keys, "agents", may_make=address.is_loopback)
    log.info("Waiting for the network at %s", address)
    with dial(address, own_keys, wait_s) as line, welcomed(line, hello):
        kit = kit_of(scenario, World(scenario.world_plan()))
        learner = open_learner(scenario, hosted=len(own))
        host = FarHost(line, mission_of(scenario, learner.workload, kit), learner, own)
        log.info("Ready, and training on %s", learner.device)
        with older_objects_frozen():
            host.serve()
