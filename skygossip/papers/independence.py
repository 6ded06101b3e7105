"""The second paper's ridge regression, over the mixing matrices that flying swarms deliver."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from bridge.streams import stream
from gl_agent.learner import memory
from gl_agent.learner.data.source import Array
from skygossip.papers.bench import Bench
from skygossip.papers.catalogue import IndependenceOptions
from skygossip.papers.descent import dsgd_against_sgd, log_spaced
from skygossip.papers.experiment import Claim, Findings
from skygossip.papers.flown import flown
from skygossip.papers.swarm import RESNET_ON_AIR
from skygossip.papers.transients import CLOSE, ITERATION, RATIO, transient_text
from skygossip.report import charts
from skygossip.report.charts import Plot, Series
from skygossip.scenario import Scenario
from skygossip.studies.statistics import estimates

AS_IN_THE_PAPER = {"gossip.order": "train-first", "gossip.mixing": "lazy-metropolis"}
NOT_IN_THE_LOOP = (
    "gossip.protocol",
    "gossip.order",
    "gossip.codec",
    "gossip.critical_trainings",
)
"""The descent takes only the matrices from a flight, so it would ignore these and `[train]`."""
GAP_WINDOW = 20


class Setting(NamedTuple):
    uavs: int = 14
    range_m: float = 250
    p: float = 0

    @property
    def name(self) -> str:
        return f"{self.uavs} UAVs, {self.range_m:g} m, p = {self.p:g}"

    @property
    def keys(self) -> dict[str, Any]:
        """The area grows with the swarm, so that each UAV has as much room."""
        side_m = 1000 * math.sqrt(self.uavs / Setting().uavs)
        sizes = {"uavs": self.uavs, "mobility.area_m": side_m, "network.range_m": self.range_m}
        return sizes | {"outage.probability": self.p}


FACTORS = {
    "size": [Setting(uavs=uavs) for uavs in (14, 28, 56)],
    "range": [Setting(range_m=range_m) for range_m in (400, 250, 150)],
    "outage": [Setting(p=p) for p in (0, 0.1, 0.2)],
}
SETTINGS = list(dict.fromkeys(one for levels in FACTORS.values() for one in levels))
Ratios = dict[tuple[Setting, str], pd.DataFrame]
"""By setting and engine."""


def extended(flight: Sequence[csr_array], rounds: int, seed: int) -> Array:
    """Repeating a flight as it is would favour its best placed UAVs for ever."""
    dense = np.array([matrix.toarray() for matrix in flight])
    matrices, random = np.empty((rounds, *dense.shape[1:])), stream(seed, "places")
    order = np.arange(dense.shape[1])
    for start in range(0, rounds, len(dense)):
        matrices[start : start + len(dense)] = dense[: rounds - start, order[:, None], order]
        order = random.permutation(order)
    return matrices


def descend(scenario: Scenario, options: IndependenceOptions) -> pd.DataFrame:
    """One flight's errors by iteration, as means over the trials."""
    with flown(scenario) as result:
        mixing = result.mixing
    window = min(GAP_WINDOW, len(mixing))
    errors = dsgd_against_sgd(
        extended(mixing, options.iterations, scenario.seed),
        log_spaced(options.iterations),
        seed=scenario.seed,
        trials=options.trials,
    )
    return pd.DataFrame(
        {
            **errors.means(),
            "gap": mixing.gaps(window, step=window).gap.mean(),
            "imbalance": mixing.gaps().imbalance.mean(),
        }
    )


def run(options: IndependenceOptions, bench: Bench) -> Findings:
    of_training = [key for key in bench.changes if key.startswith("train.")]
    bench.refuse({*Setting().keys, "gossip.rounds", *NOT_IN_THE_LOOP, *of_training})
    largest = max(one.uavs for one in SETTINGS)
    needed = 8 * (options.iterations + options.flown) * largest**2
    memory.require(needed, "iterations", "their mixing matrices", "Ask for fewer.")
    common = AS_IN_THE_PAPER | RESNET_ON_AIR | {"gossip.rounds": options.flown, **bench.changes}
    scenarios = {
        (setting, engine): Scenario.load(
            "quickstart", common | setting.keys | {"network.engine": engine}
        )
        for setting in SETTINGS
        for engine in options.engines
    }
    flights = {
        (setting, engine): [
            bench.part(
                f"{setting.name}, {engine}, seed {seed}",
                scenario.model_copy(update={"seed": seed}),
                partial(descend, options=options),
            ).assign(**setting._asdict(), engine=engine, seed=seed)
            for seed in options.seeds
        ]
        for (setting, engine), scenario in scenarios.items()
    }
    ratios: Ratios = {key: _over_seeds(own) for key, own in flights.items()}
    names = [*Setting._fields, "engine"]
    tables = {
        "network-independence": _with_first(names, [*ratios.values()]),
        "flights": _with_first([*names, "seed"], [one for own in flights.values() for one in own]),
    }
    note = (
        f"The ratio is DSGD's error over centralised SGD's at iteration {options.iterations:,}: "
        "the geometric mean over seeds, with its 95% interval. The gap is a round's, over "
        f"windows of {min(GAP_WINDOW, options.flown)}. The transient lasts until the ratio "
        f"stays below {CLOSE:g}."
    )
    return Findings(tables, [*_charts(ratios, options)], [*_claims(ratios)], note)


def _over_seeds(flights: list[pd.DataFrame]) -> pd.DataFrame:
    """Geometric means, so that the ratio is that of the errors beside it."""
    table = flights[0].drop(columns="seed")
    across = {name: np.column_stack([one[name] for one in flights]) for name in table}
    logs = {name: np.log(across[name]) for name in ("dsgd_error", "sgd_error")}
    ratio = estimates(logs["dsgd_error"] - logs["sgd_error"])
    return table.drop(columns="consensus_error").assign(
        **{name: np.exp(values.mean(1)) for name, values in logs.items()},
        **{name: across[name].mean(1) for name in ("gap", "imbalance")},
        ratio=np.exp(ratio["mean"]),
        low=np.exp(ratio["low"]),
        high=np.exp(ratio["high"]),
    )


def _with_first(names: list[str], tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).set_index(names).reset_index()


def _claims(ratios: Ratios) -> Iterator[Claim]:
    for (setting, engine), table in ratios.items():
        last = table.iloc[-1]
        interval = "" if math.isnan(last.low) else f" ({last.low:,.2f} to {last.high:,.2f})"
        ours = f"{last.ratio:,.2f}{interval}; gap {last.gap:.3f}; transient {transient_text(table)}"
        yield Claim(f"Ratio, {setting.name}, {engine}", "tends to 1", ours)


def _charts(ratios: Ratios, options: IndependenceOptions) -> Iterator[Plot]:
    """The first steps are so long that both methods overshoot, which would fill the scale."""
    ends = np.array([max(1.0, min(100, options.iterations / 50)), options.iterations])
    for factor, levels in FACTORS.items():
        series = []
        for colour, setting in zip(charts.COLOURS, levels, strict=False):
            for style, engine in enumerate(options.engines):
                columns = ratios[setting, engine][["iteration", "ratio", "low", "high"]]
                x, y, low, high = columns[columns.iteration >= ends[0]].to_numpy(float).T
                name = f"{setting.name}, {engine}"
                series.append(Series(name, x, y, colour, "line", style, low, high))
        yield Plot(
            name=f"by-{factor}",
            title=f"DSGD against centralised SGD, by {factor}",
            x=ITERATION,
            y=RATIO,
            series=[*series, Series("Equal", ends, np.ones(2), charts.GREY, "guide")],
        )
