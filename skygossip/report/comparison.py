"""Arms side by side: the report of a study, or of any runs that are compared."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ns3_scenarios.flights import Floats
from ns3_scenarios.traces.recording import counted
from skygossip.report import charts
from skygossip.report.charts import Bar, Bars, Chart, Plot, Series
from skygossip.report.curves import (
    ACCURACY,
    Trend,
    axis_of,
    curves_of,
    learning_plots,
    look_of,
)
from skygossip.report.page import Answer, Page, Section, Table
from skygossip.report.provenance import provenance, settings_of, shortened
from skygossip.report.records import Records
from skygossip.result import Result
from skygossip.studies import digest, statistics
from skygossip.studies.metrics import METRICS
from skygossip.wording import amount

MOST_DRAWN = 40
ENERGIES = {
    "learning_j": ("pareto-learning", "Against computing and radio energy"),
    "total_j": ("pareto-total", "Against all energy, with flight"),
}


@dataclass
class Comparison:
    title: str
    facts: list[str]
    runs: dict[str, list[Result]]
    """Each arm's complete runs."""
    results: pd.DataFrame
    """As a study's, with a row for every arm and seed."""
    summary: pd.DataFrame
    tables: list[digest.Table]
    left_out: list[list[str]]
    """Each run that is not complete, and why."""

    def estimates(self, metric: str) -> pd.DataFrame:
        """By arm, for those that have a value, in the unit that is shown."""
        rows = self.summary[(self.summary.metric == metric) & (self.summary.n > 0)]
        scale = 100 if METRICS[metric].unit == "%" else 1
        shown = {name: scale * rows[name] for name in ("mean", "low", "high")}
        return rows.assign(**shown).set_index("arm")

    def front(self, energy: str) -> list[str]:
        """The arms that no other equals on accuracy and energy and beats on one. Cheapest first."""
        accuracy = self.estimates("accuracy_mean")["mean"].to_dict()
        joules = self.estimates(energy)["mean"].to_dict()
        front: list[str] = []
        for arm in sorted(map(str, accuracy), key=lambda one: (joules[one], -accuracy[one])):
            last = front[-1] if front else arm
            if accuracy[arm] > accuracy[last] or (joules[arm], accuracy[arm]) == (
                joules[last],
                accuracy[last],
            ):
                front.append(arm)
        return front


def comparison_page(compared: Comparison) -> Page:
    complete = [run for runs in compared.runs.values() for run in runs]
    page = Page(compared.title, compared.facts, [], [], [])
    tables = [_as_table(table) for table in compared.tables]
    if left_out := compared.left_out:
        page.alerts.append(
            f"Of {counted(len(complete) + len(left_out), 'run')}, {len(left_out):,} did not "
            "finish. No mean or curve includes such a run. The comparison lists each."
        )
        tables.insert(1, Table("Runs that did not finish", ["Run", "Why"], left_out))
    if not complete:
        page.sections = [Section("Comparison", "", [*tables])]
        return page
    drawn = _drawn(compared)
    if len(drawn) < sum(map(bool, compared.runs.values())):
        page.alerts.append(
            f"The figures show {MOST_DRAWN} arms: the Pareto front, and then the most accurate. "
            "The tables have all."
        )
    page.answers = _answers(compared)
    bars = [
        _bars(compared, drawn, "accuracy", "Final accuracy", "accuracy_mean"),
        _bars(compared, drawn, "cut-off", "UAVs that merged nothing, a round", "inaccessible_mean"),
    ]
    shown = 1 + bool(left_out)
    over_seeds = "the mean over seeds, with its 95% interval where there are two or more"
    sections = [
        Section("Comparison", f"A bar is {over_seeds}.", [*filter(None, bars), *tables[:shown]]),
        Section("Learning", f"A line is {over_seeds}.", _curves(compared, drawn), roomy=True),
        Section(
            "Accuracy against energy",
            "An arm is on the Pareto front if, by the means, no other is as accurate for less "
            "energy, or more accurate for the same. Bars are 95% intervals.",
            [one for energy in ENERGIES if (one := _pareto(compared, drawn, energy))],
        ),
        Section("Costs and differences", "", [*tables[shown:]]),
        provenance(complete),
    ]
    sections[-1].parts.insert(0, _what_differs(compared))
    page.sections = [section for section in sections if section.parts]
    return page


