import gc
import importlib
import math
import subprocess
import sys
import threading
import time
import weakref

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.backends import cudnn

from bridge.errors import InputError, RunError
from gl_agent.learner.device import repeatable
from gl_agent.learner.workers import Workers
from gl_agent.tasks import Initialise, Merge, Train, Version
from tests.learner.support import (
    assert_as_textbook,
    blobs,
    flat,
    gossip,
    initial,
    learner_for,
    model_file,
    ring_round,
)

both_paths = pytest.mark.parametrize("batched", [True, False])
DROPOUT = """
def factory(shape, classes):
    return nn.Sequential(
        nn.Flatten(), nn.Linear(math.prod(shape), 700), nn.Dropout(0.3), nn.Linear(700, classes)
    )
"""


def mlp(inputs=64, classes=10):
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, 100), nn.ReLU(), nn.Linear(100, classes))


@both_paths
@pytest.mark.parametrize(
    ("train", "reference"),
    [
        ({}, {}),
        ({"weight_decay": 0.05}, {"weight_decay": 0.05}),
        ({"momentum": 0.9, "weight_decay": 0.01}, {"momentum": 0.9, "weight_decay": 0.01}),
        ({"momentum": 0.9, "momentum_at_merge": "keep"}, {"momentum": 0.9, "keep": True}),
        ({"momentum": 0.9}, {"momentum": 0.9, "weight": 0}),
        ({"init": "independent", "batch_size": 1000}, {"batch": 1000}),
    ],
)
def test_rounds_match_torch_optim(batched, train, reference):
    learner = learner_for(batched=batched, train_samples=300, lr=0.05, **train)
    assert (learner.why_not_batched is None) == batched
    assert_as_textbook(learner, mlp(), [0.05, 0.05], **reference)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ("cosine", [0.1, 0.075, 0.025]),
        ("step", [0.1, 0.1, 0.05]),
        ("1/k", [0.1, 0.05, 0.1 / 3]),
        ("1/sqrt(k)", [0.1, 0.1 / math.sqrt(2), 0.1 / math.sqrt(3)]),
    ],
)
def test_schedules(schedule, rates):
    learner = learner_for(
        rounds=3, train_samples=100, lr_schedule=schedule, lr_step_rounds=2, lr_step_factor=0.5
    )
    assert_as_textbook(learner, mlp(), rates)


def test_large_layers_match_torch_optim(tmp_path):
    learner = learner_for(dataset=blobs(tmp_path, (784,), train=300, test=100), lr=0.01)
    assert_as_textbook(learner, mlp(784, 3), [0.01, 0.01])


@settings(max_examples=15)
@given(st.integers(1, 12), st.integers(1, 90), st.integers(1, 40), st.sampled_from([0.01, 1.0]))
def test_any_shards_and_batches_match_torch_optim(uavs, samples, batch, alpha):
    learner = learner_for(
        uavs=uavs, train_samples=samples, batch_size=batch, alpha=alpha, model="logistic", lr=0.02
    )
    logistic = nn.Sequential(nn.Flatten(), nn.Linear(64, 10))
    assert_as_textbook(learner, logistic, [0.02, 0.02], batch=batch)


