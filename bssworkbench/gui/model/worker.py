"""Threads that do jobs in order, so that the window never waits for one. The `Runner` also owns the runs."""

import queue
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QThread, Signal

from bssworkbench.base.cancel import Cancelled, cancellable, check_cancelled
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.transport import Transport


@dataclass(eq=False)
class Job:
    """`work` runs on the worker's thread; `done` gets its result, or `failed` its error, on the window's.

    A cancelled job fails with `Cancelled`. The error of a job that has no `failed` is raised there.
    """

    work: Callable[[], Any]
    done: Callable[[Any], None] | None
    failed: Callable[[BaseException], None] | None
    label: str  # for the status bar, such as "Opening"
    key: Hashable  # it replaces the last job if that has the same key and has not begun, as in a drag
    future: Future = field(default_factory=Future)
    cancel: threading.Event = field(default_factory=threading.Event)


class Worker(QThread):
    """With `in_step`, a job begins only when the window has handled the outcome of the one before."""

    delivered = Signal()  # after each job's `done` or `failed`
    _ended = Signal(object)

    def __init__(self, parent: QObject, in_step: bool = False) -> None:
        super().__init__(parent)
        self.jobs: list[Job] = []  # waiting, under way, or not yet delivered
        self._queue: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._in_step = in_step
        self._handled = threading.Event()
        self._stopped = False
        self._ended.connect(self._deliver)

    @property
    def busy(self) -> bool:
        return bool(self.jobs)

    def submit(
        self,
        work: Callable[[], Any],
        done: Callable[[Any], None] | None = None,
        failed: Callable[[BaseException], None] | None = None,
        label: str = "",
        key: Hashable = None,
    ) -> Job:
        job = Job(work, done, failed, label, key)
        if self._stopped:
            job.future.set_exception(Cancelled())
            return job
        if key and self.jobs and self.jobs[-1].key == key and self.jobs[-1].future.cancel():
            self.jobs.pop()
        self.jobs.append(job)
        self._queue.put(job)
        self.start()
        return job

    def cancel(self) -> None:
        for job in self.jobs:
            job.cancel.set()

    def stop(self, finish: bool = False) -> None:
        """Cancel the jobs, or `finish` them, and wait for the thread to end. No outcome is delivered."""
        self._stopped = True
        if not finish:
            self.cancel()
        self._handled.set()
        self._queue.put(None)
        self.wait()
        self.jobs.clear()

    def idle(self) -> float | None:
        """Called when no job waits. Returns the seconds until the next call, or None to wait for a job."""
        return None

    def run(self) -> None:
        wait: float | None = None
        while True:
            try:
                job = self._queue.get(timeout=wait)
            except queue.Empty:
                wait = self.idle()
                continue
            if job is None:
                return
            if job.future.set_running_or_notify_cancel():
                self._do(job)
            del job  # it may hold a whole recording
            wait = 0

    def _do(self, job: Job) -> None:
        try:
            with cancellable(job.cancel):
                check_cancelled()
                job.future.set_result(job.work())
        except (Exception, Cancelled) as error:
            job.future.set_exception(error)
        self._handled.clear()
        self._ended.emit(job)
        if self._in_step and not self._stopped:
            self._handled.wait()

    def _deliver(self, job: Job) -> None:
        if self._stopped:
            return
        self.jobs.remove(job)
        try:
            if (error := job.future.exception()) is None:
                if job.done:
                    job.done(job.future.result())
            elif job.failed:
                job.failed(error)
            elif not isinstance(error, Cancelled):
                raise error
        finally:
            self._handled.set()
            self.delivered.emit()


R = TypeVar("R")
_SNAPSHOT_SECONDS = 0.015


class Runner(Worker):
    """Its jobs are commands to the transport. Between them it advances the runs, and publishes snapshots."""

    failed = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.newest: Snapshot | None = None
        self._transport = Transport()
        self._interruption = threading.Event()
        self._next_snapshot = 0.0

    def send(self, command: Callable[[Transport], Any]) -> None:
        """If the command fails, the runs pause and `failed` is emitted."""
        self.submit(partial(self._guarded, partial(self._execute, command)))

    def ask(self, command: Callable[[Transport], R]) -> Future[R]:
        """The command's result or error, as a future. When it is done, `newest` shows the effect."""
        return self.submit(partial(self._execute, command), failed=lambda _: None).future

    def call(self, command: Callable[[Transport], R]) -> R:
        """Wait for a command's result. Not for the window's thread."""
        return self.ask(command).result()

    def interrupt(self) -> None:
        """Abandon the step in progress, however long it is, and pause."""
        self._interruption.set()
        self.send(lambda _: self._interruption.clear())

    def close(self) -> None:
        self._interruption.set()
        self.send(lambda transport: transport.install(None))
        self.stop(finish=True)

    def idle(self) -> float | None:
        transport, was_running = self._transport, self._transport.running
        wait = self._guarded(transport.turn, otherwise=0 if was_running else None)
        if transport.running != was_running or (was_running and time.perf_counter() > self._next_snapshot):
            self._publish()
        return wait

    def _execute(self, command: Callable[[Transport], R]) -> R:
        with cancellable(self._interruption):
            result = command(self._transport)
        self._publish()
        return result

    def _publish(self) -> None:
        self._next_snapshot = time.perf_counter() + _SNAPSHOT_SECONDS
        self._guarded(lambda: setattr(self, "newest", self._transport.snapshot()))

    def _guarded(self, work: Callable[[], Any], otherwise: Any = None) -> Any:
        """The result of `work`. If it fails or is interrupted, pause and return `otherwise`."""
        try:
            with cancellable(self._interruption):
                return work()
        except (Exception, Cancelled) as error:
            self._transport.pause()
            if self.newest:
                self.newest = replace(self.newest, running=False, real_time=False, streaming=False)
            self.failed.emit(error)
            return otherwise
