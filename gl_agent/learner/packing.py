"""A model's state as bytes, for a checkpoint or another host. They hold tensors and no code."""

import safetensors.numpy
import safetensors.torch
import torch

from gl_agent.learner.state import State

OPTIONAL = ("momentum", "present", "memory")


def pack(state: State) -> bytes:
    named = {name: getattr(state, name) for name in ("weights", *OPTIONAL)}
    named |= {str(slot): tensor for slot, tensor in enumerate(state.private)}
    # Through NumPy, as the PyTorch side refuses tensors that share their memory.
    return safetensors.numpy.save(
        {name: one.contiguous().numpy(force=True) for name, one in named.items() if one is not None}
    )


def unpack(packed: bytes, device: torch.device, accuracy: float | None) -> State:
    # Copied, since a kernel may round by its operands' alignment.
    named = {
        name: one.to(device, copy=True) for name, one in safetensors.torch.load(packed).items()
    }
    private = tuple(named[str(slot)] for slot in range(sum(map(str.isdigit, named))))
    momentum, present, memory = map(named.get, OPTIONAL)
    return State(named["weights"], private, momentum, accuracy, present, memory)
