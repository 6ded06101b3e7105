"""Driving the learner as the agents do, and a separately written loop to hold it against."""

import copy
import textwrap

import numpy as np
import safetensors.torch
import torch
from torch.nn import functional

from gl_agent.learner.learner import Learner
from gl_agent.learner.settings import TrainSettings
from gl_agent.tasks import Initialise, Merge, Train, Version

HEADER = (
    "import math, random\nimport torch\nfrom torch import nn\nimport torch.nn.functional as F\n"
)


def learner_for(*, uavs=4, rounds=2, seed=1, spare_cores=1, device="cpu", **train):
    settings = TrainSettings(device=device, **train)
    return Learner(settings, seed=seed, uavs=uavs, rounds=rounds, spare_cores=spare_cores)


def model_file(folder, source, name="factory"):
    file = folder / "model.py"
    file.write_text(HEADER + textwrap.dedent(source))
    return f"{file}:{name}"


def blobs(folder, shape=(3, 8, 8), train=60, test=30, classes=3):
    """An .npz of noisy class templates."""
    random = np.random.default_rng(0)
    templates = random.normal(size=(classes, *shape))
    arrays = {}
    for part, count in (("train", train), ("test", test)):
        labels = arrays[f"y_{part}"] = np.arange(count) % classes
        arrays[f"x_{part}"] = templates[labels] + random.normal(size=(count, *shape))
    np.savez(folder / "blobs.npz", **arrays)
    return str(folder / "blobs.npz")


def initial(learner):
    models = [Version() for _ in learner.workload.class_counts]
    learner.execute([Initialise(model, uav) for uav, model in enumerate(models)])
    return models


def ring_round(models, round, weight=0.25):
    """One round's tasks: mix with both neighbours, then train."""
    mixed, trained = [Version() for _ in models], [Version() for _ in models]
    tasks = []
    for uav, own in enumerate(models):
        peers = (models[uav - 1], models[(uav + 1) % len(models)]) if weight else ()
        tasks.append(Merge(mixed[uav], own, tuple((peer, weight) for peer in peers)))
        tasks.append(Train(trained[uav], uav, mixed[uav], round - 1, round))
    return tasks, trained


def gossip(learner, rounds, weight=0.25):
    models = initial(learner)
    for round in range(1, rounds + 1):
        tasks, models = ring_round(models, round, weight)
        learner.execute(tasks)
        learner.measure(models, [])
    return models


def saved(learner, model):
    """Its file's tensors, in the module's order."""
    tensors = safetensors.torch.load(learner.model_file(model))
    return {key: tensors[key] for key in learner.subject.state_dict(model.state)}


def flat(learner, model):
    return torch.cat([t.flatten().float() for t in saved(learner, model).values()])


def textbook(learner, module, rates, *, weight=0.25, batch=32, keep=False, pairs=False, **sgd):
    """The same rounds with `torch.optim`. Returns each UAV's module, last loss and accuracy."""
    x_train, x_test = map(torch.from_numpy, learner.subject.dataset.standardised())
    y_train, y_test = (
        torch.from_numpy(s.labels)
        for s in (learner.subject.dataset.train, learner.subject.dataset.test)
    )
    modules = []
    for model in initial(learner):
        modules.append(copy.deepcopy(module))
        modules[-1].load_state_dict(saved(learner, model))
    optimisers = [torch.optim.SGD(m.parameters(), 1.0, **sgd) for m in modules]
    losses = [None] * len(modules)
    for count, lr in enumerate(rates):
        sent = [copy.deepcopy(m.state_dict()) for m in modules]
        for uav, (own, optimiser) in enumerate(zip(modules, optimisers, strict=True)):
            if weight:
                left, right = sent[uav - 1], sent[(uav + 1) % len(sent)]
                own.load_state_dict(
                    {
                        key: (1 - 2 * weight) * value + weight * (left[key] + right[key])
                        if value.is_floating_point()
                        else value
                        for key, value in sent[uav].items()
                    }
                )
                if not keep:
                    optimiser.state.clear()
            optimiser.param_groups[0]["lr"] = lr
            own.train()
            seen = []
            for order in learner.subject.shards.order(uav, count):
                for samples in torch.from_numpy(order).split(batch):
                    if len(samples) > pairs:
                        optimiser.zero_grad()
                        loss = functional.cross_entropy(own(x_train[samples]), y_train[samples])
                        loss.backward()
                        optimiser.step()
                        seen += [loss.item()] * len(samples)
            losses[uav] = np.mean(seen) if seen else None
    with torch.no_grad():
        right = [(m.eval()(x_test).argmax(dim=1) == y_test).sum().item() for m in modules]
    return modules, losses, [count / len(y_test) for count in right]


def assert_as_textbook(learner, module, rates, tolerance=2e-5, **options):
    models = gossip(learner, len(rates), options.get("weight", 0.25))
    modules, losses, accuracies = textbook(learner, module, rates, **options)
    for model, module, loss, accuracy in zip(models, modules, losses, accuracies, strict=True):
        expected = dict(module.state_dict())
        torch.testing.assert_close(saved(learner, model), expected, atol=tolerance, rtol=1e-4)
        assert (model.loss is None) == (loss is None)
        assert loss is None or abs(model.loss - loss) < 10 * tolerance
        assert model.accuracy == accuracy
