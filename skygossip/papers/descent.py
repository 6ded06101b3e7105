"""Millions of rounds of `dpsgd` on a convex problem, many trials at once, without the agents.

The samples, gradients and step sizes are the learner's, and the mixing matrices are those that a
run delivered. So the first trial is that run, up to its float32 rounding.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gl_agent.learner.data.source import Array
from gl_agent.learner.problems import Batch, Problem, open_problem
from gl_agent.learner.settings import TrainSettings
from skygossip.papers.flown import flown
from skygossip.scenario import Scenario

Matrices = Sequence[Array | csr_array] | Array
"""One [UAV, UAV] matrix for each round, such as `Result.mixing`. They repeat as needed."""


class Errors(NamedTuple):
    """Squared distances, each as [iteration, trial]."""

    iterations: Array
    dsgd: Array
    """From the optimum, averaged over the UAVs."""
    sgd: Array
    """From the optimum, of one model that gets the mean of the same samples' gradients."""
    consensus: Array
    """The part of `dsgd` that is the UAVs' distance from their own mean."""

    def means(self) -> dict[str, Array]:
        """Over the trials, as a table's columns."""
        return {
            "iteration": self.iterations,
            "dsgd_error": self.dsgd.mean(1),
            "sgd_error": self.sgd.mean(1),
            "consensus_error": self.consensus.mean(1),
        }


class Step(NamedTuple):
    number: int
    rate: float
    batch: Batch
    matrix: Array


def delivered(scenario: Scenario) -> Array:
    """The mixing matrix of each round, from a run of the scenario's network and protocol."""
    with flown(scenario) as result:
        return np.array([matrix.toarray() for matrix in result.mixing])


def second_eigenvalue(matrix: Array) -> float:
    return float(np.sort(np.abs(np.linalg.eigvals(matrix)))[-2])


def steps(
    problem: Problem, train: TrainSettings, matrices: Matrices, rounds: int, trials: int
) -> Iterator[Step]:
    dense = (one.toarray() if isinstance(one, csr_array) else one for one in matrices)
    for number, matrix in zip(range(1, rounds + 1), itertools.cycle(dense)):
        yield Step(number, train.lr_at(number, rounds), problem.draw(number - 1, trials), matrix)


def trained(problem: Problem, models: Array, step: Step) -> Array:
    """[trial, UAV, dimension], after one step of SGD."""
    change = problem.gradient(models, step.batch)
    change *= -step.rate
    change += models
    return change


def squared(vectors: Array) -> Array:
    return np.asarray(np.einsum("...d,...d->...", vectors, vectors))


def log_spaced(last: int, *also: int) -> list[int]:
    """Iterations from 1 to `last`, twenty a decade, with those in `also`."""
    spaced = np.round(10 ** np.arange(0, np.log10(last), 0.05)).astype(int).tolist()
    return sorted({*spaced, last, *(one for one in also if one <= last)})


def dsgd_against_sgd(
    matrices: Matrices, iterations: Sequence[int], *, seed: int, trials: int, problem: str = "ridge"
) -> Errors:
    """Train, then mix, with the settings of the preset `problem`. Measures at `iterations`."""
    train, uavs, wanted = Scenario.load(problem).train, matrices[0].shape[0], set(iterations)
    task = open_problem(train, seed=seed, uavs=uavs)
    swarm, central = np.zeros((trials, uavs, task.dimensions)), np.zeros((trials, task.dimensions))
    measured = []
    for step in steps(task, train, matrices, max(wanted), trials):
        swarm = step.matrix @ trained(task, swarm, step)
        central -= step.rate * task.pooled_gradient(central, step.batch)
        if step.number in wanted:
            apart = swarm - swarm.mean(1, keepdims=True)
            dsgd, sgd = squared(swarm - task.optimum).mean(1), squared(central - task.optimum)
            measured.append((dsgd, sgd, squared(apart).mean(1)))
    return Errors(np.array(sorted(wanted)), *np.stack(measured, axis=1))
