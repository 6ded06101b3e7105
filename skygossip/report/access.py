"""Why a UAV merged nothing in a round. Like a transfer's outcome, this is an observer's verdict."""

import numpy as np
from numpy.typing import NDArray

from gl_agent.protocols import PROTOCOLS
from gl_agent.protocols.base import InRounds
from skygossip.report import charts
from skygossip.report.charts import Category
from skygossip.report.records import (
    NOTHING,
    OUTCOMES,
    Flags,
    Records,
    Spans,
    joined,
    rows_of,
)

STATES = {
    "merged": Category("Merged a model", charts.MIST),
    "away": Category("It was away", charts.GREY),
    "control": Category("The protocol exchanges nothing", charts.SILVER),
    "outage": Category("Its radio was in an outage", charts.BLACK),
    "training": Category("It was still training", charts.YELLOW),
    "unmerged": Category("It received, but did not merge", charts.WINE),
    "deadline": Category("Transfers to it missed the deadline", charts.VERMILION),
    "out_of_range": Category("Transfers to it went out of range", charts.ORANGE),
    "lost": Category("Transfers to it were lost", charts.PINK),
    "silenced": Category("Its senders fell silent", charts.INDIGO),
    "unsent": Category("Nobody sent to it", charts.GREEN),
    "late": Category("It was heard too late to send to", charts.SKY),
    "alone": Category("No neighbour heard it", charts.BLUE),
}
"""A UAV-round has the first of these that holds."""
FAILURES = {
    "deadline": ["deadline"],
    "out_of_range": ["out_of_range"],
    "lost": ["lost"],
    "silenced": ["outage", "absent", "asleep", "battery"],
}


def categories(run: Records) -> list[Category]:
    station = {"alone": Category("The ground station did not hear it", charts.BLUE)}
    return list((STATES | station if run.scenario.gossip.protocol == "fedavg" else STATES).values())


def states(run: Records) -> NDArray[np.uint8]:
    """As rounds × UAVs, an index into `STATES`."""
    window = _window(run)
    opens_ns, closes_ns = window or (0, run.round_ns - 1)
    arrived, failures = _incoming(run)
    heard = _heard(run)
    in_window = run.touching(heard, opens_ns, closes_ns)
    holds: dict[str, Flags | bool] = {
        "merged": run.scores["accessible"] == 1,
        "away": (run.scores["present"] == 0) | _is_away(run, window, arrived),
        "control": run.scenario.gossip.is_control,
        "outage": run.touching(run.outages, 0, 0),
        "training": _is_training(run, arrived) if window else False,
        "unmerged": arrived,
        **failures,
        "unsent": (run.touching(heard, opens_ns, opens_ns) if window else in_window)
        | (not run.was_closed),
        "late": in_window,
        "alone": True,
    }
    return np.select([holds[one] for one in STATES], np.arange(len(STATES), dtype=np.uint8))


def _window(run: Records) -> tuple[int, int] | None:
    """When in a round models are sent to a UAV, and merged, if the protocol has such times."""
    gossip = run.scenario.gossip
    if not issubclass(PROTOCOLS.get(gossip.protocol, object), InRounds):
        return None
    is_instant = run.scenario.network.engine == "ideal" and gossip.discovery_s is None
    send_ns = 0 if is_instant else gossip.discovery_ns
    if gossip.has_station:
        send_ns = gossip.exchange_ns - max(1, (gossip.exchange_ns - send_ns) // 2)
    return send_ns, gossip.exchange_ns


def _is_away(run: Records, window: tuple[int, int] | None, arrived: Flags) -> Flags:
    away = joined(run.absences, run.switched("battery"))
    if window is None:
        return run.touching(away, run.round_ns // 2, run.round_ns // 2)
    send_ns, merge_ns = window
    # One that leaves loses what it had received.
    lost_its_inbox = arrived & run.touching(away, send_ns, merge_ns)
    return (
        run.touching(away, send_ns, send_ns)
        | run.touching(away, merge_ns, merge_ns)
        | lost_its_inbox
    )


def _is_training(run: Records, arrived: Flags) -> Flags:
    """Its last model is ready only after the deadline, or it has trained since the round began."""
    exchange_ns = run.scenario.gossip.exchange_ns
    deadlines_ns = np.arange(run.rounds)[:, None] * run.round_ns + exchange_ns
    ready_ns = np.vstack([np.zeros(run.uavs, np.int64), run.scores["ready_ns"][:-1]])
    worked_ns = np.diff(run.ledger["compute_ns"], axis=0, prepend=0)
    is_training: Flags = (ready_ns > deadlines_ns) | (arrived & (worked_ns >= exchange_ns))
    return is_training


def _incoming(run: Records) -> tuple[Flags, dict[str, Flags]]:
    """Whether anything arrived that could be merged, and the commonest end of what did not."""
    transfers, gossip = run.transfers, run.scenario.gossip
    if gossip.protocol == "cached":  # Its lists of what a UAV holds are no models.
        transfers = rows_of(transfers, transfers["bytes"] > 16 * gossip.cache_models)
    rounds, dst, outcome = (
        transfers["end_ns"] // run.round_ns,
        transfers["dst"],
        transfers["outcome"],
    )
    is_usable = transfers["yield"] != NOTHING
    counts = {}
    for state, outcomes in FAILURES.items():
        ended_so = np.isin(outcome, list(map(OUTCOMES.index, outcomes)))
        counts[state] = run.tally(transfers["round"][ended_so], dst[ended_so])
    most = np.maximum.reduce(list(counts.values())).clip(1)
    arrived = run.tally(rounds[is_usable], dst[is_usable]) > 0
    return arrived, {state: count == most for state, count in counts.items()}


def _heard(run: Records) -> Spans:
    """A UAV is sent to only by those that have it as a contact."""
    contacts = run.contacts
    heard = Spans(contacts["peer"], contacts["up_ns"], contacts["down_ns"])
    is_fedavg = run.scenario.gossip.protocol == "fedavg"
    return heard.where(contacts["uav"] == run.uavs) if is_fedavg else heard
