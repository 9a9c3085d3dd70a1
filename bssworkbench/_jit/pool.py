"""Spreading work over the cores with threads, which suits kernels that release the GIL.

An iteration can take a fifth of a millisecond, and futures would add a quarter to that, so the hand-over
is a queue and a lock.
"""

import contextvars
import os
import threading
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import Any, TypeVar

from bssworkbench.base.cancel import check_cancelled

T = TypeVar("T")
R = TypeVar("R")

N_THREADS = int(os.environ.get("BSSWORKBENCH_THREADS") or os.cpu_count() or 1)
_idle: list[SimpleQueue | None] = []  # each idle helper's inbox; None for one that is not started yet


def _forget_helpers() -> None:
    _idle[:] = [None] * (N_THREADS - 1)


_forget_helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)  # a forked process has none of these threads


def _help(inbox: SimpleQueue) -> None:
    while True:
        context, work, finished = inbox.get()
        context.run(work)
        del context, work
        _idle.append(inbox)
        finished.release()


def _hand_over(work: Callable[[], None]) -> Any:
    """Give `work` to an idle helper. Returns a lock held until it is done, or None if all are busy."""
    try:
        inbox = _idle.pop()
    except IndexError:
        return None
    if inbox is None:
        inbox = SimpleQueue()
        threading.Thread(target=_help, args=[inbox], name="bssworkbench-pool", daemon=True).start()
    finished = threading.Lock()
    finished.acquire()
    inbox.put((contextvars.copy_context(), work, finished))
    return finished


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`[function(item) for item in items]` on all cores, checking for cancellation between items.

    The caller works too and takes only idle helpers, so calls may nest. Cut work into items by the data's
    size, never by the number of threads: then results do not depend on the machine.
    """
    jobs = list(enumerate(items))[::-1]
    results: list[Any] = [None] * len(jobs)
    errors: dict[int, BaseException] = {}
    helpers: list[Any] = []

    def drain(share: Callable[[], None] | None = None) -> None:
        index = len(results)
        try:
            while True:
                check_cancelled()
                try:
                    index, item = jobs.pop()
                except IndexError:
                    return
                while share and len(helpers) < len(jobs) and (finished := _hand_over(share)):
                    helpers.append(finished)
                results[index] = function(item)
        except BaseException as error:
            errors[index] = error
            jobs.clear()

    drain(share=drain)
    for finished in helpers:
        finished.acquire()
    if errors:
        raise errors[min(errors)]  # the first item's, whichever thread failed first
    return results
