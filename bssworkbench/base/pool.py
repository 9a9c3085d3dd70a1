"""Spreading work over the cores with threads, which suits kernels that release the GIL."""

import contextvars
import os
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from bssworkbench.base.cancel import check_cancelled

T = TypeVar("T")
R = TypeVar("R")

N_THREADS = int(os.environ.get("BSSWORKBENCH_THREADS") or os.cpu_count() or 1)
_executor = ThreadPoolExecutor(max(1, N_THREADS - 1), thread_name_prefix="bssworkbench-pool")


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`[function(item) for item in items]` on all cores, checking for cancellation between items.

    The caller works too and waits only for helpers that have started, so calls may nest. Cut work into
    items by the data's size, never by the number of threads: then results do not depend on the machine.
    """
    jobs = list(enumerate(items))[::-1]
    results: dict[int, R] = {}

    def drain() -> None:
        try:
            while True:
                check_cancelled()
                try:
                    index, item = jobs.pop()
                except IndexError:
                    return
                results[index] = function(item)
        finally:
            jobs.clear()  # after a failure the other threads start nothing new

    # A helper that never starts stays queued while the pool is busy, so it must not keep the work alive.
    offer = weakref.proxy(drain)
    n_helpers = min(N_THREADS, len(jobs)) - 1
    helpers = [_executor.submit(contextvars.copy_context().run, offer) for _ in range(n_helpers)]
    try:
        drain()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [results[index] for index in range(len(results))]
