"""`dpsgd` with momentum from the movement of the mixed model, which corrects local drift."""

from gl_agent.learner.settings import TrainSettings
from gl_agent.protocols.dpsgd import Dpsgd
from gl_agent.settings import GossipSettings
from gl_agent.tasks import Version

LEAST_STRIDE = 1e-25
"""A schedule can take η K lower, where m would overflow float32. It then starts again from zero."""


class QuasiGlobal(Dpsgd):
    """Its `correction` is β m."""

    _before: Version | None = None
    _stride = 0.0
    """η K of the last training."""

    @classmethod
    def objection(cls, gossip: GossipSettings, train: TrainSettings) -> str | None:
        if train.momentum:
            return "quasi-global replaces train.momentum. Set gossip.global_momentum instead"
        return None

    def train(self) -> None:
        uav, mission = self.uav, self.uav.mission
        beta = mission.gossip.global_momentum
        if self._stride < LEAST_STRIDE:
            self.correction = None
        elif self._before:
            gain = beta * (1 - beta) / self._stride
            kept = [(self.correction, beta)] if self.correction else []
            self.correction = uav.combine([(self._before, gain), (uav.model, -gain), *kept])
        self._before = uav.model
        self._stride = mission.train.lr_at(uav.round, mission.gossip.rounds) * mission.steps(uav.id)
        self._stride *= self.trainings
        super().train()
