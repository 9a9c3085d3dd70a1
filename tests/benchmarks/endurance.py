"""The long tests of the window: python -m pytest -s tests/benchmarks/endurance.py"""

import os
import threading
import time

import psutil
import pytest
from PySide6.QtCore import QThread

from bssworkbench.gui.app import tune_process
from tests.gui.monkey import Monkey
from tests.gui.user import User, until, wait

pytestmark = pytest.mark.timeout(3_600)


@pytest.mark.parametrize("seed", range(20))
def test_500_random_actions_then_closing_mid_run(qtbot, loopback, tmp_path, seed):
    user = User()
    monkey = Monkey(user, 1_000 + seed, tmp_path)
    try:
        for _ in range(500):
            monkey.act()
        user.window.commands["run"].trigger()
    finally:
        threads = user.window.findChildren(QThread)
        user.window.shut_down()
        running = [thread for thread in threads if thread.isRunning()]
        user.leave()
    assert not running
    assert not [thread for thread in threading.enumerate() if thread.name == "bssworkbench-player"]


def test_twenty_minutes_of_looping_have_flat_memory_and_no_gap(qtbot, loopback):
    user = User("lessons/09-moving-talker")
    tune_process()
    until(lambda: user.window.playback.ready and not user.window.preparation.compiling)
    user.click("run")
    megabytes, underruns, started = [], [], time.monotonic()
    for minute in range(1, 21):
        user.drag_talker(1, (0.03 * (-1) ** minute, 0))
        wait(started + 60 * minute - time.monotonic())
        megabytes.append(psutil.Process(os.getpid()).memory_info().rss // 2**20)
        underruns.append(user.window.playback.underruns)
        assert user.frame.streaming
    user.leave()
    print(f"\nMB by minute: {megabytes}\nunderruns so far: {underruns}")
    assert max(megabytes[10:]) - max(megabytes[2:10]) < 20
    assert underruns[-1] == 0
