"""The CURVE keys with which the network and the agents' hosts know each other."""

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import platformdirs
import zmq
from filelock import FileLock

from bridge.errors import InputError

Side = Literal["network", "agents"]
Z85Key = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-zA-Z.:+=^!/*?&<>()\[\]{}@%$#-]{40}$")]


class Keys(msgspec.Struct, frozen=True):
    """Of one side, which never holds the other's secret."""

    public: Z85Key
    secret: Z85Key
    peer: Z85Key


def make_keys(folder: Path) -> None:
    """Writes network.keys and agents.keys, for their owner's eyes only."""
    network, agents = ([key.decode() for key in zmq.curve_keypair()] for _ in range(2))
    files = {"network.keys": (*network, agents[0]), "agents.keys": (*agents, network[0])}
    try:
        if any((folder / name).exists() for name in files):
            raise InputError(f"{folder}: keys are there already. Choose another folder.")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, keys in files.items():
            descriptor = os.open(folder / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with os.fdopen(descriptor, "wb") as file:
                file.write(msgspec.json.encode(Keys(*keys)))
    except OSError as error:
        raise InputError(f"{folder}: can't hold the keys: {error}") from None


def read_keys(folder: Path | None, side: Side, *, may_make: bool) -> Keys:
    """Without a folder, the user's own. If allowed, those are made on first use."""
    if folder is None:
        home = platformdirs.user_config_path("skygossip", ensure_exists=True)
        folder = home / "keys"
        with FileLock(home / "keys.lock"):
            if may_make and not folder.exists():
                make_keys(folder)
    path = folder / f"{side}.keys"
    try:
        if os.name == "posix" and path.stat().st_mode & 0o077:
            raise InputError(f"{path}: other users can read it. Run `chmod 600` on it.")
        return msgspec.json.decode(path.read_bytes(), type=Keys)
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Copy it from the host on which `skygossip serve network` "
            "or `skygossip serve keys` made it."
        ) from None
    except msgspec.DecodeError:
        raise InputError(f"{path}: this is no key file of `skygossip serve keys`") from None
