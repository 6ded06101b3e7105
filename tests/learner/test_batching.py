"""A user's model is batched correctly or not at all."""

import pytest
import torch
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from torch import nn

from bridge.errors import InputError
from gl_agent.learner.batched import operations
from gl_agent.tasks import Train, Version
from tests.learner import shapes
from tests.learner.support import (
    assert_as_textbook,
    blobs,
    flat,
    gossip,
    initial,
    learner_for,
    model_file,
    saved,
)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return blobs(tmp_path_factory.mktemp("data"))


def learner_of(name, data, **train):
    model = f"{shapes.__file__}:{name}"
    return learner_for(model=model, dataset=data, batch_size=7, lr=0.05, **train)


@pytest.mark.parametrize(
    ("name", "why_not"),
    [
        *((name, None) for name in ("Residual", "UsedTwice", "Tied", "Frozen", "Scaled")),
        *((name, None) for name in ("Detached", "Tokens", "NormalisedVectors", "Forks")),
        *((name, None) for name in ("Squeezes", "Volumes", "Maxout")),
        ("LooksAtValues", "calls max"),
        ("LooksAtBatchSize", "different batch sizes"),
        ("MixesSamples", "mixes samples"),
        ("WritesThroughView", "through a view"),
        ("NoGradient", "calls _set_grad_enabled"),
        ("ClipsGradients", "calls register_hook"),
        ("ReplacesBuffer", "replaces its own tensors"),
        ("CumulativeNorm", "calls __float__"),
        ("Recurrent", "calls"),
    ],
)
def test_a_users_model_matches_torch_optim(data, name, why_not):
    sgd = {"momentum": 0.5, "weight_decay": 0.01}
    learner = learner_of(name, data, uavs=7, partition="iid", **sgd)
    assert why_not in learner.why_not_batched if why_not else learner.why_not_batched is None
    assert {size % 7 for size in learner.subject.shards.sizes} == {1, 2}
    module = getattr(shapes, name)((3, 8, 8), 3)
    pairs = name in ("NormalisedVectors", "Squeezes")
    assert_as_textbook(learner, module, [0.05, 0.05], batch=7, pairs=pairs, **sgd)


def test_padding_does_not_overflow_where_two_samples_give_a_tiny_variance(tmp_path):
    source = """
    class factory(nn.Sequential):
        def __init__(self, shape, classes):
            super().__init__(nn.Linear(192, 999), nn.BatchNorm1d(999), nn.Linear(999, classes))

        def forward(self, x):
            return self[2](self[1](self[0](x.flatten(1))).exp())
    """
    model, data = model_file(tmp_path, source), blobs(tmp_path, train=11)
    train = {"uavs": 2, "partition": "iid", "batch_size": 3, "local_epochs": 1, "lr": 0}
    learner = learner_for(model=model, dataset=data, **train)
    assert (learner.why_not_batched, sorted(learner.subject.sizes)) == (None, [5, 6])
    assert all(0 < one.loss < 10 for one in gossip(learner, 6))


def test_a_mask_of_infinities_survives_merging(data):
    learner = learner_of("Masked", data)
    assert saved(learner, gossip(learner, 2)[0])["mask"].tolist() == [0] * 11 + [-torch.inf]


def test_dropout_draws_the_same_masks_on_both_paths(data):
    batched, plain = learner_of("Drops", data), learner_of("Drops", data, batched=False)
    assert batched.why_not_batched is None
    for one, other in zip(gossip(batched, 2), gossip(plain, 2), strict=True):
        torch.testing.assert_close(flat(batched, one), flat(plain, other))


@pytest.mark.parametrize("name", ["CountsCalls", "SkipsAtRandom"])
def test_a_task_depends_on_nothing_that_ran_before_it(data, name):
    learner = learner_of(name, data, spare_cores=2)
    assert learner.why_not_batched
    start, first, second = initial(learner)[0], Version(), Version()
    learner.execute([Train(first, 1, start, 0, 1)])
    gossip(learner, 1)
    learner.execute([Train(second, 1, start, 0, 1)])
    assert torch.equal(flat(learner, first), flat(learner, second))


