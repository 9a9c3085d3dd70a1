import numpy as np
import pytest

import bssworkbench
from bssworkbench.experiment.scene import build_scene
from bssworkbench.export.replay import Replay
from tests.export.lessons import RATE, lesson


def likeness(a, b):
    return abs(np.corrcoef(a, b)[0, 1])


def test_every_pass_is_heard_as_it_was_and_the_views_are_of_the_very_sample():
    once = lesson()
    replay = Replay(once.with_changes({"passes": 2}), [0], longest=10)
    assert replay.real_time and replay.seconds == 4
    _, output, _ = replay.lanes(0)
    first_pass = bssworkbench.run(once).runs[0].heard[:, 0]
    for start in range(0, 2 * RATE, RATE // 4):  # the gain control changes the level between these
        assert likeness(*(each[start:][: RATE // 4] for each in (output.signal, first_pass))) > 0.9
    second_pass = bssworkbench.run(once.with_changes({"passes": 2})).runs[0].heard[:, 0]
    alike = [
        [likeness(output.signal[start:][:RATE], each[:RATE]) for each in (first_pass, second_pass)]
        for start in (0, 2 * RATE)
    ]
    assert np.argmax(alike, axis=1).tolist() == [0, 1]
    assert [replay.at(seconds).run.position for seconds in (0, 1.234, 9)] == [0, 19_744, 4 * RATE]


def test_the_mixture_changes_where_it_was_edited():
    edit = {"at": RATE, "set": {"mixing.values": [[0, 1], [1, 0]]}}
    experiment = lesson(mixing={"kind": "matrix", "values": [[1, 0], [0, 1]]}, edits=[edit])
    sources = build_scene(experiment).sources.samples
    heard = Replay(experiment, [0], longest=10).lanes(0)[0].signal
    assert likeness(heard[:RATE], sources[:RATE, 0]) > 0.98 < likeness(heard[RATE:], sources[RATE:, 1])


@pytest.mark.parametrize("algorithm", [{"name": "fastica"}, {"name": "natural-gradient", "passes": 40}])
def test_a_run_that_is_not_in_real_time_goes_from_a_blend_to_one_voice(algorithm):
    experiment = lesson(algorithm=algorithm | ({"start": "identity"} if "passes" in algorithm else {}))
    replay, sources = Replay(experiment, [0], longest=10), build_scene(experiment).sources.samples
    assert not replay.real_time and replay.at(0).run.position == 0 and replay.at(6).done
    middle = replay.at(4).run
    assert middle.history[-1] is middle.now  # no curve runs ahead of the sound
    output = replay.lanes(0)[1].signal
    assert len(output) == 8 * RATE
    assert max(likeness(output[-2 * RATE :], source) for source in sources.T) > 0.98
    assert max(likeness(output[: RATE // 2], source[: RATE // 2]) for source in sources.T) < 0.98


def test_a_run_that_diverges_is_safe_to_play():
    replay = Replay(lesson().with_changes({"step_size": 0.5}), [0], longest=10)
    assert replay.final.run.status == "diverged"
    assert all(np.abs(lane.signal).max() <= 0.901 for lane in replay.lanes(0))


def test_no_output_is_silent_before_the_first_iteration():
    lanes = Replay(lesson(algorithm={"name": "fdica", "iterations": 2}), [0], longest=10).lanes(0)
    assert all(lane.signal[: RATE * 3 // 4].std() > 0.01 for lane in lanes)
