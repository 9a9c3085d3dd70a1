"""The views of the run: each can be switched to any other, added, removed and exported."""

from functools import partial

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QWidget

from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.figures.filters import floor_plan
from bssworkbench.figures.model import carried_sources
from bssworkbench.figures.registry import GROUPS, LINES, VIEWS, build_view, opening_views
from bssworkbench.gui.editors.controls import as_tip
from bssworkbench.gui.editors.floor_plan import FloorPlan
from bssworkbench.gui.editors.grouped import GroupedDropDown
from bssworkbench.gui.model.presenter import Presenter
from bssworkbench.gui.views.card import Card
from bssworkbench.mixing.room import RoomMixing

MOST_VIEWS = 6
_LIVE_RATE = 10  # times a second that a live input's views are computed; the separation needs the processor


def directivity_inputs(run: RunState) -> tuple[FirMatrix, int, list[int | None]]:
    """What a floor plan needs to draw directivity."""
    return run.now.demixer.filters(), run.scene.sample_rate, carried_sources(run)


def talker_positions(run: RunState, playhead: float | None) -> np.ndarray | None:
    """Where a floor plan should draw the talkers: at the playhead, in seconds, or else where the run is."""
    room, started = run.settings.mixing, run.online and run.position
    if not isinstance(room, RoomMixing) or (playhead is None and not started):
        return None
    found = run.scene.talkers_at(
        run.now.sample if playhead is None else round(playhead * run.scene.sample_rate)
    )
    # Mid-run, a talker who is dragged waits for the run, which walks them there.
    return np.array(room.talkers) if found is None and started and not run.done else found


class ViewCard(Card):
    def __init__(self, grid: "ViewGrid", index: int) -> None:
        self.choice = GroupedDropDown("View", "Choose what this view shows.")
        self.choice.setObjectName("title")
        super().__init__(self.choice)
        self.name = ""
        self.floor_plan: FloorPlan | None = None
        self._offered: tuple[str, ...] = ()
        self._grid, self._index = grid, index
        self.choice.chosen.connect(self._choose)
        self.export_requested.connect(grid.export_requested)
        self.plot.edited.connect(grid.edited)
        self.plot.start_chosen.connect(grid.start_chosen)
        self.plot.output_grabbed.connect(grid.output_grabbed)
        self.menu.addAction("Add another view", grid.add_view)
        self.menu.addAction("Remove this view", lambda: grid.replace_view(index))

    def offer(self, name: str, names: tuple[str, ...]) -> None:
        if (name, names) != (self.name, self._offered):
            if name != self.name:
                self.show_message("")
            self.name, self._offered = name, names
            listed = {*names, name}
            groups = {**GROUPS, "Other": [each for each in VIEWS if each not in LINES]}
            self.choice.show_groups(
                {
                    group: [
                        (each, VIEWS[each].title, LINES.get(each, "")) for each in views if each in listed
                    ]
                    for group, views in groups.items()
                }
            )
            self.choice.show_key(name)
            self.choice.setItemText(self.choice.currentIndex(), f"{VIEWS[name].title}  ▾")
            self.choice.setToolTip(as_tip(f"{LINES.get(name, VIEWS[name].title)}.\nClick for another view."))

    def refresh(self, snapshot: Snapshot, presenter: Presenter, idle: bool) -> None:
        """`idle` is false while the user's edits are still on their way to the run."""
        name, room = self.name, snapshot.run.settings.mixing

        def deliver(content: object) -> None:
            if name == self.name:
                self.show_content(content)  # type: ignore[arg-type]

        if name != "room" or not isinstance(room, RoomMixing):
            run, live = snapshot.run, snapshot.running and snapshot.run.scene.live
            key = run.position * _LIVE_RATE // run.scene.sample_rate if live else snapshot
            presenter.want((self, name), key, partial(build_view, name, snapshot), deliver)
            return
        if self.floor_plan is None:
            self.floor_plan = FloorPlan()
            self.floor_plan.edited.connect(self._grid.room_edited)
            self.floor_plan.rejected.connect(self._grid.rejected)
            self.stack.addWidget(self.floor_plan)
        plan = self.floor_plan
        if idle or plan.value is None:
            plan.show_value(room)

        def deliver_room(both: tuple) -> None:
            if name == self.name:
                plan.show_demixer(*both[0])
                self.show_page(plan, both[1])

        frequency = plan.directivity_frequency
        presenter.want(
            (self, "plan"),
            (snapshot, frequency),
            lambda: (directivity_inputs(snapshot.run), floor_plan(snapshot, frequency)),
            deliver_room,
        )

    def _choose(self, name: str) -> None:
        self.offer(name, self._offered)
        self._grid.replace_view(self._index, self.name)


