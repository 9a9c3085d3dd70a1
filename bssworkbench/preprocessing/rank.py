"""How many independent signals some channels hold. An average reference or a copied lead takes one away."""

import numpy as np

_COARSEST = 1e-3  # the most of a channel's variance that is put down to rounding
_MARGIN = 5  # a cast to integers, which truncates, leaves four times the variance of rounding
_NEGLIGIBLE = 1e-11  # of the channels' variance
_FAINT, _GAP = 1e-7, 1e3  # a direction is empty if it is this faint and this far below the next


def numerical_rank(x: np.ndarray, covariance: np.ndarray) -> int:
    """How many principal components hold more than the rounding error that some samples `x` show."""
    levels = np.sqrt(covariance.diagonal().clip(0))
    live = np.flatnonzero(levels > 0)
    if not len(live):
        return 0
    variances, axes = np.linalg.eigh(covariance[np.ix_(live, live)] / np.outer(levels[live], levels[live]))
    gaps = np.diff(np.sort(x[:, live], axis=0), axis=0)
    steps = np.where(gaps > 0, gaps, np.inf).min(axis=0) / levels[live]
    rounding = np.minimum(steps**2 / 12, _COARSEST) @ axes**2  # its variance along each axis
    empty = variances < _MARGIN * rounding + _NEGLIGIBLE
    below_gap = np.flatnonzero((variances[:-1] < _FAINT) & (_GAP * variances[:-1] < variances[1:]))
    empty[: below_gap.max(initial=-1) + 1] = True
    return int(np.count_nonzero(~empty))
