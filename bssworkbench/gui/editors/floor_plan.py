"""A room from above, in which talkers and microphones are dragged and the demixer's nulls are seen."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QHideEvent, QKeyEvent, QMouseEvent, QPainter, QPen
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
    show_tip,
    square,
)
from bssworkbench.gui.editors.fields import NumberSlider, log_stops
from bssworkbench.gui.editors.room_items import (
    RoomItem,
    position,
    room_items,
    slid,
    waypoints,
    with_stroke,
    without_waypoint,
)
from bssworkbench.mixing.directivity import directivity
from bssworkbench.mixing.room import RoomMixing

ANGLES = np.radians(np.arange(0, 360, 1.5))
_STROKE_PIXELS = 4  # by which a path may differ from the line that was drawn
_RANGE_DB = 30  # from a lobe's rim to its centre
_SPECKS = np.random.default_rng(0).random((1_000, 2))  # of diffuse noise, as shares of the floor's sides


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
    talkers: np.ndarray  # (talkers, 3): where they are now, which may not be their places in the room

    def point(self, item: RoomItem) -> QPointF:
        """Where it is drawn now."""
        if item.role == "talker":
            return QPointF(*self.view.pixel(self.talkers[item.number]))
        return self.place(item)

    def place(self, item: RoomItem) -> QPointF:
        """Where the settings put it: for a talker, the start of a path or the goal of a drag."""
        if item.role == "microphone" and self.room.close_distance:
            talker = RoomItem("talker", item.number)
            held = self.talkers[item.number] + self.room.positions[item.number] - position(self.room, talker)
            line = QLineF(self.point(talker), QPointF(*self.view.pixel(held)))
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

    def paint(self, painter: QPainter, lobes: Lobes | None, marked: RoomItem | None, hint: str = "") -> None:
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
            self._path(painter, index)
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
        self._caption(painter, floor, hint or self._description(marked))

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

    def _lobe_frame(self) -> tuple[QPointF, float, float]:
        """The centre, and the radii of the least gain and of 0 dB. Nulls end at the microphones' ring."""
        rim = 0.34 * min(self.room.size[:2]) * self.view.scale
        return self.point(RoomItem("array")), min(self.radius(RoomItem("array")), 0.4 * rim), rim

    def reading(self, lobes: Lobes, point: QPointF) -> str:
        """Each output's gain towards a point, if that is among the lobes."""
        centre, hub, rim = self._lobe_frame()
        offset = complex(point.x() - centre.x(), centre.y() - point.y())
        if not hub < abs(offset) < rim + 4:
            return ""
        gains = lobes.gains[:, np.cos(ANGLES - np.angle(offset)).argmax()].clip(1e-5)
        lines = [f"Output {k + 1}: {20 * np.log10(gain):z.0f} dB" for k, gain in enumerate(gains)]
        meaning = "Each output's gain for sound from this direction. The rings are 10 dB apart."
        return "\n".join([*lines, "", meaning])

    def _lobes(self, painter: QPainter, lobes: Lobes) -> None:
        centre, hub, rim = self._lobe_frame()
        painter.setBrush(Qt.BrushStyle.NoBrush)
        scale_font(painter, self.widget, 0.8)
        for level in range(0, _RANGE_DB, 10):
            radius = rim - (rim - hub) * level / _RANGE_DB
            painter.setPen(QPen(ink(self.widget, 0.14), 1))
            painter.drawEllipse(centre, radius, radius)
        if rim > 6 * em(self.widget):
            painter.setPen(ink(self.widget, 0.6))
            painter.drawText(centre + QPointF(0.72 * rim + 3, 0.72 * rim + 0.6 * em(self.widget)), "0 dB")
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

    def line_pen(self, talker: int, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> QPen:
        """For a talker's path."""
        width = max(2.0, self.unit / 7)
        return QPen(QColor(colour(talker)), width, style, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin)

    def _path(self, painter: QPainter, index: int) -> None:
        """A talker's path with its points, the reach of their sway, and a ring at their place."""
        talker, walk = RoomItem("talker", index), self.room.walk_of(index)
        place, now = self.place(talker), self.point(talker)
        if walk.sway:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(faded(colour(index), 0.25))
            reach = self.radius(talker) + max(3.0, walk.sway * self.view.scale)
            painter.drawEllipse(square(now if walk.path else place, reach))
        painter.setPen(self.line_pen(index, Qt.PenStyle.SolidLine if walk.path else Qt.PenStyle.DotLine))
        corners = [QPointF(*self.view.pixel(each)) for each in walk.corners(self.room.talkers[index])]
        painter.drawPolyline(corners if walk.path else [now, place])
        painter.setPen(self.line_pen(index))
        painter.setBrush(self.widget.palette().base())
        painter.drawEllipse(square(place, 0.55 * self.radius(talker)))
        painter.setPen(QPen(self.widget.palette().base().color(), 1))
        painter.setBrush(QColor(colour(index)))
        for item in waypoints(self.room, index):
            painter.drawEllipse(square(self.place(item), self.radius(item)))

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

    def _description(self, marked: RoomItem | None) -> str:
        width, depth, _ = self.room.size
        text = f"{width:g} × {depth:g} m"
        if marked and marked.role == "talker" and not self.room.close_distance:
            x, y, _ = self.talkers[marked.number] - position(self.room, RoomItem("array"))
            bearing = math.degrees(math.atan2(y, x)) % 360
            text = f"{marked.label}: {math.hypot(x, y):.2f} m away, at {bearing:.0f}°"
        elif marked:
            x, y, _ = position(self.room, marked)
            text = f"{marked.label}: x {x:.2f} m, y {y:.2f} m"
        elif self.view.magnification > 1.2 and not self.room.close_distance:
            text += f"; array magnified ×{self.view.magnification:.2g}"
        return text

    def _caption(self, painter: QPainter, floor: QRectF, text: str) -> None:
        scale_font(painter, self.widget, 0.85)
        painter.setPen(ink(self.widget, 0.7))
        text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, self.widget.width())
        painter.drawText(
            QRectF(0, floor.bottom() + 2, self.widget.width(), 1.1 * em(self.widget)), CENTRED, text
        )