@pytest.mark.parametrize("batched", [True, False])
def test_layers_that_a_factory_hands_out_again_keep_no_mark_of_the_checks(tmp_path, data, batched):
    source = """
    NET = nn.Sequential(nn.BatchNorm2d(3), nn.Flatten(), nn.Linear(192, 3))
    factory = lambda shape, classes: NET
    """
    model = model_file(tmp_path, source)
    learner = learner_for(model=model, dataset=data, batched=batched, spare_cores=3, lr=0.01)
    reference = nn.Sequential(nn.BatchNorm2d(3), nn.Flatten(), nn.Linear(192, 3))
    start = saved(learner, initial(learner)[0])
    for key, fresh in reference[0].state_dict().items():
        assert torch.equal(start[f"0.{key}"], fresh)
    assert_as_textbook(learner, reference, [0.01, 0.01])
    with pytest.raises(InputError, match=r"^train\.init: .* always gives the same weights"):
        learner_for(model=model, dataset=data, batched=batched, init="independent")


def test_a_wrong_batched_operation_is_caught_at_the_start(data, monkeypatch):
    def slightly_wrong(now, x):
        return x.tanh(), lambda dy: (dy * (1.001 - x.tanh() ** 2),)

    assert learner_of("Base", data).why_not_batched is None
    monkeypatch.setitem(operations.TABLE, torch.tanh, slightly_wrong)
    assert "other numbers" in learner_of("Base", data).why_not_batched


@st.composite
def convolutions(draw):
    kernel = draw(st.tuples(st.integers(1, 4), st.integers(1, 4)))
    stride, padding = draw(st.integers(1, 3)), draw(st.integers(0, 2))
    groups, bias = draw(st.sampled_from([1, 1, 3])), draw(st.booleans())
    return f"nn.Conv2d(3, 3, {kernel}, {stride}, {padding}, groups={groups}, bias={bias})"


IMAGE_LAYERS = convolutions() | st.sampled_from(
    [
        "nn.Conv2d(3, 3, 3, padding='same', dilation=2)",
        "nn.Conv2d(3, 3, 3, padding=1, padding_mode='circular')",
        "nn.Sequential(nn.ReLU(), nn.MaxPool2d(2))",
        "nn.MaxPool2d(3, 2, 1)",
        "nn.AvgPool2d(2, ceil_mode=True)",
        "nn.AdaptiveAvgPool2d(2)",
        "nn.BatchNorm2d(3, eps=0.1)",
        "nn.GroupNorm(1, 3, eps=0.1)",
        "nn.ReLU(inplace=True)",
        "nn.LeakyReLU(0.2)",
    ]
)


@settings(max_examples=60)
@given(layers=st.lists(IMAGE_LAYERS, min_size=1, max_size=4), uavs=st.sampled_from([1, 3]))
def test_any_stack_of_layers_is_batched_and_matches_torch_optim(
    tmp_path_factory, data, layers, uavs
):
    body = eval(f"nn.Sequential({', '.join(layers)}, nn.Flatten())")
    try:
        width = body.eval()(torch.zeros(2, 3, 8, 8)).shape[1]
    except RuntimeError:
        reject()  # the image has shrunk below a kernel
    source = (
        f"factory = lambda s, c: nn.Sequential({', '.join(layers)}, nn.Flatten(), nn.LazyLinear(c))"
    )
    model = model_file(tmp_path_factory.mktemp("model"), source)
    train = {"batch_size": 8, "alpha": 30.0, "lr": 0.01, "local_epochs": 1}
    learner = learner_for(model=model, dataset=data, uavs=uavs, init="independent", **train)
    assert learner.why_not_batched is None
    assert_as_textbook(learner, body.append(nn.Linear(width, 3)), [0.01], batch=8)


