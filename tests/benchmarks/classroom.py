"""What a class hears, through a loop-back device: python -m pytest -s tests/benchmarks/classroom.py"""

import numpy as np

from bssworkbench.evaluation.curves import output_of_each_source
from bssworkbench.experiment.run.group import run_experiment
from bssworkbench.gui.app import tune_process
from bssworkbench.io.audio import resample
from bssworkbench.metrics.bss_eval import BssEval
from tests.gui.user import User, until, wait
from tests.loopback import locate

RATE = 16_000


def playing(preset):
    user = User(preset)
    tune_process()
    until(lambda: user.window.playback.ready and not user.window.preparation.compiling)
    return user


def test_the_interferer_falls_rises_when_moved_and_falls_again(qtbot, loopback):
    user = playing("lessons/09-moving-talker")
    sources = user.run.scene.truth.sources.samples
    with loopback.recording() as tape:
        user.click("run")
        until(lambda: user.run.position > 11 * RATE)
        wanted = list(output_of_each_source(user.run.now)).index(0)
        user.drag_talker(1 - wanted, (-0.16 * (-1) ** wanted, -0.1))
        until(lambda: user.run.position > 24.5 * RATE)
    experiment = user.window.session.experiment
    user.leave()
    moved = experiment.edits[0].at / RATE
    heard = resample(tape.samples, loopback.rate, RATE)
    output = run_experiment(experiment.changed(extra_passes=0)).run.heard[:, 0]
    start = locate(output[4 * RATE : 6 * RATE], heard).start - 4 * RATE
    lag = locate(sources[4 * RATE : 8 * RATE, wanted], output[: 9 * RATE]).start - 4 * RATE
    heard = heard[start + lag - 256 :]

    def sir(second, length=1.0):
        """Corrected for who happens to be louder in that stretch."""
        span = slice(round(second * RATE), round((second + length) * RATE))
        power = sources[span].var(axis=0)
        as_heard = BssEval(sources[span], 1_024).pairs(heard[span, None])[1][wanted, 0]
        return as_heard - 10 * np.log10(power[wanted] / power[1 - wanted])

    at_first, learnt, disturbed, relearnt = sir(0), sir(moved - 3, 2.5), sir(moved), sir(21, 2.5)
    print(f"\nSIR as heard: {at_first:.1f}, {learnt:.1f}, {disturbed:.1f} moved, then {relearnt:.1f} dB")
    assert learnt > at_first + 10
    assert disturbed < learnt - 5
    assert relearnt > disturbed + 5


def test_an_edit_is_heard_within_300_ms(qtbot, loopback):
    user = playing("lessons/01-cocktail-party")
    typed_at = []
    with loopback.recording() as tape:
        user.click("run")
        for _ in range(8):
            wait(2)
            typed_at.append(tape.seconds)
            user.click(user.setup.mixing.parts["matrix"].randomise)
        wait(2)
    experiment = user.window.session.experiment
    user.leave()
    heard = resample(tape.samples, loopback.rate, RATE)
    output = run_experiment(experiment).run.heard[:, 0]
    # Replaying gives what was played, so the tape shows when each edit's first sample came out.
    found = [locate(output[edit.at : edit.at + RATE // 2], heard) for edit in experiment.edits]
    delays = np.array([match.start / RATE for match in found]) - typed_at
    print(f"\nedits were heard after {np.round(1_000 * delays)} ms")
    assert min(match.likeness for match in found) > 0.8
    assert delays.min() > 0 and delays.max() < 0.3
