import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.helpers import eventually

ROOT = Path(__file__).parents[2]


def docker(*arguments):
    return subprocess.check_output(["docker", *map(str, arguments)], text=True, timeout=600)


class Make:
    """`make TARGET`, in a process group of its own as under a terminal. It must leave nothing."""

    def __init__(self, target, **variables):
        self.out = Path(variables["OUT"])
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            ["make", target, *(f"{name}={value}" for name, value in variables.items())],
            cwd=ROOT,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            # A job in the background would pass on that it ignores Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.press_ctrl_c()
            self.process.wait(120)
        with self._log:
            print(self.said[-1500:])
            for project in self._projects():
                for listing in ("container ls --all", "network ls", "volume ls"):
                    assert not docker(*listing.split(), "--quiet", f"--filter=name={project}")

    def _projects(self):
        return re.findall(r"containers as (skygossip-[-\d]+)", self.said)

    @property
    def said(self):
        return Path(self._log.name).read_text("utf-8", "replace")

    def until_it_says(self, words):
        eventually(lambda: words in self.said or self.process.poll() is not None, 600)
        assert words in self.said

    def press_ctrl_c(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGINT)

    def containers(self):
        """As `docker inspect` has them, by service."""
        label = "com.docker.compose"
        (project,) = self._projects()
        ids = docker("ps", "--quiet", f"--filter=label={label}.project={project}").split()
        found = json.loads(docker("inspect", *ids))
        return {one["Config"]["Labels"][f"{label}.service"]: one for one in found}


def make(target, **variables):
    """Its exit status, and all that it printed."""
    with Make(target, **variables) as running:
        return running.process.wait(1200), running.said
