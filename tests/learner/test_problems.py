"""The convex problems against their definitions, and as tasks of a run."""

import numpy as np
import pytest
import torch

import skygossip
from gl_agent.learner.problems import Batch, open_problem, pooled
from gl_agent.learner.settings import TrainSettings
from gl_agent.tasks import Train, Version
from tests.learner.support import initial, learner_for


def problem_for(name, uavs=5, seed=1, **train):
    return open_problem(TrainSettings(problem=name, **train), seed=seed, uavs=uavs)


def hinge(margins):
    curved = torch.where(margins < 1, (1 - margins) ** 2 / 2, 0)
    return torch.where(margins < 0, 0.5 - margins, curved)


def objective(name, point, batch):
    inputs, targets = map(torch.tensor, batch)
    guesses = inputs @ point
    if name == "median":
        return (guesses - targets).abs().mean()
    losses = hinge(guesses * targets) if name == "svm" else (guesses - targets) ** 2
    return losses.mean() + 0.1 * point @ point


@pytest.mark.parametrize("name", ["median", "svm", "ridge"])
def test_losses_and_gradients_are_autograd_s(name):
    problem = problem_for(name)
    points, drawn = (
        2 * np.random.default_rng(0).normal(size=(5, problem.dimensions)),
        problem.draw(3),
    )
    losses, gradients = problem.objective(points, drawn)[0], problem.gradient(points, drawn)[0]
    for uav, point in enumerate(points):
        point = torch.tensor(point, requires_grad=True)
        loss = objective(name, point, Batch(drawn.inputs[0, uav], drawn.targets[0, uav]))
        assert losses[uav] == pytest.approx(loss.item())
        assert gradients[uav] == pytest.approx(torch.autograd.grad(loss, point)[0].numpy())


def test_ridge_s_samples_and_optimum_are_the_paper_s():
    ridge = problem_for("ridge", batch_size=40_000)
    drawn = ridge.draw(0)
    noise = drawn.targets - drawn.inputs.sum(-1) * np.array([0, 2.5, 5, 7.5, 10])[:, None]
    assert (noise.mean(), noise.var(), np.mean(noise**4)) == pytest.approx((0, 1, 3), abs=0.05)
    inputs, targets = (part[0] for part in pooled(drawn))
    gram = inputs.T @ inputs / len(inputs) + 0.1 * np.eye(10)
    fitted = np.linalg.solve(gram, inputs.T @ targets / len(inputs))
    assert ridge.optimum == pytest.approx(fitted, abs=0.07)


def test_the_svm_s_optimum_is_where_gradient_descent_ends():
    svm, point = problem_for("svm"), torch.zeros(3, dtype=torch.float64, requires_grad=True)
    for _ in range(300):
        point = (
            point - 0.4 * torch.autograd.grad(objective("svm", point, pooled(svm.held)), point)[0]
        )
    assert svm.optimum == pytest.approx(point.detach().numpy(), abs=1e-7)
    assert 0.7 < svm.accuracy(svm.optimum) < 0.95


def test_the_svm_s_shards_are_as_skewed_as_asked():
    def skew(**train):
        return np.abs(problem_for("svm", 200, **train).held.targets.mean(1)).mean()

    assert skew(partition="iid") < 0.25 < skew(alpha=1.0) < 0.7 < skew(alpha=0.1)


@pytest.mark.parametrize("name", ["svm", "ridge"])
def test_a_task_s_result_does_not_depend_on_its_company(name):
    def last(*trainings):
        learner = learner_for(problem=name, init="independent", momentum=0.5)
        starts = initial(learner)
        tasks = [Train(Version(), uav, starts[uav], count, 2) for uav, count in trainings]
        result = tasks[-1].result
        learner.execute(tasks)
        return result.loss, result.state.weights.tolist(), result.state.momentum.tolist()

    assert last((2, 7)) == last((0, 7), (3, 1), (1, 7), (2, 7)) != last((2, 8))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train.model": "lenet"}, "model has no meaning"),
        ({"train.weight_decay": 0.1}, "weight_decay has no meaning"),
        ({"train.alpha": 0.1}, "alpha has no meaning"),
        ({"train.device": "cuda"}, "runs on the CPU"),
        ({"train.median_of": [1, 2]}, "one for each of the 15 UAVs"),
        ({"train.median_of": [1, 2], "train.problem": "svm"}, "median_of needs"),
        ({"train.batch_size": 10**8, "uavs": 1000}, "GB of memory"),
    ],
)
def test_settings_that_would_be_ignored_or_not_fit_are_refused(tmp_path, changes, message):
    with pytest.raises(skygossip.InputError, match=message):
        skygossip.run(skygossip.Scenario.load("median", changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_run_that_diverges_says_so(tmp_path):
    scenario = skygossip.Scenario.load("ridge", {"uavs": 3, "train.lr": 1e9, "gossip.rounds": 9})
    with pytest.raises(skygossip.RunError, match="diverged"):
        skygossip.run(scenario, tmp_path)


def test_a_flying_swarm_finds_numpy_s_median(tmp_path):
    from skygossip.terminal import closing_summary

    values = [3, 1, 4, 15, 2]
    train = {"problem": "median", "median_of": values, "lr": 0.5, "lr_schedule": "1/sqrt(k)"}
    changes = {"uavs": 5, "network.engine": "ideal", "mobility.area_m": 300, "gossip.rounds": 150}
    result = skygossip.run(
        skygossip.Scenario.load("quickstart", {**changes, "train": train}), tmp_path
    )
    mean = np.mean([result.weights(uav)["weight"].item() for uav in range(5)])
    distance = result.summary["optimum_distance"]
    assert distance == pytest.approx(abs(mean - np.median(values)), abs=1e-5)
    assert distance < 0.2 < result.swarm.optimum_distance[0]
    assert result.rounds.accuracy.isna().all()
    assert f"lies {distance:.3g} from it" in closing_summary(result)
    assert "optimum" in result.figures
    assert "Distance from the optimum" in (tmp_path / "report.html").read_text("utf-8")


def test_a_study_compares_distances(tmp_path):
    from skygossip.studies.digest import tables

    study = skygossip.Study(
        "ridge",
        seeds=[1, 2],
        set={"uavs": 6, "gossip.rounds": 40, "train.lr": 1},
        grid={"gossip.protocol": ["local", "dpsgd"]},
    )
    result = skygossip.sweep(study, tmp_path / "study", jobs=1)
    alone, together = result.results.groupby("arm", sort=False).consensus_distance.mean()
    assert together < alone / 10
    assert tables(result)[0].header[2:4] == ["Distance from the optimum", "Consensus distance"]
    assert "Nearest the optimum" in (result.folder / "report.html").read_text("utf-8")
