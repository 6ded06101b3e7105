"""What an experiment declares, and what it hands back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from bridge.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from skygossip.report.charts import Chart


INACCESSIBILITY = "On the Convergence of Gossip Learning in the Presence of Node Inaccessibility"
INDEPENDENCE = "Asymptotic Network Independence in Distributed Stochastic Optimization"


class Claim(NamedTuple):
    """A row of the table of the paper's values beside ours."""

    quantity: str
    paper: str
    ours: str


class Findings(NamedTuple):
    tables: "Mapping[str, pd.DataFrame]"
    """Each becomes NAME.csv. The first has the experiment's name."""
    charts: "Sequence[Chart]"
    claims: Sequence[Claim]
    note: str = ""
    """How to read the claims."""


@dataclass(frozen=True)
class Experiment:
    title: str
    paper: str
    options: type[Settings]
    """What `--set` can change. The defaults finish in minutes on two cores."""
    full: Mapping[str, Any]
    """The options that `--full` changes."""
    reduced: str
    """How the default falls short of the paper's size."""
    takes_scenario_keys: bool = False
    """Whether other keys of `--set` go to `Bench.changes`, or are refused."""
