"""The user's operations, done strictly in order, one at a time, off the window's thread."""

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QEventLoop, QObject, Signal

from bssworkbench.base.cancel import Cancelled
from bssworkbench.gui.model.worker import Worker


@dataclass(frozen=True)
class Operation:
    """When its turn comes, `prepare` runs on the window's thread and gives the slow work, if there is any."""

    doing: str
    prepare: Callable[[], Callable[[], Any] | None]
    done: Callable[[Any], None] = lambda _: None
    gesture: Hashable = None  # it replaces a waiting one of the same gesture, so a drag has no backlog
    swaps_experiment: bool = False
    is_edit: bool = False


class Operations(QObject):
    finished = Signal()  # each one, well or not
    failed = Signal(object)
    _advanced = Signal()  # to the next that has work to do, if any has

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.current: Operation | None = None
        self._waiting: deque[Operation] = deque()
        self._worker = Worker(self)

    @property
    def pending(self) -> bool:
        return bool(self.current or self._waiting)

    def add(self, operation: Operation) -> None:
        if operation.gesture and self._waiting and self._waiting[-1].gesture == operation.gesture:
            self._waiting.pop()
        self._waiting.append(operation)
        self._start_next()

    def wait_for_edits(self) -> None:
        """The window goes on drawing meanwhile, and keeps keys and clicks for afterwards."""
        if self._edits_pending():
            loop = QEventLoop()

            def check() -> None:
                if not self._edits_pending():
                    loop.quit()

            self._advanced.connect(check)
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
            self._advanced.disconnect(check)

    def _edits_pending(self) -> bool:
        return any(operation and operation.is_edit for operation in (self.current, *self._waiting))

    def cancel(self) -> None:
        self._waiting.clear()
        self._worker.cancel()

    def stop(self) -> None:
        self._waiting.clear()
        self._worker.stop()

    def _start_next(self) -> None:
        while self._waiting and not self.current:
            operation = self._waiting.popleft()
            if work := operation.prepare():
                self.current = operation
                self._worker.submit(work, self._succeed, self._fail)

    def _succeed(self, result: Any) -> None:
        assert self.current
        try:
            self.current.done(result)
        finally:
            self._finish()

    def _fail(self, error: BaseException) -> None:
        if not isinstance(error, Cancelled):
            self.failed.emit(error)
        self._finish()

    def _finish(self) -> None:
        self.current = None
        self.finished.emit()
        self._start_next()
        self._advanced.emit()
