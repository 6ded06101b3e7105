import contextlib
import io
import subprocess
import sys
import time
from unittest import mock

import pytest

from skygossip.cli import main

NS3 = pytest.param("ns3", marks=pytest.mark.ns3)
RADIO_ENGINES = [NS3, "flow"]
ENGINES = [*RADIO_ENGINES, "ideal"]
COMMAND = [sys.executable, "-m", "skygossip"]


def cli(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def cli_here(*arguments, cwd="."):
    """The same in this process, which is spared seconds of imports."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with (
        contextlib.chdir(cwd),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch("sys.argv", ["skygossip", *map(str, arguments)]),
        mock.patch.multiple("skygossip.cli", ENDINGS=[], gc=mock.DEFAULT),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    printed = out.buffer.getvalue().decode()
    return subprocess.CompletedProcess(arguments, ending.value.code, printed, err.getvalue())


def sets(changes):
    return [f"--set={key}={value}" for key, value in changes.items()]


def model_files(result):
    files = {path.name: path.read_bytes() for path in (result.folder / "models").iterdir()}
    assert len(files) == result.scenario.uavs
    return files


def eventually(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value
