"""Builds the C++ application and cppyy's precompiled header, once for all runs."""

import hashlib
import importlib.metadata
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from bridge.cache import cache_folder
from bridge.errors import RunError

NATIVE = Path(__file__).parent / "native"
MODULES = ("core", "network", "mobility", "propagation", "wifi")
LIBRARY = "libskygossip.so"
HEADER = "bindings.pch"
# The wheel was built with these, and they change the layout of its classes.
DEFINES = ("-DNS3_LOG_ENABLE", "-DNS3_ASSERT_ENABLE")
# cppyy's default is -march=native, which a cache shared between machines can't have.
CLING_ENVIRONMENT = {"EXTRA_CLING_ARGS": " ".join(("-O0", *DEFINES)), "STDCXX": "20"}


def has_wheel_for_this_platform() -> bool:
    return sys.platform == "linux" and platform.machine() == "x86_64"


def ns3_version() -> str:
    try:
        return importlib.metadata.version("ns3")
    except importlib.metadata.PackageNotFoundError:
        remedy = (
            "Run `pip install ns3==3.44.post0`"
            if has_wheel_for_this_platform()
            else "It has wheels for Linux x86-64 only. Run there"
        )
        raise RunError(
            f'the ns3 package is not installed. {remedy}, or set network.engine = "flow".'
        ) from None


def compiler() -> str:
    name = os.environ.get("CXX", "g++")
    if path := shutil.which(name):
        return path
    raise RunError(
        f"the C++ compiler {name!r} was not found. Install it (`apt install g++`), "
        'name another in CXX, or set network.engine = "flow".'
    )


def ns3_folder() -> Path:
    return Path(str(importlib.metadata.distribution("ns3").locate_file("ns3")))


def library_name(module: str) -> str:
    return f"ns{ns3_version().partition('.post')[0]}-{module}"


def compile_command(source: Path, output: Path, modules: Sequence[str], *flags: str) -> list[str]:
    """How to compile a file against the wheel."""
    libraries = ns3_folder() / "lib64"
    return [
        *(compiler(), "-std=c++20", "-O2", *DEFINES, *flags, str(source), "-o", str(output)),
        *(f"-I{ns3_folder() / 'include'}", f"-L{libraries}", "-Xlinker", f"-rpath={libraries}"),
        *(f"-l{library_name(module)}" for module in modules),
    ]


def _source_digest() -> str:
    digest = hashlib.sha256(ns3_version().encode())
    for path in [*sorted(NATIVE.iterdir()), Path(__file__)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def prebuild(root: str) -> None:
    """For an image, which names `root` in SKYGOSSIP_PREBUILT and then needs no compiler."""
    folder = Path(root, _source_digest())
    folder.mkdir()
    _compile_into(folder)


def prebuilt() -> Path | None:
    """What `prebuild` made, if it was made from this very source."""
    root = os.environ.get("SKYGOSSIP_PREBUILT")
    return folder if root and (folder := Path(root, _source_digest())).exists() else None


def build_folder() -> Path:
    """Named after everything that the build depends on."""
    identity = subprocess.run([compiler(), "--version"], capture_output=True, check=False).stdout
    # The precompiled header refers to headers by path and checks their times.
    headers = [*sorted(NATIVE.iterdir()), ns3_folder() / "include/ns3/simulator.h"]
    stamps = [(str(path), path.stat().st_mtime_ns) for path in headers]
    digest = hashlib.sha256(repr((_source_digest(), compiler(), identity, stamps)).encode())
    return cache_folder("ns3") / digest.hexdigest()[:16]


def build() -> Path:
    """The folder with `LIBRARY` and `HEADER`. It appears whole or not at all."""
    folder = prebuilt() or build_folder()
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                draft = Path(scratch, "draft")
                draft.mkdir()
                _compile_into(draft)
                draft.rename(folder)
    return folder


def _compile_into(folder: Path) -> None:
    backend = Path(str(importlib.metadata.distribution("cppyy-cling").locate_file("cppyy_backend")))
    precompile = [
        *(sys.executable, str(backend / "etc/dictpch/makepch.py"), str(folder / HEADER)),
        *(f"-I{backend / 'include'}", f"-I{ns3_folder() / 'include'}", *DEFINES),
        str(NATIVE / "bindings.h"),
    ]
    link = compile_command(NATIVE / "swarm.cc", folder / LIBRARY, MODULES, "-shared", "-fPIC")
    jobs = [
        subprocess.Popen(
            command,
            cwd=backend,
            env=os.environ | CLING_ENVIRONMENT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for command in (link, precompile)
    ]
    outputs = [job.communicate()[0] for job in jobs]
    for job, output in zip(jobs, outputs, strict=True):
        if job.returncode:
            raise RunError(
                "the ns-3 application did not compile. It needs C++20 (g++ 11 or later).\n"
                + output[:4000]
            )
