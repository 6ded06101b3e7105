"""`make bench [ONLY="NAME ..."]`: every figure of docs/performance.md, beside its floor."""

import argparse
import sys
from pathlib import Path

from benchmarks import traces, whole_runs
from benchmarks.answers import answers
from benchmarks.crashes import checkpoints, crashes
from benchmarks.ledger import ledger
from benchmarks.protocols import protocol_cost
from benchmarks.report import report
from benchmarks.sweeps import forty_runs

DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def learner():
    from benchmarks.learner import rows

    data_dir = str(DEBIAN_FASHION_MNIST) if DEBIAN_FASHION_MNIST.exists() else None
    for row in rows(data_dir=data_dir):
        yield whole_runs.Figure(f"Learner, {row.name}", row.ratio, row.floor, True, row.detail)


def main():
    # Those that load torch here come last, or a child's peak memory would count it.
    benchmarks = {
        one.__name__: one
        for one in [
            *whole_runs.BENCHMARKS,
            *traces.BENCHMARKS,
            answers,
            report,
            forty_runs,
            protocol_cost,
            ledger,
            crashes,
            checkpoints,
            learner,
        ]
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(benchmarks))
    names = parser.parse_args().names or list(benchmarks)
    if unknown := set(names) - set(benchmarks):
        parser.error(f"{min(unknown)} is not one of {', '.join(benchmarks)}")
    all_met = True
    for name in names:
        for figure in benchmarks[name]():
            print(figure, flush=True)
            all_met &= figure.is_met
    return all_met


sys.exit(not main())
