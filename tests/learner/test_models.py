"""Building a model, its cost, the cache of that cost, and what a bad one is told."""

import subprocess
import sys

import pytest
from torch.utils.flop_counter import FlopCounterMode

from bridge.errors import InputError, RunError
from gl_agent.learner import memory, models
from gl_agent.learner.settings import TrainSettings
from gl_agent.learner.survey import made_up
from gl_agent.learner.workload import describe
from tests.learner import shapes
from tests.learner.support import blobs, gossip, learner_for, model_file

LINEAR = "nn.Sequential(nn.Flatten(), nn.Linear(64, {0}), nn.Linear({0}, classes))"


def workload(**train):
    return describe(TrainSettings(**train), seed=1, uavs=4)


def test_the_mlps_size_and_cost_by_hand():
    found = workload()
    assert found.parameters == 64 * 100 + 100 + 100 * 10 + 10
    assert found.model_bytes == 4 * found.parameters
    # The first layer needs no gradient of its input.
    assert found.train_flops_per_sample == 2 * (2 * 6400 + 3 * 1000)
    assert found.test_samples + sum(map(sum, found.class_counts)) == 1797
    assert found == learner_for().workload


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("lenet", 62_006), ("resnet18", 11_181_642), ("resnet18-cifar", 11_173_962)],
)
def test_published_sizes_and_pytorchs_own_count_of_flops(tmp_path, name, parameters):
    found = workload(model=name, dataset=blobs(tmp_path, (3, 32, 32), classes=10))
    module = getattr(models, name.replace("-", "_"))((3, 32, 32), 10)
    with FlopCounterMode(display=False) as counter:
        module(made_up(2, (3, 32, 32))).sum().backward()
    assert (found.parameters, 2 * found.train_flops_per_sample) == (
        parameters,
        counter.get_total_flops(),
    )


def test_a_fused_lstm_is_counted(tmp_path):
    found = workload(model=f"{shapes.__file__}:Recurrent", dataset=blobs(tmp_path))
    forward = 2 * 3 * 4 * 12 * (64 + 12)
    assert 2 * forward <= found.train_flops_per_sample <= 3 * forward


def modules_after(code):
    script = (
        "import sys\nfrom gl_agent.learner.settings import TrainSettings\n"
        f"{code}\nprint(*sys.modules)"
    )
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_heavy_libraries_are_imported_only_where_needed(tmp_path):
    model = model_file(tmp_path, f"factory = lambda shape, classes: {LINEAR.format(5)}")
    assert {"torch", "numpy"}.isdisjoint(modules_after(""))
    each = f"for s in (TrainSettings(), TrainSettings(model={model!r})):"
    trained = modules_after(
        "from gl_agent.learner.learner import Learner\n"
        f"{each} Learner(s, seed=1, uavs=2, rounds=1, spare_cores=1)"
    )
    assert {"sympy", "torch._dynamo", "torchvision", "sklearn", "scipy"}.isdisjoint(trained)
    described = (
        f"from gl_agent.learner.workload import describe\n{each} describe(s, seed=2, uavs=3)"
    )
    assert "torch" not in modules_after(described)


def test_the_cached_size_follows_helpers_configuration_and_environment(tmp_path, monkeypatch):
    (tmp_path / "parts").mkdir()
    model = model_file(
        tmp_path,
        f"""
        import os, pathlib
        def factory(shape, classes):
            from parts.width import WIDTH
            more = int(pathlib.Path(__file__).with_name("more.txt").read_text())
            width = WIDTH + more + int(os.environ["WIDER"])
            return {LINEAR.format("width")}
        """,
    )
    for helper, configured, variable in [(1, 1, 1), (2, 1, 1), (2, 3, 1), (2, 3, 4), (1, 1, 1)]:
        (tmp_path / "parts" / "width.py").write_text(f"WIDTH = {helper}")
        (tmp_path / "more.txt").write_text(str(configured))
        monkeypatch.setenv("WIDER", str(variable))
        assert workload(model=model).parameters == 75 * (helper + configured + variable) + 10
    assert "parts" not in sys.modules and str(tmp_path) not in sys.path


def test_a_helper_changed_in_memory_is_not_cached(tmp_path, monkeypatch):
    (tmp_path / "notebook_helper.py").write_text("WIDTH = 1")
    layers = LINEAR.format("notebook_helper.WIDTH")
    model = model_file(tmp_path, f"import notebook_helper\nfactory = lambda s, classes: {layers}")
    assert workload(model=model).parameters == 85
    monkeypatch.syspath_prepend(tmp_path)
    __import__("notebook_helper").WIDTH = 2
    assert workload(model=model).parameters == 160
    del sys.modules["notebook_helper"]
    assert workload(model=model).parameters == 85


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def factory(:", r"SyntaxError.*line 5"),
        ("import no_such_package", r"model\.py, line 5: ModuleNotFoundError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("def factroy(s, c): pass", "Did you mean 'factroy'"),
        ("def factory(): pass", r"factory\(\(1, 8, 8\), 10\) failed"),
        ("def factory(s, c):\n  return 1 / 0", r"model\.py, line 6: ZeroDivisionError"),
        ("def factory(s, c): pass", "returned NoneType"),
        ("factory = lambda s, c: nn.Flatten()", "no parameters"),
        ("factory = lambda s, c: nn.Linear(784, c)", r"inputs of shape \(1, 8, 8\) failed"),
        (
            "factory = lambda s, c: nn.Sequential(nn.Flatten(), nn.Linear(64, 7))",
            r"10 classes.*\(2, 7\)",
        ),
        ("factory = lambda s, c: nn.Linear(64, c, dtype=torch.cfloat)", "not a dense, real"),
        ("factory = lambda s, c: nn.Linear(10**6, 10**7)", "memory"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(tmp_path, source, message):
    with pytest.raises(InputError, match=rf"^train\.model: .*{message}"):
        learner_for(model=model_file(tmp_path, source))


def test_a_failure_during_training_names_the_users_line(tmp_path):
    source = """
    class factory(nn.Linear):
        def __init__(self, shape, classes):
            super().__init__(64, classes)
        def forward(self, x):
            assert x.max() <= 1, "too bright"
            return super().forward(x.flatten(1))
    """
    with pytest.raises(RunError, match=r"model\.py, line 10: AssertionError: too bright"):
        gossip(learner_for(model=model_file(tmp_path, source)), 1)


def test_what_cannot_run_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"^train\.model: lenet needs images"):
        learner_for(model="lenet", dataset=blobs(tmp_path, (20,)))
    with pytest.raises(InputError, match=r"^train\.batch_size: .* one sample at a time"):
        learner_for(
            model=f"{shapes.__file__}:NormalisedVectors", dataset=blobs(tmp_path), batch_size=1
        )
    monkeypatch.setattr(memory, "host_bytes", lambda: 10_000_000)
    with pytest.raises(InputError, match=r"^train\.model: 1,000 UAVs' models"):
        learner_for(uavs=1000)
    with pytest.raises(InputError, match=r"^train\.batch_size: training on 1,43\d samples"):
        learner_for(model="lenet", uavs=1, batch_size=5000)
