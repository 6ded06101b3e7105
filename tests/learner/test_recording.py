"""A step that is repeated from its recording gives the bits that Python's would."""

import math
from unittest import mock

import numpy as np
import pytest
import torch

from gl_agent.learner.batched import operations, recording
from gl_agent.learner.batched.graphs import Graphs
from gl_agent.learner.batched.recording import WORTH_RECORDING, Recordings
from gl_agent.tasks import Train, Version
from tests.learner import shapes
from tests.learner.support import blobs, flat, gossip, learner_for, model_file

USERS = (
    "Residual",
    "UsedTwice",
    "Tied",
    "Frozen",
    "Scaled",
    "Detached",
    "Volumes",
    "Forks",
    "Drops",
)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return blobs(tmp_path_factory.mktemp("data"), train=150)


@pytest.mark.parametrize(
    ("model", "train"),
    [
        *((name, {}) for name in (*USERS, "NormalisedVectors", "Masked")),
        ("Residual", {"mixed_precision": True}),
        ("Residual", {"momentum": 0.5, "weight_decay": 0.01, "partition": "iid"}),
        ("Base", {"lr_schedule": "cosine"}),
        ("Base", {"test_set": "own"}),
        ("Base", {"uavs": 1}),
    ],
)
def test_recording_changes_no_bit(data, model, train):
    assert_recorded_alike(model=f"{shapes.__file__}:{model}", dataset=data, **train)


def test_every_kind_of_call_can_be_recorded(tmp_path, data):
    source = f"""
    def each(x):
        size = x.abs() + 1
        for name in {operations._ELEMENTWISE}:
            if name in ("clamp", "maximum", "minimum"):
                continue
            if name in ("sub", "mul", "div", "pow"):
                yield getattr(torch, name)(size, size.mean(1, keepdim=True))
            elif name.startswith("__"):
                yield getattr(size, name)(2)
            else:
                function = getattr(F, name, None) or getattr(torch, name)
                yield function(size if name in ("log", "sqrt") else x)
        yield from (x / 3, 2 * x - 1, x + 1, x.permute(0, 3, 2, 1), x.transpose(1, 2))
        yield from (getattr(x, name)(2) for name in {operations._ALONG_AXES})
        for axes, y in ((1, x.flatten(2)), (2, x), (3, x.view(-1, 1, 2, 4, 4))):
            names = {{f"{{name}}{{axes}}d" for name in {operations._POOLS}}} - {{"max_pool1d"}}
            yield from (getattr(F, name)(y, 2) for name in sorted(names))
        for mode in ("constant", "reflect", "replicate", "circular"):
            yield F.pad(x, (1, 1, 1, 0), mode)

    class factory(nn.Module):
        def __init__(self, shape, classes):
            super().__init__()
            self.first, self.head = nn.Conv2d(3, 2, 2, 2), nn.LazyLinear(classes)

        def forward(self, x):
            return self.head(torch.cat([y.flatten(1) for y in each(self.first(x))], 1) / 50)
    """
    assert_recorded_alike(model=model_file(tmp_path, source), dataset=data, uavs=2, partition="iid")


def test_a_model_with_an_unrecordable_call_stays_in_python(data):
    learner = learner_for(model=f"{shapes.__file__}:Maxout", dataset=data)
    with mock.patch.multiple(recording, WORTH_RECORDING=1, _recorded=mock.DEFAULT) as mocks:
        gossip(learner, 1)
    assert learner.why_not_batched is None and not mocks["_recorded"].called


@pytest.mark.parametrize("train", [{"momentum": 0.5}, {"uavs": 1}])
def test_a_graphs_own_copies_serve_later_lessons(data, monkeypatch, train):
    """Without a GPU, the capture is left out: a graph does what it was shown, on those tensors."""
    monkeypatch.setattr(torch.cuda, "Stream", mock.Mock())
    monkeypatch.setattr(Graphs, "_capture", lambda _, work: mock.Mock(replay=work))
    record = recording._recorded

    def graphed(step, given, changed, _):
        is_training = len(changed) > 1
        return record(step, given, changed, Graphs(given[1:3]) if is_training else None)

    monkeypatch.setattr(recording, "_recorded", graphed)
    repeats = assert_recorded_alike(model=f"{shapes.__file__}:Residual", dataset=data, **train)
    assert "replay" in {repeat.__name__ for repeat in repeats}


def assert_recorded_alike(**train):
    learner = learner_for(batch_size=7, lr=0.05, spare_cores=2, **train)
    assert learner.why_not_batched is None
    record, recorded = recording._recorded, []

    def noted(*arguments):
        recorded.append(repeat := record(*arguments))
        return repeat

    def outcome(worth_recording):
        with mock.patch.multiple(recording, WORTH_RECORDING=worth_recording, _recorded=noted):
            models = gossip(learner, 2)
            for correction in (models[0], models[-1]):
                models.append(Version())
                learner.execute([Train(models[-1], 0, models[0], 2, 2, correction)])
        return [(flat(learner, one).tolist(), one.loss, one.accuracy) for one in models]

    by_python = outcome(math.inf)
    assert not recorded
    assert outcome(1) == by_python
    assert recorded and all(recorded)
    return recorded


def test_a_repeat_runs_no_python_and_works_on_the_tensors_that_it_is_given():
    recordings, calls = Recordings(), []

    def adding_to(total, scale):
        def step(x):
            calls.append(x)
            total.add_(x.square().sum() * scale)

        return recordings.quickened(step, [scale], [total], None, WORTH_RECORDING)

    first, second = torch.zeros(()), torch.ones(())
    adding_to(first, torch.tensor(1.0))(torch.tensor([1.0, 2.0]))
    adding_to(second, torch.tensor(2.0))(torch.tensor([3.0, 4.0]))
    assert (first.item(), second.item(), len(calls)) == (5, 51, 2)  # Watched, then not.


@pytest.mark.parametrize("way", ["an undeclared tensor", "outside torch"])
def test_a_step_that_cannot_be_repeated_goes_on_in_python(way):
    total, one, hidden = torch.zeros(()), torch.ones(()), torch.ones(())
    memory = total.numpy()

    def step():
        total.add_(one)
        total.add_(hidden) if way == "an undeclared tensor" else np.add(memory, 1, out=memory)

    quick = Recordings().quickened(step, [one], [total], None, WORTH_RECORDING)
    for _ in range(3):
        quick()
    assert total.item() == 6
