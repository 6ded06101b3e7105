"""How long UAVs stay inaccessible."""

import pandas as pd


def spells_of(rounds: pd.DataFrame) -> pd.DataFrame:
    """A row for each stretch of rounds in which a UAV merged nothing.

    `censored` is 1 if it touches the run's start or end, and so might have been longer.
    """
    cut_off = rounds[rounds.accessible == 0]
    # Within a spell, the round and the UAV's count of such rounds rise together.
    spell = cut_off["round"] - cut_off.groupby("uav").cumcount()
    found = cut_off.groupby([cut_off.uav, spell.rename("spell")], sort=False)["round"]
    table = found.agg(first_round="min", rounds="size").reset_index().drop(columns="spell")
    reaches_the_end = table.first_round + table.rounds > rounds["round"].max()
    return table.assign(censored=((table.first_round == 1) | reaches_the_end).astype("int64"))
