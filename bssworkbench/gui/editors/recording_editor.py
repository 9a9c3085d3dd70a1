"""Choosing which channels and which stretch of a real recording to separate."""

import math
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QKeyEvent, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QGridLayout, QListWidget, QListWidgetItem, QSizePolicy, QWidget

from bssworkbench.base.errors import InputError
from bssworkbench.gui.editors.base import Editor, row, stack
from bssworkbench.gui.editors.controls import (
    ARROWS,
    ENTER,
    Button,
    Canvas,
    CheckBox,
    Label,
    describe,
    draw_panel,
    em,
    faded,
    ink,
    polygon,
    scale_font,
)
from bssworkbench.gui.editors.settings_form import SettingsForm
from bssworkbench.gui.model.findings import Fault, Stretches, channel_problems, faulty_stretches
from bssworkbench.gui.prompts import AUDIO_FILES, choose_files, name_files
from bssworkbench.gui.theme import theme_of
from bssworkbench.preprocessing.channels import ChannelFindings, ChannelReport
from bssworkbench.preprocessing.overview import whole_overview
from bssworkbench.preprocessing.recording import Recording
from bssworkbench.preprocessing.stage import MIN_SECONDS, LoadedRecording

Region = tuple[float, float]  # in seconds
_METER_RANGE_DB = 70
_LISTED = 8  # channels that a list shows at once


def fault_colour(widget: QWidget, fault: Fault) -> QColor:
    theme = theme_of(widget)
    return QColor({"dead": theme.trouble, "clipped": theme.caution, "unrecorded": theme.dim}[fault])


