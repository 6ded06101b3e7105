"""CUDA against the CPU over a few steps, on generated data."""

import pytest
import torch

import skygossip
from tests.deployment.support import (
    CASES,
    assert_equal_but_for_rounding,
    assert_identical,
    scenario_of,
)
from tests.deployment.test_resume import interrupted
from tests.learner import shapes
from tests.learner.support import blobs, flat, gossip, initial, learner_for
from tests.learner.test_recording import assert_recorded_alike

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]


def movement(device, data, **train):
    """How two rounds change each UAV's weights, and the accuracies after them."""
    learner = learner_for(device=device, dataset=data, partition="iid", lr=0.001, **train)
    assert learner.device.startswith(device)
    start, models = flat(learner, initial(learner)[0]), gossip(learner, 2)
    moved = torch.stack([flat(learner, model) - start for model in models])
    return moved, [model.accuracy for model in models]


def distance(got, wanted):
    return (got - wanted).norm() / wanted.norm()


@pytest.mark.parametrize("batched", [True, False])
@pytest.mark.parametrize("model", ["logistic", "mlp", "lenet", "resnet18"])
def test_cuda_agrees_with_the_cpu_and_with_itself(tmp_path, model, batched):
    data = blobs(tmp_path, (3, 32, 32), train=126, test=100)
    train = {"model": model, "batched": batched, "local_epochs": 1, "momentum": 0.5}
    (cpu, cpu_accuracies), (cuda, accuracies) = (
        movement(d, data, **train) for d in ("cpu", "cuda")
    )
    assert distance(cuda, cpu) < 0.01
    assert accuracies == pytest.approx(cpu_accuracies, abs=0.05)
    assert torch.equal(cuda, movement("cuda", data, **train)[0])


@pytest.mark.parametrize("model", ["mlp", f"{shapes.__file__}:Residual"])
def test_mixed_precision_stays_near_float32(tmp_path, model):
    data, train = blobs(tmp_path, train=250), {"model": model, "batch_size": 8}
    default, _ = movement("cuda", data, **train)
    assert 0 < distance(movement("cuda", data, **train, mixed_precision=True)[0], default) < 0.2


@pytest.mark.parametrize(
    ("model", "train", "repeated_by"),
    [
        ("Base", {"momentum": 0.5, "weight_decay": 0.01}, "replay"),
        ("Base", {"uavs": 1, "lr_schedule": "cosine"}, "replay"),
        ("Residual", {}, "replay"),
        ("Residual", {"mixed_precision": True}, "replay"),
        ("Drops", {}, "repeat"),
    ],
)
def test_recordings_and_graphs_change_no_bit(tmp_path, model, train, repeated_by):
    """A capture fails if a step waits for the GPU, so this also shows that none does."""
    data, model = blobs(tmp_path, train=150), f"{shapes.__file__}:{model}"
    repeats = assert_recorded_alike(
        device="cuda", cuda_graphs=True, model=model, dataset=data, **train
    )
    assert repeated_by in {repeat.__name__ for repeat in repeats}


def test_dropout_repeats(tmp_path):
    data, model = blobs(tmp_path), f"{shapes.__file__}:Drops"
    assert torch.equal(*(movement("cuda", data, model=model)[0] for _ in range(2)))


@pytest.mark.parametrize("case", CASES)
def test_a_whole_run_agrees_with_the_cpu_and_resumes_to_the_bit(tmp_path, case):
    on_cpu, on_gpu = (
        scenario_of(case, tmp_path, **{"train.device": device, "gossip.rounds": 8})
        for device in ("cpu", "cuda")
    )
    whole = skygossip.run(on_gpu, tmp_path / "whole")
    assert whole.summary["device"] == "cuda:0"
    assert_identical(skygossip.resume(interrupted(on_gpu, tmp_path / "cut")), whole)
    assert_equal_but_for_rounding(whole, skygossip.run(on_cpu, tmp_path / "cpu"))
