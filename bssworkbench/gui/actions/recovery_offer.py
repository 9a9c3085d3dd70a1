"""Offering back the work that an earlier window left unsaved, and the takes that it left unfinished."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from bssworkbench.base.errors import WorkbenchError
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.actions.recovery import abandoned_work, recovered
from bssworkbench.gui.preferences import takes_folder
from bssworkbench.io.takes import abandoned_takes, finish_take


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
            self._context.session.open_version(recovered(copy))

    def _note_opening(self) -> None:
        version = self._context.session.document.current
        if version and version.recovered_from and version.recovered_from not in self._taken:
            self._taken.add(version.recovered_from)
            self.show()
