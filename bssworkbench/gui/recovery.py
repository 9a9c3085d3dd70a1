"""Keeping a copy of unsaved work, so that it survives a crash or a kill."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, QTimer

from bssworkbench.base.errors import WorkbenchError
from bssworkbench.base.saving import write_text
from bssworkbench.experiment.files import experiment_text
from bssworkbench.experiment.spec import Experiment
from bssworkbench.gui.model.worker import Worker
from bssworkbench.gui.preferences import home


def _lock(path: Path) -> QLockFile:
    lock = QLockFile(str(path.with_suffix(".lock")))
    lock.setStaleLockTime(0)  # stale only when its process has gone
    return lock


def abandoned_work() -> list[Path]:
    """Copies whose windows are no longer running, newest first."""
    found = [path for path in (home() / "recovery").glob("[!.]*.toml") if _lock(path).tryLock(0)]
    return sorted(found, key=lambda path: path.stat().st_mtime, reverse=True)


class Recovery(QObject):
    """`unsaved` gives the work to keep, or None."""

    def __init__(self, parent: QObject, unsaved: Callable[[], Experiment | None]) -> None:
        super().__init__(parent)
        self._unsaved = unsaved
        self._path = home() / "recovery" / f"{secrets.token_hex(6)}.toml"
        self._lock = _lock(self._path)
        self._writer = Worker(self)
        self._timer = QTimer(self, singleShot=True, interval=1000)
        self._timer.timeout.connect(self._keep)

    def note_change(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def _keep(self) -> None:
        experiment = self._unsaved()

        def write() -> None:
            with suppress(OSError, WorkbenchError):  # a read-only home must not interrupt a class
                if experiment is None:
                    self._path.unlink(missing_ok=True)
                else:
                    self._path.parent.mkdir(parents=True, exist_ok=True)
                    if self._lock.isLocked() or self._lock.tryLock(0):
                        write_text(self._path, experiment_text(experiment))

        self._writer.submit(write)

    def close(self, keep: bool = False) -> None:
        """The user has saved or declined to, unless the copy is to be kept."""
        self._timer.stop()
        if keep:
            self._keep()
        self._writer.stop(finish=keep)
        if not keep:
            with suppress(OSError):
                self._path.unlink()
        self._lock.unlock()
