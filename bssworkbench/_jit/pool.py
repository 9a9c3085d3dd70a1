"""Spreading work over the cores with threads, which suits kernels that release the GIL.

An iteration can take 0.2 ms, and `concurrent.futures` would add a quarter to that. So a worker thread gets
its task from a queue and reports the end by releasing a lock.
"""

import contextvars
import os
import threading
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import Any, TypeVar

import psutil

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 1024


def _count_threads() -> int:
    """BSSWORKBENCH_THREADS, or else the number of cores that this process may run on."""
    if text := os.environ.get("BSSWORKBENCH_THREADS", "").strip():
        if not (text.isdecimal() and 1 <= float(text) <= _MAX_THREADS):
            raise InputError(
                f"the environment variable BSSWORKBENCH_THREADS is '{text}'; "
                f"set it to a whole number from 1 to {_MAX_THREADS}, or remove it"
            )
        return int(text)
    if hasattr(psutil.Process, "cpu_affinity"):  # macOS has no affinity
        return len(psutil.Process().cpu_affinity()) or 1
    return os.cpu_count() or 1


N_THREADS = _count_threads()  # the caller's included; read at every call, so a test may change it


class _Workers:
    """Threads that are started when first needed, of which at most N_THREADS - 1 are busy."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[SimpleQueue] = []  # each idle thread's queue
        self._n_busy = 0

    def submit(self, task: Callable[[], None]) -> Any:
        """Start `task` on a worker. Returns a lock that is held until it ends, or None if all are busy."""
        with self._lock:
            if self._n_busy >= N_THREADS - 1:
                return None
            if self._idle:
                queue = self._idle.pop()
            else:
                queue = SimpleQueue()
                threading.Thread(
                    target=self._serve, args=[queue], name="bssworkbench-pool", daemon=True
                ).start()
            self._n_busy += 1
        finished = threading.Lock()
        finished.acquire()
        queue.put((contextvars.copy_context(), task, finished))
        return finished

    def _serve(self, queue: SimpleQueue) -> None:
        while True:
            context, task, finished = queue.get()
            context.run(task)
            del context, task  # or an idle thread would keep the task's arrays alive
            with self._lock:
                self._idle.append(queue)
                self._n_busy -= 1
            finished.release()


_workers = _Workers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_workers.reset)  # a forked process has none of these threads


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Apply a function to each item, on all cores, checking for cancellation between items.

    The calling thread works too and uses only idle workers, so calls may nest. Cut work into items by the
    data's size, never by the number of threads: then results do not depend on the machine.

    Parameters
    ----------
    function : callable
        Takes one item. It gains from threads only while it releases the GIL, as kernels do.
    items : iterable

    Returns
    -------
    list
        The results, in the items' order. If several items fail, the first one's error is raised.

    Examples
    --------
    >>> parallel_map(abs, [-1, 2, -3])
    [1, 2, 3]
    """
    jobs = list(enumerate(items))[::-1]
    results: list[Any] = [None] * len(jobs)
    errors: dict[int, BaseException] = {}
    started: list[Any] = []  # each worker's lock

    def work(shared: Callable[[], None] | None = None) -> None:
        index = len(results)
        try:
            while True:
                check_cancelled()
                try:
                    index, item = jobs.pop()
                except IndexError:
                    return
                while shared and len(started) < len(jobs) and (finished := _workers.submit(shared)):
                    started.append(finished)
                results[index] = function(item)
        except BaseException as error:
            errors[index] = error
            jobs.clear()

    work(shared=work)  # only the caller starts workers
    for finished in started:
        finished.acquire()
    if errors:
        raise errors[min(errors)]
    return results
