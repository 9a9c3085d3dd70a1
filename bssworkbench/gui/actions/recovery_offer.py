"""Offering back the work that an earlier window left unsaved."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from bssworkbench.base.errors import WorkbenchError
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.actions.recovery import abandoned_work, recovered


class RecoveryOffer:
    """One experiment at a time, newest first. What is left unanswered is offered at the next launch."""

    def __init__(self, context: WindowContext, may_leave: Callable[[], bool]) -> None:
        self._context, self._may_leave = context, may_leave
        self._taken: set[Path] = set()
        context.session.opened.connect(self._note_opening)

    def show(self) -> None:
        if copies := [copy for copy in abandoned_work() if copy not in self._taken]:
            offers: dict[str, Callable[[], None]] = {
                "Recover it": partial(self._recover, copies[0]),
                "Discard it": partial(self._discard, copies[0]),
            }
            more = f" ({len(copies) - 1} more to follow.)" if len(copies) > 1 else ""
            text = f"Your work on {_title(copies[0])} was not saved when the workbench last closed.{more}"
            self._context.banner.say(text, offers, trouble=False)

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
        elif self._may_leave():
            self._context.session.open_version(recovered(copy))

    def _note_opening(self) -> None:
        version = self._context.session.document.current
        if version and version.recovered_from and version.recovered_from not in self._taken:
            self._taken.add(version.recovered_from)
            self.show()


def _title(copy: Path) -> str:
    try:
        return f"“{recovered(copy).name[:80]}”"
    except WorkbenchError:  # recovering it will say why
        return "an experiment"
