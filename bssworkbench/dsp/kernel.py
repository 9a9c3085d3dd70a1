"""How inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Every fast-math liberty but "no NaN" and "no infinity": divergence must stay detectable.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: F) -> F:
    """Compile on first use and cache on disk. Kernels release the GIL and are serial.

    numba's own `parallel=True` aborts when two threads call it; use `base.pool.parallel_map` instead.
    """
    return cast(F, numba.njit(nogil=True, cache=True, fastmath=_FAST_MATH, error_model="numpy")(function))
