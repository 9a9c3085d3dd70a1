"""Keeping a copy of unsaved work, so that it survives a crash or a kill."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, QTimer

from bssworkbench.base.errors import WorkbenchError
from bssworkbench.base.saving import write_text
from bssworkbench.experiment.files import experiment_text
from bssworkbench.experiment.spec import Experiment
from bssworkbench.gui.model.worker import Worker
from bssworkbench.gui.preferences import home


def _lock(path: Path) -> QLockFile:
    """One for each window. Its copies are named WINDOW-NUMBER.toml."""
    lock = QLockFile(str(path.with_name(f"{path.stem.partition('-')[0]}.lock")))
    lock.setStaleLockTime(0)  # stale only when its process has gone
    return lock


def abandoned_work() -> list[Path]:
    """Copies whose windows are no longer running, newest first."""
    found = [path for path in (home() / "recovery").glob("[!.]*.toml") if _lock(path).tryLock(0)]
    return sorted(found, key=lambda path: (path.stat().st_mtime, path.name), reverse=True)


class Recovery(QObject):
    """`unsaved` gives the work to keep, newest last."""

    def __init__(self, parent: QObject, unsaved: Callable[[], list[Experiment]]) -> None:
        super().__init__(parent)
        self._unsaved = unsaved
        self._stem = home() / "recovery" / secrets.token_hex(6)
        self._lock = _lock(self._stem)
        self._writer = Worker(self)
        self._timer = QTimer(self, singleShot=True, interval=1000)
        self._timer.timeout.connect(self._keep)

    def note_change(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def _keep(self) -> None:
        self._writer.submit(partial(self._write, self._unsaved()))

    def _write(self, work: list[Experiment]) -> None:
        folder, name = self._stem.parent, self._stem.name
        copies = {folder / f"{name}-{number:03}.toml": experiment for number, experiment in enumerate(work)}
        with suppress(OSError, WorkbenchError):  # a read-only home must not interrupt a class
            for path, experiment in copies.items():
                folder.mkdir(parents=True, exist_ok=True)
                if self._lock.isLocked() or self._lock.tryLock(0):
                    write_text(path, experiment_text(experiment))
            for path in set(folder.glob(f"{name}-*.toml")) - set(copies):
                path.unlink()

    def close(self, keep: bool = False) -> None:
        """The user has saved or declined to, unless the copy is to be kept."""
        self._timer.stop()
        if keep:
            self._keep()
        self._writer.stop(finish=keep)
        if not keep:
            self._write([])
        self._lock.unlock()
