"""DSGD against centralised SGD: their errors, the transient and the figure."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from skygossip.papers.bench import Bench
from skygossip.papers.descent import delivered, dsgd_against_sgd, second_eigenvalue
from skygossip.report import charts
from skygossip.report.charts import Axis, Plot, Series
from skygossip.scenario import Scenario

CLOSE = 2.0
"""The transient is over once DSGD's error stays within this factor of centralised SGD's."""
ITERATION = Axis("Iteration", log=True)
ERROR = Axis("Mean squared distance", log=True)
RATIO = Axis("DSGD's error over SGD's", log=True)


def errors_on(
    bench: Bench, name: str, scenario: Scenario, iterations: Sequence[int], trials: int
) -> pd.DataFrame:
    """On a fixed graph: each iteration's means and standard deviations over trials."""

    def compute(scenario: Scenario) -> pd.DataFrame:
        matrices, problem = delivered(scenario), str(scenario.train.problem)
        errors = dsgd_against_sgd(
            matrices, iterations, seed=scenario.seed, trials=trials, problem=problem
        )
        return pd.DataFrame(
            {
                **errors.means(),
                "dsgd_sd": errors.dsgd.std(1, ddof=1),
                "sgd_sd": errors.sgd.std(1, ddof=1),
                "second_eigenvalue": second_eigenvalue(matrices[0]),
            }
        )

    return bench.part(name, scenario, compute)


def ratios(errors: pd.DataFrame) -> "pd.Series[float]":
    """DSGD's error over centralised SGD's, by iteration."""
    by_iteration = errors.set_index("iteration")
    return by_iteration.dsgd_error / by_iteration.sgd_error


def transient(errors: pd.DataFrame) -> int | None:
    """The first measured iteration from which DSGD stays close, if there is one."""
    stays_close = ratios(errors)[::-1].cummax() <= CLOSE
    return int(stays_close.index[stays_close].min()) if stays_close.any() else None


def transient_text(errors: pd.DataFrame) -> str:
    found = transient(errors)
    return f"{found:,}" if found else f"more than {errors.iteration.max():,}"


def error_plot(name: str, title: str, errors: pd.DataFrame, *, bands: bool = False) -> Plot:
    """A band is one standard deviation between trials."""
    x, series = errors.iteration.to_numpy(float), []
    lines = {"dsgd": ("DSGD", charts.BLUE), "sgd": ("Centralised SGD", charts.ORANGE)}
    floor = errors.sgd_error.min() / 10
    for style, (key, (label, colour)) in enumerate(lines.items()):
        mean, sd = (errors[f"{key}_{part}"].to_numpy() for part in ("error", "sd"))
        band = (np.maximum(mean - sd, floor), mean + sd) if bands else (None, None)
        series.append(Series(label, x, mean, colour, "line", style, *band))
    consensus = errors.consensus_error.to_numpy()
    series.append(Series("DSGD's consensus error", x, consensus, charts.GREEN, "line", 2))
    return Plot(name=name, title=title, x=ITERATION, y=ERROR, series=series)
