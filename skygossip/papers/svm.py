"""Fig. 3 of the second paper: a smooth SVM on a ring of 50, and on smaller rings beside it."""

import numpy as np
import pandas as pd

from gl_agent.learner.problems import Svm, pooled
from skygossip.papers.bench import Bench
from skygossip.papers.catalogue import SvmOptions
from skygossip.papers.descent import log_spaced
from skygossip.papers.experiment import Claim, Findings
from skygossip.papers.transients import (
    CLOSE,
    ITERATION,
    RATIO,
    error_plot,
    errors_on,
    ratios,
    transient_text,
)
from skygossip.report import charts
from skygossip.report.charts import Axis, Plot, Series
from skygossip.report.curves import look_of
from skygossip.scenario import Scenario

PAPERS_RING, PAPERS_TRANSIENT = 50, 8_000


def run(options: SvmOptions, bench: Bench) -> Findings:
    iterations, by_ring = log_spaced(options.iterations, PAPERS_TRANSIENT), {}
    for uavs in sorted(set(options.rings)):
        scenario = Scenario.load("svm", {"uavs": uavs, "seed": options.seed, "gossip.rounds": 1})
        by_ring[uavs] = errors_on(bench, f"ring of {uavs}", scenario, iterations, options.trials)
    svm = Svm(scenario.train, scenario.seed, uavs)
    table = pd.concat(by_ring, names=["uavs"]).reset_index(level=0)
    plots = [
        error_plot("svm", f"The SVM on a ring of {uavs}", by_ring[uavs], bands=True),
        _rings_plot(by_ring),
        _points_plot(svm),
    ]
    note = (
        "The paper leaves the SVM's parameters to a reference, so these are ours. An error is the "
        "mean squared distance from SciPy's optimum, over UAVs and trials."
    )
    return Findings({"svm": table}, plots, _claims(by_ring, svm), note)


def _claims(by_ring: dict[int, pd.DataFrame], svm: Svm) -> list[Claim]:
    claims = []
    for uavs, errors in by_ring.items():
        paper = f"about {PAPERS_TRANSIENT:,}" if uavs == PAPERS_RING else "not run"
        what = f"ring of {uavs}: within {CLOSE:g} × SGD from iteration"
        claims.append(Claim(what, paper, transient_text(errors)))
    ratio, last = ratios(errors), errors.iloc[-1]
    claims += [
        Claim(f"ring of {uavs}: DSGD / SGD at {k:,}", "about 1", f"{ratio[k]:.2f}")
        for k in sorted({PAPERS_TRANSIENT, int(last.iteration)})
        if k in ratio.index and k >= PAPERS_TRANSIENT and uavs == PAPERS_RING
    ]
    distance = f"{np.sqrt(last.dsgd_error):.2g}, from {np.linalg.norm(svm.optimum):.2g}"
    return [*claims, Claim(f"ring of {uavs}: last distance from the optimum", "to 0", distance)]


def _rings_plot(by_ring: dict[int, pd.DataFrame]) -> Plot:
    series = []
    for number, (uavs, errors) in enumerate(by_ring.items()):
        ratio, (colour, style) = ratios(errors), look_of(number)
        x = errors.iteration.to_numpy(float)
        series.append(
            Series(f"Ring of {uavs}", x, np.array(ratio, np.float64), colour, "line", style)
        )
    series.append(Series("End of the transient", x, np.full(len(x), CLOSE), charts.GREY, "guide"))
    return Plot(
        name="svm-rings", title="The transient by ring", x=ITERATION, y=RATIO, series=series
    )


def _points_plot(svm: Svm) -> Plot:
    inputs, targets = pooled(svm.held)
    series = []
    for style, (label, colour) in enumerate({-1: charts.SKY, 1: charts.ORANGE}.items()):
        across, up, _ = inputs[targets == label].T
        series.append(Series(f"Class {label:+d}", across, up, colour, "point", style))
    (first, second, offset), x = svm.optimum, np.array([inputs[:, 0].min(), inputs[:, 0].max()])
    series.append(Series("The optimum's boundary", x, -(first * x + offset) / second, charts.BLACK))
    y = Axis("Second input", least=inputs[:, 1].min() - 0.1, most=inputs[:, 1].max() + 0.1)
    return Plot(name="svm-points", title="The points", x=Axis("First input"), y=y, series=series)
