"""Choosing an input, then recording from it or separating it live."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QShortcut
from PySide6.QtWidgets import QDialog, QFormLayout, QPushButton, QSizePolicy, QSpinBox, QVBoxLayout, QWidget

from bssworkbench.algorithms.catalogue import title
from bssworkbench.algorithms.registry import method, methods
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.experiment.run.live_input import CHECKED_SECONDS, InputCheck, check_input
from bssworkbench.gui.editors.base import row
from bssworkbench.gui.editors.controls import CheckBox, DropDown, Label, configured, em
from bssworkbench.gui.model.worker import Worker
from bssworkbench.gui.views.banner import Banner
from bssworkbench.gui.views.live_bar import CheckLabel, Meters
from bssworkbench.io.takes import TakeWriter
from bssworkbench.playback import devices
from bssworkbench.playback.microphone import Microphone

_RATES = (16_000, 32_000, 44_100, 48_000)
_POLL_MILLISECONDS = 50
_POLLS_PER_CHECK = 20
MAX_TAKE_SECONDS = 1_800
SOURCE_STEM = "voice"  # begins the name of a take that is one source; an export would replace a source-1.wav


@dataclass(frozen=True)
class Input:
    device: str | None
    channels: int
    sample_rate: int

    def open(self) -> Microphone:
        return Microphone(self.device, self.channels, self.sample_rate)


class MicrophoneDialog(QDialog):
    """A take is written to a new file in `folder` as it is recorded."""

    recorded = Signal(object)  # the take's file
    live_requested = Signal(object, str, int, bool)  # the Input, algorithm, talkers, and whether to record

    def __init__(self, parent: QWidget, folder: Path) -> None:
        super().__init__(parent, modal=True)
        self.setWindowTitle("Microphones")
        self._folder = folder
        self._worker = Worker(self)
        self._microphone: Microphone | None = None
        self._take: TakeWriter | None = None  # the one being recorded
        self.seconds_recorded = 0.0
        self._as_source = self._can_add_source = False
        self._devices: list[devices.Device] = []
        self.banner, self.clock = Banner(), Label(dim=True)
        self.device = DropDown("Input", "The device to listen to.")
        self.channels = configured(
            QSpinBox(minimum=1, maximum=MAX_SOURCES, value=2), toolTip="How many of its channels to use."
        )
        self.rate = DropDown(
            "Sample rate", "16 kHz is enough for speech.", [(str(r), f"{r:,} Hz") for r in _RATES]
        )
        self.algorithm = DropDown("Live algorithm", "Only an online algorithm can follow a live input.")
        self.talkers = configured(
            QSpinBox(minimum=2, maximum=MAX_SOURCES), toolTip="How many to separate. Spare microphones help."
        )
        self.record_run = CheckBox("Record the whole run", "Write the live input to disk from its start.")
        self.meters, self.check = Meters(), CheckLabel()
        self._heard: deque[np.ndarray] = deque(maxlen=CHECKED_SECONDS * 1_000 // _POLL_MILLISECONDS)
        self._polls = 0
        self.record_source = configured(
            QPushButton("Record a source"), toolTip="Record channel 1, and add it to the sources."
        )
        self.record_take = configured(
            QPushButton("Record a take"), toolTip="Record every channel, and open it as a recording."
        )
        self.live = configured(
            QPushButton("Separate live"),
            toolTip="Adapt to the input as it comes. Nothing is played unless you ask.",
        )
        self._timer = QTimer(self, interval=_POLL_MILLISECONDS)
        self._lay_out()
        self._timer.timeout.connect(self._poll)
        for signal in (self.device.activated, self.rate.activated, self.channels.valueChanged):
            signal.connect(self._reopen)
        self.record_source.clicked.connect(lambda: self._start_or_stop(as_source=True))
        self.record_take.clicked.connect(lambda: self._start_or_stop(as_source=False))
        self.live.clicked.connect(self._go_live)

    def _lay_out(self) -> None:
        form = QFormLayout()
        for label, widget in (
            ("Input", self.device),
            ("Channels", self.channels),
            ("Sample rate", self.rate),
            ("Levels", self.meters),
            ("", self.check),
            ("Live algorithm", self.algorithm),
            ("Talkers", self.talkers),
            ("", self.record_run),
        ):
            form.addRow(label, widget)
        close = QPushButton("Close")
        close.clicked.connect(self.reject)
        layout = QVBoxLayout(self)
        layout.addWidget(self.banner)
        layout.addLayout(form)
        layout.addWidget(self.clock)
        layout.addLayout(row(self.record_source, self.record_take, self.live, close))
        layout.setSizeConstraint(QVBoxLayout.SizeConstraint.SetFixedSize)
        self.clock.setMinimumWidth(30 * em(self))
        self.check.setMinimumHeight(4 * em(self))  # so that the buttons stay put as the advice changes
        self.check.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.check.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.live.setDefault(True)
        QShortcut(Qt.Key.Key_Space, self, self._press_space)

    def _press_space(self) -> None:
        """As in the window, Space means Run. While a take is being recorded, it stops that."""
        (self._finish_take if self._take else self.live.click)()

    def look_for_two_channels(self, found: Callable[[bool], None]) -> None:
        """Say, without opening any, whether some input could be separated."""

        def look() -> bool:
            return any(device.channels > 1 for device in devices.connected("input"))

        self._worker.submit(look, found, lambda _: found(False))

    def choose(self, can_add_source: bool) -> None:
        self._can_add_source = can_add_source
        self.banner.hide()
        self._show_state()
        self.show()
        self._timer.start()

        def look() -> tuple[list[devices.Device], list[str]]:
            return devices.connected("input"), [name for name, each in methods() if each.online]

        self._worker.submit(look, self._offer, self.banner.report)

    def _offer(self, found: tuple[list[devices.Device], list[str]]) -> None:
        self._devices = sorted(found[0], key=lambda device: (device.channels < 2, not device.default))
        self.device.clear()
        self.device.addItems([device.name for device in self._devices])
        if not self.algorithm.count():
            for name in found[1]:
                self.algorithm.addItem(title(name), name)
            self.algorithm.show_key("live")
        self._reopen()

    @property
    def _input(self) -> Input:
        return Input(self.device.currentText() or None, self.channels.value(), int(self.rate.currentData()))

    def _reopen(self) -> None:
        self._release()
        if self._devices:
            self.channels.setMaximum(min(MAX_SOURCES, self._devices[self.device.currentIndex()].channels))
        wanted = self._input

        def opened(microphone: Microphone) -> None:
            if self.isVisible() and wanted == self._input and not self._microphone:
                self._microphone = microphone
                self.banner.hide()
            else:
                self._worker.submit(microphone.close)

        self._worker.submit(wanted.open, opened, self.banner.report)

    def _release(self) -> None:
        if self._microphone:
            self._worker.submit(self._microphone.close)
        self._microphone = None
        self._heard.clear()
        self.check.show_check(None)

    def _poll(self) -> None:
        if microphone := self._microphone:
            block = microphone.read()
            self.meters.show_peaks(microphone.levels)
            self._check_input(microphone, block)
            if self._take:
                self._record(self._take, block)
                if microphone.failure:
                    self._finish_take(f"The input stopped after {self.seconds_recorded:.1f} s.")
                    self._release()
                elif self.seconds_recorded >= MAX_TAKE_SECONDS:
                    self._finish_take(f"A take ends after {MAX_TAKE_SECONDS // 60} minutes.")
            elif microphone.failure:
                self.banner.say(microphone.failure)
                self._release()
        self._show_state()

    def _check_input(self, microphone: Microphone, block: np.ndarray) -> None:
        def show(check: InputCheck) -> None:
            if microphone is self._microphone:
                self.check.show_check(check)

        self._heard.append(block)
        self._polls += 1
        due = self._polls % _POLLS_PER_CHECK == 0 and not self._worker.busy
        if due and len(x := np.concatenate(self._heard)) >= microphone.sample_rate:
            self._worker.submit(partial(check_input, x, microphone.sample_rate), show)

    def _show_state(self) -> None:
        recording, ready, several = (
            self._take is not None,
            self._microphone is not None,
            self.channels.value() > 1,
        )
        for widget in (self.device, self.channels, self.rate, self.algorithm, self.record_run):
            widget.setEnabled(not recording)
        name, n_channels = self.algorithm.currentData(), max(self.channels.value(), 2)
        square = bool(name) and method(name).shape == "square"  # it has an output for each microphone
        if square:
            self.talkers.setRange(n_channels, n_channels)
        else:
            self.talkers.setRange(2, n_channels)
        if not ready:
            self.meters.show_peaks(np.zeros(self.channels.value()))
        self.live.setEnabled(ready and several and not recording)
        self.record_source.setEnabled(self._as_source if recording else ready and self._can_add_source)
        self.record_take.setEnabled(not self._as_source if recording else ready and several)
        self.record_source.setText("Stop" if recording and self._as_source else "Record a source")
        self.record_take.setText("Stop" if recording and not self._as_source else "Record a take")
        self.clock.show_text(
            f"Recording: {self.seconds_recorded:.1f} s" if recording else f"Takes are kept in {self._folder}"
        )

    def _start_or_stop(self, as_source: bool) -> None:
        if self._take is None:
            stem = SOURCE_STEM if as_source else "take"
            self._take = TakeWriter(self._folder, stem, self._input.sample_rate)
            self._as_source, self.seconds_recorded = as_source, 0.0
            self.banner.hide()
            self._show_state()
        else:
            self._poll()  # for the last few hundredths of a second
            self._finish_take()

    def _record(self, take: TakeWriter, block: np.ndarray) -> None:
        def failed(error: BaseException) -> None:
            if take is self._take:
                self._finish_take(f"{error}.")

        self.seconds_recorded += len(block) / self._input.sample_rate
        self._worker.submit(partial(take.write, block[:, : 1 if self._as_source else None]), failed=failed)

    def _finish_take(self, cut_short: str = "") -> None:
        take, self._take = self._take, None
        if take is None:
            return

        def use(path: Path) -> None:
            self.accept()
            self.recorded.emit(path)

        def finished(path: Path | None) -> None:
            if path is None:
                self.banner.say(cut_short or "Nothing was recorded.")
            elif cut_short and self.isVisible():
                self.banner.say(f"{cut_short} That much is in {path.name}.", {"Use it": lambda: use(path)})
            else:
                use(path)

        def failed(error: BaseException) -> None:
            self.banner.say(str(error), {"Try again": finish})
            self.show()

        finish = partial(self._worker.submit, take.finish, finished, failed)
        finish()

    def _go_live(self) -> None:
        self._show_state()
        wanted = self._input, self.algorithm.currentData(), self.talkers.value(), self.record_run.isChecked()
        self.accept()
        # Queued behind the closing of the device, which some systems will not open twice.
        self._worker.submit(lambda: None, lambda _: self.live_requested.emit(*wanted))

    def done(self, result: int) -> None:
        self._finish_take()
        self._timer.stop()
        self._release()
        super().done(result)

    def stop(self) -> None:
        """The window is closing. A take stays unfinished, so that the next launch offers it."""
        self._poll()
        if take := self._take:
            self._take = None
            self._worker.submit(take.close)
        self.reject()
        self._worker.stop(finish=True)
