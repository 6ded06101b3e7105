"""The convex experiments at small sizes, against values that are derived another way."""

import numpy as np
import pandas as pd
import pytest

import skygossip
from gl_agent.learner.problems import Batch, Ridge, Svm
from skygossip.papers import bounds, inequalities, ridge
from skygossip.papers.transients import transient


def test_ridge_writes_the_promised_table(tmp_path):
    sizes = {"trials": 8, "random_iterations": 800, "grid_iterations": 800}
    skygossip.reproduce("ridge", tmp_path, sizes)
    table = pd.read_csv(tmp_path / "ridge.csv")
    assert list(table) == ["graph", "iteration", "dsgd_error", "sgd_error"]
    last = table[table.iteration == 800].set_index("graph")
    assert 1 < last.dsgd_error["random"] / last.sgd_error["random"] < 3
    assert last.dsgd_error["grid"] / last.sgd_error["grid"] > 20
    assert (tmp_path / "ridge-grid.png").exists()


def test_ridge_s_closed_form_has_the_variance_of_sampled_gradients():
    scenario = skygossip.Scenario.load("ridge")
    problem = Ridge(scenario.train, 1, 50)
    variance = problem.gradient(problem.optimum, problem.draw(0, 4000)).var(0).sum(-1).mean()
    expected = 25 * variance / (50 * (2 * 5 * 2 * (1 / 3 + 0.1) - 1))
    assert ridge.asymptote(scenario) == pytest.approx(expected, rel=0.02)


def test_the_median_takes_as_long_as_its_closed_form_says(tmp_path):
    sizes = {"rings": [8, 12, 40], "most_iterations": 70_000, "skewed_iterations": 60_000}
    result = skygossip.reproduce("median", tmp_path, sizes)
    small, larger, given_up = result.tables["median"].itertuples()
    for ring in (small, larger):
        # Two parabolas with a mean height of α(n² + 8)/12, which the running mean doubles.
        assert ring.predicted == pytest.approx(((ring.uavs**2 + 8) / 6 / 0.1) ** 2)
        assert ring.iterations == pytest.approx(ring.predicted, rel=0.25)
    assert np.isnan(given_up.iterations)
    assert "more than 70,000" in str(result)
    skewed = result.tables["median-skewed"]
    assert skewed.estimate.to_numpy() == pytest.approx(np.median(skewed.value), abs=0.1)


def test_the_svm_s_transient_grows_with_the_ring(tmp_path):
    sizes = {"rings": [6, 20], "trials": 10, "iterations": 2000}
    table = skygossip.reproduce("svm", tmp_path, sizes).tables["svm"]
    small, large = (transient(errors) for _, errors in table.groupby("uavs"))
    assert 5 * small < large
    assert (table[table.iteration == 2000].dsgd_error < 1e-3).all()


def test_a_transient_ends_only_when_the_ratio_stays_low():
    errors = pd.DataFrame({"iteration": [1, 2, 3, 4], "dsgd_error": [1, 9, 2, 1], "sgd_error": 1})
    assert (transient(errors), transient(errors[:2])) == (3, None)


@pytest.fixture(scope="module")
def swarm():
    changes = {**bounds.SWARM, "outage.probability": 0.2, "gossip.rounds": 40}
    return skygossip.Scenario.load("quickstart", changes)


def test_the_proposition_s_sides_are_eqs_9_to_11(swarm):
    svm, models = Svm(swarm.train, 1, 14), np.random.default_rng(0).normal(size=(14, 3))

    def gradient(point):
        return np.mean([svm.gradient(point, Batch(*own)) for own in zip(*svm.held, strict=True)], 0)

    near, mean = models[:10].mean(0), models.mean(0)
    apart = (10 * gradient(near) + sum(map(gradient, models[10:]))) / 14 - gradient(mean)
    bracket = 10 * np.linalg.norm(near - mean) + np.linalg.norm(models[10:] - mean, axis=1).sum()
    sides = inequalities.proposition(svm, models[None], np.arange(14) < 10)
    assert np.ravel(sides) == pytest.approx([np.linalg.norm(apart), bracket / 14])


def test_the_constants_bound_every_uav_s_curvature(swarm):
    svm = Svm(swarm.train, 1, 14)
    known, (one, other) = (
        inequalities.constants_of(svm),
        np.random.default_rng(0).normal(0, 0.1, (2, 500, 14, 3)),
    )
    change = svm.gradient(one, svm.held) - svm.gradient(other, svm.held)
    curvatures = np.sum(change * (one - other), -1) / np.sum((one - other) ** 2, -1)
    assert known.convexity <= curvatures.min() + 1e-12
    assert 0.7 * known.smoothness < curvatures.max() <= known.smoothness
    assert known.skew > 0


def test_the_trace_is_a_run_and_the_printed_bound_is_eq_12(swarm, tmp_path):
    result = skygossip.run(swarm, tmp_path)
    table = inequalities.trace(swarm, result.mixing, 40, trials=1).set_index("round")
    ran, row = result.swarm.set_index("round"), table.loc[40]
    assert row.gap == pytest.approx(ran.optimum_distance[39] ** 2, rel=1e-3)
    assert row.inaccessible == 14 - ran.accessible_uavs[40] > 0
    eta, n2, g2, t = 5 / 40, row.inaccessible, table.gradient_square.max(), 40 - table.index[0]
    beta = eta * row.smoothness * (14 - n2) * row.inaccessible_square + 4 * eta * row["skew"]
    beta += 2 * (14 - n2) * eta**2 * g2 + 2 * n2 * g2 * (4 * eta**3 + 0.4 * (1 - eta))
    alpha = 2 * (1 - 0.2 * eta)
    bound = alpha**t * table.gap.iloc[0] + sum(alpha**i * beta / 14 for i in range(t))
    assert 10**row.printed_log10 == pytest.approx(bound)


def test_an_error_remains_only_where_a_uav_never_returns(tmp_path):
    sizes = {"rounds": 1000, "flown_rounds": 40, "seeds": 1, "trials": 4}
    table = skygossip.reproduce("bounds", tmp_path, sizes).tables["bounds"]
    assert (table.corrected_holds == 1).all()
    assert table.printed_holds.mean() < 0.5
    assert (table.gap <= table.corrected_bound + 1e-12).all()
    gaps = table.pivot_table("uav_gap", "setting", "round")
    left = gaps[1000] / gaps[100]
    assert left.drop(bounds.CONTROL).max() < 0.3 < 0.6 < left[bounds.CONTROL]
