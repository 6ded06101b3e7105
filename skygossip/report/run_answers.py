"""What a run's report opens with."""

import numpy as np
from numpy.typing import NDArray

from bridge.units import to_s
from ns3_scenarios.traces.recording import counted
from skygossip.report.access import categories
from skygossip.report.page import Answer
from skygossip.report.records import DELIVERED, OUTCOMES, PART, Records
from skygossip.wording import CAUSES, amount, share, without_folder


def facts(run: Records) -> list[str]:
    gossip, train = run.scenario.gossip, run.scenario.train
    payload = f", sent as if {amount(gossip.payload_bytes, 'B')}" if gossip.payload_bytes else ""
    return [
        counted(run.uavs, "UAV") + " and a ground station" * gossip.has_station,
        f"{counted(gossip.rounds, 'round')} of {gossip.round_s:,g} s",
        f"the {train.problem} problem"
        if train.problem
        else f"{without_folder(train.model)} on {without_folder(train.dataset)}",
        f"a model of {amount(run.summary['model_bytes'], 'B')}{payload}",
        f"seed {run.scenario.seed}",
    ]


def alerts(run: Records) -> list[str]:
    summary, found = run.summary, []
    if summary["status"] != "complete":
        ending = "failed" if summary["status"] == "failed" else "was interrupted"
        found.append(
            f"This run {ending} after {run.rounds:,} of "
            f"{counted(run.scenario.gossip.rounds, 'round')}. The page covers those alone."
        )
    if error := summary.get("error"):
        found.append(f"The error was: {error}")
    if not run.was_closed:
        found.append(
            "It was killed, or is still going, so the contacts that were still up are not on "
            "record. They are missing from the map, and the page can't say who was out of reach."
        )
    if (skipped := summary["skipped_sends"]) and summary["status"] == "complete":
        found.append(
            f"Training was slow: UAVs skipped {counted(skipped, 'turn')} to send. "
            "See gossip.round_s, gossip.exchange_s and [compute]."
        )
    return [*found, *(f"Trace: {note}" for note in summary["notes"])]


def answers(run: Records, states: NDArray[np.uint8]) -> list[Answer]:
    is_convex = np.isfinite(run.swarm["optimum_distance"][-1])
    learnt = _optimum(run) if is_convex else _accuracy(run)
    return [learnt, _cut_off(run, states), _failures(run), _energy(run)]


def _optimum(run: Records) -> Answer:
    distance, apart = (run.swarm[f"{one}_distance"][-1] for one in ("optimum", "consensus"))
    details = [f"The models lie {apart:.3g} from their mean, after round {run.rounds:,}."]
    if len(run.evaluated):
        details.append(f"Accuracy is {run.scores['accuracy'][run.evaluated[-1]].mean():.1%}.")
    return Answer("Distance from the optimum", f"{distance:.3g}", "of the mean model", details)


def _accuracy(run: Records) -> Answer:
    if not len(run.evaluated):
        why = "A network-only run trains nothing." if run.summary["network_only"] else ""
        return Answer("Accuracy", "Not measured", details=[why or "No round was evaluated."])
    accuracy, target = run.scores["accuracy"][run.evaluated], run.scenario.energy.target_accuracy
    last, when = accuracy[-1], f"after round {run.evaluated[-1] + 1:,}"
    spread = f"From {last.min():.1%} to {last.max():.1%} over the UAVs, {when}."
    # The summary's verdict, where it has one, so that no rounding can make the two disagree.
    reached = (run.evaluated[accuracy.mean(axis=1) >= target] + 1).tolist()
    number = run.summary["target"]["round"] if run.was_closed else min(reached, default=None)
    verdict = "was not reached"
    if number:
        verdict = f"took {counted(number, 'round')}, or {to_s(number * run.round_ns):,g} s"
    details = [spread if run.uavs > 1 else f"{when.capitalize()}."]
    details.append(f"The target of {100 * target:g}% {verdict}.")
    return Answer("Accuracy", f"{last.mean():.1%}", "on average" * (run.uavs > 1), details)


def _cut_off(run: Records, states: NDArray[np.uint8]) -> Answer:
    counts = np.bincount(states.ravel(), minlength=2)
    total, main = int(counts[1:].sum()), int(counts[1:].argmax()) + 1
    if not total:
        return Answer("Cut off", "None", details=["Every UAV merged a model in every round."])
    mean, label = total / run.rounds, categories(run)[main].label
    ever = int(states.any(axis=0).sum())
    details = [
        f"Main cause: {label[0].lower()}{label[1:]} ({share(counts[main], total)}).",
        f"{counted(ever, 'UAV')} merged nothing in at least one round.",
    ]
    value = f"{mean:,.2f}" if mean >= 0.01 else f"{mean:.1g}"
    return Answer("Cut off", value, f"of {counted(run.uavs, 'UAV')} a round", details)


def _failures(run: Records) -> Answer:
    transfers, question = run.transfers, "Failed transfers"
    if not (total := len(transfers["outcome"])):
        why = "This protocol exchanges nothing."
        if not run.scenario.gossip.is_control:
            why = "No UAV knew of a neighbour to send to when it was ready."
        return Answer(question, "None sent", details=[why])
    failed = transfers["outcome"] != DELIVERED
    if not failed.any():
        return Answer(question, "None", details=[f"{counted(total, 'transfer')} arrived whole."])
    counts = np.bincount(transfers["outcome"][failed])
    which = f"{counts.max():,} of the" if counts.max() < failed.sum() else "all"
    details = [f"Main cause: {which} {failed.sum():,} {CAUSES[OUTCOMES[counts.argmax()]]}."]
    if in_part := int((transfers["yield"] == PART).sum()):
        arrived = share(transfers["delivered_bytes"].sum(), transfers["bytes"].sum())
        details.append(f"{in_part:,} left a part to merge. In all, {arrived} of the bytes arrived.")
        question = "Incomplete transfers"
    return Answer(question, share(failed.sum(), total), f"of {total:,} sent", details)


def _energy(run: Records) -> Answer:
    flight, compute, radio = (run.swarm[f"{one}_j"][-1] for one in ("flight", "compute", "radio"))
    total = flight + compute + radio
    details = [
        f"Computing took {amount(compute, 'J')} and the radios {amount(radio, 'J')}.",
        f"That is {share(compute + radio, total)} of {amount(total, 'J')} with flight.",
    ]
    if departures := int((run.switched("battery").start_ns <= run.end_ns).sum()):
        details.append(f"Batteries reached the reserve {counted(departures, 'time')}.")
    return Answer("Energy for learning", amount(compute + radio, "J"), details=details)
