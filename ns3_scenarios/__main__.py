"""The network's process. `skygossip run` starts it with the folder of their socket."""

import gc
import os
import sys
from pathlib import Path
from typing import Any

from bridge.messages import Network
from bridge.server import die_with_parent, serve


def open_network(plan: dict[str, Any]) -> Network:
    # Imported once connected, so that the parent can go on to load its own side.
    from ns3_scenarios.launch import open_engine
    from ns3_scenarios.settings import WorldPlan
    from ns3_scenarios.world import World

    return open_engine(World(WorldPlan.model_validate(plan)))


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The other cores are the learner's.
    gc.set_threshold(100_000)  # Engines make few cycles, and walking a large swarm is slow.
    die_with_parent(Path(sys.argv[1]))
    serve(Path(sys.argv[1]), open_network)
