"""A step that reaches the short lags of a filter first.

A long filter that is free from the start can separate each band alone, and leave the bands in different
orders. A short one has a smooth response, which ties them together.
"""

import numpy as np


def widening_taper(n_taps: int, origin: int, first_reach: float, doublings: float) -> np.ndarray:
    """Each tap's share of the step. It is a half at the lag `first_reach` × `n_taps` × 2^`doublings`."""
    reach = first_reach * n_taps * 2 ** min(doublings, 30)
    return 1 / (1 + ((np.arange(n_taps, dtype=np.float32) - origin) / reach) ** 2)
