"""Choosing which channels and which stretch of a real recording to separate."""

import math
from pathlib import Path

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QGridLayout, QWidget

from bssworkbench.base.errors import InputError
from bssworkbench.gui.editors.base import Editor, row
from bssworkbench.gui.editors.controls import Button, Canvas, Label, Tick, describe, em, faded, ink
from bssworkbench.gui.editors.painting import draw_panel, scale_font
from bssworkbench.gui.editors.region_bar import RegionBar
from bssworkbench.gui.editors.settings_form import SettingsForm
from bssworkbench.gui.prompts import AUDIO_FILES, choose_files, name_files
from bssworkbench.preprocessing.channels import ChannelFindings, ChannelReport
from bssworkbench.preprocessing.recording import Recording
from bssworkbench.preprocessing.stage import LoadedRecording

_METER_RANGE_DB = 70


def _decibels(level: float) -> float:
    return 20 * math.log10(level) if level > 0 else -math.inf


class Meter(Canvas):
    """A channel's RMS level as a bar and its peak as a mark, with any problem named over them."""

    def __init__(self, report: ChannelReport) -> None:
        super().__init__("", "")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.show_report(report)

    def show_report(self, report: ChannelReport) -> None:
        self._report = report
        level, peak = _decibels(report.level), _decibels(report.peak)
        self.text = report.problem.capitalize() or f"{level:.0f} dB".replace("-", "−")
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
        shade = ink(self) if self._report.problem else self.palette().highlight().color()
        bar = QRectF(inside.left(), inside.top(), level, inside.height())
        painter.fillRect(bar, faded(shade, 0.15 if self._report.problem else 0.45))
        if not self._report.problem:
            painter.fillRect(QRectF(inside.left() + peak - 1, inside.top(), 2, inside.height()), shade)
        scale_font(painter, self, 0.85)
        painter.setPen(ink(self))
        painter.drawText(inside.adjusted(em(self) / 4, -2, 0, 2), Qt.AlignmentFlag.AlignVCenter, self.text)


class RecordingEditor(Editor):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.files = Label(keep_end=True)
        self.ticks: list[Tick] = []
        self.meters: list[Meter] = []
        self._channels = QGridLayout()
        self._channels.setVerticalSpacing(1)
        self._channels.setColumnStretch(1, 1)
        self.region = RegionBar()
        self.form = SettingsForm()
        self.references = Label(dim=True)
        self.choose = Button(
            "Choose…", "Add a clean recording of each source, to score the result.", "Choose references"
        )
        self.clear = Button("×", "Use no references.", "Remove the references", small=True)
        self._layout.addWidget(self.files)
        self._layout.addLayout(self._channels)
        self._layout.addWidget(self.region)
        self._layout.addWidget(self.form)
        self._layout.addLayout(row(self.references, self.choose, self.clear, stretch=[self.references]))
        self._host(self.form)
        self.region.selected.connect(self._select)
        self.choose.clicked.connect(self._choose_references)
        self.clear.clicked.connect(self._clear_references)

    def show_value(self, recording: Recording, loaded: LoadedRecording | None) -> None:
        """`loaded` is None while there is nothing to show of these files, as when they are being read."""
        self._show(recording, loaded)

    def _display(self) -> None:
        recording, (loaded,) = self.value, self._context
        self.files.show_text(*name_files(recording.files))
        self.form.show_value(recording)
        self._show_references(recording.references)
        self._show_channels(loaded.found(ChannelFindings).reports if loaded else ())
        self.region.setVisible(loaded is not None)
        if loaded:
            used = [number for number in recording.channels or loaded.used if number <= len(loaded.channels)]
            for number, tick in enumerate(self.ticks, 1):
                tick.setChecked(number in used)
            spans = np.ptp(loaded.overview[:, [number - 1 for number in used]], axis=2)
            region = (recording.start, recording.end or loaded.duration)
            self.region.show_region(spans.max(axis=1, initial=0), loaded.duration, region)

    def _show_references(self, paths: tuple[Path, ...]) -> None:
        text = f"{len(paths) or 'No'} reference{'s' * (len(paths) != 1)}"
        self.references.show_text(text, "\n".join(map(str, paths)) or "References give SDR, SIR and SAR.")
        self.clear.setEnabled(bool(paths))

    def _show_channels(self, reports: tuple[ChannelReport, ...]) -> None:
        if len(self.ticks) < len(reports):
            for index in range(len(self.ticks), len(reports)):
                self.ticks.append(Tick(str(index + 1), ""))
                self.meters.append(Meter(reports[index]))
                self.ticks[index].clicked.connect(self._tick)
                self._channels.addWidget(self.ticks[index], index, 0)
                self._channels.addWidget(self.meters[index], index, 1)
            self._reorder_tabs()
        for index, (tick, meter) in enumerate(zip(self.ticks, self.meters, strict=True)):
            tick.setVisible(index < len(reports))
            meter.setVisible(index < len(reports))
            if index < len(reports):
                describe(tick, f"Use channel {index + 1}", f"Use {reports[index].name}.")
                meter.show_report(reports[index])

    def _tick(self) -> None:
        channels = [number for number, tick in enumerate(self.ticks, 1) if tick.isChecked()]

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

    def _clear_references(self) -> None:
        self._change(references=())
