"""How inner loops are compiled."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Every fast-math liberty but "no NaN" and "no infinity": divergence must stay detectable.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


@cache
def _edition() -> str:
    """Changes with any edit to a file that holds compiled code."""
    package = Path(__file__).parents[1]
    texts = (
        path.read_bytes()
        for name in ("algorithms", "dsp", "_jit")
        for path in sorted((package / name).rglob("*.py"))
    )
    return f"{zlib.crc32(b''.join(text for text in texts if b'@kernel' in text or b'numba' in text)):08x}"


def kernel(function: F) -> F:
    """Compile on first use and cache on disk. Kernels release the GIL and are serial.

    numba's own `parallel=True` aborts when two threads call it; use `base.pool.parallel_map` instead.
    """
    # The cache is filed under this name. Alone, it would miss an upgrade of a kernel that this one calls.
    function.__qualname__ += f"_{_edition()}"
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return cast(F, numba.njit(**options)(function))
