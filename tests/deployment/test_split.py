"""Agents on two hosts, through real sockets, against the plain run."""

import shutil

import pytest

import skygossip
from skygossip.resuming import reopened
from tests.deployment.support import (
    CASES,
    Network,
    assert_equal_but_for_rounding,
    assert_identical,
    scenario_of,
)


@pytest.fixture
def split(hosts, port, keys):
    def run(scenario, folder, shares=("0,3-4", "1-2,5"), **options):
        for host, uavs in zip(hosts, shares, strict=False):
            host.join(scenario, port, keys, uavs)
        try:
            return Network(scenario, folder, port, keys, **options).result()
        finally:
            assert [host.outcome() for host in hosts[: len(shares)]] == ["done"] * len(shares)

    return run


@pytest.mark.parametrize("case", CASES)
def test_two_hosts_give_the_plain_run_and_either_resumes_the_other(tmp_path, split, case):
    scenario = scenario_of(case, tmp_path, **{"run.checkpoint_s": 0})

    def copy_midway(name):
        def watch(progress):
            if progress.rounds_done >= 2 and not (tmp_path / name).exists():
                drafts = shutil.ignore_patterns(".*")
                shutil.copytree(progress.folder, tmp_path / name, ignore=drafts)

        return watch

    plain = skygossip.run(scenario, tmp_path / "plain", progress=copy_midway("plain cut"))
    apart = split(scenario, tmp_path / "apart", progress=copy_midway("apart cut"))
    assert len(plain.merges) > 5
    assert_equal_but_for_rounding(apart, plain)

    shutil.copytree(tmp_path / "apart cut", tmp_path / "for one process")
    assert_equal_but_for_rounding(skygossip.resume(tmp_path / "for one process"), plain)
    for name, check in (("plain", assert_equal_but_for_rounding), ("apart", assert_identical)):
        with reopened(tmp_path / f"{name} cut", {}) as (cut, _, earlier):
            resumed = split(scenario, cut.folder, earlier=earlier)
        assert resumed.summary["resumes"][0]["after_round"] >= 1
        check(skygossip.load(cut.folder), apart)


@pytest.mark.parametrize("case", ["dpsgd", "passed on", "pauses"])
def test_ctrl_c_on_the_network_loses_no_finished_round(tmp_path, split, hosts, port, keys, case):
    scenario = scenario_of(case, tmp_path, **{"gossip.rounds": 10, "network.engine": "ideal"})

    def interrupt(progress):
        if progress.rounds_done >= 2:
            raise KeyboardInterrupt

    for host, uavs in zip(hosts, ("0,3-4", "1-2,5"), strict=True):
        host.join(scenario, port, keys, uavs)
    with pytest.raises(KeyboardInterrupt):
        Network(scenario, tmp_path / "cut", port, keys, progress=interrupt).result()
    assert all("was interrupted" in outcome for outcome in [host.outcome() for host in hosts])
    with reopened(tmp_path / "cut", {}) as (cut, _, earlier):
        assert earlier.checkpoint.rounds == cut.summary["rounds"] < 10 and cut.weights(5)
        split(scenario, cut.folder, earlier=earlier)
    assert_identical(skygossip.load(cut.folder), split(scenario, tmp_path / "whole"))


def test_one_host_gives_the_plain_run_exactly(tmp_path, split):
    scenario = scenario_of(
        "dpsgd", tmp_path, **{"gossip.protocol": "central", "train.init": "shared"}
    )
    apart = split(scenario, tmp_path / "apart", ["0-5"])
    assert_identical(apart, skygossip.run(scenario, tmp_path / "plain"))


def test_a_model_of_many_frames_crosses(tmp_path, split):
    (tmp_path / "wide.py").write_text(
        "from torch.nn import *\n"
        "def make(shape, classes):\n"
        " return Sequential(Flatten(), Linear(64, 9000), BatchNorm1d(9000), Linear(9000, 10))"
    )
    changes = {"train.model": f"{tmp_path}/wide.py:make", "gossip.rounds": 2, "train.lr": 1e-4}
    scenario = scenario_of("dpsgd", tmp_path, **changes)
    apart = split(scenario, tmp_path / "apart")
    assert apart.summary["model_bytes"] > 2 << 20
    assert_equal_but_for_rounding(apart, skygossip.run(scenario, tmp_path / "plain"))
