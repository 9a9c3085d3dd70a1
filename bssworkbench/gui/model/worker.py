"""A thread that does jobs in order, so that the window never waits for one."""

import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from PySide6.QtCore import QObject, QThread, Signal

from bssworkbench.base.cancel import Cancelled, cancellable, check_cancelled


@dataclass(eq=False)
class Job:
    work: Callable[[], Any]
    done: Callable[[Any], None] | None
    failed: Callable[[BaseException], None] | None
    cancel: threading.Event = field(default_factory=threading.Event)


class Worker(QThread):
    """Exactly one of a job's `done` and `failed` is called, on the window's thread, unless it is stopped.

    A cancelled job fails with `Cancelled`. The error of a job that has no `failed` is raised there.
    """

    _ended = Signal(object, object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._queue: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._jobs: list[Job] = []
        self._stopped = False
        self._ended.connect(self._deliver)

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    def submit(
        self,
        work: Callable[[], Any],
        done: Callable[[Any], None] | None = None,
        failed: Callable[[BaseException], None] | None = None,
    ) -> None:
        if not self._stopped:
            self._jobs.append(Job(work, done, failed))
            self._queue.put(self._jobs[-1])
            self.start()

    def cancel(self) -> None:
        for job in self._jobs:
            job.cancel.set()

    def stop(self, finish: bool = False) -> None:
        """Cancel the jobs, or `finish` them, and wait for the thread to end."""
        self._stopped = True
        if not finish:
            self.cancel()
        self._queue.put(None)
        self.wait()
        self._jobs.clear()

    def run(self) -> None:
        while job := self._queue.get():
            self._do(job)
            del job  # it may hold a whole recording

    def _do(self, job: Job) -> None:
        try:
            with cancellable(job.cancel):
                check_cancelled()
                self._ended.emit(job, (job.work(),), None)  # boxed, or Qt would convert lists and dicts
        except (Exception, Cancelled) as error:
            self._ended.emit(job, None, error)

    def _deliver(self, job: Job, result: Any, error: BaseException | None) -> None:
        if self._stopped:
            return
        self._jobs.remove(job)
        if error is None:
            if job.done:
                job.done(*result)
        elif job.failed:
            job.failed(error)
        elif not isinstance(error, Cancelled):
            raise error
