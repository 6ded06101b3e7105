"""Building the scenario's model, and blaming the user's own line where that fails."""

import contextlib
from collections.abc import Iterator

import torch
from torch import nn

from bridge.errors import InputError
from bridge.plugins import UserFile
from gl_agent.learner import memory, models
from gl_agent.learner.randomness import seeded
from gl_agent.learner.settings import BUILT_IN


class Factory:
    """Makes float32 modules on the CPU whose weights depend on a seed alone."""

    def __init__(self, name: str, shape: tuple[int, ...], classes: int) -> None:
        self.name, self.shape, self.classes = name, shape, classes
        self._file = None if name in BUILT_IN["model"] else UserFile(name, "train.model")
        self.helpers = self._file.helpers if self._file else {}
        with seeded(0):
            self._make = (
                self._file.load() if self._file else getattr(models, name.replace("-", "_"))
            )

    def build(self, seed: int) -> nn.Module:
        with self.blamed(f"factory({self.shape}, {self.classes})"), seeded(seed), _within_memory():
            module = self._make(self.shape, self.classes)
            if not isinstance(module, nn.Module):
                raise InputError(
                    f"train.model: {self.name} returned {type(module).__name__}, "
                    "not a torch.nn.Module."
                )
            module.cpu().float()  # `to(float32)` would also drop imaginary parts.
            if any(map(nn.parameter.is_lazy, (*module.parameters(), *module.buffers()))):
                with torch.no_grad():
                    module.eval()(torch.zeros(2, *self.shape, dtype=torch.float32))
        return module

    @contextlib.contextmanager
    def blamed(self, doing: str) -> Iterator[None]:
        try:
            with self._file.blamed(doing) if self._file else contextlib.nullcontext():
                yield
        except InputError:
            raise
        except Exception as error:
            raise InputError(self.explain(error, doing)) from error

    def explain(self, error: BaseException, doing: str) -> str:
        if self._file:
            return self._file.explain(error, doing)
        return f"train.model: {self.name}: {doing} failed: {type(error).__name__}: {error}"


@contextlib.contextmanager
def _within_memory() -> Iterator[None]:
    """Stops a huge model as its layers are declared, before their memory is touched."""
    sizes: dict[int, int] = {}

    def count(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        if not nn.parameter.is_lazy(parameter):
            sizes[id(parameter)] = parameter.nbytes
            needed = 4 * sum(sizes.values())
            memory.require(needed, "train.model", "training it", "Use a smaller model.")

    with nn.modules.module.register_module_parameter_registration_hook(count):
        yield