class PlanCanvas(Canvas):
    slid = Signal(object)  # the (x, y) that the current item should move to
    redrawn = Signal(object)  # a function that gives a room its changed path
    chosen = Signal()
    talker_chosen = Signal(int)
    drawing_changed = Signal(bool)

    def __init__(self) -> None:
        super().__init__(
            "Floor plan",
            "Drag a talker, a microphone, or the ring around the microphones. Each square is one metre.\n"
            "With Shift, drag from a talker to draw a path, or click to add a point to it.\n"
            "Keys: Enter chooses the next item, and the arrows move it by 10 cm, or 1 cm with Shift. "
            "Delete removes a point of a path.",
        )
        self.current = RoomItem("talker")
        self.talker = 0  # the last that was chosen, or one of whose points was
        self.drawing = False  # the pointer draws that talker's path
        self.lobes: Lobes | None = None
        self._talkers: np.ndarray | None = None  # where they are now, during a run
        self._partner: PlanCanvas | None = None
        self._stroke: list[QPointF] = []  # while a path is being drawn
        self._stroke_replaces = False  # it began on the talker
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
            self.talker = min(self.talker, len(room.talkers) - 1)
            if self.current not in room_items(room):
                self.current = RoomItem("talker", self.talker)
        self._room = room
        self.update()

    def show_talkers(self, positions: np.ndarray | None) -> None:
        """Draw the talkers at (talkers, 3) positions; or, with None, at their places."""
        if positions is not None or self._talkers is not None:
            before, self._talkers = self.talkers, positions
            if not np.array_equal(before, self.talkers):
                self.update()

    @property
    def talkers(self) -> np.ndarray:
        places = np.array((self.dragged or self._room).talkers)
        return self._talkers if self._talkers is not None and len(self._talkers) == len(places) else places

    def set_drawing(self, on: bool) -> None:
        if on != self.drawing:
            self.drawing, self._stroke = on, []
            self._hover(None)
            self.update()
            self.drawing_changed.emit(on)

    def pair_with(self, other: "PlanCanvas") -> None:
        """Share the chosen talker and the drawing of paths with another plan of the same room."""
        if other is not self._partner:
            self._partner = other
            self._choose_talker(other.talker)
            for one, another in ((self, other), (other, self)):
                one.drawing_changed.connect(another.set_drawing)
                one.talker_chosen.connect(another._choose_talker)

    def _choose_talker(self, index: int) -> None:
        if index != self.talker and index < len(self._room.talkers):
            self.choose(RoomItem("talker", index))

    def hideEvent(self, event: QHideEvent) -> None:
        self.set_drawing(False)

    def choose(self, item: RoomItem) -> None:
        self.current = item
        if item.role in ("talker", "waypoint"):
            self.talker = item.number
            self.talker_chosen.emit(item.number)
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
        return PlanPainter(self, room, view, unit, self.talkers)

    def _paint(self, painter: QPainter) -> None:
        marked = self.current if self._grip else self._hovered or (self.current if self.hasFocus() else None)
        plan, hint = self.plan(), ""
        if self.drawing:
            marked, hint = RoomItem("talker", self.talker), "Click or drag to draw; Esc ends"
        plan.paint(painter, self.lobes, marked, hint)
        if self._stroke:
            talker = RoomItem("talker", self.talker)
            last = talker if self._stroke_replaces else [talker, *waypoints(self._room, self.talker)][-1]
            painter.setPen(plan.line_pen(self.talker))
            painter.drawPolyline([plan.place(last), *self._stroke])

    def _thing_at(self, point: QPointF) -> RoomItem | None:
        plan = self.plan()
        distances = {
            item: min(QLineF(point, at).length() for at in (plan.point(item), plan.place(item)))
            for item in room_items(self._room)
        }
        under = [item for item, distance in distances.items() if distance <= plan.radius(item) + 2]
        return min(under, key=lambda item: (item.role == "array", distances[item]), default=None)

    def _emit_dragged(self) -> None:
        if self.dragged:
            self.slid.emit(position(self.dragged, self.current)[:2])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        at, item = event.position(), self._thing_at(event.position())
        if event.button() != Qt.MouseButton.LeftButton:
            self.set_drawing(False)
        elif self.drawing or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._stroke, self._stroke_replaces = [at], bool(item and item.role == "talker")
            self.choose(item if item and self._stroke_replaces else RoomItem("talker", self.talker))
        elif item:
            plan = self.plan()
            # A talker caught on the way to their place gets a new one here; a path's start only shifts.
            caught = item.role == "talker" and not self._room.walk_of(item.number).moves
            holds = (plan.point(item), plan.place(item)) if caught else (plan.place(item),)
            self._grip = (plan.view, min((each - at for each in holds), key=QPointF.manhattanLength))
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self.choose(item)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._stroke:
            self._stroke.append(event.position())
            self.update()
            return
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
        if self._stroke:
            self._end_stroke()
        self._throttle.stop()
        self._emit_dragged()
        self._grip = self.dragged = None
        self._hover(self._thing_at(event.position()))
        self.update()

    def _end_stroke(self) -> None:
        plan, pixels, self._stroke = self.plan(), self._stroke, []
        if self._stroke_replaces:  # what was drawn on the talker's badge is no part of it
            radius = plan.radius(RoomItem("talker"))
            pixels = list(dropwhile(lambda at: QLineF(pixels[0], at).length() < radius, pixels))
        if pixels:
            stroke = np.array([plan.view.metres(np.array([at.x(), at.y()])) for at in pixels])
            anew, tolerance = self._stroke_replaces, _STROKE_PIXELS / plan.view.scale
            self.redrawn.emit(lambda room: with_stroke(room, self.talker, stroke, anew, tolerance))

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QHelpEvent)
            and self.lobes
            and not self._thing_at(point := QPointF(event.pos()))
            and (text := self.plan().reading(self.lobes, point))
        ):
            show_tip(self, event.pos(), text)
            return True
        return super().event(event)

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(None)

    def _hover(self, item: RoomItem | None) -> None:
        usual = Qt.CursorShape.OpenHandCursor if item else Qt.CursorShape.ArrowCursor
        self.setCursor(Qt.CursorShape.CrossCursor if self.drawing else usual)
        if item != self._hovered:
            self._hovered = item
            self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (*ENTER, Qt.Key.Key_Escape) and self.drawing:
            self.set_drawing(False)
        elif event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            last = waypoints(self._room, self.talker)[-1:] if self.drawing else []
            for item in [self.current] if self.current.role == "waypoint" else last:
                self.redrawn.emit(partial(without_waypoint, item=item))
        elif event.key() in ENTER and self._grip is None:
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
        self.canvas.redrawn.connect(lambda change: self._propose(lambda: change(self.value)))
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
            gains = directivity(
                demixer, room.microphones, frequency, sample_rate, ANGLES, self.canvas.talkers
            )
            colours = [colour(indices[k] if k < len(indices) else None) for k in range(len(gains))]
            lobes = Lobes(gains, colours)
        self.canvas.lobes = lobes
        self.canvas.update()
        self._reading.setText(f"{frequency:.0f} Hz")
        self._reading.setMinimumWidth(self.fontMetrics().horizontalAdvance("8000 Hz"))
