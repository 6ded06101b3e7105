"""The mixing matrices that a run's merges amount to."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, NamedTuple, overload

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from bridge.errors import InputError
from bridge.units import SECOND_NS
from gl_agent.codecs import CODECS
from skygossip.theory.spectrum import contraction, imbalance

if TYPE_CHECKING:
    from skygossip.result import Result

ONE_AT_A_TIME = ("pairwise", "push")
"""These merge each message by itself, even if two arrive in one instant."""
WITHOUT_A_MATRIX = {
    "central": "central trains one model and mixes nothing",
    "cached": "cached merges old models that others passed on, not its neighbours' present ones",
}

Row = dict[int, float]


class Intake(NamedTuple):
    time_ns: int
    node: int
    sender: int
    made_ns: int
    weight: float


class Mixing(Sequence[csr_array]):
    """A sparse matrix W for each finished round, from round 1. Each row sums to one.

    Were there no training, the models at a round's end would be W times those at its start.
    Where only part of a model arrived, W is the mean over the model's values.
    """

    def __init__(self, result: "Result") -> None:
        gossip, summary = result.scenario.gossip, result.summary
        if reason := WITHOUT_A_MATRIX.get(gossip.protocol):
            raise InputError(f"{result.folder} has no mixing matrices: {reason}")
        count = summary["uavs"] + gossip.has_station
        self.nodes: list[str] = summary["names"] or list(map(str, range(count)))
        """Of the rows and columns: the UAVs, and then any ground station."""
        self.outdated = 0
        """Merges that W can't express: of a model from before its sender's merge in an earlier
        round. They count as merges of the sender's model at this round's start."""
        self._one_at_a_time = gossip.protocol in ONE_AT_A_TIME
        self._merged_ns = [-1] * count
        # The summary of a run that was killed counts no rounds.
        self._matrices = [self._as_matrix({})] * len(result.swarm)
        intakes = _intakes(result, self.nodes)
        for at, of_round in itertools.groupby(intakes, lambda one: one.time_ns // gossip.round_ns):
            if at < len(self):
                self._matrices[at] = self._as_matrix(self._rows(of_round))

    def __len__(self) -> int:
        return len(self._matrices)

    @overload
    def __getitem__(self, at: int) -> csr_array: ...
    @overload
    def __getitem__(self, at: slice) -> list[csr_array]: ...
    def __getitem__(self, at: int | slice) -> csr_array | list[csr_array]:
        return self._matrices[at]

    def __repr__(self) -> str:
        return f"<Mixing: {len(self)} rounds of {len(self.nodes)} nodes>"

    def gaps(self, window: int = 1, *, step: int = 1) -> pd.DataFrame:
        """For the product of the `window` matrices up to every `step`-th `round`.

        `contraction` is the most that it leaves of the models' distance from their mean, `gap` is
        1 − contraction^(1 / window), and `imbalance` is how far a column's sum is from one.
        """
        if not (1 <= window <= len(self) and step >= 1):
            raise InputError(f"window should be from 1 to {len(self)}, and step at least 1")
        ends = range(window, len(self) + 1, step)
        factors = np.array([contraction(self[end - window : end]) for end in ends])
        return pd.DataFrame(
            {
                "round": ends,
                "contraction": factors,
                "gap": 1 - factors ** (1 / window),
                "imbalance": [imbalance(self[end - window : end]) for end in ends],
            }
        )

    def _rows(self, intakes: Iterable[Intake]) -> dict[int, Row]:
        """A message holds those of its sender's merges that came before it was made."""
        history: dict[int, list[tuple[int, Row]]] = {}
        for time_ns, node, merge in self._merges(intakes):
            own = history[node][-1][1] if node in history else {node: 1.0}
            kept = max(0.0, 1 - sum([one.weight for one in merge]))
            row = defaultdict(float, {column: kept * share for column, share in own.items()})
            for one in merge:
                states = history.get(one.sender, [])
                before = bisect.bisect_right(states, one.made_ns, key=itemgetter(0))
                for column, share in (states[before - 1][1] if before else {one.sender: 1}).items():
                    row[column] += one.weight * share
                self.outdated += one.made_ns < self._merged_ns[one.sender]
            history.setdefault(node, []).append((time_ns, row))
        for node, states in history.items():
            self._merged_ns[node] = states[-1][0]
        return {node: states[-1][1] for node, states in history.items()}

    def _merges(self, intakes: Iterable[Intake]) -> Iterator[tuple[int, int, list[Intake]]]:
        for (time_ns, node), together in itertools.groupby(intakes, attrgetter("time_ns", "node")):
            merge = list(together)
            if self._one_at_a_time or sum([one.weight for one in merge]) > 1 + 1e-9:
                yield from ((time_ns, node, [one]) for one in merge)
            else:
                yield time_ns, node, merge

    def _as_matrix(self, changed: dict[int, Row]) -> csr_array:
        rows = [changed.get(node) or {node: 1.0} for node in range(len(self.nodes))]
        shares = [share for row in rows for share in row.values()]
        starts = np.cumsum([0, *map(len, rows)])
        matrix = csr_array((shares, list(itertools.chain(*rows)), starts), (len(rows), len(rows)))
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return matrix


def _intakes(result: "Result", nodes: list[str]) -> Iterator[Intake]:
    gossip, merges = result.scenario.gossip, result.merges
    transfers = result.transfers.set_index("transfer").loc[merges.transfer]
    arrived = (transfers.delivered_bytes / transfers.bytes).to_numpy()
    is_sparse = gossip.codec in CODECS and CODECS[gossip.codec].is_sparse
    time_ns, age_ns = (
        np.rint(seconds.to_numpy() * SECOND_NS).astype(np.int64)
        for seconds in (merges.time_s, merges.staleness_s)
    )
    places = pd.Index(nodes, dtype="str").astype(merges.uav.dtype)
    columns = (
        time_ns,
        places.get_indexer(pd.Index(merges.uav)),
        places.get_indexer(pd.Index(transfers.src)),
        time_ns - age_ns,
        merges.weight.to_numpy() * arrived * (gossip.keep if is_sparse else 1),
    )
    return map(Intake, *(column.tolist() for column in columns))
