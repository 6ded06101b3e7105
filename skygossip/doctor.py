"""Checks what Skygossip needs of this machine, and says how to mend what is missing."""

import shutil
import subprocess
from collections.abc import Callable, Iterator
from typing import NamedTuple

from bridge.errors import RunError
from bridge.messages import Advance
from ns3_scenarios.launch import launch
from ns3_scenarios.ns3_engine import toolchain
from ns3_scenarios.world import World
from skygossip.scenario import Scenario


class Finding(NamedTuple):
    part: str
    works: bool
    required: bool
    detail: str


def _ns3() -> str:
    """Builds the application if need be, and has two UAVs hear each other."""
    version = toolchain.ns3_version()
    pair = {"mobility.model": "static", "mobility.positions_m": [[0, 0, 30], [100, 0, 30]]}
    world = World(Scenario.load("quickstart", pair).world_plan())
    with launch(world) as network:
        if not network().advance(Advance(world.plan.round_ns, [])).events:
            raise RunError("it ran, but carried no beacon. Reinstall the ns3 package.")
    return f"{version}, and it carries beacons"


def _gpu() -> str:
    try:
        import torch
    except ImportError as error:
        raise RunError(f"PyTorch does not load ({error}). Run `pip install torch`.") from error
    if torch.cuda.is_available():
        return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
    remedy = (
        "check that `nvidia-smi` lists it, with a driver for CUDA " + torch.version.cuda
        if torch.version.cuda
        else "install a CUDA build of PyTorch"
    )
    raise RunError(f"none found, so training runs on the CPU. If you have one, {remedy}.")


def _docker() -> str:
    if not shutil.which("docker"):
        raise RunError("not installed. Only runs in containers need it: install Docker Engine.")
    command = ["docker", "version", "--format", "{{.Server.Version}}"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True)
    except subprocess.SubprocessError:
        raise RunError(
            "its engine does not answer. Start it, and add yourself to the docker group."
        ) from None
    plug_in = subprocess.run(["docker", "compose", "version"], capture_output=True, check=False)
    if plug_in.returncode and not shutil.which("docker-compose"):
        raise RunError("its engine answers, but Compose is missing. Install Docker's plug-in.")
    return f"engine {answer.stdout.strip()}, with Compose"


def examine() -> Iterator[Finding]:
    checks: list[tuple[str, Callable[[], str], bool]] = [
        ("compiler", toolchain.compiler, not toolchain.prebuilt()),
        ("ns-3", _ns3, True),
        ("GPU", _gpu, False),
        ("Docker", _docker, False),
    ]
    for part, check, required in checks:
        try:
            yield Finding(part, True, required, check())
        except RunError as error:
            yield Finding(part, False, required, str(error))
