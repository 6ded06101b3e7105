"""Trying the model on a few made-up samples: does it fit the data, and what does it cost?"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from bridge.errors import InputError
from gl_agent.learner.borrowing import restored
from gl_agent.learner.cost import Cost, CostCache, files_opened
from gl_agent.learner.factory import Factory
from gl_agent.learner.randomness import next_draws, seeded
from gl_agent.learner.state import Layout
from gl_agent.learner.watching import KernelWatcher


@dataclass(frozen=True)
class Survey:
    factory: Factory
    cost: Cost
    activation_bytes: int
    """What one sample's forward pass allocates."""
    draws: bool
    """Whether it draws random numbers, as dropout does."""
    opaque: str | None
    """What it does that a record of its torch calls would not show."""


def survey(model: str, shape: tuple[int, ...], classes: int) -> Survey:
    cache = CostCache(model, shape, classes)
    with files_opened() as opened, torch.inference_mode(False), torch.enable_grad():
        factory = Factory(model, shape, classes)
        module = factory.build(0)
        with factory.blamed(f"running it on inputs of shape {shape}"):
            _check_tensors(module, model)
            with restored(module):
                found = _try_out(factory, module)
    helpers = (vars(helper).get("__file__") for helper in factory.helpers.values())
    cache.write(found.cost, opened.union(filter(None, helpers)))
    return found


def made_up(samples: int, shape: tuple[int, ...]) -> Tensor:
    """Inputs that vary, without drawing from a generator."""
    return torch.arange(samples * math.prod(shape), dtype=torch.float32).sin().view(-1, *shape)


def _check_tensors(module: nn.Module, model: str) -> None:
    own = set(map(id, (*module.parameters(), *module.buffers())))
    for key, value in module.state_dict(keep_vars=True).items():
        if id(value) not in own or value.is_complex() or value.layout != torch.strided:
            raise InputError(
                f"train.model: {model}: {key} in its state_dict is not a dense, real parameter "
                "or buffer, so it cannot be sent and merged."
            )
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError(f"train.model: {model} has no parameters to train.")
    for name, parameter in module.named_parameters():
        if parameter.requires_grad and not math.isfinite(parameter.detach().sum()):
            raise InputError(f"train.model: {model}: {name} starts as NaN or infinity.")


def _try_out(factory: Factory, module: nn.Module) -> Survey:
    def logits(inputs: Tensor) -> Tensor:
        samples = len(inputs)
        output = module(inputs)
        if not isinstance(output, Tensor) or output.shape != (samples, factory.classes):
            got = f"shape {tuple(output.shape)}" if isinstance(output, Tensor) else type(output)
            raise InputError(
                f"train.model: {factory.name} must return one score for each of the data's "
                f"{factory.classes} classes, but for {samples} inputs it returned {got}."
            )
        return output

    module.train()
    attributes = _plain_attributes(module)
    with seeded(0):
        untouched = next_draws()
    with seeded(0):
        # The difference leaves out what is done once for a whole batch.
        few, more = (_count(logits, made_up(samples, factory.shape)) for samples in (2, 3))
        remembers = _plain_attributes(module) != attributes
        with torch.no_grad():
            try:
                smallest_batch = len(logits(made_up(1, factory.shape)))
            except Exception:
                smallest_batch = 2
            module.eval()
            logits(made_up(2, factory.shape))
        drew = [after != before for after, before in zip(next_draws(), untouched, strict=True)]
    opaque = None
    if any(drew[1:]):
        opaque = "draws from NumPy's or Python's generator"
    elif remembers:
        opaque = "changes its own attributes as it runs"
    elif any(p._backward_hooks or p._post_accumulate_grad_hooks for p in module.parameters()):
        opaque = "has hooks on its gradients"
    sent = {id(tensor): tensor.nbytes for tensor in module.state_dict(keep_vars=True).values()}
    parameters = sum(parameter.numel() for parameter in module.parameters())
    tensor_sizes = tuple(Layout(module).sizes)
    cost = Cost(sum(sent.values()), parameters, more[0] - few[0], tensor_sizes, smallest_batch)
    return Survey(factory, cost, max(4, more[1] - few[1]), any(drew), opaque)


def _plain_attributes(module: nn.Module) -> list[object]:
    values = (value for part in module.modules() for value in vars(part).values())
    return [value for value in values if isinstance(value, int | float | str)]


def _count(forward: Callable[[Tensor], Tensor], inputs: Tensor) -> tuple[int, int]:
    """The FLOPs of a forward and backward pass, and the bytes that the forward allocates."""
    counter = _Counter()  # type: ignore[no-untyped-call]
    # Fused attention and LSTM kernels would hide their products.
    fused, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False  # type: ignore
    try:
        with sdpa_kernel(SDPBackend.MATH), counter:
            total = forward(inputs).sum()
            allocated = counter.allocated
            torch.autograd.backward(total)
    finally:
        torch.backends.mkldnn.enabled = fused
    return counter.flops, allocated


class _Counter(KernelWatcher):  # type: ignore[no-untyped-call]
    """Two FLOPs for each multiply-add of a product. `FlopCounterMode` takes seconds to import."""

    flops = 0
    allocated = 0

    def saw(self, kernel: Any, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> None:
        name = kernel.overloadpacket.__name__
        if name in ("mm", "bmm", "mv", "dot", "addmm", "baddbmm", "addmv"):
            self.flops += 2 * result.numel() * args[-2].shape[-1]
        elif name == "convolution":
            self.flops += 2 * (args[0] if args[6] else result).numel() * args[1][0].numel()
        elif name == "convolution_backward":
            each = 2 * (args[1] if args[7] else args[0]).numel() * args[2][0].numel()
            self.flops += each * sum(args[10][:2])
        if not kernel.is_view and not name.endswith("_"):
            outputs = result if isinstance(result, tuple | list) else [result]
            self.allocated += sum(4 * out.numel() for out in outputs if isinstance(out, Tensor))
