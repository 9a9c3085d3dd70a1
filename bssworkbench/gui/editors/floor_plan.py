"""A room from above, in which talkers and microphones are dragged and the demixer's nulls are seen."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QPointF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QSizePolicy, QWidget

from bssworkbench.base.colours import colour
from bssworkbench.base.errors import InputError
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.gui.editors.base import Editor, Throttle, row
from bssworkbench.gui.editors.controls import ARROWS, ENTER, Canvas, Label, em
from bssworkbench.gui.editors.fields import NumberSlider, log_stops
from bssworkbench.gui.editors.plan_geometry import Projection, Thing, position, slid, things
from bssworkbench.gui.editors.plan_painter import ANGLES, Lobes, PlanPainter
from bssworkbench.mixing.directivity import directivity
from bssworkbench.mixing.room import RoomMixing


class PlanCanvas(Canvas):
    slid = Signal(object)  # the (x, y) that the current thing should move to
    chosen = Signal()

    def __init__(self) -> None:
        super().__init__(
            "Floor plan",
            "Drag a talker, a microphone, or the ring around the microphones. Each square is one metre.\n"
            "Keys: Enter chooses the next thing, and the arrows move it by 10 cm, or 1 cm with Shift.",
        )
        self.current = Thing("talker")
        self.lobes: Lobes | None = None
        self.dragged: RoomMixing | None = None  # the room as it looks during a drag
        self._room = RoomMixing()
        self._grip: tuple[Projection, QPointF] | None = None  # the view at the press; pointer to thing
        self._hovered: Thing | None = None
        self._throttle = Throttle(self)
        self._throttle.fired.connect(self._emit_dragged)
        self.setMouseTracking(True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)

    def show_room(self, room: RoomMixing) -> None:
        if things(room) != things(self._room):
            self._grip = self.dragged = self._hovered = None
            self.current = self.current if self.current in things(room) else Thing("talker")
        self._room = room
        self.update()

    def choose(self, thing: Thing) -> None:
        self.current = thing
        self.setAccessibleDescription(thing.label)
        self.update()
        self.chosen.emit()

    def sizeHint(self) -> QSize:
        return QSize(260, 215 + round(1.2 * em(self)))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 6 * em(self))

    def plan(self) -> PlanPainter:
        # Symbols grow with the plan, so that a large one reads from the back of a class.
        side = min(self.width(), self.height())
        unit = max(min(em(self), side / 14), side / 22)
        room = self.dragged or self._room
        view = self._grip[0] if self._grip else None
        if view is None or self.current.role != "microphone":  # the lens holds still while one is dragged
            view = Projection.fitting(room, self.width(), self.height() - 1.2 * em(self), unit)
        return PlanPainter(self, room, view, unit)

    def _paint(self, painter: QPainter) -> None:
        marked = self.current if self._grip else self._hovered or (self.current if self.hasFocus() else None)
        self.plan().paint(painter, self.lobes, marked)

    def _thing_at(self, point: QPointF) -> Thing | None:
        plan = self.plan()
        distances = {thing: QLineF(point, plan.point(thing)).length() for thing in things(self._room)}
        under = [thing for thing, distance in distances.items() if distance <= plan.radius(thing) + 2]
        return min(under, key=lambda thing: (thing.role == "array", distances[thing]), default=None)

    def _emit_dragged(self) -> None:
        if self.dragged:
            self.slid.emit(position(self.dragged, self.current)[:2])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (thing := self._thing_at(event.position())):
            plan = self.plan()
            self._grip = (plan.view, plan.point(thing) - event.position())
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self.choose(thing)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grip is None:
            self._hover(self._thing_at(event.position()))
            return
        view, offset = self._grip
        pixel, is_microphone = event.position() + offset, self.current.role == "microphone"
        target = view.metres(np.array([pixel.x(), pixel.y()]), lens=is_microphone)
        shift = (target - position(self._room, self.current)[:2]).round(3 if is_microphone else 2)
        with suppress(InputError):  # over something else, it waits at its last free place
            self.dragged = slid(self._room, self.current, shift)
            self.update()
            self._throttle.request()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._throttle.cancel()
        self._emit_dragged()
        self._grip = self.dragged = None
        self._hover(self._thing_at(event.position()))
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(None)

    def _hover(self, thing: Thing | None) -> None:
        self.setCursor(Qt.CursorShape.OpenHandCursor if thing else Qt.CursorShape.ArrowCursor)
        if thing != self._hovered:
            self._hovered = thing
            self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER and self._grip is None:
            order = things(self._room)
            self._hovered = None
            self.choose(order[(order.index(self.current) + 1) % len(order)])
        elif event.key() in ARROWS:
            step = 0.01 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 0.1
            self.slid.emit(position(self._room, self.current)[:2] + step * np.array(ARROWS[event.key()]))
        else:
            super().keyPressEvent(event)


class FloorPlan(Editor):
    """The plan, and beneath it the frequency at which the directivity is drawn. It suits any size."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.canvas = PlanCanvas()
        self.directivity_frequency = 1000.0
        self._demixer: tuple[FirMatrix, int, Sequence[int | None]] | None = None
        tip = (
            "Each coloured shape is one output's gain by direction around this frequency, over 30 dB. "
            "A notch that points at a talker is a null: that output is cancelling that talker."
        )
        self.frequency = NumberSlider("Directivity frequency", tip, log_stops(100, 8000))
        self.frequency.show_number(self.directivity_frequency)
        self._caption, self._reading = Label("Directivity at", tip), Label("", tip)
        self._layout.addWidget(self.canvas, 1)
        self._layout.addLayout(row(self._caption, self.frequency, self._reading, stretch=[self.frequency]))
        self.canvas.slid.connect(self._slide)
        self.frequency.moved.connect(self._tune)
        self.canvas.setEnabled(False)  # until there is a room to edit

    def show_value(self, room: RoomMixing) -> None:
        self._show(room)

    def show_demixer(
        self, demixer: FirMatrix | None, sample_rate: int, colour_indices: Sequence[int | None]
    ) -> None:
        """Overlay each output's directivity, in the colour of the source that it carries."""
        self._demixer = (
            (demixer, sample_rate, colour_indices) if demixer and np.isfinite(demixer.taps).all() else None
        )
        self._draw_lobes()

    def _display(self) -> None:
        self.canvas.setEnabled(True)
        self.canvas.show_room(self.value)
        self._draw_lobes()

    def _slide(self, target: np.ndarray) -> None:
        thing = self.canvas.current
        self._propose(lambda: slid(self.value, thing, target - position(self.value, thing)[:2]))

    def _tune(self, frequency: float) -> None:
        self.directivity_frequency = frequency
        self._draw_lobes()

    def _draw_lobes(self) -> None:
        lobes, frequency, room = None, self.directivity_frequency, self.value
        if self._demixer and room and self._demixer[0].n_inputs == len(room.microphones):
            demixer, sample_rate, indices = self._demixer
            frequency = min(frequency, sample_rate / 2)
            gains = directivity(demixer, room.microphones, frequency, sample_rate, ANGLES, room.talkers)
            colours = [colour(indices[k] if k < len(indices) else None) for k in range(len(gains))]
            lobes = Lobes(gains, colours)
        self.canvas.lobes = lobes
        self.canvas.update()
        self._reading.setText(f"{frequency:.0f} Hz")
        self._reading.setMinimumWidth(self.fontMetrics().horizontalAdvance("8000 Hz"))
