"""The Help menu's manual, glossary and tour."""

from functools import partial
from typing import TYPE_CHECKING

from bssworkbench.gui.actions.commands import Toolbar
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.tour import Stop, Tour
from bssworkbench.gui.workspace import Workspace

if TYPE_CHECKING:
    from bssworkbench.gui.dialogs.manual import Manual


def _stops(workspace: Workspace, toolbar: Toolbar) -> list[Stop]:
    return [
        Stop(
            workspace.signals,
            "Listen first",
            "Each microphone hears a mixture of all the sources. Click any signal to hear it.",
        ),
        Stop(
            toolbar.buttons["run"],
            "Then separate",
            "Click an output and press Space. You hear the algorithm learn, until one source is left.",
        ),
        Stop(
            workspace.views,
            "Watch it learn",
            "Hover over any curve or square for its value and meaning. Click a title for other views.",
        ),
        Stop(
            workspace.setup,
            "Change anything",
            "Try other sources, another mixing or another algorithm, even during a run. Undo takes it back.",
        ),
        Stop(
            toolbar.buttons["presets"],
            "Go on from here",
            "The other lessons are here, or drop your own recording on the window. "
            "Help has the manual, a glossary and this tour.",
        ),
    ]


class Help:
    def __init__(self, context: WindowContext, workspace: Workspace, toolbar: Toolbar) -> None:
        self._window = context.window
        self.manual: Manual | None = None
        self.tour = Tour(context.window, _stops(workspace, toolbar))
        context.session.ticked.connect(self.tour.follow)
        context.actions["present"].toggled.connect(self.tour.end)
        context.handle(manual=partial(self._read, "window"), glossary=partial(self._read, "glossary"))
        context.handle(tour=self.tour.start)

    def _read(self, page: str) -> None:
        from bssworkbench.gui.dialogs.manual import Manual

        self.manual = self.manual or Manual(self._window)
        self.manual.show_page(page)
        self.manual.raise_()

    def close(self) -> None:
        if self.manual:
            self.manual.stop()
