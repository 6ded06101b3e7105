"""Resumes and split runs with the learners and plug-ins that hold most state."""

import contextlib
import random
import socket
import threading

import pytest
import torch

import skygossip
from bridge.keys import read_keys
from bridge.line import dial
from bridge.switchboard import listen
from bridge.wire import Address
from gl_agent.checkpoint import Checkpoint
from skygossip import InputError, Scenario
from tests.deployment.support import (
    SMALL,
    Network,
    assert_equal_but_for_rounding,
    assert_identical,
    scenario_of,
)
from tests.deployment.test_resume import interrupted
from tests.fuzzing import damaged

LONGER = {"network.engine": "ideal", "gossip.rounds": 14}
MINE = """
import pathlib, numpy, torch
from torch import nn
from skygossip.plugins import Dpsgd

def make(shape, classes):
    layers = nn.Flatten(), nn.Linear(64, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, classes)
    layers[1].bias.data = torch.load(pathlib.Path(__file__).with_name("bias.pt"))
    return nn.Sequential(*layers)

class InFloat32(Dpsgd):
    def header(self):
        return super().header() | {"share": numpy.float32(0.1)}
    def weights(self, messages):
        return [one.header["share"] / 3 for one in messages]
"""


def save_bias(folder, value):
    torch.save(torch.full((8,), value), folder / "bias.pt")


def with_own_code(folder):
    (folder / "mine.py").write_text(MINE)
    save_bias(folder, 0.1)
    changes = {
        "train.model": f"{folder}/mine.py:make",
        "gossip.protocol": f"{folder}/mine.py:InFloat32",
        "train.test_set": "own",
        "train.momentum_at_merge": "keep",
        "train.lr": 0.01,
    }
    return scenario_of("dpsgd", folder, **changes | LONGER)


def convex(_):
    changes = {key: value for key, value in SMALL.items() if not key.startswith("train.")}
    return Scenario.load(
        "quickstart", changes | LONGER | {"train.problem": "svm", "train.momentum": 0.5}
    )


@pytest.mark.parametrize("make", [with_own_code, convex])
def test_a_resume_of_a_resume_and_two_hosts(tmp_path, make, hosts, port, keys):
    scenario, folder = make(tmp_path), tmp_path / "cut"
    whole = skygossip.run(scenario, tmp_path / "whole")
    first = skygossip.load(interrupted(scenario, folder, after_round=1)).summary["rounds"]

    def stop_again(progress):
        if progress.rounds_done > first:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        skygossip.resume(folder, progress=stop_again)
    resumed = skygossip.resume(folder)
    assert first < resumed.summary["resumes"][1]["after_round"]
    assert_identical(resumed, whole)
    for host, uavs in zip(hosts, ("0,2,4", "1,3,5"), strict=True):
        host.join(scenario, port, keys, uavs)
    apart = Network(scenario, tmp_path / "apart", port, keys).result()
    assert [host.outcome() for host in hosts] == ["done", "done"]
    assert_equal_but_for_rounding(apart, whole)


def test_changed_weights_and_damaged_checkpoints_are_refused(tmp_path):
    folder = interrupted(with_own_code(tmp_path), tmp_path / "cut")
    save_bias(tmp_path, 0.2)
    with pytest.raises(InputError, match=r"files of train.model are not the same"):
        skygossip.resume(folder)

    def read(path):
        checkpoint = Checkpoint(path)
        return list(checkpoint.entries()), list(checkpoint.shelf(range(-999, 999)))

    path, dice, refused = folder / "checkpoint.zip", random.Random(1), 0
    sound, expected = path.read_bytes(), read(path)
    for _ in range(150):
        path.write_bytes(damaged(sound, dice))
        try:
            assert read(path) == expected
        except InputError:
            refused += 1
    assert refused > 75


def test_a_host_dials_on_after_a_wrong_answer(port, keys):
    """As from a proxy whose target is not up yet. libzmq alone would never call again."""
    address, is_answered = Address("127.0.0.1", port), threading.Event()

    def network(proxy):
        with proxy, proxy.accept()[0] as caller:
            caller.sendall(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
            with contextlib.suppress(ConnectionResetError):
                while caller.recv(999):
                    pass
        with listen(address, read_keys(keys, "network", may_make=False)):
            is_answered.wait(20)

    thread = threading.Thread(target=network, args=[socket.create_server(address)])
    thread.start()
    try:
        with dial(address, read_keys(keys, "agents", may_make=False), wait_s=15) as line:
            assert line.receive() == b""
    finally:
        is_answered.set()
        thread.join()