class ViewGrid(QWidget):
    export_requested = Signal(object)
    room_edited = Signal(object)
    edited = Signal(object)  # these three as for a FigurePlot
    start_chosen = Signal(object)
    output_grabbed = Signal(int)
    rejected = Signal(str)

    def __init__(self, presenter: Presenter) -> None:
        super().__init__()
        self.cards: list[ViewCard] = []
        self.chosen: tuple[str, ...] | None = None  # the user's own choice, if they have made one
        self._presenter = presenter
        self._names: tuple[str, ...] = ()
        self._suitable: tuple[str, ...] = ()
        self._asked: tuple = ()
        self._opening: tuple[str, ...] = ()
        self._layout = QGridLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(6)

    def forget(self) -> None:
        self.chosen, self._asked = None, ()

    def refresh(self, snapshot: Snapshot, idle: bool) -> None:
        run = snapshot.run
        mixing, tracks = run.settings.mixing, tuple(run.history[-1].tracks)
        problem = (
            run.scene.x.shape,
            mixing and mixing.kind,
            run.scene.has_references,
            not run.scene.truth,
            run.scene.live,
            run.scene.is_sound,
            run.scene.problem.n_sources,
        )
        asked = (problem, run.settings.algorithm.name, snapshot.experiment.display, tracks)
        if asked != self._asked:  # all that decides which views apply
            self._asked, self._opening = asked, opening_views(snapshot)
            self._suitable = tuple(name for name, view in VIEWS.items() if view.suits(run))
        self._arrange(self.chosen or self._opening)
        for card, name in zip(self.cards, self._names, strict=False):
            card.offer(name, self._suitable)
            card.refresh(snapshot, self._presenter, idle)

    def add_view(self) -> None:
        unused = [name for name in self._suitable if name not in self._names]
        self._set((*self._names, *unused[:1])[:MOST_VIEWS])

    def show_view(self, name: str) -> None:
        """In place of the last of two, which would otherwise become small; or else beside the others."""
        if name not in self._names:
            self._set((*self._names[: 1 if len(self._names) == 2 else MOST_VIEWS - 1], name))

    def replace_view(self, index: int, *replacement: str) -> None:
        """Replace one view, or remove it."""
        self._set((*self._names[:index], *replacement, *self._names[index + 1 :]))

    def _set(self, names: tuple[str, ...]) -> None:
        self.chosen = names or self._names
        self._presenter.forget()

    def _arrange(self, names: tuple[str, ...]) -> None:
        before, self._names = len(self._names), names
        if len(names) == before:
            return
        while len(self.cards) < len(names):
            self.cards.append(ViewCard(self, len(self.cards)))
        down = 1 if len(names) <= 2 else 2
        for index, card in enumerate(self.cards):
            self._layout.removeWidget(card)
            if index < len(names):
                left, top = divmod(index, down)
                self._layout.addWidget(card, top, left, down - top if index == len(names) - 1 else 1, 1)
            card.setVisible(index < len(names))
        for index in range(3):
            self._layout.setColumnStretch(index, index * down < len(names))
            self._layout.setRowStretch(index, index < down)
