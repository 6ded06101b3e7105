"""Real containers on a real engine. Without one, every test fails."""

import subprocess

import pytest

from tests.docker.support import ROOT, docker


@pytest.fixture(scope="session", autouse=True)
def images():
    subprocess.run(["make", "docker-images", "GPU=0"], cwd=ROOT, check=True)


@pytest.fixture(autouse=True)
def nothing_is_left_behind():
    def held():
        listings = (["container", "ls", "--all"], ["network", "ls"], ["volume", "ls"])
        return [
            set(docker(*one, "--quiet", "--filter=name=skygossip-").split()) for one in listings
        ]

    before = held()
    yield
    assert not any(now - then for now, then in zip(held(), before, strict=True))
