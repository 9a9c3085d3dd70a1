"""How inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from bssworkbench._jit.cache import INLINED, cached_njit

F = TypeVar("F", bound=Callable[..., Any])

# Every fast-math liberty but "no NaN" and "no infinity": divergence must stay detectable.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: F) -> F:
    """Compile a function with numba on its first call, and cache the result on disk.

    A kernel is serial and releases the GIL. Spread it over the cores with `parallel_map`: numba's own
    `parallel=True` aborts when two threads call it.

    Parameters
    ----------
    function : callable
        Loops over numbers and numpy arrays. It may call, take or close over other kernels.

    Returns
    -------
    callable
        The compiled function. Division by zero gives infinity or NaN, as in numpy, and sums may be reordered.

    Examples
    --------
    >>> import numpy as np
    >>> @kernel
    ... def energy(x):
    ...     total = 0.0
    ...     for sample in x:
    ...         total += sample * sample
    ...     return total
    >>> energy(np.array([3.0, 4.0]))
    25.0
    """
    return cast(F, cached_njit(function, nogil=True, fastmath=_FAST_MATH, error_model="numpy"))


def inline_kernel(function: F) -> F:
    """A kernel for work so small that a call would cost as much, such as one sample's update.

    It is compiled into its callers and counts no references, so it must not make or return an array.
    """
    return cast(F, cached_njit(function, **INLINED, fastmath=_FAST_MATH, error_model="numpy"))
