"""How fast a product of mixing matrices brings models together. The product is never formed."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, eigsh

from ns3_scenarios.flights import Floats

MOST_DENSE = 200
PLACES = 9


def contraction(matrices: Sequence[csr_array]) -> float:
    """‖(I − 11ᵀ/n) W_last ⋯ W_first‖₂. For one symmetric W, its second largest |eigenvalue|.

    It is 1 for a swarm in parts, and can exceed 1 unless the columns sum to one too.
    """

    def spread_after(models: Floats) -> Floats:
        for matrix in matrices:
            models = matrix @ models
        centred: Floats = models - models.mean(axis=0)
        return centred

    nodes = matrices[0].shape[0]
    if nodes <= MOST_DENSE:
        return _rounded(np.linalg.norm(spread_after(np.eye(nodes)), 2))
    transposed = [matrix.T for matrix in reversed(matrices)]

    def there_and_back(models: Floats) -> Floats:
        models = spread_after(models)
        for matrix in transposed:
            models = matrix @ models
        return models

    start = np.random.default_rng(0).standard_normal(nodes)
    if not there_and_back(start).any():
        return 0.0  # ARPACK refuses an operator that is zero.
    square = LinearOperator((nodes, nodes), there_and_back, dtype=np.float64)
    (largest,), _ = eigsh(square, 1, which="LA", v0=start, ncv=64, tol=1e-10)
    return _rounded(math.sqrt(max(0.0, largest)))


def imbalance(matrices: Sequence[csr_array]) -> float:
    """The furthest that a column's sum is from one. At 0, mixing keeps the swarm's mean."""
    sums = np.ones(matrices[0].shape[0])
    for matrix in reversed(matrices):
        sums = sums @ matrix
    return round(float(np.abs(sums - 1).max()), PLACES)


def _rounded(factor: float | np.floating) -> float:
    """So that a swarm in parts has a gap of exactly 0, and one in full agreement exactly 1."""
    return 1.0 if round(factor, PLACES) == 1 else 0.0 if factor < 1e-14 else float(factor)
