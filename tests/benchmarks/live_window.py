"""Four channels at 48 kHz through the loop-back device into the real window, heard and recorded meanwhile.

python -m pytest -s tests/benchmarks/live_window.py

BSSWORKBENCH_MINUTES gives the length (20), and BSSWORKBENCH_TALKERS the number of outputs (4).
"""

import os
import time

import numpy as np
import psutil
import pytest
import soundfile

from bssworkbench.api import load_experiment
from bssworkbench.experiment.scene import build_scene
from bssworkbench.gui.app import tune_process
from bssworkbench.gui.preferences import takes_folder
from bssworkbench.io.audio import resample
from tests.benchmarks.speed_window import watching
from tests.gui.user import User, until, wait
from tests.loopback import INPUTS, RATE

MINUTES = float(os.environ.get("BSSWORKBENCH_MINUTES", 20))
TALKERS = int(os.environ.get("BSSWORKBENCH_TALKERS", 4))
VOICES = ("french", "librivox", "italian", "russian")
PARTS = 20  # of the run, in each of which the frame rate and the memory are measured


def talkers_in_a_room():
    lesson = load_experiment("lessons/14-live-demonstration")
    sources = [{"kind": "voice", "name": name} for name in VOICES]
    x = build_scene(lesson.changed(sources=sources, mixing=lesson.mixing.resized(INPUTS), duration=30)).x
    return resample(0.3 * x / np.abs(x).max(), lesson.sample_rate, RATE)


def processor_seconds(window):
    """Used so far by the thread that captures and separates, by the window's, and by all."""
    runner = window.session.runner.ask(lambda _: time.thread_time()).result()
    return np.array([runner, time.thread_time(), time.process_time()])


@pytest.mark.timeout(60 * MINUTES + 600)
def test_a_long_live_run_has_no_gap_a_smooth_window_and_flat_memory(qtbot, loopback):
    x, user, process = talkers_in_a_room(), User("lessons/14-live-demonstration"), psutil.Process()
    window, frames, megabytes = user.window, [], []
    tune_process()
    try:
        until(lambda: window.playback.ready and not window.preparation.compiling)
        with loopback.playing(x, repeat=True):
            dialog = window.dialogs.microphones
            until(lambda: dialog.isVisible() and dialog.live.isEnabled())
            dialog.channels.setValue(INPUTS)
            user.pick(dialog.rate, "48")
            until(lambda: dialog.talkers.maximum() == INPUTS)
            dialog.talkers.setValue(TALKERS)
            dialog.record_run.setChecked(True)
            user.click(dialog.live)
            until(lambda: user.run.scene.live and user.run.position > 2 * RATE)
            user.click(window.workspace.live.headphones)
            user.hear("output", 0)
            until(lambda: user.snapshot.streaming)
            first, used, started, paints = user.run, processor_seconds(window), time.monotonic(), 0
            for part in range(1, PARTS + 1):
                with watching(user.lanes) as watch:
                    wait(max(started + 60 * MINUTES * part / PARTS - time.monotonic(), 0.1))
                paints += watch.paints
                frames.append(round(1 / watch.frame))
                megabytes.append(process.memory_info().rss // 2**20)
                assert user.snapshot.streaming, user.message
            seconds, last = time.monotonic() - started, user.run
            runner, drawing, whole_process = (processor_seconds(window) - used) / seconds
            underruns, overruns = window.playback.underruns, user.snapshot.overruns
            user.click("run")
            until(lambda: not user.snapshot.running)
            user.click(window.workspace.live.record)
            until(lambda: "Open it" in user.banner.buttons)
            unrecorded = user.run.position - sum(soundfile.info(p).frames for p in takes_folder().iterdir())
    finally:
        user.leave()
        for path in takes_folder().glob("live*.wav"):  # a gigabyte, in the test's own folder
            path.unlink()
    behind = seconds - (last.position - first.position) / RATE
    print(
        f"\n{last.settings.algorithm.name}, {last.scene.x.shape[1]} channels at {last.scene.sample_rate} Hz, "
        f"{last.heard.shape[1]} talkers, {seconds:.0f} s\n"
        f"underruns {underruns}, input overruns {overruns}, behind by {behind:.2f} s, "
        f"samples not recorded {unrecorded}\n"
        f"cores: the run {runner:.2f}, the window {drawing:.2f} "
        f"({1_000 * drawing * seconds / paints:.1f} ms a frame), the whole process {whole_process:.2f}\n"
        f"frames a second {frames}\nMB {megabytes}"
    )
    assert (underruns, overruns, unrecorded) == (0, 0, 0) and behind < 1
    assert runner <= 0.5 and min(frames) >= 30
    assert max(megabytes[PARTS // 2 :]) - max(megabytes[: PARTS // 2]) < 50
