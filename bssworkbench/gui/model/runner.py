"""The thread that owns the runs. Commands go in; immutable frames come out."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QThread, Signal

from bssworkbench.base.cancel import Cancelled, cancellable
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.transport import Transport

R = TypeVar("R")
_FRAME_SECONDS = 0.015


class Runner(QThread):
    failed = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.newest: Snapshot | None = None
        self._transport = Transport()
        self._commands: queue.SimpleQueue[tuple[Callable[[Transport], Any], Future | None] | None] = (
            queue.SimpleQueue()
        )
        self._interruption = threading.Event()
        self._next_frame = 0.0

    def send(self, command: Callable[[Transport], Any]) -> None:
        self._commands.put((command, None))

    def call(self, command: Callable[[Transport], R]) -> R:
        """Wait for a command's result, by when `newest` shows it. Not for the window's thread."""
        return self.ask(command).result()

    def ask(self, command: Callable[[Transport], R]) -> Future[R]:
        future: Future[R] = Future()
        self._commands.put((command, future))
        return future

    def interrupt(self) -> None:
        """Abandon the step in progress, however long it is, and pause."""
        self._interruption.set()
        self.send(lambda _: self._interruption.clear())

    def stop(self) -> None:
        self._interruption.set()
        self._commands.put(None)
        self.wait()

    def run(self) -> None:
        rest: float | None = None
        with cancellable(self._interruption):
            while True:
                try:
                    order = self._commands.get(timeout=rest)
                except queue.Empty:
                    rest = self._turn()
                    continue
                if order is None:
                    break
                self._attempt(*order)
                del order
                rest = 0
        self._transport.install(None)

    def _attempt(self, command: Callable[[Transport], Any], future: Future | None) -> None:
        """A caller that waits gets its command's own outcome, whatever becomes of the snapshot."""
        try:
            result = command(self._transport)
        except (Exception, Cancelled) as error:
            (future.set_exception if future else self._stop_on)(error)
            return
        self._publish()
        if future:
            future.set_result(result)

    def _turn(self) -> float | None:
        transport, was_running = self._transport, self._transport.running
        try:
            rest = transport.turn()
        except (Exception, Cancelled) as error:
            self._stop_on(error)
            return 0 if was_running else None
        if transport.running != was_running or (was_running and time.perf_counter() > self._next_frame):
            self._publish()
        return rest

    def _publish(self) -> None:
        self._next_frame = time.perf_counter() + _FRAME_SECONDS
        try:
            self.newest = self._transport.snapshot()
        except (Exception, Cancelled) as error:
            self._stop_on(error)

    def _stop_on(self, error: BaseException) -> None:
        self._transport.pause()
        if self.newest:
            self.newest = replace(self.newest, running=False, real_time=False, streaming=False)
        if not isinstance(error, Cancelled):
            self.failed.emit(error)
