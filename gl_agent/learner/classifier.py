"""A PyTorch classifier on shards of a data set."""

import math
import timeit
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from bridge.errors import InputError
from gl_agent.learner import memory
from gl_agent.learner.backend import Labelled, Lesson
from gl_agent.learner.choice import choose_backend
from gl_agent.learner.data.dataset import open_dataset
from gl_agent.learner.data.shards import Shards
from gl_agent.learner.device import capacity_bytes, choose_device
from gl_agent.learner.randomness import seed_for
from gl_agent.learner.settings import TrainSettings
from gl_agent.learner.sgd import Sgd
from gl_agent.learner.sizing import size_groups
from gl_agent.learner.state import State
from gl_agent.learner.subject import corrections_of
from gl_agent.learner.survey import survey
from gl_agent.learner.workload import workload_of
from gl_agent.spread import Row
from gl_agent.tasks import Train


class Classifier:
    optimum: Row | None = None

    def __init__(
        self,
        settings: TrainSettings,
        seed: int,
        uavs: int,
        pools: bool,
        tick: Callable[[], None],
        *,
        hosted: int,
        spare_cores: int,
    ) -> None:
        self._settings, self._seed, self._hosted = settings, seed, hosted
        self.device = choose_device(settings)
        self.dataset = dataset = open_dataset(settings)
        self.shards = Shards(dataset, settings, seed=seed, uavs=uavs)
        self._model = model = survey(settings.model, dataset.shape, dataset.classes)
        self.workload = workload_of(model.cost, dataset, self.shards)
        if pools:
            self._settings = settings.model_copy(update={"batch_size": settings.batch_size * uavs})
            self.shards = Shards(dataset, settings, seed=seed, uavs=1)
        self._batch = min(self._settings.batch_size, max(self.shards.sizes))
        self.sizes = self._usable_sizes()
        self.threads = self._threads_that_fit(settings.threads or spare_cores)
        self._backend, self.why_not_batched = choose_backend(
            model, settings, self._batch, self.threads, tick
        )
        self._sizing = size_groups(
            model, self._backend.calls, dataset, self._batch, hosted, self.device
        )
        self.trained_together = self._sizing.trained_together
        self.evaluated_together = self._sizing.evaluated_together
        self._train, self._test = (
            Labelled(*(torch.from_numpy(a).to(self.device) for a in (inputs, part.labels)))
            for inputs, part in zip(
                dataset.standardised(), (dataset.train, dataset.test), strict=True
            )
        )
        self._first = self._fresh_state()
        if settings.init == "independent" and torch.equal(
            self._first.weights, self._fresh_state(0).weights
        ):
            raise InputError(
                f'train.init: it is "independent", but {settings.model} always gives the same '
                "weights. Does it seed torch itself, or load them from a file?"
            )

    def first_state(self, uav: int) -> State:
        return self._first if self._settings.init == "shared" else self._fresh_state(uav)

    def train(self, tasks: list[Train], lr: float) -> tuple[list[State], Tensor]:
        return self._backend.train(self._lesson(tasks, lr))

    def accuracies(self, states: Sequence[State], uavs: Sequence[int | None]) -> list[float]:
        def correct(test: Labelled) -> Tensor:
            return self._backend.count_correct(states, test, self._sizing.chunk)

        if all(uav is None for uav in uavs):
            return [count / self.workload.test_samples for count in correct(self._test).tolist()]
        tested = np.bincount(self.dataset.test.labels, minlength=self.dataset.classes)
        parts = self._test_by_class
        recalls = np.transpose(
            [correct(part).numpy(force=True) / len(part.labels) for part in parts]
        )
        scores = []
        for uav, recall in zip(uavs, recalls, strict=True):
            mix = (tested if uav is None else np.array(self.shards.class_counts[uav]))[tested > 0]
            scores.append(
                float(np.average(recall, weights=mix if mix.any() else tested[tested > 0]))
            )
        return scores

    def state_dict(self, state: State) -> dict[str, Tensor]:
        layout = self._backend.layout
        slots = layout.views(state)
        return {key: slots[slot] for key, slot in layout.saved.items()}

    def estimate_bytes(self) -> int:
        """With each UAV's model held as sent, merged and trained, and slack."""
        copies = 6 if self._settings.momentum else 4
        working = self.threads * self._sizing.working_bytes
        return self.dataset.input_bytes + copies * self._swarm_bytes() + working

    def time_round(self, groups: list[list[Train]]) -> float:
        """Scaled up from a few steps of one group."""
        uavs, sizing = len(self.sizes), self._sizing
        states = [self._first] * sizing.evaluated_together
        test = self._test.chunks(sizing.chunk)
        passes = len(test) * uavs / len(states) / self._settings.eval_every
        once = _seconds(lambda: self._backend.count_correct(states, test[0], sizing.chunk).tolist())
        seconds = passes * once / min(self.threads, math.ceil(uavs / len(states)))
        if not groups:
            return seconds
        lesson = self._lesson(groups[0], self._settings.lr)
        order = next(iter(lesson.orders))

        def taking(steps: int) -> float:
            sizes = [min(size, self._batch) for size in lesson.sizes]
            short = replace(lesson, orders=[order] * steps, sizes=sizes)
            return _seconds(lambda: self._backend.train(short)[1].tolist()) / len(sizes)

        one, three = taking(1), taking(3)
        step = min(max((three - one) / 2, three / 10), three / 3)
        steps = self._settings.local_epochs * sum(-(-size // self._batch) for size in self.sizes)
        training = sum(map(len, groups)) * (three - 3 * step) + steps * step
        return seconds + training / min(self.threads, len(groups))

    def explain(self, error: BaseException) -> str:
        return self._model.factory.explain(error, "training")

    @cached_property
    def _test_by_class(self) -> list[Labelled]:
        """A lone sample, on which some models fail, is there twice."""
        test = self._test
        labels = np.unique(self.dataset.test.labels).tolist()
        members = [(test.labels == label).nonzero()[:, 0] for label in labels]
        members = [rows if len(rows) > 1 else rows.repeat(2) for rows in members]
        return [Labelled(test.inputs[rows], test.labels[rows]) for rows in members]

    def _usable_sizes(self) -> list[int]:
        batch = self._settings.batch_size
        if batch < self.workload.smallest_batch:
            raise InputError(
                f"train.batch_size: {self._settings.model} cannot train on one sample at a time."
            )
        return [self.workload.epoch_samples(size, batch) for size in self.shards.sizes]

    def _swarm_bytes(self) -> int:
        return self._hosted * self.workload.model_bytes

    def _threads_that_fit(self, wanted: int) -> int:
        """Refuses a run that cannot fit even on one thread."""
        capacity, uavs = capacity_bytes(self.device), self._hosted
        held = (
            self.dataset.input_bytes + (3 if self._settings.momentum else 2) * self._swarm_bytes()
        )
        swarm = f"{uavs:,} UAVs' models of {self.workload.model_bytes / 1e6:,.1f} MB"
        memory.require(held, "train.model", swarm, "Use fewer UAVs or a smaller model.", capacity)
        step = self._batch * self._model.activation_bytes + 3 * self.workload.model_bytes
        batch = f"training on {self._batch:,} samples at once"
        memory.require(held + step, "train.batch_size", batch, "Use smaller batches.", capacity)
        if self.device.type == "cuda":
            return 1
        return max(1, min(wanted, uavs, (capacity - held) // (4 * step)))

    def _fresh_state(self, *uav: int) -> State:
        seed = seed_for(self._seed, "weights", *uav)
        return self._backend.layout.read(self._model.factory.build(seed).to(self.device))

    def _lesson(self, tasks: list[Train], lr: float) -> Lesson:
        settings = self._settings

        def seed(place: int) -> int:
            task = tasks[place]
            return seed_for(self._seed, "dropout", task.uav, task.count)

        return Lesson(
            samples=self._train,
            starts=[task.start.state for task in tasks],
            orders=self.shards.orders([t.uav for t in tasks], [t.count for t in tasks]),
            sizes=[self.sizes[task.uav] for task in tasks],
            batch_size=self._batch,
            sgd=Sgd(lr, settings.momentum, settings.weight_decay),
            seed=seed,
            mixed_precision=settings.mixed_precision,
            cuda_graphs=settings.cuda_graphs,
            corrections=corrections_of(tasks),
        )


def _seconds(work: Callable[[], object]) -> float:
    """The better of two runs, since the first also prepares kernels."""
    return min(timeit.repeat(work, repeat=2, number=1))