def _as_table(table: digest.Table) -> Table:
    title, _, note = table.caption.rpartition(f" {digest.INTERVALS}")
    title = title.rpartition(": ")[2].removesuffix(".")
    figures = list(range(table.names, len(table.header)))
    caption = digest.INTERVALS + note
    return Table(title[:1].upper() + title[1:], table.header, table.rows, caption, figures)


def _drawn(compared: Comparison) -> list[str]:
    by_accuracy = compared.estimates("accuracy_mean").sort_values("mean", ascending=False).index
    wanted = dict.fromkeys([*compared.front("learning_j"), *by_accuracy, *compared.runs])
    chosen = [arm for arm in wanted if compared.runs[arm]][:MOST_DRAWN]
    return [arm for arm in compared.runs if arm in chosen]


def _with_margin(row: "pd.Series[float]", scale: float = 1) -> str:
    return digest.with_margin(row["mean"] * scale, (row["high"] - row["mean"]) * scale)


def _answers(compared: Comparison) -> list[Answer]:
    complete = sum(map(len, compared.runs.values()))
    total = f"of {complete + len(compared.left_out):,} complete"
    runs = Answer("Runs", f"{complete:,}", total, [f"In {counted(len(compared.runs), 'arm')}."])
    if min(len(own) for own in compared.runs.values() if own) == 1:
        runs.details.append("An arm with one seed has no interval, so its place may be chance.")
    if not (front := compared.front("learning_j")):
        return [_nearest(compared) or Answer("Accuracy", "Not measured"), runs]
    names = "; ".join(shortened(arm, 60) for arm in front[:4]) + "; and more" * (len(front) > 4)
    details = [f"By computing and radio energy, cheapest first: {names}."]
    on_front = Answer("Pareto front", f"{len(front):,}", f"of {len(compared.runs):,} arms", details)
    return [_most_accurate(compared), _cheapest(compared), on_front, runs]


def _nearest(compared: Comparison) -> Answer | None:
    if (distances := compared.estimates("optimum_distance")["mean"]).empty:
        return None
    arm = shortened(str(distances.idxmin()), 80)
    return Answer("Nearest the optimum", f"{distances.min():.3g}", arm, ["By the mean model."])


def _most_accurate(compared: Comparison) -> Answer:
    ranked = compared.estimates("accuracy_mean").sort_values("mean", ascending=False, kind="stable")
    best, *others = map(str, ranked.index)
    answer = Answer("Highest accuracy", f"{ranked['mean'].iloc[0]:.1f}%", shortened(best, 80), [])
    if others:
        lead = statistics.differences(compared.results, [statistics.Pair(best, others[0], "")])
        row = lead[lead.metric == "accuracy_mean"].iloc[0]
        text = f"Next is {shortened(others[0], 80)}, at {ranked['mean'].iloc[1]:.1f}%."
        if row["mean"] == 0:
            text = f"{shortened(others[0], 80)} is just as accurate."
        elif row["n"] > 1:
            verdict = "excludes" if row["low"] > 0 else "includes"
            text += f" Paired by seed, the lead is {_with_margin(row, 100)} points, "
            text += f"which {verdict} zero."
        answer.details.append(text)
    return answer


def _cheapest(compared: Comparison) -> Answer:
    """A mean over only the seeds that reached the target would flatter an arm."""
    if (target := _target(compared)) is None:
        return Answer("Cheapest to the target", "No one target", details=["The arms' differ."])
    question, costs = (
        f"Cheapest to {100 * target:g}% accuracy",
        compared.estimates("target_learning_j"),
    )
    costs = costs[
        [n == len(compared.runs[arm]) for arm, n in zip(costs.index, costs.n, strict=True)]
    ]
    if costs.empty:
        return Answer(question, "None", details=["No arm reached it with every seed."])
    details = [
        f"In computing and radio energy. {len(costs):,} of {counted(len(compared.runs), 'arm')} "
        "reached it in every complete run."
    ]
    arm = shortened(str(costs["mean"].idxmin()), 80)
    return Answer(question, amount(costs["mean"].min(), "J"), arm, details)


