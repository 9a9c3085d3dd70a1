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
FIRST_SEED = int(os.environ.get("BSSWORKBENCH_FIRST_SEED", 1_000))


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + 20))
def test_500_random_actions_then_closing_mid_run(qtbot, loopback, tmp_path, seed):
    before = set(threading.enumerate())
    user = User()
    monkey = Monkey(user, seed, tmp_path, loopback)
    try:
        for _ in range(500):
            monkey.act()
        monkey.close_mid_run()
        assert not [thread for thread in user.window.findChildren(QThread) if thread.isRunning()]
    finally:
        user.leave()
    # The pool's threads are the process's own; a dummy is Python's name for a Qt thread, ended or not.
    left = {thread.name for thread in set(threading.enumerate()) - before}
    assert not [
        name for name in left if not name.startswith(("bssworkbench-pool", "bssworkbench-storage", "Dummy-"))
    ]
    print(dict(monkey.done))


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
        assert user.snapshot.streaming
    user.leave()
    print(f"\nMB by minute: {megabytes}\nunderruns so far: {underruns}")
    assert max(megabytes[10:]) - max(megabytes[2:10]) < 20
    assert underruns[-1] == 0
