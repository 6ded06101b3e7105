import socket

import pytest

from bridge.keys import make_keys
from tests.deployment.support import WarmHost


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    make_keys(folder)
    return folder


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="session")
def hosts():
    pair = [WarmHost(), WarmHost()]
    yield pair
    for host in pair:
        with host.process:
            host.process.kill()