@pytest.mark.parametrize("uavs", [1, 3])
def test_a_wide_model_is_scored_as_its_module_is(tmp_path, uavs):
    layers = (
        "nn.Sequential(nn.Flatten(2), nn.Linear(64, 128), nn.Tanh(), nn.Flatten(),"
        " nn.Linear(384, 320, bias=False), nn.ReLU(), nn.Linear(320, 64), nn.LayerNorm(64),"
        " nn.Linear(64, 3))"
    )
    model, data = (
        model_file(tmp_path, f"factory = lambda s, c: {layers}"),
        blobs(tmp_path, test=1100),
    )
    learner = learner_for(model=model, dataset=data, uavs=uavs, lr=0.001, init="independent")
    assert learner.why_not_batched is None
    assert_as_textbook(learner, eval(layers), [0.001])
    assert all(0.1 < model.accuracy < 0.9 for model in gossip(learner, 1))  # So errors would show.


def test_a_wide_layer_may_have_one_bias_for_all_outputs(tmp_path):
    source = """
    class factory(nn.Linear):
        def __init__(self, shape, classes):
            super().__init__(1024, classes)
            self.first = nn.Parameter(torch.randn(1024, 192) / 14)
            self.register_buffer("offset", torch.tensor([-0.5]))

        def forward(self, x):
            return super().forward(F.linear(x.flatten(1), self.first, self.offset).relu())
    """
    train = {
        "model": model_file(tmp_path, source),
        "dataset": blobs(tmp_path, test=1100),
        "uavs": 1,
    }
    batched, plain = learner_for(**train), learner_for(**train, batched=False)
    assert (batched.why_not_batched, batched.subject.evaluated_together) == (None, 1)
    assert gossip(batched, 1)[0].accuracy == gossip(plain, 1)[0].accuracy


@pytest.mark.parametrize("samples", [2, 40], ids=["too few to fold", "folded"])
@pytest.mark.parametrize(
    "layers",
    [
        "nn.Conv2d(3, 24, 3, bias=False), nn.BatchNorm2d(24), nn.ReLU()",
        "nn.Conv2d(3, 48, 3, 2, groups=3), nn.BatchNorm2d(48, eps=0.3, affine=False)",
        "nn.Conv2d(3, 9, 7), nn.BatchNorm2d(9), nn.BatchNorm2d(9)",
        "nn.Flatten(2), nn.Conv1d(3, 24, 5, padding='same'), nn.BatchNorm1d(24)",
    ],
)
def test_an_evaluated_batchnorm_gives_its_modules_logits(tmp_path, data, layers, samples):
    net = f"nn.Sequential({layers}, nn.Flatten(), nn.LazyLinear(3))"
    model = model_file(tmp_path, f"factory = lambda s, c: {net}")
    learner = learner_for(model=model, dataset=data, uavs=2, lr=0.01, init="independent")
    assert learner.why_not_batched is None
    models, backend, module = gossip(learner, 1), learner.subject._backend, eval(net).eval()
    inputs = torch.randn(samples, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    logits = backend.logits(backend.layout.stack([one.state for one in models]), inputs)
    for one, own in zip(models, logits, strict=True):
        module.load_state_dict(saved(learner, one))
        torch.testing.assert_close(own, module(inputs))


def test_resnet18_matches_torchvisions_under_torch_optim(tmp_path):
    import torchvision

    data = blobs(tmp_path, (3, 32, 32), train=32, test=12)
    train = {"local_epochs": 1, "partition": "iid", "lr": 0.001, "weight_decay": 1.0}
    learner = learner_for(model="resnet18", dataset=data, uavs=2, **train)
    assert learner.why_not_batched is None
    reference = torchvision.models.resnet18(num_classes=3)
    assert learner.workload.model_bytes == sum(t.nbytes for t in reference.state_dict().values())
    assert_as_textbook(learner, reference, [0.001], tolerance=1e-4, weight_decay=1.0)
