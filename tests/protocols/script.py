"""Real agents and a real learner, over a network whose contacts and losses a test decides."""

import functools
from typing import NamedTuple

import numpy as np

from bridge.messages import (
    CHUNK_BYTES,
    Advanced,
    Broadcast,
    Contact,
    Send,
    TransferEnded,
    event_order,
)
from gl_agent.tasks import Initialise, Version
from skygossip import Scenario
from skygossip.runner import open_learner
from skygossip.simulation import mission_of, play
from tests.learner.support import saved

SECOND = 10**9
ROUND = 20 * SECOND
UAVS, CHUNKS = 5, 10
BASE = {
    "uavs": UAVS,
    "network.engine": "flow",
    "gossip.rounds": 6,
    "gossip.payload_bytes": CHUNKS * CHUNK_BYTES,
    "train.model": "logistic",
    "train.init": "independent",
    "train.train_samples": 200,
    "train.batch_size": 200,
    "train.device": "cpu",
    "train.threads": 1,
}


class Scripted:
    """`hears(round)` gives (uav, peer) pairs. `fate(round, send)` gives the chunks that arrive."""

    def __init__(self, hears, fate):
        self._hears, self._fate = hears, fate
        self._contacts, self._now_ns = set(), 0
        self.log = []

    def start_advance(self, request):
        return lambda: self.advance(request)

    def advance(self, request):
        number, events = self._now_ns // ROUND + 1, []
        hears = set(self._hears(number))
        events += [Contact(self._now_ns, *pair, pair in hears) for pair in hears ^ self._contacts]
        self._contacts = hears
        for command in request.commands:
            copies = command.copies if isinstance(command, Broadcast) else [command]
            events += [self._carry(number, send) for send in copies if isinstance(send, Send)]
        if not events:
            self._now_ns = request.until_ns
        return Advanced(self._now_ns, sorted(events, key=event_order))

    def _carry(self, number, send):
        count = -(-send.size_bytes // CHUNK_BYTES)
        arrived = np.broadcast_to(self._fate(number, send), count).astype(bool)
        self.log.append((self._now_ns, send, arrived))
        if arrived.all():
            return TransferEnded(
                self._now_ns, send.transfer, send.dst, send.size_bytes, "delivered"
            )
        size = int(
            np.minimum(CHUNK_BYTES, send.size_bytes - np.flatnonzero(arrived) * CHUNK_BYTES).sum()
        )
        chunks = np.packbits(arrived).tobytes() if arrived.any() and not send.reliable else b""
        return TransferEnded(self._now_ns, send.transfer, send.dst, size, "lost", chunks)


class Played(NamedTuple):
    start: np.ndarray
    """[node, value]"""
    models: np.ndarray
    """[round, UAV, value]"""
    merges: list
    log: list
    learner: object


@functools.lru_cache(maxsize=8)
def _learner(train, seed, uavs, rounds, protocol):
    changes = {"seed": seed, "uavs": uavs, "gossip.rounds": rounds, "gossip.protocol": protocol}
    return open_learner(Scenario.load("quickstart", changes | {"train": train.model_dump()}))


def flat(learner, version):
    tensors = saved(learner, version).values()
    return np.concatenate([tensor.double().numpy().ravel() for tensor in tensors])


def scripted(changes, hears, fate=lambda number, send: True):
    scenario = Scenario.load("quickstart", BASE | changes)
    gossip = scenario.gossip
    pooling = "central" if gossip.pools_data else "local"
    learner = _learner(scenario.train, scenario.seed, scenario.uavs, gossip.rounds, pooling)
    starts = [Version() for _ in range(scenario.uavs + 1)]
    learner.execute([Initialise(version, uav) for uav, version in enumerate(starts)])
    models, merges, network = [], [], Scripted(hears, fate)

    def on_round(closed):
        learner.execute(closed.tasks)
        models.append([flat(learner, model) for model in closed.models.values()])
        merges.extend(closed.merges)

    list(play(mission_of(scenario, learner.workload), network, None, on_round, learner.execute))
    start = np.array([flat(learner, version) for version in starts])
    return Played(start, np.array(models), merges, network.log, learner)


def random_contacts(seed, nodes=UAVS, density=0.6):
    """Other pairs each round, mostly mutual."""

    @functools.cache
    def hears(number):
        random = np.random.default_rng([seed, number])
        near = np.triu(random.random((nodes, nodes)) < density, 1)
        heard = (near | near.T) & (random.random((nodes, nodes)) < 0.9)
        return {(int(uav), int(peer)) for uav, peer in zip(*np.nonzero(heard), strict=True)}

    return hears


def random_losses(seed, loss=0.3, by_chunk=False):
    def fate(number, send):
        random = np.random.default_rng([seed, number, send.uav, send.dst])
        return random.random(-(-send.size_bytes // CHUNK_BYTES) if by_chunk else 1) >= loss

    return fate
