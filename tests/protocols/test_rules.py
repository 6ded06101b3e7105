"""Each rule against a NumPy version that shares no code with it, training included."""

import numpy as np
import pytest

from bridge.streams import stream
from tests.protocols.script import (
    CHUNKS,
    ROUND,
    SECOND,
    UAVS,
    random_contacts,
    random_losses,
    scripted,
)

LR, STEPS, ROUNDS = 0.1, 2, range(1, 7)
EVERYONE = range(UAVS)
pytestmark = pytest.mark.parametrize("seed", [1, 2])


class Reference:
    """Softmax regression by full-batch gradient descent, and what the script let through."""

    def __init__(self, changes, seed, nodes=UAVS, density=0.6, **losses):
        self.hears = random_contacts(seed, nodes, density)
        self.run = scripted(changes, self.hears, random_losses(seed, **losses))
        learner = self.run.learner
        inputs = learner.subject.dataset.standardised()[0].reshape(200, 64).astype(float)
        targets = np.eye(10)[learner.subject.dataset.train.labels]
        self.shards = [(inputs[rows], targets[rows]) for rows in learner.subject.shards.samples]
        self.samples = [len(rows) for rows in learner.subject.shards.samples]
        self.x = self.run.start[:UAVS].copy()

    def train(self, uav, x, push=0):
        inputs, targets = self.shards[uav]
        self.loss = 0
        for _ in range(STEPS):
            odds = np.exp(inputs @ x[:640].reshape(10, 64).T + x[640:])
            self.loss -= np.log((odds * targets).sum(1) / odds.sum(1)).mean() / STEPS
            error = (odds / odds.sum(1, keepdims=True) - targets) / len(inputs)
            x = x - LR * (np.r_[(error.T @ inputs).ravel(), error.sum(0)] + push)
        return x

    def train_all(self, x, push=(0,) * UAVS):
        return np.array([self.train(uav, x[uav], push[uav]) for uav in EVERYONE])

    def contacts(self, number, uav):
        return sorted(peer for one, peer in self.hears(number) if one == uav)

    def arrivals(self, number):
        """(sender, receiver): its chunks, for links on which any arrived."""
        log = self.run.log
        return {(s.uav, s.dst): got for t, s, got in log if t // ROUND + 1 == number and got.any()}

    def metropolis(self, number):
        matrix, arrived = np.zeros((UAVS, UAVS)), self.arrivals(number)
        for j, i in arrived:
            own = len({*self.contacts(number, i), *(k for k, to in arrived if to == i)})
            matrix[i, j] = 1 / (1 + max(own, len(self.contacts(number, j))))
        return matrix + np.diag(1 - matrix.sum(1))

    def agrees(self, number, x):
        assert self.run.log or not self.run.merges
        np.testing.assert_allclose(self.run.models[number - 1], x, atol=2e-6, rtol=0)


def test_local(seed):
    ref = Reference({"gossip.protocol": "local", "seed": seed}, seed)
    for number in ROUNDS:
        ref.x = ref.train_all(ref.x)
        ref.agrees(number, ref.x)
    assert not ref.run.log


def test_central_is_one_model_on_all_the_data(seed):
    """Five UAVs' batches of 40 are the whole set, so no shuffle matters."""
    ref = Reference({"gossip.protocol": "central", "seed": seed, "train.batch_size": 40}, seed)
    assert ref.samples == [200]
    x = ref.x[0]
    for number in ROUNDS:
        x = ref.train(0, x)
        ref.agrees(number, [x] * UAVS)


@pytest.mark.parametrize("transport", ["reliable", "broadcast"])
def test_dpsgd(seed, transport):
    ref = Reference({"gossip.transport": transport}, seed)
    for number in ROUNDS:
        ref.x = ref.train_all(ref.metropolis(number) @ ref.x)
        ref.agrees(number, ref.x)
    assert len(ref.run.merges) > 20


def test_staleness(seed):
    ref = Reference({"gossip.protocol": "staleness"}, seed, density=0.4)
    cut_off, longest = np.zeros(UAVS), 0
    for number in ROUNDS:
        plain = ref.metropolis(number)
        matrix = plain * 0.5**cut_off
        ref.x = ref.train_all(matrix / matrix.sum(1, keepdims=True) @ ref.x)
        cut_off = np.where(np.diag(plain) == 1, cut_off + 1, 0)
        longest = max(longest, cut_off.max())
        ref.agrees(number, ref.x)
    assert longest >= 2


def test_soft_dsgd(seed):
    ref = Reference({"gossip.protocol": "soft-dsgd"}, seed, by_chunk=True)
    starts = [stream(1, "first chunk", uav) for uav in EVERYONE]
    for number in ROUNDS:
        trained, matrix = ref.train_all(ref.x), ref.metropolis(number)
        shift = {j: int(starts[j].random() * 650) for j in EVERYONE if ref.contacts(number, j)}
        ref.x = trained.copy()
        for (j, i), chunks in ref.arrivals(number).items():
            mask = np.roll(np.repeat(chunks, 650 // CHUNKS), shift[j])
            ref.x[i] += matrix[i, j] * mask * (trained[j] - trained[i])
        ref.agrees(number, ref.x)


def test_quasi_global(seed):
    ref = Reference({"gossip.protocol": "quasi-global"}, seed)
    momentum, before = np.zeros_like(ref.x), None
    for number in ROUNDS:
        mixed = ref.metropolis(number) @ ref.x
        if before is not None:
            momentum = 0.9 * momentum + 0.1 * (before - mixed) / (LR * STEPS)
        before, ref.x = mixed, ref.train_all(mixed, 0.9 * momentum)
        ref.agrees(number, ref.x)


@pytest.mark.parametrize(("protocol", "beta"), [("dpsgd", 0), ("quasi-global", 0.9)])
def test_critical_uavs_train_more_often(seed, protocol, beta):
    ref = Reference({"gossip.protocol": protocol, "gossip.critical_trainings": 3}, seed)
    momentum, before, losses, turns, extra = np.zeros_like(ref.x), None, None, np.ones(UAVS), 0
    for number in ROUNDS:
        mixed = ref.metropolis(number) @ ref.x
        if before is not None:
            momentum = 0.9 * momentum + 0.1 * (before - mixed) / (LR * STEPS * turns[:, None])
            heard = [[losses[j] for j, to in ref.arrivals(number) if to == i] for i in EVERYONE]
            is_critical = [bool(heard[i]) and losses[i] > np.mean(heard[i]) for i in EVERYONE]
            turns = np.where(is_critical, 3, 1)
        before, ref.x, losses = mixed, mixed.copy(), []
        for uav in EVERYONE:
            for turn in range(int(turns[uav])):
                ref.x[uav] = ref.train(uav, ref.x[uav], beta * momentum[uav])
                losses += [ref.loss] * (turn == 0)
        extra += (turns > 1).sum()
        ref.agrees(number, ref.x)
    assert 3 < extra < 20


def test_push_sum(seed):
    ref = Reference({"gossip.protocol": "push-sum"}, seed)
    held = np.c_[ref.x, np.ones(UAVS)]
    sent, seen = np.zeros((2, UAVS, UAVS, 651))
    for number in ROUNDS:
        for j in EVERYONE:
            held[j] /= len(ref.contacts(number, j)) + 1
            sent[j, ref.contacts(number, j)] += held[j]
        for j, i in ref.arrivals(number):
            held[i] += sent[j, i] - seen[j, i]
            seen[j, i] = sent[j, i]
        y = held[:, -1:]
        z = ref.train_all(held[:, :-1] / y)
        held[:, :-1] = y * z
        ref.agrees(number, z)


def test_cached(seed):
    limits = {"gossip.cache_models": 3, "gossip.max_age_rounds": 2}
    ref = Reference({"gossip.protocol": "cached"} | limits, seed, density=0.45, loss=0.2)
    caches, carried = [{} for _ in EVERYONE], 0  # owner: (round, model)
    for number in ROUNDS:
        caches = [{o: e for o, e in cache.items() if number - e[0] <= 2} for cache in caches]
        offers, arrived = [dict(cache) for cache in caches], ref.arrivals(number)
        for j, i in arrived:
            news = {j: (number, ref.x[j])}
            if (i, j) in arrived:  # j has i's list.
                floor = min(e[0] for e in caches[i].values()) if len(caches[i]) == 3 else 0
                for owner, entry in caches[j].items():
                    if owner != i and entry[0] > caches[i].get(owner, (floor,))[0]:
                        news[owner], carried = entry, carried + 1
            offers[i] |= {o: e for o, e in news.items() if e[0] > offers[i].get(o, (0,))[0]}
        mixed = []
        for i in EVERYONE:
            ranked = sorted((-made, (o - i) % UAVS, o) for o, (made, _) in offers[i].items())
            caches[i] = {owner: offers[i][owner] for *_, owner in ranked[:3]}
            models = [ref.x[i], *(model for _, model in caches[i].values())]
            mixed.append(np.average(models, 0, [ref.samples[o] for o in (i, *caches[i])]))
        ref.x = ref.train_all(mixed)
        ref.agrees(number, ref.x)
    assert carried > 3


def test_fedavg(seed):
    ref = Reference({"gossip.protocol": "fedavg"}, seed, nodes=UAVS + 1, density=0.8, loss=0.2)
    shared, current = ref.run.start[UAVS], set(EVERYONE)
    for number in ROUNDS:
        arrived = ref.arrivals(number)
        assert all(UAVS in link for link in arrived)
        uploads = sorted(j for j, i in arrived if i == UAVS)
        tried = {s.uav for t, s, _ in ref.run.log if t // ROUND + 1 == number and s.dst == UAVS}
        assert tried == {j for j in current if UAVS in ref.contacts(number, j)}
        if uploads:
            shared = np.average(ref.x[uploads], 0, [ref.samples[j] for j in uploads])
        current = {i for j, i in arrived if j == UAVS}
        ref.x[sorted(current)] = shared
        ref.x = ref.train_all(ref.x)
        ref.agrees(number, ref.x)


def timeline(ref):
    """Sends, trainings (at 15 s, then every round) and the ends of rounds, in order."""
    trainings = [(15 * SECOND + k * ROUND, "train", None) for k in range(6)]
    ends = [(number * ROUND, "end", number) for number in ROUNDS]
    sends = [(time_ns, "send", (one.uav, one.dst, got.all())) for time_ns, one, got in ref.run.log]
    assert len({time_ns % ROUND // SECOND for time_ns, *_ in sends}) > 10
    return sorted(trainings + ends + sends, key=lambda event: event[0])


def test_push(seed):
    ref = Reference({"gossip.protocol": "push"}, seed)
    age = np.zeros(UAVS)
    for _, kind, what in timeline(ref):
        if kind == "train":
            ref.x, age = ref.train_all(ref.x), age + np.multiply(ref.samples, STEPS)
        elif kind == "end":
            ref.agrees(what, ref.x)
        elif what[2]:
            j, i, _ = what
            ref.x[i] = (age[i] * ref.x[i] + age[j] * ref.x[j]) / (age[i] + age[j])
            age[i] = max(age[i], age[j])


def test_pairwise(seed):
    ref = Reference({"gossip.protocol": "pairwise"}, seed)
    answer, swaps = None, 0
    for _, kind, what in timeline(ref):
        if kind == "train":
            ref.x = ref.train_all(ref.x)
        elif kind == "end":
            ref.agrees(what, ref.x)
        elif answer:
            assert what[:2] == answer
            if what[2]:
                ref.x[answer[1]], swaps = ref.x[answer[0]], swaps + 1
            answer = None
        elif what[2]:
            j, i, _ = what
            ref.x[i], answer = (ref.x[i] + ref.x[j]) / 2, (i, j)
    assert swaps > 5
