"""Keeping BLAS to one thread while the package works.

Its threads spin for a tenth of a second after each call, on the cores that `parallel_map` needs. That makes
a four-channel separation two thirds slower.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limits = ExitStack()
_users = 0  # blocks that are open, on any thread


@lru_cache(maxsize=1)
def _libraries(_n_modules: int) -> ThreadpoolController:
    """The BLAS libraries that are loaded. The search takes milliseconds, so only an import repeats it."""
    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Limit BLAS to one thread, until the last such block on any thread ends. Also a decorator."""
    global _users
    with _lock:
        _users += 1
        if _users == 1:
            _limits.enter_context(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.close()
