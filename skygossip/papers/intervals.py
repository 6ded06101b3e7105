"""A mean over seeds, as the comparisons print it."""

import numpy as np
from numpy.typing import ArrayLike

INTERVALS = "± is half the 95% interval over seeds"


def shown(samples: ArrayLike, *, signed: bool = False) -> str:
    """The mean over seeds ± half its 95% interval."""
    from skygossip.studies.digest import with_margin
    from skygossip.studies.statistics import estimates

    found = estimates(np.asarray(samples, np.float64)[None])
    mean, high = found["mean"].item(), found["high"].item()
    return with_margin(mean, high - mean, signed=signed)