@settings(max_examples=15)
@given(st.data())
def test_a_list_of_mixed_chains_equals_its_tasks_one_by_one(data):
    learner = learner_for(train_samples=120, init="independent", lr_schedule="1/k", momentum=0.5)
    uav = st.integers(0, 3)
    script = data.draw(st.lists(st.tuples(uav, st.none() | uav), min_size=1, max_size=25))

    def play(cut_after_each):
        models, counts = [Version() for _ in range(4)], [0] * 4
        tasks = [Initialise(model, uav) for uav, model in enumerate(models)]
        made = []
        for own, peer in script:
            result = Version()
            if peer is None:
                tasks.append(Train(result, own, models[own], counts[own], 1 + counts[own] // 2))
                counts[own] += 1
            else:
                tasks.append(Merge(result, models[own], ((models[peer], 0.5),)))
            models[own] = result
            made.append(result)
            if cut_after_each:
                learner.execute(tasks)
                learner.measure([result], [])
        learner.execute(tasks)
        learner.measure(made, [])
        assert tasks == []
        return made

    for together, alone in zip(play(False), play(True), strict=True):
        torch.testing.assert_close(flat(learner, together), flat(learner, alone))
        assert together.accuracy == pytest.approx(alone.accuracy, abs=0.003)


@given(st.lists(st.floats(0, 1), max_size=3), st.booleans())
@settings(max_examples=30)
def test_merging_is_the_weighted_sum_and_keeps_equal_models_exactly(shares, leave_nothing):
    total = sum(shares)
    if total > 1 or (leave_nothing and total > 0.01):
        shares = [share / total for share in shares]
    learner = learner_for(init="independent", model="logistic")
    own, *others = initial(learner)
    twin, result, same = Version(), Version(), Version()
    learner.execute(
        [
            Initialise(twin, 0),
            Merge(result, own, tuple(zip(others, shares, strict=False))),
            Merge(same, own, tuple((twin, share) for share in shares)),
        ]
    )
    start = flat(learner, own).double()
    moves = (share * (flat(learner, o) - start) for o, share in zip(others, shares, strict=False))
    torch.testing.assert_close(
        flat(learner, result).double(), start + sum(moves), atol=1e-7, rtol=0
    )
    assert torch.equal(flat(learner, same), flat(learner, own))


@pytest.mark.parametrize("shares", [(0.7, 0.7), (-0.1, 0.5), (math.nan, 0.5)])
def test_a_merge_that_is_no_average_is_refused(shares):
    learner = learner_for()
    own, *others = initial(learner)
    with pytest.raises(RunError, match="sum to 1 or less"):
        learner.execute([Merge(Version(), own, tuple(zip(others, shares, strict=False)))])


@both_paths
def test_threads_change_no_bit_and_a_seed_changes_everything(tmp_path, batched):
    def weights(**options):
        learner = learner_for(uavs=9, batched=batched, train_samples=500, batch_size=64, **options)
        return torch.stack([flat(learner, model) for model in gossip(learner, 2)])

    for model in ("lenet", model_file(tmp_path, DROPOUT)):
        one = weights(model=model)
        assert torch.equal(one, weights(model=model, spare_cores=3))
        assert not torch.allclose(one, weights(model=model, seed=2))


def test_merges_of_nothing_change_no_bit():
    learner = learner_for(uavs=6)
    with_merges = gossip(learner, 1, weight=0)
    without = [Version() for _ in with_merges]
    starts = initial(learner)
    learner.execute([Train(without[uav], uav, starts[uav], 0, 1) for uav in reversed(range(6))])
    for one, other in zip(with_merges, without, strict=True):
        assert torch.equal(flat(learner, one), flat(learner, other))


def test_gossip_learns_digits_and_training_alone_does_not():
    learner = learner_for(uavs=14, rounds=50)
    assert np.mean([model.accuracy for model in gossip(learner, 50)]) > 0.9
    assert np.mean([model.accuracy for model in gossip(learner, 50, weight=0)]) < 0.85


@both_paths
def test_the_callers_torch_is_left_as_it_was(tmp_path, batched):
    torch.manual_seed(5)
    np.random.seed(5)
    threads, generator = torch.get_num_threads(), torch.get_rng_state()
    torch.set_num_threads(3)
    try:
        with torch.inference_mode():
            model = model_file(tmp_path, DROPOUT)
            learner = learner_for(model=model, batched=batched, init="independent", spare_cores=2)
        seen = []
        thread = threading.Thread(
            target=lambda: seen.append((gossip(learner, 1)[0].loss > 0, torch.get_num_threads()))
        )
        thread.start()
        thread.join()
        assert (seen, torch.get_num_threads()) == ([(True, 3)], 3)
    finally:
        torch.set_num_threads(threads)
    assert (learner.why_not_batched is None) == batched
    assert torch.equal(torch.get_rng_state(), generator)
    assert np.random.random() == np.random.RandomState(5).random()


@pytest.mark.parametrize("train", [{"local_epochs": 0}, {"train_samples": 1}])
def test_a_uav_with_nothing_to_do_keeps_its_model(train):
    learner = learner_for(**train)
    start = initial(learner)[0]
    idle = [model for model in gossip(learner, 1, weight=0) if model.loss is None]
    assert len(idle) >= 3
    for model in idle:
        assert torch.equal(flat(learner, model), flat(learner, start))
        assert 0 <= model.accuracy < 0.3


@both_paths
def test_divergence_names_the_uav_the_round_and_the_rate(batched):
    with pytest.raises(RunError, match=r"UAV \d diverged in round 1.*train\.lr"):
        gossip(learner_for(lr=1e9, batched=batched), 1)


@both_paths
def test_cancel_ends_a_long_task(batched):
    learner = learner_for(local_epochs=10_000, batch_size=1, lr=0, batched=batched)
    tasks, _ = ring_round(initial(learner), 1)

    def cancel_once_busy(steps=learner.steps):
        while learner.steps < steps + 20:
            time.sleep(0.001)
        learner.cancel()

    threading.Thread(target=cancel_once_busy, daemon=True).start()
    with pytest.raises(RunError, match="cancelled"):
        learner.execute(tasks)


def test_a_hung_model_does_not_keep_python_from_exiting():
    script = """
import threading
from gl_agent.learner.workers import Workers
workers, hanging = Workers(2), threading.Event()
def hang(job):
    hanging.set()
    threading.Event().wait()
threading.Thread(target=workers.run, args=(hang, [0]), daemon=True).start()
hanging.wait()
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0


def test_threads_compute_alone_and_end_with_their_learner():
    before = set(threading.enumerate())
    workers, counts = Workers(3), []
    workers.run(lambda job: counts.append(torch.get_num_threads()), list(range(9)))
    crew = set(threading.enumerate()) - before
    del workers
    for thread in crew:
        thread.join(timeout=60)
    assert (counts, [thread.is_alive() for thread in crew]) == ([1] * 9, [False] * 3)


def test_a_version_frees_its_memory_and_holds_no_others():
    learner = learner_for(momentum=0.5)
    gc.disable()
    try:
        models = gossip(learner, 1)
        old = [weakref.ref(model.state.weights) for model in models]
        tasks, models = ring_round(models, 2)
        learner.execute(tasks)
        assert [reference() for reference in old] == [None] * 4
    finally:
        gc.enable()
    for row in (models[0].state.weights, models[0].state.momentum):
        assert row.untyped_storage().nbytes() == learner.workload.model_bytes


def test_saved_weights_load_into_the_module_and_repeat_byte_for_byte(tmp_path):
    from gl_agent.learner.models import lenet

    files = [tmp_path / "a.safetensors", tmp_path / "b.safetensors"]
    for file in files:
        learner = learner_for(model="lenet", lr=0.2, uavs=1, local_epochs=4)
        (model,) = gossip(learner, 1)
        file.write_bytes(learner.model_file(model))
    assert files[0].read_bytes() == files[1].read_bytes()
    module = lenet((1, 8, 8), 10)
    module.load_state_dict(safetensors.torch.load_file(files[0]))
    guesses = module(torch.from_numpy(learner.subject.dataset.standardised()[1])).argmax(dim=1)
    assert np.mean(guesses.numpy() == learner.subject.dataset.test.labels) == model.accuracy > 0.5


@both_paths
@pytest.mark.parametrize("model", ["mlp", "lenet"])
def test_mixed_precision_is_close_but_not_equal(batched, model):
    def moved(mixed):
        learner = learner_for(model=model, batched=batched, mixed_precision=mixed, train_samples=99)
        return flat(learner, gossip(learner, 1)[0]) - flat(learner, initial(learner)[0])

    exact = moved(False)
    assert 1e-4 < (moved(True) - exact).norm() / exact.norm() < 0.2


@both_paths
def test_estimates_grow_with_the_work_and_leave_the_run_alone(batched):
    small, untouched = learner_for(batched=batched), learner_for(batched=batched)
    large = learner_for(batched=batched, local_epochs=10_000, uavs=1000)
    assert 0 < small.estimate_round_s() < large.estimate_round_s()
    growth = large.estimate_bytes() - small.estimate_bytes()
    assert growth > 2 * 996 * small.workload.model_bytes
    assert torch.equal(flat(small, gossip(small, 1)[0]), flat(untouched, gossip(untouched, 1)[0]))


def test_cudnn_is_held_to_float32_whatever_the_user_has_set():
    importlib.import_module("torch.backends.cudnn.rnn")  # As a recurrent layer does on CUDA.
    try:
        for users in ("ieee", "tf32"):
            cudnn.conv.fp32_precision = users
            with repeatable(torch.device("cuda")):
                assert (cudnn.conv.fp32_precision, cudnn.deterministic) == ("ieee", True)
            assert (cudnn.conv.fp32_precision, cudnn.deterministic) == (users, False)
    finally:
        cudnn.conv.fp32_precision = "tf32"


def test_a_missing_gpu_is_an_error():
    with pytest.raises(InputError, match=r"^train\.device: cuda:99 was asked for"):
        learner_for(device="cuda:99")
