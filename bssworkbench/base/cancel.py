"""Cancelling long work from another thread, without passing a flag through every function."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_request: ContextVar[threading.Event | None] = ContextVar("cancel_request", default=None)


class Cancelled(BaseException):
    """Unwinds cancelled work. Like KeyboardInterrupt, it is not an error for anyone to report."""


@contextmanager
def cancellable(request: threading.Event) -> Iterator[None]:
    """Within the block, `check_cancelled` raises once `request` is set."""
    token = _request.set(request)
    try:
        yield
    finally:
        _request.reset(token)


def check_cancelled() -> None:
    """Raise `Cancelled` if that was requested. Long work calls this about ten times a second or more."""
    request = _request.get()
    if request is not None and request.is_set():
        raise Cancelled
