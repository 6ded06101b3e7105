"""What the energy ledger adds to a run's wall time."""

import contextlib
from unittest import mock

from benchmarks.whole_runs import Figure, at_paper_density, in_this_process
from ns3_scenarios.energy.supply import Supply

REPEATS = 4
RUNS = {
    "quickstart": {},
    "quickstart on ideal": {"network.engine": "ideal"},
    "1,000 UAVs on flow": at_paper_density(1000)
    | {"network.engine": "flow", "train.model": "logistic", "gossip.rounds": 10},
}


def _rounds_s(changes, *, with_ledger):
    """Without it, the clock steps the agents directly. The engines still keep their meters."""
    bypass = mock.patch.object(Supply, "carrying", lambda _, crew: crew)
    no_report = mock.patch("skygossip.session.write_run_report")  # It needs the ledger.
    with no_report, contextlib.nullcontext() if with_ledger else bypass:
        return in_this_process(changes).rounds_s


def ledger():
    for name, changes in RUNS.items():
        turns = [
            [_rounds_s(changes, with_ledger=on) for on in (True, False)] for _ in range(REPEATS)
        ]
        with_s, without_s = map(min, zip(*turns, strict=True))
        detail = f"{with_s:.2f} s and {without_s:.2f} s"
        yield Figure(
            f"With the ledger over without, {name}", with_s / without_s, 1.1, False, detail
        )
