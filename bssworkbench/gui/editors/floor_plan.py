"""A room from above, in which talkers and microphones are dragged and the demixer's nulls are seen."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from bssworkbench.base.colours import colour
from bssworkbench.base.errors import InputError
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.gui.editors.base import Editor, Throttle, row
from bssworkbench.gui.editors.controls import (
    ARROWS,
    CENTRED,
    ENTER,
    Canvas,
    Label,
    draw_badge,
    em,
    faded,
    ink,
    polygon,
    scale_font,
    square,
)
from bssworkbench.gui.editors.fields import NumberSlider, log_stops
from bssworkbench.mixing.directivity import directivity
from bssworkbench.mixing.room import WALL_CLEARANCE, RoomMixing

_KEEP_OFF_WALLS = 10 * WALL_CLEARANCE
ANGLES = np.radians(np.arange(0, 360, 1.5))
_RANGE_DB = 30  # from a lobe's rim to its centre
_SPECKS = np.random.default_rng(0).random((1_000, 2))  # of diffuse noise, as shares of the floor's sides


class RoomItem(NamedTuple):
    """Something that can be moved. The array is all the microphones together."""

    role: Literal["talker", "microphone", "array"]
    number: int = 0  # from 0

    @property
    def label(self) -> str:
        return "All microphones" if self.role == "array" else f"{self.role.capitalize()} {self.number + 1}"


def room_items(room: RoomMixing) -> list[RoomItem]:
    talkers = [RoomItem("talker", index) for index in range(len(room.talkers))]
    if room.close_distance:  # their microphones go with them
        return talkers
    return [
        *talkers,
        RoomItem("array"),
        *(RoomItem("microphone", index) for index in range(len(room.microphones))),
    ]


def _points(room: RoomMixing, item: RoomItem) -> np.ndarray:
    points = np.array(room.talkers if item.role == "talker" else room.microphones)
    return points if item.role == "array" else points[[item.number]]


def position(room: RoomMixing, item: RoomItem) -> np.ndarray:
    return _points(room, item).mean(axis=0)


def moved(room: RoomMixing, item: RoomItem, to: np.ndarray) -> RoomMixing:
    """The room with `item` at a new position. Raises InputError if it cannot be there."""
    field = "talkers" if item.role == "talker" else "microphones"
    points = np.array(getattr(room, field))
    rows = slice(None) if item.role == "array" else [item.number]
    points[rows] = (points[rows] + to - position(room, item)).round(6)
    return room.changed(**{field: points.tolist()})


def slid(room: RoomMixing, item: RoomItem, shift: np.ndarray) -> RoomMixing:
    """The room with `item` shifted over the floor, as far as the walls allow."""
    points = _points(room, item)[:, :2]
    least = np.minimum(_KEEP_OFF_WALLS - points.min(axis=0), 0)
    most = np.maximum(np.array(room.size[:2]) - _KEEP_OFF_WALLS - points.max(axis=0), 0)
    return moved(room, item, position(room, item) + np.append(np.clip(shift, least, most), 0))


@dataclass(frozen=True, eq=False)
class Projection:
    """Metres to pixels, with y upwards.

    Microphones a few centimetres apart would be one dot, so they are seen through a lens: distances from
    their centre are magnified nearby, and true again further out.
    """

    origin: np.ndarray  # the pixel at (0, 0)
    scale: float  # pixels in a metre
    centre: np.ndarray  # of the microphones, in metres
    magnification: float
    reach: float  # the radius within which the magnification is constant, in metres

    @classmethod
    def fitting(cls, room: RoomMixing, width: float, height: float, unit: float) -> "Projection":
        """The room centred in so many pixels. `unit` is the size of a symbol."""
        size = np.array(room.size[:2])
        available = np.array([width, height])
        scale = max(1.0, float(((available - 4) / size).min()))
        origin = available / 2 + size * scale * (-0.5, 0.5)
        microphones = np.array(room.microphones)[:, :2]
        centre = microphones.mean(axis=0)
        reach = max(1e-3, float(np.linalg.norm(microphones - centre, axis=1).max()))
        gaps = np.linalg.norm(microphones[:, None] - microphones, axis=2)
        gap = gaps[gaps > 0].min(initial=np.inf)
        magnification = max(1.0, min(0.8 * unit / gap, 1.5 * unit / reach) / scale)
        return cls(origin, scale, centre, magnification, reach)

    def pixel(self, point: np.ndarray, lens: bool = False) -> np.ndarray:
        place = self._warped(point[:2], *self._radii()) if lens else point[:2]
        return self.origin + self.scale * place * (1, -1)

    def metres(self, pixel: np.ndarray, lens: bool = False) -> np.ndarray:
        place = (pixel - self.origin) * (1, -1) / self.scale
        return self._warped(place, *self._radii()[::-1]) if lens else place

    def _radii(self) -> tuple[list[float], list[float]]:
        """True distances from the centre, and those at which they are drawn."""
        edge = self.reach * self.magnification
        return [0, self.reach, 3 * edge, 1e6], [0, edge, 3 * edge, 1e6]

    def _warped(self, place: np.ndarray, radii: list[float], new_radii: list[float]) -> np.ndarray:
        radius = float(np.linalg.norm(place - self.centre))
        return self.centre + (place - self.centre) * np.interp(radius, radii, new_radii) / (radius or 1)


@dataclass(frozen=True, eq=False)
class Lobes:
    gains: np.ndarray  # (outputs, ANGLES), each at most 1
    colours: list[str]


@dataclass(frozen=True, eq=False)
class PlanPainter:
    widget: QWidget
    room: RoomMixing
    view: Projection
    unit: float  # the size of a symbol, in pixels

    def point(self, item: RoomItem) -> QPointF:
        if item.role == "microphone" and self.room.close_distance:
            talker = RoomItem("talker", item.number)
            line = QLineF(
                self.point(talker), QPointF(*self.view.pixel(np.array(self.room.positions[item.number])))
            )
            line.setLength(
                max(line.length(), self.radius(talker) + self.radius(item) + 2)
            )  # clear of the badge
            return line.p2()
        return QPointF(*self.view.pixel(position(self.room, item), lens=item.role == "microphone"))

    def radius(self, item: RoomItem) -> float:
        if item.role == "array":
            spread = self.view.reach * self.view.magnification * self.view.scale
            return spread + 0.75 * self.unit if spread < 2.5 * self.unit else 0.6 * self.unit
        return self.unit * (0.68 if item.role == "talker" else 0.3)

    def paint(self, painter: QPainter, lobes: Lobes | None, marked: RoomItem | None) -> None:
        far_corner = QPointF(*self.view.pixel(np.array(self.room.size)))
        floor = QRectF(QPointF(*self.view.origin), far_corner).normalized()
        self._floor(painter, floor)
        painter.save()
        painter.setClipRect(floor)
        self._noise(painter, floor)
        if lobes:
            self._lobes(painter, lobes)
        self._sight_lines(painter)
        if not self.room.close_distance:
            self._ring(painter)
        for index in range(len(self.room.talkers)):
            self._talker(painter, RoomItem("talker", index))
        for index in range(len(self.room.positions)):
            self._microphone(painter, index)
        painter.restore()
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(ink(self.widget, 0.6), 2))
        painter.drawRect(floor)
        if marked:
            painter.setPen(QPen(self.widget.palette().highlight().color(), 2))
            painter.drawEllipse(square(self.point(marked), self.radius(marked) + 3))
        self._caption(painter, floor, marked)

    def _floor(self, painter: QPainter, floor: QRectF) -> None:
        """Ruled in squares of one metre."""
        painter.fillRect(floor, self.widget.palette().base())
        rule = ink(self.widget, 0.09)
        for metre in range(1, math.ceil(self.room.size[0])):
            painter.fillRect(
                QRectF(round(floor.left() + metre * self.view.scale), floor.top(), 1, floor.height()), rule
            )
        for metre in range(1, math.ceil(self.room.size[1])):
            painter.fillRect(
                QRectF(floor.left(), round(floor.bottom() - metre * self.view.scale), floor.width(), 1), rule
            )

    def _noise(self, painter: QPainter, floor: QRectF) -> None:
        """Specks all over the floor, which are denser the louder it is."""
        if (level := self.room.diffuse_noise_db) is not None:
            xs, ys = _SPECKS[: round(450 * 10 ** (level / 60))].T
            painter.setPen(QPen(ink(self.widget, 0.3), max(1.5, self.unit / 10)))
            painter.drawPoints(polygon(floor.left() + xs * floor.width(), floor.top() + ys * floor.height()))

    def _lobes(self, painter: QPainter, lobes: Lobes) -> None:
        centre = self.point(RoomItem("array"))
        rim = 0.34 * min(self.room.size[:2]) * self.view.scale
        hub = min(
            self.radius(RoomItem("array")), 0.4 * rim
        )  # nulls end at the microphones' ring, not under it
        painter.setBrush(Qt.BrushStyle.NoBrush)
        scale_font(painter, self.widget, 0.8)
        for level in range(0, _RANGE_DB, 10):
            radius = rim - (rim - hub) * level / _RANGE_DB
            painter.setPen(QPen(ink(self.widget, 0.14), 1))
            painter.drawEllipse(centre, radius, radius)
            if rim > 6 * em(self.widget):
                painter.setPen(ink(self.widget, 0.6))
                painter.drawText(centre + QPointF(3, radius - 3), f"−{level} dB" if level else "0 dB")
        few = len(lobes.gains) <= 3
        for gains, shade in zip(lobes.gains, lobes.colours, strict=True):
            level_db = 20 * np.log10(np.maximum(gains, 10 ** (-_RANGE_DB / 20)))
            radii = rim + (rim - hub) * level_db / _RANGE_DB
            xs, ys = centre.x() + radii * np.cos(ANGLES), centre.y() - radii * np.sin(ANGLES)
            painter.setBrush(faded(shade, 0.2) if few else Qt.BrushStyle.NoBrush)
            painter.setPen(Qt.PenStyle.NoPen)
            outline = polygon(xs.tolist(), ys.tolist())
            if few:
                painter.drawPolygon(outline)
            painter.setPen(QPen(QColor(shade), max(1.5, self.unit / 10) if few else 1))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawPolygon(outline)

    def _sight_lines(self, painter: QPainter) -> None:
        """From each talker to the array, or to the close microphones that their voice leaks into."""
        talkers = range(len(self.room.talkers))
        for index in talkers:
            painter.setPen(QPen(faded(colour(index), 0.9), max(1.0, self.unit / 16), Qt.PenStyle.DashLine))
            others = [RoomItem("microphone", other) for other in talkers if other != index]
            for end in others if self.room.close_distance else [RoomItem("array")]:
                painter.drawLine(self.point(end), self.point(RoomItem("talker", index)))

    def _ring(self, painter: QPainter) -> None:
        painter.setPen(QPen(ink(self.widget, 0.35), 1))
        painter.setBrush(faded(self.widget.palette().base().color(), 0.9))
        painter.drawEllipse(square(self.point(RoomItem("array")), self.radius(RoomItem("array"))))

    def _microphone(self, painter: QPainter, index: int) -> None:
        """A dot, numbered if it is large enough, above the letter of its recorder if there are several."""
        item = RoomItem("microphone", index)
        area = square(self.point(item), self.radius(item))
        painter.setPen(QPen(self.widget.palette().base().color(), 1))
        painter.setBrush(ink(self.widget))
        painter.drawEllipse(area)
        font = painter.font()
        font.setPixelSize(max(1, round(0.7 * area.height())))
        painter.setFont(font)
        if area.height() >= 13:
            painter.drawText(area, CENTRED, str(index + 1))
        if self.room.recorders:
            scale_font(painter, self.widget, 0.8 * self.unit / em(self.widget))
            painter.setPen(ink(self.widget))
            below = square(area.center() + QPointF(0, 0.75 * self.unit), self.unit)
            painter.drawText(below, CENTRED, self.room.recorder_of(index + 1))

    def _talker(self, painter: QPainter, item: RoomItem) -> None:
        """A badge, with sound waves leaving it towards the array."""
        centre, radius = self.point(item), self.radius(item)
        heading = QLineF(centre, self.point(RoomItem("array"))).angle()
        for ring, opacity in () if self.room.close_distance else ((1.4, 0.8), (1.8, 0.45)):
            pen = QPen(faded(colour(item.number), opacity), radius / 7)
            pen.setCapStyle(Qt.PenCapStyle.RoundCap)
            painter.setPen(pen)
            painter.drawArc(square(centre, ring * radius), round(16 * (heading - 32)), 16 * 64)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(self.widget.palette().base())
        painter.drawEllipse(centre, radius + 1.5, radius + 1.5)
        draw_badge(painter, centre, radius, item.number)

    def _caption(self, painter: QPainter, floor: QRectF, marked: RoomItem | None) -> None:
        width, depth, _ = self.room.size
        text = f"{width:g} × {depth:g} m"
        if marked and marked.role == "talker" and not self.room.close_distance:
            x, y, _ = position(self.room, marked) - position(self.room, RoomItem("array"))
            bearing = math.degrees(math.atan2(y, x)) % 360
            text = f"{marked.label}: {math.hypot(x, y):.2f} m away, at {bearing:.0f}°"
        elif marked:
            x, y, _ = position(self.room, marked)
            text = f"{marked.label}: x {x:.2f} m, y {y:.2f} m"
        elif self.view.magnification > 1.2 and not self.room.close_distance:
            text += f"; array magnified ×{self.view.magnification:.2g}"
        scale_font(painter, self.widget, 0.85)
        painter.setPen(ink(self.widget, 0.7))
        text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, self.widget.width())
        painter.drawText(
            QRectF(0, floor.bottom() + 2, self.widget.width(), 1.1 * em(self.widget)), CENTRED, text
        )


class PlanCanvas(Canvas):
    slid = Signal(object)  # the (x, y) that the current item should move to
    chosen = Signal()

    def __init__(self) -> None:
        super().__init__(
            "Floor plan",
            "Drag a talker, a microphone, or the ring around the microphones. Each square is one metre.\n"
            "Keys: Enter chooses the next item, and the arrows move it by 10 cm, or 1 cm with Shift.",
        )
        self.current = RoomItem("talker")
        self.lobes: Lobes | None = None
        self.dragged: RoomMixing | None = None  # the room as it looks during a drag
        self._room = RoomMixing()
        self._grip: tuple[Projection, QPointF] | None = None  # the view at the press; pointer to item
        self._hovered: RoomItem | None = None
        self._throttle = Throttle(self)
        self.setMouseTracking(True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)

    def show_room(self, room: RoomMixing) -> None:
        if room_items(room) != room_items(self._room):
            self._grip = self.dragged = self._hovered = None
            self.current = self.current if self.current in room_items(room) else RoomItem("talker")
        self._room = room
        self.update()

    def choose(self, item: RoomItem) -> None:
        self.current = item
        self.setAccessibleDescription(item.label)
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

    def _thing_at(self, point: QPointF) -> RoomItem | None:
        plan = self.plan()
        distances = {item: QLineF(point, plan.point(item)).length() for item in room_items(self._room)}
        under = [item for item, distance in distances.items() if distance <= plan.radius(item) + 2]
        return min(under, key=lambda item: (item.role == "array", distances[item]), default=None)

    def _emit_dragged(self) -> None:
        if self.dragged:
            self.slid.emit(position(self.dragged, self.current)[:2])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (item := self._thing_at(event.position())):
            plan = self.plan()
            self._grip = (plan.view, plan.point(item) - event.position())
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self.choose(item)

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
            self._throttle.request(self._emit_dragged)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._throttle.stop()
        self._emit_dragged()
        self._grip = self.dragged = None
        self._hover(self._thing_at(event.position()))
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(None)

    def _hover(self, item: RoomItem | None) -> None:
        self.setCursor(Qt.CursorShape.OpenHandCursor if item else Qt.CursorShape.ArrowCursor)
        if item != self._hovered:
            self._hovered = item
            self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER and self._grip is None:
            order = room_items(self._room)
            self._hovered = None
            self.choose(order[(order.index(self.current) + 1) % len(order)])
        elif event.key() in ARROWS:
            step = 0.01 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 0.1
            self.slid.emit(position(self._room, self.current)[:2] + step * np.array(ARROWS[event.key()]))
        else:
            super().keyPressEvent(event)


class FloorPlan(Editor):
    """The plan, and beneath it the frequency at which the directivity is drawn. It suits any size."""

    def __init__(self) -> None:
        super().__init__()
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
        for widget in (self._caption, self.frequency, self._reading):
            widget.setVisible(self.value.has_directivity)
        self._draw_lobes()

    def _slide(self, target: np.ndarray) -> None:
        item = self.canvas.current
        self._propose(lambda: slid(self.value, item, target - position(self.value, item)[:2]))

    def _tune(self, frequency: float) -> None:
        self.directivity_frequency = frequency
        self._draw_lobes()

    def _draw_lobes(self) -> None:
        lobes, frequency, room = None, self.directivity_frequency, self.value
        if (
            self._demixer
            and room
            and room.has_directivity
            and self._demixer[0].n_inputs == len(room.microphones)
        ):
            demixer, sample_rate, indices = self._demixer
            frequency = min(frequency, sample_rate / 2)
            gains = directivity(demixer, room.microphones, frequency, sample_rate, ANGLES, room.talkers)
            colours = [colour(indices[k] if k < len(indices) else None) for k in range(len(gains))]
            lobes = Lobes(gains, colours)
        self.canvas.lobes = lobes
        self.canvas.update()
        self._reading.setText(f"{frequency:.0f} Hz")
        self._reading.setMinimumWidth(self.fontMetrics().horizontalAdvance("8000 Hz"))
