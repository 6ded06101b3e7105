"""Real containers on a real engine. Without one, every test fails."""

import subprocess

import pytest

from tests.docker.support import ROOT


@pytest.fixture(scope="session", autouse=True)
def images():
    subprocess.run(["make", "docker-images", "GPU=0"], cwd=ROOT, check=True)
