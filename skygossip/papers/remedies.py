"""The four remedies that the first paper proposes in IV-C and does not test."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.errors import InputError
from skygossip.papers import swarm
from skygossip.papers.bench import Bench
from skygossip.papers.catalogue import Learning
from skygossip.papers.experiment import Claim, Findings
from skygossip.papers.intervals import INTERVALS, shown
from skygossip.papers.swarm import arm_on
from skygossip.report import charts
from skygossip.report.charts import Chart, Difference, Differences
from skygossip.scenario import Scenario

if TYPE_CHECKING:
    import pandas as pd

    from skygossip.studies.result import StudyResult

HARDEST = {"train.alpha": 1, "outage.probability": 0.1, "outage.rate": 0.2}
"""Table III's most skewed data, with its longest outages."""
PLAIN = "No remedy"
ARMS: dict[str, dict[str, Any]] = {
    PLAIN: {},
    "More connectivity": {"network.range_m": 350},
    "Drift correction": {"gossip.protocol": "quasi-global"},
    "Critical UAVs train twice": {"gossip.critical_trainings": 2},
    "Less weight on rejoining": {"gossip.protocol": "staleness"},
    "Plain momentum": {"train.momentum": 0.9},
    "All train half as much again": {"train.local_epochs": 3},
}
CONTROLS = {
    "Drift correction": "Plain momentum",
    "Critical UAVs train twice": "All train half as much again",
}
"""Two remedies also take longer steps, or more of them. Their controls do only that."""
METRICS = ("accuracy_mean", "accuracy_min", "consensus_distance", "inaccessible_mean", "compute_j")
NOTE = f"Points of final accuracy, paired by seed. {INTERVALS}."


def run(options: Learning, bench: Bench) -> Findings:
    import pandas as pd

    planned = swarm.study_of("runs", options, bench, ARMS, HARDEST)
    changes = {**planned.set, "network.engine": options.engines[0]}
    network = Scenario.load(planned.scenario, changes).network
    if not network.is_wifi or network.propagation != "disc" or network.graph:
        raise InputError(
            "network: more connectivity is a wider disc here, so the links must be Wi-Fi's on a "
            "disc. On others, that range would add nothing or take links away."
        )
    study = bench.sweep(planned)
    pairs = [*((arm, PLAIN) for arm in ARMS if arm != PLAIN), *CONTROLS.items()]
    table = pd.concat(
        study.difference(arm_on(arm, engine), arm_on(baseline, engine))
        .loc[list(METRICS)]
        .reset_index()
        .assign(arm=arm, baseline=baseline, engine=engine)
        for arm, baseline in pairs
        for engine in options.engines
    )[["arm", "baseline", "engine", "metric", "n", "mean", "sd", "low", "high"]]
    accuracy = table[table.metric == "accuracy_mean"]
    levels = study.results.groupby("arm").accuracy_mean
    plain = "; ".join(
        f"{engine} {shown(100 * levels.get_group(arm_on(PLAIN, engine)))}"
        for engine in options.engines
    )
    claims = [Claim(f"{PLAIN}, accuracy in %", "not tested", plain), *_claims(accuracy, study)]
    return Findings({"remedies": table}, [_chart(accuracy, options)], claims, NOTE)


def _claims(accuracy: "pd.DataFrame", study: "StudyResult") -> Iterator[Claim]:
    from skygossip.studies.digest import with_margin

    joules = study.results.groupby("arm").compute_j.mean()
    for (arm, baseline), rows in accuracy.groupby(["arm", "baseline"], sort=False):
        ours = "; ".join(
            f"{engine} {with_margin(100 * mean, 100 * (high - mean), signed=True)}"
            for engine, mean, high in zip(rows.engine, rows["mean"], rows.high, strict=True)
        )
        own, other = (
            sum(joules[arm_on(str(name), engine)] for engine in rows.engine)
            for name in (arm, baseline)
        )
        if abs(own - other) > 0.05 * other:
            ours += f"; with {own / other:.2f} times the computing"
        if baseline != PLAIN:
            yield Claim(f"{arm}, less its control", "not tested", ours)
        elif arm in CONTROLS.values():
            yield Claim(f"Control: {str(arm).lower()}", "not tested", ours)
        else:
            yield Claim(str(arm), "should help", ours)


def _chart(accuracy: "pd.DataFrame", options: Learning) -> Chart:
    against_plain = accuracy[accuracy.baseline == PLAIN]
    series = []
    for colour, engine in zip(charts.COLOURS, options.engines, strict=False):
        own = against_plain[against_plain.engine == engine]
        columns = (100 * own[name].to_numpy(np.float64) for name in ("mean", "low", "high"))
        series.append(Difference(engine, colour, *columns))
    labels = [arm + " (control)" * (arm in CONTROLS.values()) for arm in ARMS if arm != PLAIN]
    return Differences(
        name="remedies",
        title="What each remedy adds",
        measure="Change of final accuracy (points)",
        labels=labels,
        series=series,
    )
