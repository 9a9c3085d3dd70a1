"""Choosing the quickest form of a user's rule that gives the same numbers as the rule itself."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from bssworkbench._jit.cache import Fingerprint
from bssworkbench._jit.user_code import NotCompiled

T = TypeVar("T")
_MOST_KEPT = 64
_kept: dict[Hashable, Any] = {}
_lock = threading.RLock()


def compiled_once(
    call: Callable[..., Any], shape: Hashable, compile_: Callable[[], T]
) -> tuple[T | None, str]:
    """What `compile_` makes of `call`, or None and a note on why not.

    It is kept under a hash of the code and of every value that it names, which a notebook may change.
    """
    key = str(Fingerprint(call)), shape
    if (found := _kept.get(key)) is None:
        with _lock:  # the runs of a comparison start together
            if (found := _kept.get(key)) is None:
                try:
                    found = compile_(), ""
                except NotCompiled as reason:
                    found = None, f"The rule runs in Python, which is much slower, because {reason}."
                if len(_kept) == _MOST_KEPT:
                    del _kept[next(iter(_kept))]
                _kept[key] = found
    return found


def agree(compiled: np.ndarray, expected: np.ndarray, before: np.ndarray) -> bool:
    """Whether two results are the same but for rounding, judged by the change from `before`."""
    tolerance = 1e-4 * np.abs(np.nan_to_num(expected) - before).max() + 1e-12 * np.abs(before).max()
    return compiled.shape == expected.shape and np.allclose(compiled, expected, 0, tolerance, equal_nan=True)
