"""What a run shows in the terminal: the progress bar and the closing summary."""

import contextlib
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from bridge.errors import InputError
from skygossip.bar import bar, say
from skygossip.wording import CAUSES, amount, headline

if TYPE_CHECKING:
    from skygossip.result import Result
    from skygossip.session import Progress


def watch(start: "Callable[..., Result]") -> None:
    """Also says where the finished rounds are if the run stops early."""
    latest: list[Progress] = []

    def progress(now: "Progress") -> None:
        latest[:] = [now]
        if show:
            accuracy = "" if now.accuracy_mean is None else f"  accuracy {now.accuracy_mean:.1%}"
            text = f"round {now.rounds_done}/{now.rounds}  flown {now.simulated_s:.0f} s{accuracy}"
            show(text, now.rounds_done, now.rounds)

    try:
        with bar("starting") as show:
            result = start(progress=progress)
    except BaseException:
        for now in latest:
            say(f"Stopped. {_rounds_kept(now)} finished rounds are kept in {now.folder}")
            say(f"To go on: skygossip resume {shlex.quote(str(now.folder))}")
        raise
    print(closing_summary(result))


def _rounds_kept(last: "Progress") -> int:
    """Some may have finished as the run stopped. On a full disk, the summary doesn't know."""
    from skygossip.result import Result

    with contextlib.suppress(InputError):
        return max(last.rounds_done, int(Result(last.folder).summary["rounds"]))
    return last.rounds_done


def closing_summary(result: "Result") -> str:
    from skygossip.folder import REPORT

    scenario, summary = result.scenario, result.summary
    uavs = scenario.uavs
    lines = [
        f"{headline(scenario)}: {uavs} UAV{'s' * (uavs > 1)}, "
        f"{summary['rounds']} round{'s' * (summary['rounds'] > 1)}, "
        f"{summary['simulated_s']:,g} simulated s in {summary['wall_s']:.1f} s."
    ]
    if summary["models_ready_s"] > summary["simulated_s"]:
        lines.append(
            f"Unfinished: the boards needed until {summary['models_ready_s']:,.1f} s. "
            "What they had not finished at the end is not scored."
        )
    if summary["accuracy_mean"] is not None:
        own = " on each UAV's own classes" * (scenario.train.test_set == "own")
        lines.append(
            f"Accuracy: {summary['accuracy_mean']:.1%} on average{own}, "
            f"from {summary['accuracy_min']:.1%} to {summary['accuracy_max']:.1%}."
        )
        if not scenario.train.lr:
            lines.append(
                f"Consensus: the models lie {summary['consensus_distance']:.3g} from their mean, "
                f"which has drifted {summary['drift']:.3g} from where it began."
            )
    if (distance := summary["optimum_distance"]) is not None:
        lines.append(
            f"Optimum: the mean model lies {distance:.3g} from it, "
            f"and the models {summary['consensus_distance']:.3g} from their mean."
        )
    outcomes = dict(summary["transfers"])
    if total := sum(outcomes.values()):
        delivered = outcomes.pop("delivered", 0)
        lines += [
            f"Inaccessible: {summary['inaccessible_mean']:.2f} UAVs a round merged nothing.",
            f"Transfers: {delivered:,} of {total:,} delivered ({delivered / total:.1%}); "
            "{:,.1f} MB sent, {:,.1f} received, {:,.1f} merged.".format(
                *(summary[f"{stage}_bytes"] / 1e6 for stage in ("sent", "delivered", "merged"))
            ),
            *(f"  {count:,} {CAUSES[cause]}" for cause, count in outcomes.items()),
        ]
    elif not scenario.gossip.is_control:
        lines.append("Transfers: none. No UAV knew of a neighbour when it was ready to send.")
    if summary["not_batched"]:
        lines.append(f"UAVs were trained one at a time, as {summary['not_batched']}.")
    if summary["skipped_sends"]:
        lines.append(
            f"Slow training: UAVs skipped {summary['skipped_sends']:,} turns to send. "
            "See gossip.round_s, gossip.exchange_s and [compute]."
        )
    notes = [f"Trace: {note}" for note in summary["notes"]]
    lines += [*_energy(summary), *notes]
    if (report := result.folder / REPORT).exists():
        lines.append(f"Report: {report}")
    return "\n".join([*lines, f"Results: {result.folder}"])


def _energy(summary: dict[str, Any]) -> Iterator[str]:
    spent, target = summary["energy_j"], summary["target"]
    total_j = sum(spent.values())
    yield (
        f"Energy: {_joules(total_j)}, of which learning adds {_joules(summary['learning_j'])} "
        f"(computing {_joules(spent['compute'])}, radio {_joules(spent['radio'])}), "
        f"or {summary['flight_time_lost_s']:,.1f} s of each UAV's flight."
    )
    if summary["failed_transfers_j"]:
        yield f"  {_joules(summary['failed_transfers_j'])} went into transfers that failed."
    if target["reached"]:
        yield (
            f"  {target['accuracy']:.1%} accuracy took {target['time_s']:,g} s and "
            f"{_joules(target['energy_j']['total'])}, "
            f"{_joules(target['energy_j']['learning'])} of it for learning."
        )
    elif summary["accuracy_mean"] is not None:
        yield f"  {target['accuracy']:.1%} accuracy (energy.target_accuracy): not reached."
    if departures := summary["departures"]:
        yield (
            f"Batteries: {departures:,} reached the reserve, "
            f"the first at {summary['first_departure_s']:,.1f} s."
        )
    elif summary["least_charge"] is not None:
        yield f"Batteries: all lasted. The lowest has {summary['least_charge']:.0%} left."
    standings = Counter(figure["standing"] for figure in summary["figures"].values())
    counts = ", ".join(f"{count} {standing}" for standing, count in standings.items())
    yield f"Constants: {counts}. summary.json lists them as figures."


def _joules(joules: float) -> str:
    return amount(joules, "J")
