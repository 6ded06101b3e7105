"""Table III and Fig. 4 of the first paper: on its free links, and then over a radio."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from skygossip.papers import counting, swarm
from skygossip.papers.bench import Bench
from skygossip.papers.catalogue import InaccessibilityOptions
from skygossip.papers.experiment import Claim, Findings
from skygossip.papers.intervals import INTERVALS, shown
from skygossip.papers.swarm import arm_on
from skygossip.papers.table_iii import ROWS, Row, figure_in
from skygossip.report import charts
from skygossip.report.charts import Axis, Chart, Plot, Series

if TYPE_CHECKING:
    import pandas as pd

    from skygossip.studies.result import StudyResult

COLUMNS = {"p": (1, 2, 3), "alpha": (4, 5, 6), "lambda": (9, 8, 7, 1)}
"""Of Fig. 4: the rows that each shows, from what should be best."""
TRENDS = {
    "p from 0 to 0.1": (1, 2),
    "p from 0 to 0.2": (1, 3),
    "α from ∞ to 10": (4, 5),
    "α from ∞ to 1": (4, 6),
    "λ from 0.5 to 0.2": (9, 7),
}
NOTE = (
    f"Our {INTERVALS}, and the paper does not define its own. "
    "Changes of accuracy are in points, paired by seed."
)


def run(options: InaccessibilityOptions, bench: Bench) -> Findings:
    import pandas as pd

    rows = {number: ROWS[number] for number in sorted(options.rows)}
    arms = {row.name: row.keys for row in rows.values()}
    bench.refuse({key for row in ROWS.values() for key in row.keys})
    planned = swarm.study_of("runs", options, bench, arms)
    settings = {row.outages: row for row in rows.values()}.values()
    to_count = {row: counting.scenario_of(row, bench.changes) for row in settings}
    study = bench.sweep(planned)
    runs = pd.DataFrame(_measured(study, rows, options))
    count = partial(counting.count, seeds=options.count_seeds)
    counts = {
        row: bench.part(f"count at {row.outages}", scenario, count)
        for row, scenario in to_count.items()
    }
    claims = [
        Claim(f"Inaccessible UAVs, {row.outages}", row.inaccessible, shown(found.inaccessible))
        for row, found in counts.items()
    ]
    return Findings(
        {"inaccessibility": runs, "counts": pd.concat(counts.values())},
        [_count_chart(counts), *_curves(study, rows, options)],
        [*claims, *_claims(runs, rows, options)],
        NOTE + " UAVs missed sends as they trained too slowly." * bool(runs.skipped_sends.any()),
    )


def _measured(
    study: "StudyResult", rows: dict[int, Row], options: InaccessibilityOptions
) -> Iterator[dict[str, object]]:
    for number, row in rows.items():
        for engine in options.engines:
            for result in study.runs(arm_on(row.name, engine)):
                rounds, summary = result.rounds, result.summary
                last = rounds[rounds["round"] == summary["rounds"]]
                curve = rounds.groupby("round").accuracy.mean().dropna()
                distances = result.swarm.filter(regex="(consensus|accessible)_distance").mean()
                yield {
                    "row": number,
                    "alpha": row.alpha,
                    "p": row.p,
                    "lambda": row.rate,
                    "engine": engine,
                    "seed": result.scenario.seed,
                    "accuracy": last.accuracy.mean(),
                    "accuracy_sd": last.accuracy.std(),
                    "fall_from_peak": curve.max() - curve.iloc[-1],
                    "jitter": curve.iloc[len(curve) // 2 :].diff().std(),
                    **counting.access_of(result),
                    **{str(name): value for name, value in distances.items()},
                    "skipped_sends": summary["skipped_sends"],
                }


def _claims(
    runs: "pd.DataFrame", rows: dict[int, Row], options: InaccessibilityOptions
) -> Iterator[Claim]:
    def of(number: int, engine: str, column: str = "accuracy") -> "np.ndarray":
        values = runs[column][(runs.row == number) & (runs.engine == engine)].to_numpy()
        return 100 * values if column == "accuracy" else values

    def on_each(texts: Iterator[str]) -> str:
        return "; ".join(map("{} {}".format, options.engines, texts))

    for number, row in rows.items():
        ours = on_each(shown(of(number, engine)) for engine in options.engines)
        yield Claim(f"Accuracy in %, {row.name}", row.accuracy, ours)
    for name, (before, after) in TRENDS.items():
        if before in rows and after in rows:
            change = figure_in(rows[after].accuracy) - figure_in(rows[before].accuracy)
            ours = on_each(
                shown(of(after, engine) - of(before, engine), signed=True)
                for engine in options.engines
            )
            yield Claim(f"Change, {name}", f"{change:+.2f}".replace("-", "−"), ours)
    first, *others = options.engines
    for engine in others:
        for number, row in rows.items():
            accuracy, cut_off = (
                shown(of(number, engine, column) - of(number, first, column), signed=True)
                for column in ("accuracy", "inaccessible")
            )
            ours = f"accuracy {accuracy}; inaccessible UAVs {cut_off}"
            yield Claim(f"{engine} less {first}, {row.name}", "not tested", ours)


def _count_chart(counts: "dict[Row, pd.DataFrame]") -> Chart:
    from skygossip.studies.statistics import estimates

    printed = np.array([figure_in(row.inaccessible) for row in counts])
    ours = estimates(np.array([found.inaccessible for found in counts.values()]))
    equal = np.array([0, 1.1 * printed.max()])
    return Plot(
        name="counts",
        title="Inaccessible UAVs a round, in each setting of Table III",
        x=Axis("Inaccessible UAVs in the paper", least=0),
        y=Axis("Inaccessible UAVs here", least=0),
        series=[
            Series(
                "A setting", printed, ours["mean"], mark="point", low=ours["low"], high=ours["high"]
            ),
            Series("Equal", equal, equal, charts.GREY, "guide"),
        ],
    )


def _curves(
    study: "StudyResult", rows: dict[int, Row], options: InaccessibilityOptions
) -> Iterator[Chart]:
    """A colour for each row, and a dash for each engine."""
    from skygossip.report.comparison import trend_over_seeds
    from skygossip.report.curves import plot_of

    for column, numbers in COLUMNS.items():
        drawn = [
            (rows[one], engine) for one in numbers if one in rows for engine in options.engines
        ]
        if not rows.keys() & set(numbers[:3]):
            continue
        trends = [
            trend_over_seeds(f"{row.name}, {engine}", study.runs(arm_on(row.name, engine)))
            for row, engine in drawn
        ]
        for quantity in ("accuracy", "loss"):
            title = f"Mean {quantity} by {column}"
            if plot := plot_of(f"{quantity}-{column}", title, "round", quantity, trends):
                for at, series in enumerate(plot.series):
                    colour, series.style = divmod(at, len(options.engines))
                    series.colour = charts.COLOURS[colour]
                if quantity == "accuracy":  # The first rounds' rise would hide the differences.
                    least = min(one.y[len(one.y) // 5 :].min() for one in plot.series)
                    plot.y = Axis("Accuracy", "%", least=math.floor(least))
                yield plot
