"""Fig. 2 of the second paper: how long rings take to find a median by subgradients."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from gl_agent.learner.data.source import Array
from gl_agent.learner.problems import Median
from skygossip.papers.bench import Bench
from skygossip.papers.catalogue import MedianOptions
from skygossip.papers.descent import delivered
from skygossip.papers.experiment import Claim, Findings
from skygossip.report import charts
from skygossip.report.charts import Axis, Plot, Series
from skygossip.scenario import Scenario

PAPERS_RING = 50
BLOCK = 1000
SKEWED = (1, 30, 2, 5, 90, 3, 8, 2.5, 45, 4, 13, 1.5, 6, 21, 60)
"""The paper's numbers are symmetric, so a method that found their mean would pass unnoticed."""


def iterates(scenario: Scenario, matrix: Array) -> Iterator[Array]:
    """Eq. 4 from each UAV's own number, as z(0), z(1), ... in blocks of [iteration, UAV]."""
    train = scenario.train
    median = Median(train, scenario.seed, scenario.uavs)
    points = values = median.values
    for first in itertools.count(1, BLOCK):
        block = []
        for k in range(first, first + BLOCK):
            block.append(points)
            points = matrix.dot(points) - train.lr_at(k, k) * median.slope(points, values)
        yield np.array(block)


def iterations_needed(scenario: Scenario, matrix: Array, tolerance: float, most: int) -> int | None:
    """Until the UAVs' running means lie within `tolerance` of the median, on average."""
    optimum = Median(scenario.train, scenario.seed, scenario.uavs).optimum
    sums = np.zeros((1, scenario.uavs))
    for done, block in zip(range(0, most, BLOCK), iterates(scenario, matrix), strict=False):
        sums, counts = sums[-1] + block.cumsum(0), done + np.arange(1, BLOCK + 1)
        is_near = np.abs(sums / counts[:, None] - optimum).mean(1) < tolerance
        if (reached := counts[is_near & (counts <= most)]).size:
            return int(reached[0])
    return None


def predicted(scenario: Scenario, matrix: Array, tolerance: float) -> float:
    """With settled subgradients s, z(k) is −(I − W)⁺s/√k, and its running mean twice that."""
    median = Median(scenario.train, scenario.seed, scenario.uavs)
    settled = median.slope(median.optimum, median.values)
    offsets = np.linalg.pinv(np.eye(len(matrix)) - matrix, rtol=1e-9) @ settled
    return float((2 * scenario.train.lr * np.abs(offsets).mean() / tolerance) ** 2)


def run(options: MedianOptions, bench: Bench) -> Findings:
    rings = pd.concat(
        bench.part(f"ring of {uavs}", _scenario(uavs), partial(_ring, options=options))
        for uavs in sorted(set(options.rings))
    )
    skewed = bench.part(
        "skewed numbers",
        _scenario(len(SKEWED), SKEWED),
        partial(_skewed, iterations=options.skewed_iterations),
    )
    claims = [
        Claim(
            f"iterations on a ring of {uavs:.0f}",
            "of the order of 10,000,000" if uavs == PAPERS_RING else "in its figure only",
            f"more than {options.most_iterations:,}" if np.isnan(needed) else f"{needed:,.0f}",
        )
        for uavs, needed in rings[["uavs", "iterations"]].to_numpy(float)
    ]
    if len(done := rings.dropna()) > 1:
        power = np.polyfit(np.log(done.uavs), np.log(done.iterations), 1)[0]
        claims.append(Claim("growth with the ring's size n", "it grows", f"as n^{power:.1f}"))
    what = f"skewed numbers with median {np.median(SKEWED):g} and mean {np.mean(SKEWED):.1f}"
    ends = f"the UAVs end at {skewed.estimate.min():.3f} to {skewed.estimate.max():.3f}"
    claims.append(Claim(what, "not run", ends))
    note = f"A ring is done when its running means are within {options.tolerance:g} on average."
    return Findings({"median": rings, "median-skewed": skewed}, [_plot(rings)], claims, note)


def _scenario(uavs: int, numbers: tuple[float, ...] | None = None) -> Scenario:
    changes = {"uavs": uavs, "gossip.rounds": 1}
    return Scenario.load("median", {**changes, "train.median_of": numbers} if numbers else changes)


def _ring(scenario: Scenario, options: MedianOptions) -> pd.DataFrame:
    ring = scenario, delivered(scenario)[0], options.tolerance
    needed = iterations_needed(*ring, options.most_iterations)
    return pd.DataFrame(
        [{"uavs": scenario.uavs, "iterations": needed, "predicted": predicted(*ring)}]
    )


def _skewed(scenario: Scenario, iterations: int) -> pd.DataFrame:
    blocks, within = divmod(iterations, BLOCK)
    last = next(itertools.islice(iterates(scenario, delivered(scenario)[0]), blocks, None))
    return pd.DataFrame({"uav": range(len(SKEWED)), "value": SKEWED, "estimate": last[within]})


def _plot(rings: pd.DataFrame) -> Plot:
    uavs, measured, expected = rings[["uavs", "iterations", "predicted"]].to_numpy(float).T
    return Plot(
        name="median",
        title="Iterations to find the median",
        x=Axis("UAVs in the ring", least=0, whole=True),
        y=Axis("Iterations", log=True),
        series=[
            Series("Closed form", uavs, expected, charts.GREY, "guide"),
            Series("Measured", uavs, measured, charts.BLUE, "point"),
        ],
    )
