"""The window's panels: their layout, their appearance, and keeping them up to date with the run."""

from collections.abc import Mapping
from functools import partial
from typing import Literal

from PySide6.QtCore import QByteArray, QObject, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow, QSplitter, QWidget

from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.gui.editors.base import column
from bssworkbench.gui.editors.controls import em
from bssworkbench.gui.model.findings import Conclusion
from bssworkbench.gui.model.playback import Playback
from bssworkbench.gui.model.presenter import Presenter
from bssworkbench.gui.preferences import Preferences
from bssworkbench.gui.setup_panel import SetupPanel
from bssworkbench.gui.theme import PRESENTATION_SCALE, apply_theme
from bssworkbench.gui.views.banner import Banner
from bssworkbench.gui.views.lesson_card import LessonCard
from bssworkbench.gui.views.live_bar import LiveBar
from bssworkbench.gui.views.notes import NotesCard
from bssworkbench.gui.views.rule_card import RuleCard
from bssworkbench.gui.views.signals_card import SignalsCard
from bssworkbench.gui.views.view_grid import ViewGrid, directivity_inputs, talker_positions

_UNLIMITED = 2**24 - 1  # Qt's largest size

_LATE_SECONDS = 0.025  # of live input still waiting after a turn


class Workspace(QWidget):
    def __init__(self, presenter: Presenter, playback: Playback) -> None:
        super().__init__()
        self._presenter, self._playback = presenter, playback
        self._concluded: Conclusion | None = None  # of the last run that ended
        self.conclusion: Conclusion | None = None  # the same, while that run is on show
        self.banner = Banner()
        self.live = LiveBar()
        self.setup = SetupPanel()
        self.views = ViewGrid(presenter)
        self.signals = SignalsCard(presenter, playback)
        self.notes = NotesCard(presenter)
        self.code, self.writer = RuleCard(), LessonCard()
        self._cards = QSplitter(Qt.Orientation.Vertical, handleWidth=6, childrenCollapsible=False)
        for card in (self.code, self.writer, self.notes):
            self._cards.addWidget(card)
        self._without_cards = QByteArray()  # the columns' widths, while a card has widened the last
        self._middle = QSplitter(Qt.Orientation.Vertical, handleWidth=6)
        self._across = QSplitter(Qt.Orientation.Horizontal, handleWidth=6)
        self._own_layout: tuple[QByteArray, QByteArray] | None = None  # saved while presenting
        for index, (widget, stretch) in enumerate([(self.views, 3), (self.signals, 2)]):
            self._middle.addWidget(widget)
            self._middle.setStretchFactor(index, stretch)
        side = QWidget()
        self._side = column(side, self._cards, stretch=[self._cards])
        for widget in (self.setup, self._middle, side):
            self._across.addWidget(widget)
        self._across.setStretchFactor(1, 1)
        self._across.setCollapsible(1, False)
        column(self, self.banner, self.live, self._across, stretch=[self._across], margins=(6, 6, 6, 4))
        self.views.room_edited.connect(self.setup.change_mixing)
        for source in (self.setup, self.views):
            source.rejected.connect(self.banner.say)

    def forget(self) -> None:
        """Another experiment has been opened."""
        self._presenter.forget()
        self._concluded = None
        for part in (self.views, self.signals, self.notes):
            part.forget()
        self.setup.verticalScrollBar().setValue(0)

    def refresh(self, snapshot: Snapshot, idle: bool) -> None:
        self._presenter.hurried = snapshot.running
        self._presenter.gives_way = snapshot.streaming and snapshot.backlog > _LATE_SECONDS
        run = snapshot.run
        if Conclusion.is_due(run) and not snapshot.running:
            self._presenter.want("conclusion", run, partial(Conclusion.of, run), self._conclude, slow=True)
        self.conclusion = self._concluded if self._concluded and self._concluded.run is run else None
        if idle:
            self.setup.show_snapshot(snapshot, self.conclusion)
        self.views.refresh(snapshot, idle)
        self.signals.refresh(snapshot)
        self.notes.refresh(snapshot, self.conclusion)
        if (room := self.setup.mixing.parts.get("room")) and room.isVisible():
            inputs = partial(directivity_inputs, snapshot.run)
            self._presenter.want(
                "directivity", snapshot.run, inputs, lambda found: room.plan.show_demixer(*found)
            )
        talkers = talker_positions(run, self._playback.playhead())
        for plan in filter(None, [room and room.plan, *(card.floor_plan for card in self.views.cards)]):
            plan.canvas.show_talkers(talkers)
            if room and plan is not room.plan:
                plan.canvas.pair_with(room.plan.canvas)
        if self.setup.presenting:
            share = 0.38 if snapshot.experiment.claims else 0.55  # the claims need room beside the notes
            self.setup.setFixedHeight(min(self.setup.contents_height, round(share * self.height())))

    def show_code(self, what: Literal["editor", "source"] | None) -> None:
        """Above the notes, whose column widens. Under a source, the notes give only its equations."""
        was_wide, before = self._is_wide, (self.code.isHidden(), self.notes.rule_only)
        self.notes.rule_only = what == "source"
        self.code.show_editor(what == "editor") if what else self.code.hide()
        if before != (self.code.isHidden(), self.notes.rule_only):
            self._fit_cards(was_wide)

    def show_writer(self, on: bool) -> None:
        """Above the notes, which become its preview."""
        was_wide, self.notes.preview = self._is_wide, on
        self.writer.setVisible(on)
        self._fit_cards(was_wide)

    @property
    def _is_wide(self) -> bool:
        return not (self.code.isHidden() and self.writer.isHidden())

    def _fit_cards(self, was_wide: bool) -> None:
        if self._is_wide:
            if not was_wide:
                self._without_cards = QByteArray() if self.setup.presenting else self._across.saveState()
            self._make_room_for_cards()
        elif was_wide and not self.setup.presenting:
            if self._without_cards.isEmpty():  # it was opened while presenting
                self.reset_layout(self.width())
            self._across.restoreState(self._without_cards)

    def _make_room_for_cards(self) -> None:
        *left, middle, right = self._across.sizes()
        # A source has longer lines and more of them.
        ems, share, height = (52, 0.58, 7600) if self.notes.rule_only else (34, 0.45, 5700)
        ems = 27 if self.code.isHidden() else ems
        wanted = min(ems * em(self), round(share * (middle + right)))
        self._across.setSizes([*left, middle + right - wanted, wanted])
        self._cards.setSizes([height, height, 10_000 - height])

    def _conclude(self, conclusion: Conclusion) -> None:
        self._concluded = conclusion

    def present(self, on: bool, width: int) -> None:
        """The lesson's few controls move under its notes, which leaves their column to the plots."""
        self.setup.present(on)
        self.notes.brief = on
        if on:
            self._own_layout = (self._across.saveState(), self._middle.saveState())
            self._side.addWidget(self.setup)
            self._across.setSizes([width * 72 // 100, width * 28 // 100])
            self._middle.setSizes([6400, 3600])
        elif self._own_layout:
            self.setup.setMinimumHeight(0)
            self.setup.setMaximumHeight(_UNLIMITED)
            self._across.insertWidget(0, self.setup)
            self._across.restoreState(self._own_layout[0])
            self._middle.restoreState(self._own_layout[1])
            self._own_layout = None
        if self._is_wide:
            self._make_room_for_cards()
        self.signals.lanes.setFocus()

    def reset_layout(self, width: int) -> None:
        self.views.chosen = None
        if not self.setup.presenting:
            left, right = max(290, width // 6), max(285, width // 5)
            self._across.setSizes([left, width - left - right - 24, right])
            self._middle.setSizes([5700, 4300])
            if self._is_wide:
                self._make_room_for_cards()

    def restore_layout(self, preferences: Preferences, width: int) -> None:
        self.reset_layout(width)
        self._across.restoreState(preferences.get("columns", QByteArray()))
        self._middle.restoreState(preferences.get("rows", QByteArray()))

    def save_layout(self, preferences: Preferences) -> None:
        columns, rows = self._own_layout or (self._across.saveState(), self._middle.saveState())
        preferences.set("columns", self._without_cards if self._is_wide else columns)
        preferences.set("rows", rows)


_DESIGNED_SIZE = QSize(1366, 768)


def _fit_screen(window: QMainWindow) -> None:
    """Take most of a large screen, or all of a small one. Only the system knows the size of the frame."""
    size = window.screen().availableSize() * 0.85
    window.resize(size)
    if size.expandedTo(_DESIGNED_SIZE) != size:
        window.setWindowState(Qt.WindowState.WindowMaximized)


class Appearance(QObject):
    """The theme, presentation mode and the remembered size of the window."""

    def __init__(
        self,
        window: QMainWindow,
        actions: Mapping[str, QAction],
        workspace: Workspace,
        preferences: Preferences,
    ) -> None:
        super().__init__(window)
        self._window, self._workspace, self._preferences = window, workspace, preferences
        self._dark, self._present = actions["dark"], actions["present"]
        self._geometry = QByteArray()  # from before presenting
        self._dark.setChecked(preferences.theme == "dark")
        self._dark.toggled.connect(self._change_theme)
        self._present.toggled.connect(self._change_mode)
        actions["reset_layout"].triggered.connect(lambda: workspace.reset_layout(window.width()))
        if not window.restoreGeometry(preferences.get("geometry", QByteArray())):
            _fit_screen(window)
        width = window.screen().availableSize().width() if window.isMaximized() else window.width()
        workspace.restore_layout(preferences, width)

    def save(self) -> None:
        self._preferences.set(
            "geometry", self._geometry if self._present.isChecked() else self._window.saveGeometry()
        )
        self._workspace.save_layout(self._preferences)

    def _change_theme(self, dark: bool) -> None:
        self._preferences.set("theme", "dark" if dark else "light")
        self._apply()

    def _apply(self) -> None:
        height = self._window.screen().size().height()
        scale = PRESENTATION_SCALE * max(1, height / 768) ** 0.7 if self._present.isChecked() else 1
        apply_theme("dark" if self._dark.isChecked() else "light", scale)

    def _change_mode(self, on: bool) -> None:
        window = self._window
        self._apply()
        for bar in (window.menuBar(), window.statusBar()):
            bar.setVisible(not on)
        if on:
            self._geometry = window.saveGeometry()
            window.setWindowState(Qt.WindowState.WindowFullScreen)
        else:
            window.setWindowState(Qt.WindowState.WindowNoState)
            window.restoreGeometry(self._geometry)
        self._workspace.present(on, window.screen().size().width())
