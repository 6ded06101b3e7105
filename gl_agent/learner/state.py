"""One UAV's model as the learner keeps it, and how that maps to a module's tensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(slots=True, eq=False)
class State:
    """What a `Version` holds. Its tensors are never written to, so versions may share them."""

    weights: Tensor
    """The parameters and running statistics in one row: all that a merge mixes."""
    private: tuple[Tensor, ...]
    """Counters, masks and buffers outside the `state_dict`. A merge keeps the UAV's own."""
    momentum: Tensor | None = None
    accuracy: float | None = None
    # The rest is for a model on the air.
    present: Tensor | None = None
    """Which of the weights are there, unless all are."""
    memory: Tensor | None = None
    """The sender's codec's."""


class Layout:
    """Numbers a module's tensors as slots: first those of the row, then the private ones."""

    def __init__(self, module: nn.Module) -> None:
        named = _named(module)
        saved = module.state_dict(keep_vars=True)
        saved_ids = set(map(id, saved.values()))
        mixed = [
            name
            for name, tensor in named.items()
            if id(tensor) in saved_ids
            and tensor.is_floating_point()
            and (tensor.requires_grad or math.isfinite(tensor.detach().sum()))
        ]
        self.names = mixed + [name for name in named if name not in mixed]
        slot_of = {id(named[name]): slot for slot, name in enumerate(self.names)}
        self.saved = {key: slot_of[id(tensor)] for key, tensor in saved.items()}
        self.trainable = [named[name].requires_grad for name in self.names]
        self.mixed = len(mixed)
        self.sizes = [named[name].numel() for name in mixed]
        # Kernels are kept in the order that the batched convolutions read, on either path, so that
        # a chunk holds the same values on both.
        self._turned = [named[name].dim() == 4 for name in mixed]
        self._shapes = [self._as_stored(named[name], s).shape for s, name in enumerate(mixed)]

    def tensors(self, module: nn.Module) -> list[Tensor]:
        named = _named(module)
        return [named[name] for name in self.names]

    def read(self, module: nn.Module, momentum: Tensor | None = None) -> State:
        tensors = [tensor.detach() for tensor in self.tensors(module)]
        row = torch.cat([self._as_stored(tensors[s], s).flatten() for s in range(self.mixed)])
        return State(row, tuple(tensor.clone() for tensor in tensors[self.mixed :]), momentum)

    def views(self, state: State) -> list[Tensor]:
        """Each slot in the module's own shape, not copied."""
        return [part[0] for part in self.split(state.weights[None])] + list(state.private)

    def split(self, rows: Tensor) -> list[Tensor]:
        """The mixed slots of [UAV, weight] rows, each dense. They are views if there is one row."""
        parts = rows.split_with_sizes(self.sizes, dim=1)
        stored = [
            part.contiguous().view(len(rows), *shape)
            for part, shape in zip(parts, self._shapes, strict=True)
        ]
        return [p.movedim(-1, -3) if t else p for p, t in zip(stored, self._turned, strict=True)]

    def stack(self, states: Sequence[State]) -> list[Tensor]:
        """Every slot with a first axis of UAVs, for reading only."""
        rows = [state.weights for state in states]
        return self.split(torch.stack(rows) if rows[1:] else rows[0][None]) + _private(states)

    def join(self, slots: Sequence[Tensor]) -> list[Tensor]:
        """The inverse of `split`. Each row owns its memory, so none keeps its group alive."""
        flat = [self._as_stored(slots[s], s).reshape(len(slots[s]), -1) for s in range(self.mixed)]
        return _apart(torch.cat(flat, dim=1))

    def _as_stored(self, tensor: Tensor, slot: int) -> Tensor:
        return tensor.movedim(-3, -1) if self._turned[slot] else tensor


class Draft:
    """Copies of some UAVs' states that training may write to, with a first axis of UAVs."""

    def __init__(self, layout: Layout, states: Sequence[State], with_momentum: bool) -> None:
        self._layout = layout
        self._rows = torch.stack([state.weights for state in states])
        self.tensors = layout.split(self._rows) + _private(states)
        self._momentum = torch.stack([momentum_of(s) for s in states]) if with_momentum else None
        self.velocities = None if self._momentum is None else layout.split(self._momentum)

    def states(self) -> list[State]:
        def rows(block: Tensor, slots: Sequence[Tensor]) -> list[Tensor]:
            return [block[0]] if len(block) == 1 else self._layout.join(slots)

        private = [_apart(slot) for slot in self.tensors[self._layout.mixed :]]
        states = [
            State(row, tuple(slot[uav] for slot in private))
            for uav, row in enumerate(rows(self._rows, self.tensors))
        ]
        if self._momentum is not None and self.velocities:
            for state, row in zip(states, rows(self._momentum, self.velocities), strict=True):
                state.momentum = row
        return states


def momentum_of(state: State) -> Tensor:
    return torch.zeros_like(state.weights) if state.momentum is None else state.momentum


def _apart(block: Tensor) -> list[Tensor]:
    """A copy of each row, by one call: each call would queue for the interpreter's lock."""
    return list(torch.ops.aten.unbind_copy.int(block))


def _private(states: Sequence[State]) -> list[Tensor]:
    return [torch.stack(slot) for slot in zip(*(state.private for state in states), strict=True)]


def _named(module: nn.Module) -> dict[str, Tensor]:
    return dict(module.named_parameters()) | dict(module.named_buffers())
