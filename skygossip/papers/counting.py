"""Table III's count of inaccessible UAVs: on free links, where no model is ever late."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from skygossip.papers.flown import flown
from skygossip.papers.table_iii import Row
from skygossip.scenario import Scenario

if TYPE_CHECKING:
    import pandas as pd

    from skygossip.result import Result

ROUND_S = 60
OF_LEARNING = ("train.", "compute.", "gossip.critical_trainings")
WITHIN_A_ROUND = ("gossip.exchange_s", "gossip.discovery_s")
"""They were chosen for the longer rounds of learning, and free links need neither."""


def access_of(result: "Result") -> dict[str, float]:
    """Spells that the run's start or end cut count as far as they were seen."""
    by_round = (1 - result.rounds.accessible).groupby(result.rounds["round"]).sum()
    return {
        "inaccessible": by_round.mean(),
        "inaccessible_sd": by_round.std(),
        "spell_rounds": result.spells.rounds.mean(),
    }


def scenario_of(row: Row, changes: Mapping[str, Any]) -> Scenario:
    left_out = OF_LEARNING + WITHIN_A_ROUND
    kept = {key: value for key, value in changes.items() if not key.startswith(left_out)}
    keys = {"gossip.round_s": ROUND_S, **kept, **row.outage_keys, "network.engine": "ideal"}
    return Scenario.load("quickstart", keys)


def count(scenario: Scenario, seeds: int) -> "pd.DataFrame":
    import pandas as pd

    outage, rows = {"p": scenario.outage.probability, "lambda": scenario.outage.rate}, []
    for seed in range(1, seeds + 1):
        with flown(scenario.model_copy(update={"seed": seed})) as result:
            rows.append({**outage, "seed": seed, **access_of(result)})
    return pd.DataFrame(rows)
