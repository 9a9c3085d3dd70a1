"""SIR on pairs of pictures, by algorithm and by what is learnt from.

python -m tests.benchmarks.pictures FILE FILE...

And the frames a second at which lesson 18's outputs are drawn:

python -m pytest -s tests/benchmarks/pictures.py
"""

import sys
import time
from itertools import combinations
from pathlib import Path

import numpy as np

from bssworkbench.api import separation
from bssworkbench.evaluation.measures import measure
from bssworkbench.experiment.pictures import mixing_files
from tests.gui.user import User, until, wait

ALGORITHMS = {
    "natural-gradient": {},
    "natural-gradient, extended": {"algorithm.score": "extended"},
    **{name: {"algorithm.name": name} for name in ("auto", "fastica", "jade", "sobi")},
}


def sir(paths, changes):
    experiment = mixing_files(paths).with_changes(changes)
    return measure(separation(experiment).state, "sir").mean()


def test_the_outputs_move_at_30_frames_a_second(qtbot):
    user = User("lessons/18-images")
    view, drawn = user.window.workspace.signals.pictures, set()
    paint = view._paint
    view._paint = lambda painter: (drawn.add(view.groups[-1]), paint(painter))
    user.click("run")
    until(lambda: user.run.position > 16_000 and not user.window.preparation.compiling)
    drawn.clear()
    started = time.process_time()
    wait(5)
    frames, seconds = len(drawn), time.process_time() - started
    user.leave()
    print(f"{frames / 5:.0f} frames a second; {1000 * seconds / frames:.0f} ms of CPU each, over all threads")
    assert frames >= 5 * 30


if __name__ == "__main__":
    pairs = list(combinations(map(Path, sys.argv[1:]), 2))
    print(f"{len(pairs)} pairs: the median and the least SIR, in dB")
    for name, changes in ALGORITHMS.items():
        for learn_from in ("edges", "pixels"):
            values = [sir(pair, changes | {"learn_from": learn_from}) for pair in pairs]
            print(f"{name:28}{learn_from:8}{np.median(values):6.1f}{np.min(values):6.1f}", flush=True)
