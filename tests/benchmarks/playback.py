"""Stream to a loop-back device while another thread keeps taking the GIL, as a busy window does.

python -m pytest -s tests/benchmarks/playback.py
"""

import ctypes
import threading
import time
from contextlib import closing

import numpy as np
import pytest

from bssworkbench.playback.player import Player

RATE = 16_000
SECONDS = 300
HELD_MS, FREE_MS = 60, 20


def hold_the_gil(done):
    while not done.wait(FREE_MS / 1_000):
        ctypes.PyDLL(None).usleep(1_000 * HELD_MS)


@pytest.mark.timeout(2 * SECONDS)
def test_five_minutes_have_no_gap_and_edits_are_heard_soon(loopback):
    done, edits, position = threading.Event(), [], 0
    window = threading.Thread(target=hold_the_gil, args=[done])
    with loopback.recording() as tape, closing(Player()) as player:
        player.start_stream(RATE)
        window.start()
        try:
            while tape.seconds < SECONDS:
                if tape.seconds > 5 * (len(edits) + 1) - 2:  # an edit switches between two levels
                    edits.append(tape.seconds)
                n = player.wanted()
                level = 0.1 if len(edits) % 2 else 0.2
                player.feed(level * np.sin(2 * np.pi * 400 * np.arange(position, position + n) / RATE))
                position += n
                time.sleep(0.01)
        finally:
            done.set()
            window.join()
    heard = tape.samples[: SECONDS * loopback.rate]
    levels = heard.reshape(-1, loopback.rate // 200).std(axis=1)  # every 5 ms
    after = [levels[round(200 * edit) :][:200] for edit in edits]
    delays = [5 * np.argmax(np.abs(np.log(second / second[0])) > 0.3) for second in after]
    gaps = int((levels[200:] < 0.03).sum())
    print(
        f"underruns {player.underruns}, silent 5 ms {gaps}, edits heard in {min(delays)} to {max(delays)} ms"
    )
    assert (player.underruns, gaps) == (0, 0)
    assert 0 < min(delays) <= max(delays) < 300
