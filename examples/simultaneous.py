"""The distributed subgradient method: x ← Σ W_ij x_j − α s(x), with s taken before the mixing.

skygossip run median --set gossip.protocol=examples/simultaneous.py:Simultaneous \
    --set gossip.order=mix-first
"""

from skygossip.plugins import Dpsgd


class Simultaneous(Dpsgd):
    def absorb(self, messages):
        self.unmixed = self.uav.model
        super().absorb(messages)

    def train(self):
        uav = self.uav
        uav.model = uav.combine([(uav.model, 1), (uav.train(self.unmixed), 1), (self.unmixed, -1)])
