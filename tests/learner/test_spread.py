import numpy as np
import pytest
import torch

from gl_agent.learner.mixing import moments
from gl_agent.spread import spread_of


@pytest.mark.parametrize("values", [1, 1000, 300_001])
def test_the_spread_from_any_hosts_moments_is_that_of_all_models(values):
    random = np.random.default_rng(values)
    rows, start = (random.normal(5, 1, (n, values)).astype(np.float32) for n in (7, 1))
    hosts = [moments(list(torch.from_numpy(part))) for part in np.split(rows, [1, 4])]
    found = spread_of(hosts[:2], hosts[2:], start[0], None)
    exact = rows.astype(float)
    mean = exact.mean(0)
    others = start[0], exact[:4].mean(0), exact[4:].mean(0)
    expected = np.sqrt(exact.var(0).sum()), *(np.linalg.norm(one - mean) for one in others)
    assert found[:4] == pytest.approx(expected, rel=1e-4)
