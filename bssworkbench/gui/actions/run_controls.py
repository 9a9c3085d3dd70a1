"""Controlling the run: the timeline, and the Run and Sound menus."""

from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QSizePolicy, QSlider, QWidget

from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run.transport import MAX, PACES, LaneKey, Transport, opening_pace
from bssworkbench.gui.actions.context import WindowContext
from bssworkbench.gui.editors.base import row
from bssworkbench.gui.editors.controls import DropDown, Label, configured, describe
from bssworkbench.gui.views.lanes import LanesView

_NOTCHES = 1000


class Timeline(QWidget):
    """The pace, and the run's position. Dragging the handle shows any earlier position."""

    scrubbed = Signal(object)  # a position, which may not fit Qt's integers
    pace_chosen = Signal(float)

    def __init__(self) -> None:
        super().__init__()
        self._length = 1
        self.pace = DropDown("Pace", "How fast the run goes. At 1× an online run is heard as it adapts.")
        self.slider = configured(
            QSlider(Qt.Orientation.Horizontal), maximum=_NOTCHES, singleStep=10, pageStep=100, minimumWidth=70
        )
        describe(
            self.slider, "Timeline", "Drag back to see and hear an earlier moment. Run resumes from there."
        )
        self.reading = Label()
        row(self.pace, self.slider, self.reading, parent=self, stretch=[self.slider], spacing=8)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.show_pace(1.0)
        self.pace.activated.connect(lambda: self.pace_chosen.emit(self.pace.currentData()))
        self.slider.actionTriggered.connect(self._scrub)

    def show_pace(self, pace: float) -> None:
        self.pace.clear()
        for each in sorted({*PACES, pace}):
            self.pace.addItem("Max" if each == MAX else f"{each:g}×".replace("0.25", "¼"), each)
        self.pace.setCurrentIndex(self.pace.findData(pace))

    def show_snapshot(self, snapshot: Snapshot) -> None:
        run = snapshot.runs[snapshot.lead]
        self._length = run.length
        if not self.slider.isSliderDown():
            self.slider.setValue(round(_NOTCHES * run.position / self._length))
        self.slider.setEnabled(not run.scene.live)
        self.pace.setEnabled(not run.scene.live)
        self.reading.setMinimumWidth(self.fontMetrics().horizontalAdvance("iteration 888"))
        self.reading.show_text(_reading(run))

    def _scrub(self) -> None:
        self.scrubbed.emit(self._length * self.slider.sliderPosition() // _NOTCHES)


def _reading(run: RunState) -> str:
    if not run.online:
        return f"iteration {run.position:,}"
    seconds, length = run.position / run.scene.exact_rate, len(run.scene.x)
    if run.scene.live or run.end <= length:
        return f"{seconds:.1f} s"
    return f"{seconds:.1f} s, pass {max(0, run.position - 1) // length + 1}"


class RunControls(QObject):
    def __init__(self, context: WindowContext, timeline: Timeline, lanes: LanesView) -> None:
        super().__init__(context.window)
        self._actions, self._session, self._playback = context.actions, context.session, context.playback
        self._timeline, self._lanes = timeline, lanes
        actions, session = context.actions, context.session
        self._suggested_pace = 1.0
        context.handle(
            run=partial(session.command, Transport.toggle),
            step=partial(session.command, Transport.step),
            reset=session.reset,
            freeze=lambda: session.edit({"frozen": actions["freeze"].isChecked()}),
            faster=partial(self._shift_pace, 1),
            slower=partial(self._shift_pace, -1),
            pin=session.pin,
            unpin=session.unpin,
            next_output=partial(self._hear, "output"),
            hear_mixture=partial(self._hear, "mixture"),
            silence=partial(context.playback.choose, None),
            undo=partial(session.travel, -1),
            redo=partial(session.travel, 1),
        )
        actions["loop"].toggled.connect(self._set_loop)
        timeline.pace_chosen.connect(self._set_pace)
        timeline.scrubbed.connect(session.look_at)
        session.opened.connect(self._begin)
        session.changed.connect(self._follow_algorithm)

    def _begin(self) -> None:
        """A simulated mixture is heard as it runs. A recording or a live input is silent until asked."""
        assert self._session.snapshot
        run = self._session.snapshot.run
        self._playback.choose(LaneKey("output", 0) if run.scene.sources and run.scene.is_sound else None)
        self._actions["loop"].setChecked(run.settings.display.loop)
        self._suggested_pace = opening_pace(run)
        self._set_pace(self._suggested_pace)

    def _follow_algorithm(self) -> None:
        """A change in the run's length gets a pace to suit, unless the user has chosen one."""
        snapshot, untouched = (
            self._session.snapshot,
            self._timeline.pace.currentData() == self._suggested_pace,
        )
        if snapshot and not snapshot.run.position and untouched:
            self._suggested_pace = opening_pace(snapshot.run)
            self._set_pace(self._suggested_pace)

    def refresh(self, snapshot: Snapshot | None) -> None:
        session, run = self._session, snapshot.run if snapshot else None
        live = bool(run and run.scene.live)
        # Running a finished recording again would only throw away what may have taken minutes.
        spent = bool(snapshot and run and snapshot.done and run.scene.recording and not run.online)
        enabled = {
            "run": bool(session.doing) or (run and not spent),
            "step": snapshot and not live and not snapshot.done,
            "reset": run,
            "freeze": run and run.online and not run.done,
            "pin": run and run.position and not live,
            "unpin": session.pinned,
            "undo": session.document.neighbour(-1) and not live,
            "redo": session.document.neighbour(1) and not live,
            **dict.fromkeys(("next_output", "hear_mixture", "silence"), run and run.scene.is_sound),
            "listen": snapshot and snapshot.is_demonstration,
            "record": snapshot and snapshot.capturing,
            "publish": run,
            "export": run and run.position,
            **dict.fromkeys(("save", "save_as", "copy_python", "compare"), run and not live),
        }
        for name, on in enabled.items():
            self._actions[name].setEnabled(bool(on))
        if snapshot and run:
            self._actions["freeze"].setVisible(run.online)
            self._actions["step"].setVisible(not live)
            self._timeline.show_snapshot(snapshot)
            if not session.doing:
                self._actions["freeze"].setChecked(run.settings.frozen)

    def start_from(self, changes: dict[str, Any]) -> None:
        self._session.edit(changes)
        self._session.command(Transport.run)

    def hear_output(self, index: int) -> None:
        """Unless it is being heard already, or there is nothing to hear it through."""
        playback, key = self._playback, LaneKey("output", index)
        found = self._lanes.lane_for(key)
        if found and playback.ready and not (playback.sounding and playback.chosen == key):
            playback.click(*found)

    def _set_pace(self, pace: float) -> None:
        self._timeline.show_pace(pace)
        self._session.runner.send(lambda transport: setattr(transport, "pace", pace))

    def _shift_pace(self, step: int) -> None:
        choice = self._timeline.pace
        self._set_pace(choice.itemData(min(max(choice.currentIndex() + step, 0), choice.count() - 1)))

    def _set_loop(self, on: bool) -> None:
        self._playback.loop = on
        self._session.runner.send(lambda transport: setattr(transport, "loop", on))

    def _hear(self, column: str) -> None:
        """The first lane of a column, or the next one if that column is being heard."""
        columns = self._lanes.columns
        lanes = [
            (lane, each.sample_rate) for each in columns for lane in each.lanes if lane.key.column == column
        ]
        chosen, following = self._playback.chosen, 0
        if chosen and chosen.column == column and self._playback.sounding:
            following = chosen.index + 1
        if lanes:
            self._playback.click(*lanes[following % len(lanes)])
