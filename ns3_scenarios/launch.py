"""Opens the engine that a plan asks for, here or in a process of its own."""

import contextlib
import os
from collections.abc import Callable, Iterator

from bridge.messages import Network
from bridge.remote import spawn
from ns3_scenarios.settings import WorldPlan
from ns3_scenarios.world import World


def open_engine(world: World) -> Network:
    match world.plan.network.engine:
        case "ns3":
            from ns3_scenarios.ns3_engine.engine import Ns3Engine

            return Ns3Engine(world)
        case "flow":
            from ns3_scenarios.flow.engine import FlowEngine

            return FlowEngine(world)
        case "ideal":
            from ns3_scenarios.ideal import IdealEngine

            return IdealEngine(world)


def has_own_process(plan: WorldPlan, *, beside_learner: bool) -> bool:
    """ns-3 can abort, and runs once per process. flow would share the learner's interpreter."""
    can_overlap = beside_learner and os.name == "posix"  # The bridge needs Unix sockets.
    return plan.network.engine == "ns3" or (plan.network.engine == "flow" and can_overlap)


def require_engine(plan: WorldPlan) -> None:
    """Says what to install, if anything is missing."""
    if plan.network.engine == "ns3":
        from ns3_scenarios.ns3_engine import toolchain

        toolchain.ns3_version()
        _ = toolchain.prebuilt() or toolchain.compiler()


@contextlib.contextmanager
def launch(
    world: World, *, beside_learner: bool = False, hang_timeout_s: float = 60
) -> Iterator[Callable[[], Network]]:
    """Starts the engine, and gives a function that waits until it is ready."""
    plan = world.plan
    require_engine(plan)
    if not has_own_process(plan, beside_learner=beside_learner):
        yield lambda: open_engine(world)
        return
    name = "ns-3" if plan.network.engine == "ns3" else plan.network.engine
    with spawn(f"{name} network", "ns3_scenarios", hang_timeout_s) as remote:
        remote.start(plan.model_dump(exclude_none=True))
        _ = world.flights  # Bad input is refused here, and is no failure of the child.
        yield remote.when_started
