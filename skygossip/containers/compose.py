"""The Compose file of a run: one network container, and the agents in one or more."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from bridge.cache import cache_folder
from bridge.errors import InputError
from gl_agent.learner.data.public import STORED
from skygossip import folder as layout
from skygossip import schema
from skygossip.containers.mounts import mounts_of
from skygossip.inputs import CODE_KEYS, DATA_KEYS
from skygossip.loading import find
from skygossip.options import overrides
from skygossip.paths import in_full
from skygossip.presets import PRESETS
from skygossip.scenario import Scenario

PORT = 5795
MAX_HOSTS = 1000  # A Linux bridge has 1,023 ports.
# As docker/Dockerfile makes them.
CACHE, KEYS = "/var/lib/skygossip/cache", "/var/lib/skygossip/keys"

Table = dict[str, Any]


@dataclass(frozen=True)
class Deployment:
    """Where a run happens. Nothing here changes its events."""

    out: Path | None
    resume: bool
    hosts: str
    gpu: bool
    also_mounted: Sequence[Path]
    network_image: str
    agents_image: str


def compose_file(source: str, changes: list[str], deployment: Deployment) -> str:
    """Also makes the folders that are written to, which Docker would make as root's."""
    out = _run_folder(deployment)
    if deployment.resume:
        source = str(out / layout.SCENARIO)
    scenario = Scenario.load(source, overrides(changes))
    hosts = split(scenario, deployment.hosts)
    if scenario.train.device.startswith("cuda") and not deployment.gpu:
        raise InputError("train.device: a container has a GPU only with --gpu (make: GPU=1).")

    files = [_absolute(path) for path in deployment.also_mounted]
    for path in files:
        if not path.exists():
            raise InputError(f"--mount: there is no {path}.")
    if source.lower() not in PRESETS:
        file = find(source, PRESETS)
        source = str(file.parent.resolve() / file.name)
        files.append(Path(source))
    named = [source, *(f"--set={change}" for change in (*changes, *_paths(scenario, source)))]
    inputs = [_bind(path, read_only=True) for path in mounts_of(scenario, files)]

    network = _service(deployment.network_image, "network")
    network["platform"] = "linux/amd64"  # ns3 has no other wheel.
    network["command"] += [*named, "--resume"] if deployment.resume else named
    network["command"] += [f"--out={out}", f"--listen=0.0.0.0:{PORT}"]
    network["volumes"] = [
        *(mount for mount in inputs if not Path(mount["source"]).is_relative_to(out)),
        _bind(_made(out)),
        *(f"{side}-keys:{KEYS}/{side}" for side in ("network", "agents")),
    ]
    services = {"network": network}
    for name, uavs in hosts.items():
        agents = services[name] = _service(deployment.agents_image, "agents")
        agents["command"] += [*named, f"--connect=network:{PORT}", f"--uavs={uavs}"]
        agents["command"] += [f"--name={name}"]
        agents["volumes"] = [*inputs, f"agents-keys:{KEYS}/agents:ro"]
        if scenario.train.dataset in STORED and not scenario.train.data_dir:
            agents["networks"].append("downloads")
            agents["volumes"].append(_bind(_made(cache_folder("data")), at=f"{CACHE}/data"))
        if deployment.gpu:
            gpus = {"driver": "nvidia", "count": "all", "capabilities": ["gpu"]}
            agents["deploy"] = {"resources": {"reservations": {"devices": [gpus]}}}
    project = {
        "services": services,
        "networks": {name: {"internal": name == "swarm"} for name in agents["networks"]},
        "volumes": {"network-keys": {}, "agents-keys": {}},
    }
    return str(yaml.safe_dump(_literal(project), sort_keys=False, width=sys.maxsize))


def split(scenario: Scenario, hosts: str) -> dict[str, str]:
    """Each agent host's name and UAVs. `hosts` is their number, or "per-uav"."""
    uavs, most = scenario.uavs, min(scenario.uavs, MAX_HOSTS)
    per_uav = hosts.strip().lower() == "per-uav"
    try:
        count = uavs if per_uav else int(hosts)
    except ValueError:
        count = 0
    if not 1 <= count <= most:
        raise InputError(
            f"--hosts {hosts}: {uavs:,} UAVs can have 1 to {most:,} agent hosts"
            + (", or per-uav." if uavs == most else ".")
        )
    if count > 1 and scenario.gossip.pools_data:
        raise InputError(f"--hosts {hosts}: {scenario.gossip.protocol} needs a single agent host.")
    if per_uav:
        return {f"uav-{uav}": str(uav) for uav in range(uavs)}
    names = [f"agents-{host + 1}" for host in range(count)] if count > 1 else ["agents"]
    return {
        name: f"{uavs * host // count}-{uavs * (host + 1) // count - 1}"
        for host, name in enumerate(names)
    }


def _run_folder(deployment: Deployment) -> Path:
    if not deployment.resume:
        return _absolute(layout.choose(deployment.out, overwrite=False))
    if deployment.out is None or not (_absolute(deployment.out) / layout.SCENARIO).exists():
        raise InputError("--resume needs --out DIR (make: OUT=DIR), the folder of a run.")
    return _absolute(deployment.out)


def _paths(scenario: Scenario, source: str) -> list[str]:
    """Its paths as the host resolves them, since the links on the way are not mounted.

    Traces keep their links, and may be too many for a command line. Only a preset's are given.
    """
    values = {key: schema.value_at(scenario, key) for key in (*DATA_KEYS, *CODE_KEYS)}
    return [
        f"{key}={json.dumps(value, ensure_ascii=False)}"
        for key, value in values.items()
        if (isinstance(value, str) and Path(value).is_absolute())
        or (isinstance(value, tuple) and source.lower() in PRESETS and len(value) == 1)
    ]


def _service(image: str, side: str) -> Table:
    if sys.platform == "win32":
        raise InputError("a container can't have Windows paths. Run this in WSL.")
    return {
        "image": image,
        "entrypoint": ["serve-with-keys"],
        "command": [side],
        "user": f"{os.getuid()}:{os.getgid()}",
        "group_add": [str(group) for group in sorted(set(os.getgroups()))],
        # Where relative paths and ~ start.
        "working_dir": str(Path.cwd()),
        "environment": {"HOME": str(Path.home())},
        "init": True,
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "stop_grace_period": "60s",
        "networks": ["swarm"],
    }


def _bind(path: Path, *, at: str | None = None, read_only: bool = False) -> Table:
    return {"type": "bind", "source": str(path), "target": at or str(path), "read_only": read_only}


def _absolute(path: Path) -> Path:
    return Path(os.path.realpath(in_full(path)))


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: this folder can't be made: {error.strerror}") from None
    return folder


def _literal(value: object) -> object:
    """Compose would take a single $ for a variable."""
    if isinstance(value, dict):
        return {key: _literal(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(_literal, value))
    return value.replace("$", "$$") if isinstance(value, str) else value