def _target(compared: Comparison) -> float | None:
    targets = {run.summary["target"]["accuracy"] for own in compared.runs.values() for run in own}
    return targets.pop() if len(targets) == 1 else None


def _bars(
    compared: Comparison, drawn: list[str], name: str, title: str, metric: str
) -> Bars | None:
    (label, unit, _), bars = METRICS[metric], []
    for arm, row in compared.estimates(metric).iterrows():
        if arm in drawn:
            colour, text = (
                look_of(drawn.index(str(arm)))[0],
                _with_margin(row) + "%" * (unit == "%"),
            )
            interval = None if math.isnan(row["low"]) else (float(row["low"]), float(row["high"]))
            bars.append(Bar(str(arm), float(row["mean"]), text, colour, interval))
    if not any(bar.value for bar in bars):
        return None
    return Bars(name=name, title=title, measure=label, unit=unit, bars=bars)


def trend_over_seeds(arm: str, runs: list[Result]) -> Trend:
    each = [curves_of(Records(run)) for run in runs]
    over_seeds = {
        name: statistics.estimates(np.column_stack([curves[name] for curves in each]))
        for name in each[0]
    }
    means = {name: estimate["mean"] for name, estimate in over_seeds.items()}
    bands = {name: (one["low"], one["high"]) for name, one in over_seeds.items() if len(runs) > 1}
    return Trend(arm, means, bands.get)


def _curves(compared: Comparison, drawn: list[str]) -> list[Chart | Table]:
    return [
        *learning_plots(
            [trend_over_seeds(arm, compared.runs[arm]) for arm in drawn], _target(compared)
        )
    ]


def _pareto(compared: Comparison, drawn: list[str], energy: str) -> Plot | None:
    accuracy, joules = compared.estimates("accuracy_mean"), compared.estimates(energy)
    if accuracy.empty:
        return None
    x_axis, size = axis_of(energy, joules["mean"].tolist())
    x_axis.least, x_axis.log = None, x_axis.log and bool(joules["mean"].min() > 0)

    middle = float(joules["mean"].median()) / size
    if middle and np.allclose(joules["mean"] / size, middle, rtol=1e-6, atol=0):
        # Arms that differ only in what they learn would leave the axis no width.
        reach = max(0.01 * middle, *(1.1 * (joules["high"] - joules["mean"]).fillna(0) / size))
        x_axis.least, x_axis.most = max(0, middle - reach), middle + reach

    def column(rows: pd.DataFrame, name: str, arms: list[str]) -> Floats:
        return np.asarray(rows[name].loc[arms] / (size if rows is joules else 1), np.float64)

    series = [
        Series(
            arm,
            column(joules, "mean", [arm]),
            column(accuracy, "mean", [arm]),
            look_of(number)[0],
            "point",
            number,
            *(column(rows, edge, [arm]) for rows in (accuracy, joules) for edge in ("low", "high")),
        )
        for number, arm in enumerate(drawn)
        if arm in accuracy.index
    ]
    front = compared.front(energy)
    x, y = (np.repeat(column(rows, "mean", front), 2) for rows in (joules, accuracy))
    steps = np.append(x, max(one.x[0] for one in series)), np.append(accuracy["mean"].min(), y)
    series.append(Series("Pareto front", *steps, charts.GREY, "guide"))
    name, title = ENERGIES[energy]
    caption = f"On the front: {shortened('; '.join(front))}."
    return Plot(name=name, title=title, caption=caption, x=x_axis, y=ACCURACY, series=series)


def _what_differs(compared: Comparison) -> Table:
    each = {arm: settings_of(runs[0].scenario) for arm, runs in compared.runs.items() if runs}
    keys = differing(list(each.values()))
    rows = [
        [
            arm,
            ", ".join(str(run.scenario.seed) for run in compared.runs[arm]),
            shortened("; ".join(f"{key} = {settings[key]}" for key in keys if key in settings)),
        ]
        for arm, settings in each.items()
    ]
    return Table("What sets the arms apart", ["Arm", "Seeds", "Settings"], rows)


def differing(each: list[dict[str, str]]) -> list[str]:
    keys = dict.fromkeys(key for settings in each for key in settings if key != "seed")
    return [key for key in keys if len({settings.get(key) for settings in each}) > 1]
