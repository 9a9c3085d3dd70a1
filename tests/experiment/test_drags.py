"""A talker who is dragged during a run walks, and the run replays."""

from pathlib import Path

import numpy as np
import pytest

from bssworkbench.api import load_experiment, parse_experiment
from bssworkbench.evaluation.measures import curve_values, measure
from bssworkbench.experiment.changes import parse_assignments
from bssworkbench.experiment.edits import with_overrides
from bssworkbench.experiment.files import experiment_text
from bssworkbench.experiment.run.group import RunGroup, run_experiment
from bssworkbench.experiment.scene import build_scene

SAVED = Path(__file__).parent / "saved"
RATE, LENGTH = 8_000, 24_000
START = """format = 2
sample_rate = 8000
duration = 3.0
sources = [
    {kind = "signal", name = "sine", frequency = 300},
    {kind = "signal", name = "sine", frequency = 410},
]
mixing = {kind = "room", rt60 = 0.08}
algorithm = {name = "natural-gradient", passes = 3}
"""


def dragged(*moves, **start):
    """A group in which talker 2 was dragged to each (position, x), and what it was fed from then on."""
    group = RunGroup(parse_experiment(START).with_changes(start))
    (run,), fed = group.runs, []
    process = run.algorithm.process
    run.algorithm.process = lambda block, adapt: fed.append(block.copy()) or process(block, adapt)
    for position, x in moves:
        group.advance_to(position)
        assert group.adopt(group.edited({"mixing.talkers.2": [x, 2.8, 1.4]}, 0, ()))
    return group, run, fed


def largest_click(x):
    """What is left of two tones, after their first echoes, by a filter that passes neither."""
    return np.abs(np.diff(x[RATE // 4 : LENGTH], 5, axis=0)).max() / np.abs(x).max()


def test_a_drag_is_a_walk_with_no_click_and_the_truth_is_what_was_heard():
    group, run, fed = dragged((8_001, 4.3), (8_400, 4.9), (9_100, 5.4))
    group.advance_to(LENGTH)
    x, scene = np.concatenate(fed), run.scene
    np.testing.assert_array_equal(scene.x, x)
    np.testing.assert_allclose(scene.truth.images(1).sum(axis=1), x[:, 1], atol=1e-5)
    places = np.array([scene.talkers_at(sample)[1, 0] for sample in range(0, LENGTH, 80)])
    assert (places[100], places[-1]) == (4, 5.4) and np.diff(places).max() * 100 == pytest.approx(1.4)
    before, after = (build_scene(each).x for each in (parse_experiment(START), run.settings))
    assert largest_click(x) < 0.02 < 0.2 < largest_click(np.vstack([before[:8_001], after[8_001:]]))


def test_a_finished_run_has_the_walk_as_it_was_heard_though_the_room_changed_after_it():
    group, run, fed = dragged((8_001, 4.3), (8_400, 5.4), passes=1)
    group.advance_to(12_000)
    assert group.adopt(group.edited({"mixing.rt60": 0.1}, 0, ()))
    group.advance_to(LENGTH)
    scene, x = run.state().scene, np.concatenate(fed)
    np.testing.assert_array_equal(scene.x, x)
    np.testing.assert_allclose(scene.references.sum(axis=1), x[:, 0], atol=1e-5)
    assert scene.talkers_at(LENGTH - 1)[1, 0] == 5.4


def test_a_walk_goes_on_into_the_next_pass_and_is_not_repeated():
    group, run, _ = dragged((LENGTH - 4_000, 5.4))
    group.advance_to(LENGTH + 1)
    assert run.scene.talkers_at(0)[1, 0] == pytest.approx(4 + 0.4 * 1.4)
    group.advance_to(2 * LENGTH + 1)
    assert run.scene is build_scene(run.settings)


@pytest.mark.parametrize("start", [{}, {"mixing.walks": [{"talker": 2, "sway": 0.1}], "noise_db": -30}])
def test_the_saved_file_replays_it_whatever_the_pauses(start):
    group, run, _ = dragged((8_001, 4.3), (8_400, 5.4), **start)
    group.advance_to(9_000)
    paused = run.state().scene
    np.testing.assert_allclose(run.state_at(8_900).scene.x, paused.x, atol=1e-4)
    assert group.adopt(group.edited({"mixing.rt60": 0.1}, 0, ()))
    assert run.scene.talkers_at(12_000) == pytest.approx(paused.talkers_at(12_000))
    group.advance_to(run.end)
    replayed = run_experiment(parse_experiment(experiment_text(group.experiment))).run
    np.testing.assert_array_equal(curve_values(replayed, "sir"), curve_values(run.state(), "sir"))


def test_a_path_can_be_set_by_a_run_an_override_and_a_live_edit():
    walks = [{"talker": 2, "path": [[5, 4]]}]
    start = parse_experiment(START).changed(runs=[{"label": "walks", "set": {"mixing.walks": walks}}])
    group = RunGroup(with_overrides(start, parse_assignments(["mixing.walks.1.path=[[4, 4.5]]"])))
    group.advance_to(RATE)
    room = group.runs[0].settings.mixing.with_walk(1, speed=1)
    assert group.adopt(group.edited({"mixing": room.model_dump(mode="json", exclude_none=True)}, 0, ()))
    places = [group.runs[0].scene.talkers_at(round(t * RATE))[1, 1] for t in (0.5, 1.1, 1.6)]
    assert places == pytest.approx([3.05, 3.35, 4.4])


def test_a_drag_saved_in_format_1_is_still_a_jump_with_the_released_numbers():
    run = run_experiment(load_experiment(SAVED / "format-1-drag.toml")).run
    assert all(point.truth.mixing.filters is point.truth.mixing.filters_at(12_500) for point in run.history)
    assert measure(run, "sir") == pytest.approx([9.466, 2.695], abs=0.01)
    assert measure(run, "sir-gain") == pytest.approx([4.946, 6.226], abs=0.01)


def test_a_saved_path_and_drag_open_whole():
    scene = run_experiment(load_experiment(SAVED / "format-2-walk.toml")).run.scene
    np.testing.assert_allclose(scene.talkers_at(12_000)[:, :2], [(1.6, 3.4), (5.26, 2.8)], atol=0.01)
