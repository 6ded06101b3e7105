"""The first paper's Proposition 1, Theorem 1 and Remark 3, measured on flying swarms."""

from typing import Any

import numpy as np
import pandas as pd

from skygossip.papers.bench import Bench
from skygossip.papers.catalogue import BoundsOptions
from skygossip.papers.descent import delivered
from skygossip.papers.experiment import Claim, Findings
from skygossip.papers.inequalities import ROUNDING, trace
from skygossip.report.charts import Axis, Plot, Series
from skygossip.report.curves import look_of
from skygossip.scenario import Scenario

SWARM = {
    "network.engine": "ideal",
    "gossip.round_s": 60,
    "train": {"problem": "svm", "lr": 5, "lr_schedule": "1/k", "batch_size": 1, "local_epochs": 1},
}
SHOWN, CONTROL = "p = 0.1, λ = 1", "one UAV cut off for good"
SETTINGS: dict[str, dict[str, Any]] = {
    "p = 0": {},
    SHOWN: {"outage.probability": 0.1},
    "p = 0.2, λ = 1": {"outage.probability": 0.2},
    "p = 0.1, λ = 0.2": {"outage.probability": 0.1, "outage.rate": 0.2},
    # Here an error must remain, which shows that the measurement can see one.
    CONTROL: {
        "mobility.model": "static",
        "mobility.positions_m": [[east, 0, 30] for east in (*range(13), 1000)],
        "gossip.rounds": 1,
    },
}
FORMS = {"printed": "Lη²/n", "proof": "(1 + Lη²)/n", "corrected": "L/n"}
ROUND, GAP = Axis("Round", log=True), "Mean squared distance"


def run(options: BoundsOptions, bench: Bench) -> Findings:
    def descent(scenario: Scenario) -> pd.DataFrame:
        return trace(scenario, delivered(scenario), options.rounds, options.trials)

    parts = {
        (setting, seed): bench.part(
            f"{setting}, seed {seed}", _scenario(setting, seed, options), descent
        )
        for setting in SETTINGS
        for seed in range(1, options.seeds + 1)
    }
    table = pd.concat(parts, names=["setting", "seed"]).reset_index(level=[0, 1])
    table = table.reset_index(drop=True)
    by_round = table.drop(columns="seed").groupby(["setting", "round"])
    means = by_round.mean()[by_round.size() == options.seeds].reset_index(level="round")
    shown = means.loc[[SHOWN]]
    plots = [_theorem_plot(shown), _proposition_plot(shown), _shrinking_plot(means)]
    claims = [*_proposition_claims(table), *_theorem_claims(table), *_remark_claims(means)]
    note = (
        f"14 flying UAVs solve a smooth SVM with steps η = 5/k, μ = {table.convexity.min():g} and "
        f"L up to {table.smoothness.max():.1f}. A gap is a squared distance from the optimum."
    )
    return Findings({"bounds": table}, plots, claims, note)


def _scenario(setting: str, seed: int, options: BoundsOptions) -> Scenario:
    changes = {**SWARM, "seed": seed, "gossip.rounds": options.flown_rounds, **SETTINGS[setting]}
    return Scenario.load("quickstart", changes)


def _proposition_claims(table: pd.DataFrame) -> list[Claim]:
    """With every UAV accessible, both sides are zero."""
    rows = table[table.inaccessible > 0]
    return [
        Claim(
            f"Proposition 1 with {factor} ({form})",
            "not stated" if form == "corrected" else "holds",
            f"fails at {(rows[f'{form}_holds'] < 1).sum():,} of {len(rows):,} steps",
        )
        for form, factor in FORMS.items()
    ]


def _theorem_claims(table: pd.DataFrame) -> list[Claim]:
    last = table[(table["round"] == table["round"].max()) & (table.setting != CONTROL)]
    summed = table[(table["round"] >= table["round"].max() / 10) & (table.setting != CONTROL)]
    exceeded = (table.gap > table.corrected_bound + ROUNDING).sum()
    return [
        Claim("last gap of the mean model", "above 0", f"{last.gap.mean():.1e}"),
        Claim("Theorem 1 there, as printed", "bounds it", f"10^{last.printed_log10.mean():,.0f}"),
        Claim("Theorem 1 there, corrected", "not stated", f"{last.corrected_bound.mean():.1e}"),
        Claim(
            "the corrected theorem", "not stated", f"fails at {exceeded} of {len(table):,} steps"
        ),
        Claim("late gap of Eq. 8's sum of two means", "above 0", f"{summed.summed_gap.mean():.2f}"),
    ]


def _remark_claims(means: pd.DataFrame) -> list[Claim]:
    """Over the last nine tenths of the rounds. An error that remains has the power 0."""
    claims = []
    for setting in SETTINGS:
        rows = means.loc[[setting]]
        late = rows[rows["round"] >= rows["round"].max() / 10]
        power = np.polyfit(np.log(late.step), np.log(late.uav_gap), 1)[0]
        what = f"UAVs' gap with {setting} ({rows.inaccessible.mean():.1f} inaccessible)"
        ours = f"ends at {late.uav_gap.iloc[-1]:.1e}, as η^{power:z.2f}"
        claims.append(Claim(what, "remains as η → 0", ours))
    return claims


def _lines(lines: dict[str, tuple[Any, Any]]) -> list[Series]:
    series = []
    for number, (label, (across, up)) in enumerate(lines.items()):
        x, y, (colour, style) = np.asarray(across, float), np.asarray(up, float), look_of(number)
        series.append(Series(label, x[y > ROUNDING], y[y > ROUNDING], colour, "line", style))
    return series


def _theorem_plot(means: pd.DataFrame) -> Plot:
    top = 4
    lines = {
        "Measured, of the mean model": means.gap,
        "Printed bound": 10 ** means.printed_log10.clip(upper=top + 1),
        "Corrected bound": means.corrected_bound,
        "Printed β": means.printed_beta,
    }
    series = _lines({label: (means["round"], y) for label, y in lines.items()})
    y = Axis(GAP, least=means.gap.min() / 3, most=10.0**top, log=True)
    return Plot(name="bounds", title=f"Theorem 1, {SHOWN}", x=ROUND, y=y, series=series)


def _proposition_plot(means: pd.DataFrame) -> Plot:
    lines = {"Measured": means.divergence}
    lines |= {
        f"{form.capitalize()}: {to}": means[f"{form}_divergence"] for form, to in FORMS.items()
    }
    series = _lines({label: (means["round"], y) for label, y in lines.items()})
    title, y = f"Proposition 1, {SHOWN}", Axis("Divergence of the gradients", log=True)
    return Plot(name="bounds-proposition", title=title, x=ROUND, y=y, series=series)


def _shrinking_plot(means: pd.DataFrame) -> Plot:
    lines = {one: (means.loc[[one]].step, means.loc[[one]].uav_gap) for one in SETTINGS}
    x, y = Axis("Step size η", log=True), Axis(GAP, log=True)
    title = "The UAVs' gap as the step shrinks"
    return Plot(name="bounds-shrinking", title=title, x=x, y=y, series=_lines(lines))
