"""Fig. 5 of the second paper: on-line ridge regression on a random graph and on a grid."""

import numpy as np
import pandas as pd

from gl_agent.learner.problems import Ridge
from skygossip.papers.bench import Bench
from skygossip.papers.catalogue import RidgeOptions
from skygossip.papers.descent import log_spaced
from skygossip.papers.experiment import Claim, Findings
from skygossip.papers.transients import CLOSE, error_plot, errors_on, ratios, transient_text
from skygossip.scenario import Scenario

GRAPHS = {"random": {}, "grid": {"uavs": 49, "network.graph": "grid"}}
PAPERS_TRANSIENTS = {"random": 800, "grid": 40_000}
QUOTED = (100, 800, 5_000, 40_000, 60_000)
SETTLED = 5_000
"""From here on, centralised SGD has forgotten its start."""


def asymptote(scenario: Scenario) -> float:
    """The limit of centralised SGD's error times k: θ²σ²/(n(2θμ − 1))."""
    ridge, theta = Ridge(scenario.train, scenario.seed, scenario.uavs), scenario.train.lr
    size, mu = ridge.dimensions, 2 * (1 / 3 + ridge.penalty)
    offsets = size * np.square(ridge.optimum[0] - ridge.levels)
    # The variance of 2(u·Δ − ε)u at the optimum, from E[u²] = 1/3 and E[u⁴] = 1/5.
    variance = 4 * (offsets.mean() * (1 / 5 + (size - 2) / 9) + size / 3)
    return float(theta**2 * variance / (ridge.uavs * (2 * theta * mu - 1)))


def run(options: RidgeOptions, bench: Bench) -> Findings:
    tables, charts, claims = [], [], []
    for graph, changes in GRAPHS.items():
        scenario = Scenario.load("ridge", {**changes, "seed": options.seed, "gossip.rounds": 1})
        iterations = log_spaced(getattr(options, f"{graph}_iterations"), *QUOTED)
        errors = errors_on(bench, f"{graph} graph", scenario, iterations, options.trials)
        tables.append(errors.assign(graph=graph))
        charts.append(error_plot(f"ridge-{graph}", f"Ridge regression, {graph} graph", errors))
        claims += _claims(graph, errors, asymptote(scenario))
    table = pd.concat(tables, ignore_index=True)
    means = table[["graph", "iteration", "dsgd_error", "sgd_error"]]
    details = table[["graph", "iteration", "consensus_error", "dsgd_sd", "sgd_sd"]]
    note = "An error is the mean squared distance from the optimum, over UAVs and trials."
    return Findings({"ridge": means, "ridge-spread": details}, charts, claims, note)


def _claims(graph: str, errors: pd.DataFrame, limit: float) -> list[Claim]:
    ratio, transient = ratios(errors), PAPERS_TRANSIENTS[graph]
    rows = [
        ("λ", "not given", f"{errors.second_eigenvalue[0]:.3f}"),
        (f"within {CLOSE:g} × SGD from iteration", f"about {transient:,}", transient_text(errors)),
        *(
            (f"DSGD / SGD at {k:,}", "above 1" if k < transient else "about 1", f"{ratio[k]:,.2f}")
            for k in QUOTED
            if k in ratio.index
        ),
    ]
    if len(late := errors[errors.iteration >= SETTLED]):
        scaled = (late.sgd_error * late.iteration).mean()
        share = late.consensus_error / late.dsgd_error
        rows += [
            (f"SGD's error × k from {SETTLED:,}", f"{limit:.1f} (closed form)", f"{scaled:.1f}"),
            (
                f"consensus share of the error, at {SETTLED:,} and last",
                "falls to 0",
                f"{share.iloc[0]:.0%}, {share.iloc[-1]:.0%}",
            ),
        ]
    return [Claim(f"{graph}: {what}", paper, ours) for what, paper, ours in rows]
