"""The main window: it makes the models, panels and actions, and connects them."""

from pathlib import Path

from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMainWindow

from bssworkbench.gui.actions.commands import Toolbar, fill_menus, make_actions
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.actions.demonstration import Demonstration
from bssworkbench.gui.actions.exports import Exports
from bssworkbench.gui.actions.files import FileActions
from bssworkbench.gui.actions.help import Help
from bssworkbench.gui.actions.lessons import LessonActions
from bssworkbench.gui.actions.publishing import Publishing
from bssworkbench.gui.actions.rules import RuleActions
from bssworkbench.gui.actions.run_controls import RunControls, Timeline
from bssworkbench.gui.actions.writing import LessonWriting
from bssworkbench.gui.collector import Collector
from bssworkbench.gui.dialogs.launcher import Dialogs
from bssworkbench.gui.model.playback import Playback
from bssworkbench.gui.model.preparation import Preparation
from bssworkbench.gui.model.presenter import Presenter
from bssworkbench.gui.model.session import Session
from bssworkbench.gui.preferences import Preferences
from bssworkbench.gui.status import Status
from bssworkbench.gui.theme import icon
from bssworkbench.gui.workspace import Appearance, Workspace


class Window(QMainWindow):
    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.setWindowTitle("BSS Workbench")
        self.setWindowIcon(icon("app"))
        self.commands = commands = make_actions(self)
        self.session = session = Session(self)
        self.presenter = Presenter(self)
        self.playback = Playback(session, preferences.get("loudspeaker", "") or None)
        self.preparation = Preparation(session, self.playback)
        self.workspace = workspace = Workspace(self.presenter, self.playback)
        self.timeline, self.status = Timeline(), Status(workspace.views)
        self.toolbar = Toolbar(commands, self.timeline)
        context = WindowContext(
            self, commands, session, self.playback, workspace.banner, self.status, preferences
        )
        self.controls = RunControls(context, self.timeline, workspace.signals.lanes)
        self.files, self.exports = FileActions(context), Exports(context)
        self.rules = RuleActions(context, workspace)
        self.lessons = LessonActions(context, workspace, self.files)
        self.writing = LessonWriting(context, workspace, self.files, self.exports)
        self.publishing = Publishing(context, workspace.views, self.lessons.course)
        self.dialogs = Dialogs(context, self.files, self.exports)
        self.demonstration = Demonstration(context, workspace.live, workspace.signals, self.presenter)
        self.help = Help(context, workspace, self.toolbar)
        self.setCentralWidget(workspace)
        self.addToolBar(self.toolbar)
        self.setStatusBar(self.status)
        fill_menus(
            self.menuBar(), commands, {"recent": self.files.recent, "loudspeaker": self.dialogs.loudspeakers}
        )
        self.appearance = Appearance(self, commands, workspace, preferences)
        self.collector = Collector(self, self._is_idle)
        context.handle(add_view=workspace.views.add_view, escape=self._escape, quit=self.close)
        self._connect()
        workspace.signals.lanes.setFocus()

    def _connect(self) -> None:
        session, workspace = self.session, self.workspace
        session.ticked.connect(self._refresh)
        session.opened.connect(workspace.forget)
        session.began.connect(workspace.banner.clear_message)
        session.diverged.connect(workspace.banner.say)
        self.files.pictures_dropped.connect(workspace.setup.sources.take_pictures)
        self.files.code_chosen.connect(self.rules.open)
        for name, button in workspace.setup.code_buttons.items():
            button.clicked.connect(self.commands[name].trigger)
        workspace.setup.edited.connect(session.edit)
        workspace.setup.view_wanted.connect(workspace.views.show_view)
        workspace.views.edited.connect(session.edit)
        workspace.views.start_chosen.connect(self.controls.start_from)
        workspace.views.output_grabbed.connect(self.controls.hear_output)
        workspace.signals.traces.ticked.connect(lambda numbers: session.edit({"remove": numbers}))
        workspace.signals.traces.selected.connect(session.show_component)
        workspace.setup.run_selected.connect(
            lambda index: session.command(lambda transport: transport.select(index))
        )
        self.dialogs.source_recorded.connect(workspace.setup.add_source)
        self.demonstration.take_chosen.connect(lambda path: self.files.open([path]))
        for part in (workspace.views, workspace.signals):
            part.export_requested.connect(self.exports.export_figure)
        for source in (session, self.presenter, self.playback):
            source.failed.connect(workspace.banner.report)
        self.playback.unavailable.connect(self.status.announce)
        self.status.cancel.clicked.connect(self._cancel)

    def _refresh(self) -> None:
        self.lessons.refresh()
        self.writing.refresh()
        snapshot = self.session.snapshot
        self.controls.refresh(snapshot)
        self.toolbar.show_running(bool(snapshot and snapshot.running))
        if snapshot:
            self.workspace.notes.waits = self.preparation.compiling
            self.workspace.refresh(snapshot, idle=not self.session.doing)
        self.demonstration.refresh(snapshot)
        doing = self.session.doing or self.exports.doing or self.rules.doing
        doing, share = (doing, None) if doing else (self.publishing.doing, self.publishing.share)
        self.status.refresh(snapshot, self.workspace.conclusion, doing, self.preparation.compiling, share)

    def _is_idle(self) -> bool:
        snapshot = self.session.snapshot
        busy = self.session.doing or self.exports.doing or self.playback.sounding
        return not (busy or (snapshot and snapshot.running) or QApplication.mouseButtons())

    def _cancel(self) -> None:
        if self.rules.doing:  # the old rule runs on
            self.rules.cancel()
            return
        if self.publishing.doing and not (self.session.doing or self.exports.doing):  # the run goes on
            self.publishing.cancel()
            return
        self.exports.cancel()
        self.session.cancel()

    def _escape(self) -> None:
        if self.status.cancel.isVisibleTo(self.status):
            self._cancel()
        elif self.help.tour.isVisible():
            self.help.tour.end()
        elif self.workspace.banner.isVisible():
            self.workspace.banner.hide()
        else:
            self.commands["present"].setChecked(False)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        self.files.open(paths, dropped=True)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.rules.may_discard() and self.files.may_discard():
            self.shut_down()
        else:
            event.ignore()

    def shut_down(self, keep_unsaved: bool = False) -> None:
        """Stop and join every thread. The window goes first, since a compiler cannot be interrupted."""
        if self.session.runner.isFinished():
            return
        self.appearance.save()
        self.hide()
        self.rules.close(keep_unsaved)
        self.files.close(keep_unsaved)
        for part in (
            self.publishing,
            self.exports,
            self.demonstration,
            self.playback,
            self.session,
            self.dialogs,
            self.help,
            self.presenter,
            self.preparation,
            self.collector,
        ):
            part.close()
