"""Launching, drawing and responding, in the real window."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from bssworkbench.evaluation.measures import MEASURES
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.gui.app import tune_process
from tests.benchmarks.harness import Row, timed
from tests.benchmarks.scenes import write_meeting
from tests.gui.user import User, until, wait

# Prints when the preset is drawn, when its curve moves, and the event loop's longest pause in between.
_LAUNCH = """
import os, time
from bssworkbench.gui import app
def opening(*arguments, original=app.open_window):
    window, times = original(target), []
    def look():
        cards = window.workspace.views.cards
        if cards and cards[0].content and window.workspace.signals.lanes.columns:
            times.append(time.time())
            if len(times) == 1:
                window.commands["run"].trigger()
            if len(cards[0].content.series[0].x) > 2:
                print(times[0], times[-1], max(b - a for a, b in zip(times, times[1:])), flush=True)
                os._exit(0)
    window.session.ticked.connect(look)
    return window
app.open_window = opening
from bssworkbench.cli import main
main()
"""


class Watch(QObject):
    """Counts a widget's repaints, and finds the event loop's longest pause."""

    def __init__(self, widget=None):
        super().__init__()
        self.paints, self.pause = 0, 0.0
        self._started = self._last = time.perf_counter()
        self._timer = QTimer(self, interval=2, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._beat)
        self._timer.start()
        if widget:
            widget.installEventFilter(self)

    def _beat(self):
        now = time.perf_counter()
        self.pause, self._last = max(self.pause, now - self._last), now

    def eventFilter(self, _widget, event):
        self.paints += event.type() == QEvent.Type.Paint
        return False

    def stop(self):
        self._timer.stop()
        self.seconds = time.perf_counter() - self._started
        self.frame = self.seconds / max(self.paints, 1)


@contextmanager
def watching(widget=None):
    watch = Watch(widget)
    yield watch
    watch.stop()


def launch(**environment):
    started = time.time()
    ended = subprocess.run(
        [sys.executable, "-c", _LAUNCH], env=os.environ | environment, capture_output=True, check=True
    )
    usable, moving, pause = map(float, ended.stdout.split())
    return usable - started, moving - started, pause


def rows(data):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BSSWORKBENCH_HOME"] = folder
        launch()
        yield Row("Launch to a usable window", min(launch()[0] for _ in range(3)), target=1.5)
        _, moving, pause = launch(NUMBA_CACHE_DIR=f"{folder}/no-kernels", BSSWORKBENCH_HOME=f"{folder}/new")
        yield Row(
            "First launch ever, to a moving curve", moving, target=6, quality=f"longest pause {pause:.3f} s"
        )
        app = QApplication([])
        user = User(size=app.primaryScreen().size().toTuple())
        tune_process()
        wait(2)
        yield from presets(user, "")
        user.press("present")
        yield from presets(user, ", presenting")
        user.press("present")
        yield from talker(user)
        yield from long_recording(user, write_meeting(data, Path(folder) / "long.wav", 4, 600, 48_000))
        user.leave()


def redraw(window, cards):
    for card in cards:
        if card.stack.currentWidget() is card.plot:
            card.show_content(card.content)
    window.repaint()


def presets(user, mode):
    window, opening, frames, redrawing, pauses = user.window, {}, {}, {}, {}
    for name in preset_paths():
        with watching() as switch:
            window.files.open_preset(name)
            until(lambda: not window.session.doing)
            until(lambda: all(card.content for card in window.workspace.views.cards if card.isVisible()))
        opening[name] = switch.seconds
        until(lambda: not window.preparation.compiling)
        user.settle()
        user.click("run")
        until(lambda: user.run.position)
        cards = [card for card in window.workspace.views.cards if card.isVisible()]
        plot = next((card for card in cards if card.name in MEASURES), cards[0]).plot
        with watching(plot.viewport()) as drawing:
            end = time.monotonic() + 3
            until(lambda end=end: time.monotonic() > end or not user.snapshot.running)
        # A batch run changes less often than the screen, so it has no frames to count.
        if any(run.online for run in user.snapshot.runs):
            frames[name] = drawing.frame
        window.session.cancel()
        user.settle()
        redrawing[name] = timed(partial(redraw, window, cards), repeats=5)[0]
        pauses[name] = max(switch.pause, drawing.pause)
    for work, found, target in (
        ("Switching preset", opening, 0.3),
        ("Between frames of a running curve", frames, 1 / 30),
        ("Redrawing the whole window", redrawing, 1 / 30),
        ("Longest pause", pauses, 0.1),
    ):
        worst, median = max(found, key=found.get), sorted(found.values())[len(found) // 2]
        over = [name for name, seconds in found.items() if seconds > target]
        quality = f"{worst}; median {median:.3f} s; {len(over)} of {len(found)} over"
        yield Row(f"{work}, worst preset{mode}", found[worst], target=round(target, 4), quality=quality)


def talker(user):
    user.window.files.open_preset("lessons/09-moving-talker")
    user.settle()
    user.click("run")
    slowest = 0
    for step in range(10):
        wait(0.3)
        before = user.run.scene
        with watching() as watch:
            user.drag_talker(1, (0.02, 0.015 * (-1) ** step))
            until(lambda before=before: user.run.scene is not before and not user.window.session.doing)
        slowest = max(slowest, watch.seconds)
    yield Row("A dragged talker's new mixing, worst of 10", slowest, target=0.15)


def long_recording(user, path):
    def step(work, act):
        with watching() as watch:
            act()
            user.settle()
        return Row(
            f"10 minutes: longest pause while {work}",
            watch.pause,
            target=0.1,
            quality=f"took {watch.seconds:.1f} s",
        )

    yield step("opening", lambda: user.drop(path))
    user.click("run")
    slowest = 0
    for _ in range(3):
        wait(2)
        with watching() as watch:
            user.click(user.window.status.cancel)
            until(lambda: not user.snapshot.running)
        slowest = max(slowest, watch.seconds)
        user.click("run")
    yield Row("10 minutes: cancelling, worst of 3", slowest, target=0.5)
    yield step("separating", lambda: until(lambda: user.snapshot.done, 600))
    user.files = [path.parent / "out"]
    yield step("exporting", lambda: user.click("export"))
    with watching() as watch:
        for turn in [120] * 50 + [-120] * 50:
            where, keys = QPointF(100, 60), Qt.KeyboardModifier.NoModifier
            wheel = QWheelEvent(
                where, where, QPoint(), QPoint(0, turn), Qt.NoButton, keys, Qt.NoScrollPhase, False
            )
            QApplication.sendEvent(user.lanes, wheel)
            user.lanes.repaint()
    yield Row("10 minutes: one frame of zooming", watch.seconds / 100, target=0.0333)
