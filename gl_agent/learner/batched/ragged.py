"""BatchNorm's statistics where some UAVs' batches end in padding."""

import math

from torch import Tensor


class RaggedBatch:
    """The library's kernel is given these as if they were constants, so it misses their gradient.

    A statistic has one value for each UAV and channel, in one row.
    """

    def __init__(self, x: Tensor, real: Tensor) -> None:
        """`x` is [UAV, sample, channel, ...], and `real` is as in a `Pass`."""
        self._real = real.view(*x.shape[:2], *[1] * (x.dim() - 2))
        self._count = self._real.sum(1, keepdim=True) * math.prod(x.shape[3:])
        axes = (1, *range(3, x.dim()))
        masked = x * self._real
        mean = masked.sum(axes, keepdim=True) / self._count
        self._centred = masked.addcmul_(self._real, mean, value=-1)
        self._variance = self._centred.square().sum(axes, keepdim=True) / self._count
        self.mean, self.variance = mean.flatten(), self._variance.flatten()

    def update(self, running_mean: Tensor, running_variance: Tensor, momentum: float) -> None:
        unbiased = self._variance * (self._count / (self._count - 1))
        running_mean.lerp_(self.mean, momentum)
        running_variance.lerp_(unbiased.flatten(), momentum)

    def add_its_own_part(
        self, dx: Tensor, d_scale: Tensor, d_offset: Tensor, scale: Tensor, eps: float
    ) -> None:
        """To the input's gradient, which is zero on padding and stays so."""
        shape, inverse = self._variance.shape, (self._variance + eps).rsqrt()
        factor = scale.view(shape) * inverse / self._count
        dx.addcmul_(self._real, factor * d_offset.view(shape), value=-1)
        dx.addcmul_(self._centred, factor * inverse * d_scale.view(shape), value=-1)
