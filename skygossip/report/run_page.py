"""A run's report: its answer, and then the reasons for it."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bridge.units import SECOND_NS
from gl_agent.learner import memory
from ns3_scenarios.energy.supply import capacities_j
from skygossip.folder import table_bytes
from skygossip.report import access, charts, run_answers
from skygossip.report.charts import Axis, Bar, Bars, Category, Chart, Grid, Plot, Series, stacked
from skygossip.report.curves import learning_plots, trend_of
from skygossip.report.page import Page, Section, Table
from skygossip.report.playback import playback_of, snapshot_of
from skygossip.report.provenance import provenance
from skygossip.report.records import OUTCOMES, TRANSPORTS, Records
from skygossip.wording import amount, headline, share

if TYPE_CHECKING:
    from ns3_scenarios.flights import Floats
    from skygossip.result import Result

TEST_SETS = {"shared": "the shared test set", "own": "each UAV's own mix of classes"}
MOST_GRID_ROWS, MOST_GRID_CELLS, MOST_LISTED = 2_000, 1_000_000, 50
MEMORY_PER_TABLE_BYTE = 1.5
ENDINGS = {
    "delivered": Category("Delivered", charts.SILVER),
    "deadline": Category("Deadline", charts.VERMILION),
    "out_of_range": Category("Out of range", charts.ORANGE),
    "lost": Category("Frame loss", charts.PINK),
    "outage": Category("Outage", charts.BLACK),
    "absent": Category("Absent", charts.GREY),
    "asleep": Category("Asleep", charts.SKY),
    "battery": Category("Battery", charts.WINE),
}
RADIO_STATES = {
    "transmit": Category("Radio, transmitting", charts.VERMILION),
    "receive": Category("Radio, receiving", charts.VERMILION),
    "idle": Category("Radio, idle", charts.VERMILION),
    "sleep": Category("Radio, asleep", charts.VERMILION),
}


def run_page(result: "Result") -> Page:
    needed = round(MEMORY_PER_TABLE_BYTE * table_bytes(result.folder))
    memory.require(needed, str(result.folder), "its report", "Write it on a larger machine.")
    run = Records(result)
    page = Page(headline(run.scenario), run_answers.facts(run), run_answers.alerts(run), [], [])
    if run.rounds:
        states = access.states(run)
        page.answers = run_answers.answers(run, states)
        page.playback, page.snapshot = playback_of(run, states), partial(snapshot_of, run)
        sections = [_learning(run), _access(run, states), _traffic(run), _energy(run)]
        page.sections = [section for section in sections if section.parts]
    page.sections.append(provenance([result]))
    return page


def _learning(run: Records) -> Section:
    lead = "A line is the mean of the UAVs, and its band runs from the lowest to the highest."
    plots = learning_plots([trend_of(run)], run.scenario.energy.target_accuracy)
    if len(run.evaluated):
        lead += f" Accuracy is on {TEST_SETS[run.scenario.train.test_set]}."
    return Section("Learning", lead, [*plots])


def _by_round(name: str, title: str, counting: str, parts: "dict[Category, Floats]") -> Plot:
    series, width = stacked(parts)
    return Plot(
        name=name,
        title=title,
        caption=f"A column is the mean of {width:,} rounds." * (width > 1),
        x=Axis("Round", least=0.5, most=len(next(iter(parts.values()))) + 0.5, whole=True),
        y=Axis(counting + ", mean a round" * (width > 1), least=0, whole=width == 1),
        series=series,
    )


def _bars(name: str, title: str, measure: str, unit: str, parts: dict[Category, float]) -> Bars:
    total, bars = sum(parts.values()), []
    for (label, colour), value in parts.items():
        text = amount(value, unit) if unit else f"{value:,.0f}"
        if value:
            bars.append(Bar(label, float(value), f"{text} · {share(value, total)}", colour))
    return Bars(name=name, title=title, measure=measure, unit=unit, bars=bars)


def _access(run: Records, states: NDArray[np.uint8]) -> Section:
    categories = access.categories(run)
    counts = {one: (states == code).sum(axis=1) for code, one in enumerate(categories) if code}
    parts: list[Chart | Table] = [_grid(run, states)]
    if states.any():
        totals = {one: float(by_round.sum()) for one, by_round in counts.items()}
        by_size = dict(sorted(totals.items(), key=lambda one: -one[1]))
        parts += [
            _bars("cut-off-causes", "Causes, in UAV-rounds", "UAV-rounds", "", by_size),
            _by_round("cut-off-rounds", "UAVs cut off in each round", "UAVs cut off", counts),
        ]
    lead = "A UAV is cut off, or inaccessible, in a round in which it merges no other's model."
    return Section("Who was cut off", lead, [*parts, _uavs(run, states)])


def _grid(run: Records, states: NDArray[np.uint8]) -> Grid:
    down = -(-run.uavs // MOST_GRID_ROWS)
    across = -(-states[:, ::down].size // MOST_GRID_CELLS)
    across = max(across, -(-run.rounds // 10_000))
    thinned = [f"one {what} in {n:,}" for what, n in (("UAV", down), ("round", across)) if n > 1]
    notes = [f"This shows {' and '.join(thinned)}. The totals count all."] * bool(thinned)
    if max(states.shape) > 300:
        notes.append("Where cells are finer than pixels, their colours blend.")
    return Grid(
        name="cut-off",
        title="Every UAV in every round",
        caption=" ".join(notes),
        wide=True,
        uavs=run.names[: run.uavs : down],
        rounds=list(range(1, run.rounds + 1, across)),
        cells=states[::across, ::down].T,
        categories=access.categories(run),
    )


def _uavs(run: Records, states: NDArray[np.uint8]) -> Table:
    cut_off, transfers, ledger = (states > 0).sum(axis=0), run.transfers, run.ledger
    listed = np.argsort(-cut_off, kind="stable")[:MOST_LISTED]
    samples = np.bincount(run.shards["uav"], run.shards["samples"], run.uavs)
    classes = np.bincount(run.shards["uav"], minlength=run.uavs)
    received = np.bincount(transfers["dst"], transfers["delivered_bytes"], run.nodes)
    accuracy = run.scores["accuracy"][run.evaluated[-1]] if len(run.evaluated) else None
    rows = []
    for uav in listed:
        main = np.bincount(states[:, uav], minlength=2)[1:].argmax() + 1
        rows.append(
            [
                run.names[uav],
                "" if accuracy is None else f"{accuracy[uav]:.1%}",
                f"{cut_off[uav]:,}",
                access.categories(run)[main].label if cut_off[uav] else "",
                f"{samples[uav]:,.0f}",
                f"{classes[uav]:,}",
                amount(received[uav], "B"),
                amount(ledger["compute_j"][-1, uav] + ledger["radio_j"][-1, uav], "J"),
            ]
        )
    columns = ["UAV", "Accuracy", "Rounds cut off", "Main cause", "Samples", "Classes"]
    title = "Each UAV" if run.uavs <= MOST_LISTED else f"The {MOST_LISTED} UAVs most often cut off"
    columns += ["Received", "Learning energy"]
    return Table(title, columns, rows, numeric=[1, 2, 4, 5, 6, 7], folded=True)


def _traffic(run: Records) -> Section:
    transfers, title = run.transfers, "Where the bytes went"
    if not len(transfers["outcome"]):
        return Section(title, "", [])
    sent, merged = (int(run.swarm[f"{stage}_bytes"].sum()) for stage in ("sent", "merged"))
    delivered = int(transfers["delivered_bytes"].sum())
    fates: dict[Category, float] = {
        Category("Arrived and merged", charts.BLUE): merged,
        Category("Arrived, not merged", charts.SILVER): delivered - merged,
    }
    counts = {}
    for outcome, (label, colour) in ENDINGS.items():
        ended_so = transfers["outcome"] == OUTCOMES.index(outcome)
        missing = (transfers["bytes"] - transfers["delivered_bytes"])[ended_so].sum()
        fates[Category(f"Did not arrive: {label.lower()}", colour)] = missing
        by_round = np.bincount(transfers["round"][ended_so], minlength=run.rounds)
        counts[ENDINGS[outcome]] = by_round.astype(float)
    lead = (
        f"The radios were handed {amount(sent, 'B')}. {amount(delivered, 'B')} arrived, "
        f"and {amount(merged, 'B')} was merged."
    )
    bars = _bars("bytes", "What became of each byte", "Bytes", "B", fates)
    if (transfers["transport"] == TRANSPORTS.index("broadcast")).any():
        bars.caption = "A broadcast is handed over once, and counts here once for each receiver."
    elif run.scenario.gossip.transport == "resume":
        bars.caption = "What did not arrive counts again each time that it was resumed."
    by_end = _by_round("transfers", "How each round's transfers ended", "Transfers", counts)
    return Section(title, lead, [bars, by_end])


def _energy(run: Records) -> Section:
    flight, compute, radio = (run.swarm[f"{one}_j"][-1] for one in ("flight", "compute", "radio"))
    computing = {Category("Computing", charts.GREEN): compute}
    whole = {
        Category("Flight", charts.BLUE): flight,
        **computing,
        Category("Radio", charts.VERMILION): radio,
    }
    by_state = {
        category: run.ledger[f"{state}_ns"][-1].sum(dtype=float)
        / SECOND_NS
        * run.summary["figures"][f"draw.{state}_w"]["value"]
        for state, category in RADIO_STATES.items()
    }
    splits = [
        _bars("energy", "All energy", "Energy", "J", whole),
        _bars("energy-learning", "Learning alone", "Energy", "J", computing | by_state),
    ]
    parts: list[Chart | Table] = [one for one in splits if one.bars]
    if run.scenario.energy.battery_wh:
        parts.append(_charge(run))
    return Section("Energy", "For the whole swarm. A ground station is not counted.", parts)


def _charge(run: Records) -> Plot:
    charge = 100 * run.ledger["charge_j"] / capacities_j(run.scenario.energy, run.uavs)
    time_s = run.swarm["round"] * (run.round_ns / SECOND_NS)
    mean = Series(
        "Mean", time_s, charge.mean(axis=1), low=charge.min(axis=1), high=charge.max(axis=1)
    )
    reserve = np.full(2, 100 * run.scenario.energy.reserve)
    return Plot(
        name="charge",
        title="Charge at the end of each round",
        caption="The band runs from the lowest battery to the highest.",
        x=Axis("Simulated time", "s", least=0),
        y=Axis("Charge", "%", least=0, most=100),
        series=[mean, Series("Reserve", np.array([0, time_s[-1]]), reserve, charts.GREY, "guide")],
    )