class RegionBar(Canvas):
    """`selected` waits for the end of a drag, as each new region means reading the recording again."""

    selected = Signal(float, float)

    def __init__(self) -> None:
        super().__init__(
            "Time region",
            "Drag across the stretch to separate, or drag its edges or middle. Double-click for all.\n"
            "Keys: Left and Right move the start, and with Shift the end.\n"
            "Red: a channel is dead. Amber: peaks are clipped. Hatched: a recorder is not running. "
            "Dashed line: someone moves.",
        )
        self._envelope = np.zeros(1)
        self._duration = 1.0
        self.stretches: Stretches = {}
        self.moves: tuple[float, ...] = ()
        self._region: Region = (0.0, 1.0)
        self._held: tuple[str, float] | None = None  # what was pressed, and at what time
        self._dragged: Region | None = None
        self.setMouseTracking(True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def show_region(self, envelope: np.ndarray, duration: float, region: Region) -> None:
        self._envelope, self._duration = envelope / (envelope.max() or 1), duration
        self._region = (min(region[0], duration), min(region[1], duration))
        self.update()

    def show_moves(self, moves: tuple[float, ...]) -> None:
        self.moves = moves
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(12 * em(self), 4 * em(self))

    def x_of(self, seconds: float) -> float:
        return 4 + (self.width() - 8) * seconds / self._duration

    def _seconds_at(self, x: float) -> float:
        return float(np.clip((x - 4) / (self.width() - 8), 0, 1)) * self._duration

    def _part_at(self, x: float) -> str:
        start, end = map(self.x_of, self._region)
        if min(abs(x - start), abs(x - end)) <= 6:
            return "start" if abs(x - start) < abs(x - end) else "end"
        return "middle" if start < x < end and self._region != (0, self._duration) else "outside"

    def _select(self, start: float, end: float) -> None:
        digits = max(2, 2 - math.floor(math.log10(self._duration)))  # fast data may last under a second
        if end - start >= min(2 * MIN_SECONDS, self._duration / 2):
            self.selected.emit(round(start, digits), round(end, digits) if end < self._duration else end)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._held = self._part_at(event.position().x()), self._seconds_at(event.position().x())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._held is None:
            shapes = {"middle": Qt.CursorShape.OpenHandCursor, "outside": Qt.CursorShape.IBeamCursor}
            self.setCursor(shapes.get(self._part_at(event.position().x()), Qt.CursorShape.SizeHorCursor))
            return
        (part, pressed), now, (start, end) = self._held, self._seconds_at(event.position().x()), self._region
        if self._dragged is None and abs(self.x_of(now) - self.x_of(pressed)) < 3:
            return  # a click often moves the pointer a little
        if part == "middle":
            shift = min(max(now - pressed, -start), self._duration - end)
            self._dragged = (start + shift, end + shift)
        else:
            anchor = {"start": end, "end": start, "outside": pressed}[part]
            self._dragged = (min(anchor, now), max(anchor, now))
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        region, self._held, self._dragged = self._dragged, None, None
        self.update()
        if region:
            self._select(*region)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._select(0, self._duration)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            super().keyPressEvent(event)
            return
        edges, edge = list(self._region), int(bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        edges[edge] = min(max(edges[edge] + ARROWS[event.key()][0] * self._duration / 50, 0), self._duration)
        self._select(*edges)

    def _paint(self, painter: QPainter) -> None:
        height = self.height() - em(self)
        draw_panel(painter, self, QRectF(0, 0, self.width(), height))
        n_columns = min(len(self._envelope), max(2, self.width() // 2))
        peaks = np.maximum.reduceat(self._envelope, np.arange(n_columns) * len(self._envelope) // n_columns)
        xs, swing = np.linspace(4, self.width() - 4, n_columns), 0.5 + peaks * (height / 2 - 4)
        outline = polygon(np.r_[xs, xs[::-1]].tolist(), (height / 2 + np.r_[-swing, swing[::-1]]).tolist())
        start, end = self._dragged or self._region
        chosen = QRectF(QPointF(self.x_of(start), 1), QPointF(self.x_of(end), height - 1))
        highlight = self.palette().highlight().color()
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(ink(self, 0.25))
        painter.drawPolygon(outline)
        painter.fillRect(chosen, faded(highlight, 0.15))
        painter.setClipRect(chosen)
        painter.setBrush(ink(self, 0.6))
        painter.drawPolygon(outline)
        painter.setClipping(False)
        self._paint_findings(painter, height)
        painter.setBrush(highlight)
        for x in (chosen.left(), chosen.right()):
            painter.drawRect(QRectF(x - 1, 1, 2, height - 2))
            painter.drawRoundedRect(QRectF(x - 3, height / 3, 6, height / 3), 2, 2)
        scale_font(painter, self, 0.85)
        painter.setPen(ink(self, 0.7))
        summary = f"{start:.1f} to {end:.1f} s, of {self._duration:.1f} s"
        painter.drawText(QRectF(0, height, self.width(), em(self)), Qt.AlignmentFlag.AlignCenter, summary)

    def _paint_findings(self, painter: QPainter, height: float) -> None:
        for fault, stretches in self.stretches.items():
            shade = fault_colour(self, fault)
            for start, end in stretches:
                left, right = (self.x_of(min(seconds, self._duration)) for seconds in (start, end))
                band = QRectF(left, 1, max(right - left, 1.5), height - 2)
                if fault == "unrecorded":
                    painter.fillRect(band, QBrush(shade, Qt.BrushStyle.BDiagPattern))
                elif fault == "dead":
                    painter.fillRect(band, faded(shade, 0.35))
                else:
                    for top in (1, height - 4):
                        painter.fillRect(QRectF(left, top, band.width(), 3), shade)
        painter.setPen(QPen(ink(self), 1, Qt.PenStyle.DashLine))
        for x in map(self.x_of, self.moves):
            painter.drawLine(QPointF(x, 1), QPointF(x, height - 1))
        painter.setPen(Qt.PenStyle.NoPen)


def _decibels(level: float) -> float:
    return 20 * math.log10(level) if level > 0 else -math.inf


class Meter(Canvas):
    """A channel's RMS level as a bar and its peak as a mark, with its file and any problem named."""

    def __init__(self, report: ChannelReport) -> None:
        super().__init__("", "")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.show_report(report, "", "")

    def show_report(self, report: ChannelReport, problem: str, file: str) -> None:
        self._report, self._problem, self._file = report, problem, file
        level, peak = _decibels(report.level), _decibels(report.peak)
        self.text = problem.capitalize() or f"{level:.0f} dB".replace("-", "−")
        tip = (
            f"{report.name}: {self.text}\nRMS {level:.1f} dB and peak {peak:.1f} dB, relative to full scale."
        )
        describe(self, f"Level of {report.name}", tip)
        self.update()

    def _paint(self, painter: QPainter) -> None:
        area = QRectF(self.rect()).adjusted(0, 1, 0, -1)
        draw_panel(painter, self, area)
        inside = area.adjusted(2, 2, -2, -2)
        level, peak = (
            inside.width() * min(max(1 + _decibels(value) / _METER_RANGE_DB, 0), 1)
            for value in (self._report.level, self._report.peak)
        )
        shade = ink(self) if self._problem else self.palette().highlight().color()
        bar = QRectF(inside.left(), inside.top(), level, inside.height())
        painter.fillRect(bar, faded(shade, 0.15 if self._problem else 0.45))
        if not self._problem:
            painter.fillRect(QRectF(inside.left() + peak - 1, inside.top(), 2, inside.height()), shade)
        scale_font(painter, self, 0.85)
        painter.setPen(ink(self))
        line, room = inside.adjusted(em(self) / 4, -2, 0, 2), round(inside.width()) - em(self)
        text = painter.fontMetrics().elidedText(
            f"{self.text}   {self._file}", Qt.TextElideMode.ElideRight, room
        )
        painter.drawText(line, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, text)


class ChannelList(QListWidget):
    """Named channels to tick, of which data may have hundreds."""

    ticked = Signal(object)  # the numbers, from 1

    def __init__(self) -> None:
        super().__init__()
        describe(self, "Channels", "The channels to separate. The others are exported as they are.")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.itemChanged.connect(self._emit)

    def show_channels(self, reports: tuple[ChannelReport, ...], used: list[int]) -> None:
        self.blockSignals(True)
        while self.count() > len(reports):
            self.takeItem(self.count() - 1)
        for index, report in enumerate(reports):
            item = self.item(index) or QListWidgetItem(self)
            item.setText(report.name + " (constant)" * report.dead)
            item.setCheckState(Qt.CheckState.Checked if index + 1 in used else Qt.CheckState.Unchecked)
        self.blockSignals(False)
        self.setFixedHeight(min(len(reports), _LISTED) * self.sizeHintForRow(0) + 2 * self.frameWidth())

    def _emit(self) -> None:
        states = (self.item(index).checkState() for index in range(self.count()))
        self.ticked.emit([k for k, state in enumerate(states, 1) if state == Qt.CheckState.Checked])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER and (item := self.currentItem()):
            on = item.checkState() == Qt.CheckState.Checked
            item.setCheckState(Qt.CheckState.Unchecked if on else Qt.CheckState.Checked)
        else:
            super().keyPressEvent(event)


class RecordingEditor(Editor):
    """Its context is the LoadedRecording, or None while the files are being read."""

    def __init__(self) -> None:
        super().__init__()
        self.files = Label(keep_end=True)
        self.ticks: list[CheckBox] = []
        self.meters: list[Meter] = []
        self._channels = QGridLayout()
        self._channels.setVerticalSpacing(1)
        self._channels.setColumnStretch(1, 1)
        self.channel_list = ChannelList()
        self.region = RegionBar()
        self.form = SettingsForm()
        self.references = Label(dim=True)
        self.choose = Button(
            "Choose…", "Add a clean recording of each source, to score the result.", "Choose references"
        )
        self.clear = Button("×", "Use no references.", "Remove the references", small=True)
        stack(
            self._layout,
            self.files,
            self._channels,
            self.channel_list,
            self.region,
            self.form,
            row(self.references, self.choose, self.clear, stretch=[self.references]),
        )
        self._host(self.form)
        self.channel_list.ticked.connect(self._use)
        self.region.selected.connect(self._select)
        self.choose.clicked.connect(self._choose_references)
        self.clear.clicked.connect(lambda: self._change(references=()))

    def _display(self) -> None:
        recording, (loaded,) = self.value, self._context
        self.files.show_text(*name_files(recording.files))
        is_sound = loaded.is_sound if loaded else recording.is_sound
        names = ["start", "end", *["sources"] * (not is_sound), *["sample_rate"] * recording.is_data_file]
        self.form.show_value(recording, (*names, *["content"] * (recording.is_data_file or not is_sound)))
        self._show_references(recording.references)
        for widget in (self.references, self.choose, self.clear):
            widget.setVisible(is_sound)
        self._show_channels(loaded if is_sound else None)
        self.channel_list.setVisible(loaded is not None and not is_sound)
        self.region.setVisible(loaded is not None)
        if loaded:
            used = [number for number in recording.channels or loaded.used if number <= len(loaded.channels)]
            for number, tick in enumerate(self.ticks, 1):
                tick.setChecked(number in used)
            edges = whole_overview(loaded)[:, [number - 1 for number in used]]
            spans = np.ptp(edges, axis=2)
            region = (recording.start, recording.end or loaded.duration)
            if not is_sound:  # whose slow waves hardly move within one column
                spans = np.abs(edges - np.median(edges, axis=(0, 2), keepdims=True)).max(axis=2)
                self.channel_list.show_channels(loaded.found(ChannelFindings).reports, used)
            self.region.stretches = faulty_stretches(loaded) if is_sound else {}
            self.region.show_region(spans.max(axis=1, initial=0), loaded.duration, region)

    def _show_references(self, paths: tuple[Path, ...]) -> None:
        text = f"{len(paths) or 'No'} reference{'s' * (len(paths) != 1)}"
        self.references.show_text(text, "\n".join(map(str, paths)) or "References give SDR, SIR and SAR.")
        self.clear.setEnabled(bool(paths))

    def _show_channels(self, loaded: LoadedRecording | None) -> None:
        reports = loaded.found(ChannelFindings).reports if loaded else ()
        problems = channel_problems(loaded) if loaded else {}
        if len(self.ticks) < len(reports):
            for index in range(len(self.ticks), len(reports)):
                self.ticks.append(CheckBox(str(index + 1), ""))
                self.meters.append(Meter(reports[index]))
                self.ticks[index].clicked.connect(self._tick)
                self._channels.addWidget(self.ticks[index], index, 0)
                self._channels.addWidget(self.meters[index], index, 1)
            self._reorder_tabs()
        for index, (tick, meter) in enumerate(zip(self.ticks, self.meters, strict=True)):
            tick.setVisible(index < len(reports))
            meter.setVisible(index < len(reports))
            if loaded and index < len(reports):
                describe(tick, f"Use channel {index + 1}", f"Use {reports[index].name}.")
                meter.show_report(reports[index], problems.get(index + 1, ""), loaded.channels[index].file)

    def _tick(self) -> None:
        self._use([number for number, tick in enumerate(self.ticks, 1) if tick.isChecked()])

    def _use(self, channels: list[int]) -> None:
        def make() -> Recording:
            if len(channels) < 2:
                raise InputError("separation needs at least two channels; tick another first")
            return self.value.changed(channels=channels)

        self._propose(make)

    def _select(self, start: float, end: float) -> None:
        self._change(start=start, end=end if end < self._context[0].duration else None)

    def _choose_references(self) -> None:
        if paths := choose_files(self, "Choose a clean recording of each source", AUDIO_FILES):
            self._change(references=paths)
