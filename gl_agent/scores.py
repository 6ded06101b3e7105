"""What is measured of each UAV, and of the swarm, at the end of a round."""

import statistics
from typing import NamedTuple

from gl_agent.host import Round
from gl_agent.spread import Spread


class Score(NamedTuple):
    """What was not measured is None."""

    uav: int
    time_ns: int
    accessible: bool
    loss: float | None
    accuracy: float | None
    present: bool


class Scores(NamedTuple):
    round: int
    by_uav: list[Score]
    spread: Spread = Spread()


def score(closed: Round, *, evaluated: bool) -> list[Score]:
    merged = {merge.uav for merge in closed.merges}
    scores = []
    for uav, model in closed.models.items():
        losses = [one.loss for one in closed.trained.get(uav, ()) if one.loss is not None]
        loss = statistics.fmean(losses) if losses else None
        accuracy = model.accuracy if evaluated else None
        time_ns = max(closed.end_ns, model.ready_ns)
        scores.append(Score(uav, time_ns, uav in merged, loss, accuracy, uav not in closed.missing))
    return scores
