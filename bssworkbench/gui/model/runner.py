"""The thread that owns the runs. Commands go in; immutable snapshots come out."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal

from bssworkbench.base.cancel import Cancelled, cancellable
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.transport import Transport
from bssworkbench.gui.model.worker import Worker

R = TypeVar("R")
_SNAPSHOT_SECONDS = 0.015


class Runner(Worker):
    """Its jobs are commands to the transport. Between them it advances the runs."""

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
        """The command's result or error, by when `newest` shows its effect."""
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
            if not isinstance(error, Cancelled):
                self.failed.emit(error)
            return otherwise
