"""Keeping a copy of unsaved work, and offering it back, with any unfinished take, after a crash or a kill."""

import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from PySide6.QtCore import QLockFile, QObject, QTimer, Signal

from bssworkbench.api import load_experiment
from bssworkbench.base.errors import InputError, WorkbenchError
from bssworkbench.base.saving import write_text
from bssworkbench.experiment.files import experiment_text
from bssworkbench.experiment.own_code.embedded_code import CodeNotLoaded
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.model.document import Version
from bssworkbench.gui.model.worker import Worker
from bssworkbench.gui.preferences import home, takes_folder
from bssworkbench.io.takes import abandoned_takes, finish_take

_ORIGIN = "# A copy of "  # then the user's own file, if there is one, on a copy's first line


def _lock(path: Path) -> QLockFile:
    """One for each window. Its copies are named WINDOW-NUMBER.toml."""
    lock = QLockFile(str(path.with_name(f"{path.stem.partition('-')[0]}.lock")))
    lock.setStaleLockTime(1)  # in ms; 0 would honour a damaged lock for ever. The system guards one in use.
    return lock


def abandoned_work() -> list[Path]:
    """Copies whose windows are no longer running, newest first."""
    copies = (home() / "recovery").glob("[!.]*.toml")
    found = [path for path in copies if path.is_file() and _lock(path).tryLock(0)]
    return sorted(found, key=lambda path: (path.stat().st_mtime, path.name), reverse=True)


def recovered(copy: Path) -> Version:
    """The work in a copy. Raises InputError if the copy is damaged."""
    experiment = load_experiment(copy)
    heading = copy.read_text("utf-8").partition("\n")[0]
    if not heading.startswith(_ORIGIN.rstrip()):
        raise InputError(f"{copy}: the file is damaged")
    origin = unquote_to_bytes(heading.partition(_ORIGIN)[2])
    path = None
    if origin and b"\0" not in origin:
        with suppress(UnicodeDecodeError):  # on Windows, not all bytes are a name
            path = Path(os.fsdecode(origin))
    return Version(experiment, saved=None, path=path, recovered_from=copy)


class Recovery(QObject):
    """`unsaved` gives the work to keep, newest last."""

    def __init__(self, parent: QObject, unsaved: Callable[[], list[Version]]) -> None:
        super().__init__(parent)
        self._unsaved = unsaved
        self._stem = home() / "recovery" / secrets.token_hex(6)
        self._lock = _lock(self._stem)
        self._written: dict[Path, Version] = {}
        self._writer = Worker(self)
        self._timer = QTimer(self, singleShot=True, interval=1000)
        self._timer.timeout.connect(self._keep)

    def note_change(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def _keep(self) -> None:
        self._writer.submit(partial(self._write, self._unsaved()))

    def _write(self, work: list[Version]) -> None:
        folder, name = self._stem.parent, self._stem.name
        copies = {folder / f"{name}-{number:03}.toml": version for number, version in enumerate(work)}
        with suppress(OSError, WorkbenchError):  # in a read-only home, go on without a copy
            for path, version in copies.items():
                if self._written.get(path) is version:  # work that was left does not change
                    continue
                folder.mkdir(parents=True, exist_ok=True)
                if self._lock.isLocked() or self._lock.tryLock(0):
                    origin = _ORIGIN + quote(os.fsencode(version.path or ""))
                    write_text(path, f"{origin}\n{experiment_text(version.whole)}")
                    self._written[path] = version
            for path in self._written.keys() - copies.keys():
                path.unlink(missing_ok=True)
                del self._written[path]

    def close(self, keep: bool = False) -> None:
        """The user has saved or declined to, unless the copy is to be kept."""
        self._timer.stop()
        if keep:
            self._keep()
        self._writer.stop(finish=keep)
        if not keep:
            self._write([])
        self._lock.unlock()


class RecoveryOffer(QObject):
    """One at a time: experiments, then takes. What is left unanswered is offered at the next launch."""

    take_recovered = Signal(object)  # its file

    def __init__(self, context: WindowContext, may_leave: Callable[[], bool]) -> None:
        super().__init__(context.window)
        self._context, self._may_leave = context, may_leave
        self._taken: set[Path] = set()
        context.session.opened.connect(self._note_opening)

    def show(self) -> None:
        copies = [copy for copy in abandoned_work() if copy not in self._taken]
        found = copies + abandoned_takes(takes_folder())
        if not found:
            return
        more = f" ({len(found) - 1} more to follow.)" if len(found) > 1 else ""
        offers = {
            "Recover it": partial(self._recover, found[0]),
            "Discard it": partial(self._discard, found[0]),
        }
        what = "A take was being recorded"
        try:
            if copies:
                what = f"Your work on “{recovered(copies[0]).name[:80]}” was not saved"
        except CodeNotLoaded:
            what = "Your work on an experiment with its own rule was not saved"
        except WorkbenchError:
            del offers["Recover it"]
            cause = f"{copies[0]} is damaged, or from a newer version"
            self._context.banner.say(f"A copy of unsaved work cannot be opened: {cause}.{more}", offers)
            return
        self._context.banner.say(f"{what} when the workbench last closed.{more}", offers, trouble=False)

    def remove_taken(self) -> None:
        """A recovered copy stays until the window closes in good order."""
        for copy in self._taken:
            copy.unlink(missing_ok=True)

    def _discard(self, copy: Path) -> None:
        copy.unlink(missing_ok=True)
        self.show()

    def _recover(self, copy: Path) -> None:
        if not copy.exists():
            self._context.banner.say("Another window has since recovered or discarded that work.")
        elif copy.suffix == ".wav":
            take = finish_take(copy)
            self.show()
            self.take_recovered.emit(take)
        elif self._may_leave():
            self._context.session.open_with(partial(recovered, copy))

    def _note_opening(self) -> None:
        version = self._context.session.document.current
        if version and version.recovered_from and version.recovered_from not in self._taken:
            self._taken.add(version.recovered_from)
            self.show()
