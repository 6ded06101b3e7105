"""Seeing each kernel that PyTorch calls on this thread, in backward passes too."""

from collections.abc import Sequence
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode


class KernelWatcher(TorchDispatchMode):  # type: ignore[no-untyped-call]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # guarding against the compiler would import it

    def __torch_dispatch__(
        self, func: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        self.saw(func, args, kwargs or {}, result)
        return result

    def saw(self, kernel: Any, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> None:
        raise NotImplementedError
