"""The panels, left to right as the sound flows, and keeping them up to date with the run."""

from functools import partial

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QSplitter, QWidget

from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.gui.editors.base import column
from bssworkbench.gui.model.playback import Playback
from bssworkbench.gui.model.presenter import Presenter
from bssworkbench.gui.preferences import Preferences
from bssworkbench.gui.setup_panel import SetupPanel
from bssworkbench.gui.views.banner import Banner
from bssworkbench.gui.views.notes import NotesCard
from bssworkbench.gui.views.signals_card import SignalsCard
from bssworkbench.gui.views.view_grid import ViewGrid, directivity_inputs

_UNLIMITED = 2**24 - 1  # Qt's largest size


class Workspace(QWidget):
    def __init__(self, presenter: Presenter, playback: Playback) -> None:
        super().__init__()
        self._presenter = presenter
        self.banner = Banner()
        self.setup = SetupPanel()
        self.views = ViewGrid(presenter)
        self.signals = SignalsCard(presenter, playback)
        self.notes = NotesCard(presenter)
        self._middle = QSplitter(Qt.Orientation.Vertical, handleWidth=6)
        self._across = QSplitter(Qt.Orientation.Horizontal, handleWidth=6)
        self._own_layout: tuple[QByteArray, QByteArray] | None = None  # saved while presenting
        for index, (widget, stretch) in enumerate([(self.views, 3), (self.signals, 2)]):
            self._middle.addWidget(widget)
            self._middle.setStretchFactor(index, stretch)
        side = QWidget()
        self._side = column(side, self.notes, stretch=[self.notes])
        for widget in (self.setup, self._middle, side):
            self._across.addWidget(widget)
        self._across.setStretchFactor(1, 1)
        self._across.setCollapsible(1, False)
        column(self, self.banner, self._across, stretch=[self._across], margins=(6, 6, 6, 4))
        self.views.room_edited.connect(self.setup.change_mixing)
        for source in (self.setup, self.views):
            source.rejected.connect(self.banner.say)

    def forget(self) -> None:
        """Another experiment has been opened."""
        self._presenter.forget()
        for part in (self.views, self.signals, self.notes):
            part.forget()
        self.setup.verticalScrollBar().setValue(0)

    def refresh(self, snapshot: Snapshot, idle: bool) -> None:
        self._presenter.hurried = snapshot.running
        if idle:
            self.setup.show_snapshot(snapshot)
        self.views.refresh(snapshot, idle)
        self.signals.refresh(snapshot)
        self.notes.refresh(snapshot)
        if (room := self.setup.mixing.parts.get("room")) and room.isVisible():
            inputs = partial(directivity_inputs, snapshot.run)
            self._presenter.want(
                "directivity", snapshot.run, inputs, lambda found: room.plan.show_demixer(*found)
            )
        if self.setup.presenting:
            self.setup.setFixedHeight(min(self.setup.contents_height, self.height() * 11 // 20))

    def present(self, on: bool, width: int) -> None:
        """The lesson's few controls move under its notes, which leaves their column to the plots."""
        self.setup.presenting = self.notes.brief = on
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
        self.signals.lanes.setFocus()

    def reset_layout(self, width: int) -> None:
        self.views.chosen = None
        if not self.setup.presenting:
            left, right = max(290, width // 6), max(285, width // 5)
            self._across.setSizes([left, width - left - right - 24, right])
            self._middle.setSizes([5700, 4300])

    def restore_layout(self, preferences: Preferences, width: int) -> None:
        self.reset_layout(width)
        self._across.restoreState(preferences.get("columns", QByteArray()))
        self._middle.restoreState(preferences.get("rows", QByteArray()))

    def save_layout(self, preferences: Preferences) -> None:
        columns, rows = self._own_layout or (self._across.saveState(), self._middle.saveState())
        preferences.set("columns", columns)
        preferences.set("rows", rows)
