"""The pace, and where the run has got to. Dragging the handle looks back at any earlier moment."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSizePolicy, QSlider, QWidget

from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run.transport import MAX, PACES
from bssworkbench.gui.editors.base import row
from bssworkbench.gui.editors.controls import DropDown, Label, configured, describe

_NOTCHES = 1000


class Timeline(QWidget):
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
        layout = row(self.pace, self.slider, self.reading, stretch=[self.slider])
        layout.setSpacing(8)
        self.setLayout(layout)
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
        self._length = max(
            1, run.position if run.status == "converged" else run.end, run.history[-1].position
        )
        if not self.slider.isSliderDown():
            self.slider.setValue(round(_NOTCHES * run.position / self._length))
        self.slider.setEnabled(not run.scene.live)
        self.pace.setEnabled(not run.scene.live)
        self.reading.setMinimumWidth(self.fontMetrics().horizontalAdvance("iteration 888"))
        if (text := _reading(run)) != self.reading.text():
            self.reading.show_text(text)

    def _scrub(self) -> None:
        self.scrubbed.emit(self._length * self.slider.sliderPosition() // _NOTCHES)


def _reading(run: RunState) -> str:
    if not run.online:
        return f"iteration {run.position:,}"
    seconds, length = run.position / run.scene.sample_rate, len(run.scene.x)
    if run.scene.live or run.end <= length:
        return f"{seconds:.1f} s"
    return f"{seconds:.1f} s, pass {max(0, run.position - 1) // length + 1}"
