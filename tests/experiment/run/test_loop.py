"""The run loop: pacing, going back and cancelling never change the numbers."""

import threading

import numpy as np
import pytest

from bssworkbench.api import parse_experiment
from bssworkbench.base.cancel import Cancelled, cancellable
from bssworkbench.evaluation.measures import curve_values
from bssworkbench.experiment.edits import rewound
from bssworkbench.experiment.files import experiment_text
from bssworkbench.experiment.run import loop
from bssworkbench.experiment.run.group import RunGroup, finish, run_experiment
from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run.transport import Transport
from bssworkbench.experiment.run_config import RunConfig, run_configs
from bssworkbench.experiment.scene import build_scene
from tests.experiment.examples import SET_1, VOICES, experiment
from tests.io.signals import write_audio

EDITED = experiment(
    edits=[
        {"at": 5_001, "set": {"step_size": 0.001}},
        {"at": 20_000, "set": {"mixing": SET_1}},
        {"at": 20_000, "set": {"frozen": True}},
        {"at": 31_999, "set": {"algorithm.name": "feedback", "frozen": False}},
    ]
)
BATCH = experiment("auxiva", SET_1, {"iterations": 12}, edits=[{"at": 5, "set": {"model": "laplace"}}])


def same(a, b):
    np.testing.assert_array_equal(a.outputs, b.outputs)
    np.testing.assert_array_equal(a.times, b.times)
    np.testing.assert_array_equal(curve_values(a, "sir"), curve_values(b, "sir"))


@pytest.mark.parametrize("spec", [EDITED, BATCH])
@pytest.mark.parametrize("checkpoint_seconds", [0, 100])
def test_any_pacing_and_any_going_back_give_the_same_numbers(spec, checkpoint_seconds, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", checkpoint_seconds)
    run, rng = Run(RunConfig(spec), watched=True), np.random.default_rng(0)
    for _ in range(25):
        run.advance_to(run.position + 1 + rng.integers(run.end // 5))
        run.state(with_result=rng.random() < 0.5)
        if rng.random() < 0.3:
            target = rng.integers(run.position + 1)
            run.state_at(target)
            run.rewind_to(target)
            assert run.position == target
    same(finish(run), finish(Run(RunConfig(spec))))


def test_a_cancelled_step_is_repaired(monkeypatch):
    run = Run(RunConfig(BATCH))
    run.advance_to(7)
    algorithm = run.algorithm

    def half_a_step():
        algorithm.state.w[...] = 0
        raise Cancelled

    with monkeypatch.context() as patch, pytest.raises(Cancelled):
        patch.setattr(algorithm, "step", half_a_step)
        run.advance_to(8)
    assert np.isfinite(run.state().outputs).all()
    same(finish(run), finish(Run(RunConfig(BATCH))))


def test_cancelling_stops_every_run():
    request = threading.Event()
    with cancellable(request), pytest.raises(Cancelled):
        run_experiment(experiment(parameters={"passes": 10_000}, sweep={"seeds": 4}), lambda _: request.set())


def test_a_diverged_run_keeps_its_last_finite_demixer():
    unsafe = {"step_size": 0.5, "limit_gain": False, "normalise": False}
    state = finish(Run(RunConfig(experiment(parameters=unsafe))))
    assert state.status == "diverged" and state.position < state.end
    assert np.isfinite(state.outputs).all()
    assert "smaller step size" in state.remedy


def test_a_change_is_live_only_if_the_run_can_go_on():
    group = RunGroup(experiment())
    assert not group.edited({"step_size": 0.01}, 0, ()).edits
    group.advance_to(1_000)
    assert [edit.at for edit in group.edited({"algorithm.step_size": 0.01}, 0, ()).edits] == [1_000]
    assert group.edited({"algorithm.name": "feedback"}, 0, ()).edits
    for changes in ({"algorithm.name": "auxiva"}, {"duration": 3}):
        assert not group.edited(changes, 0, ()).edits


def test_a_change_goes_to_one_run_only_where_the_runs_differ():
    runs = [{"label": "slow", "set": {"step_size": 1e-5}}, {"label": "fast", "set": {"step_size": 1e-3}}]
    group = RunGroup(experiment(runs=runs))
    group.advance_to(1_000)
    for changes in ({"algorithm.step_size": 0.01}, {"mixing": SET_1}):
        assert group.adopt(group.edited(changes, 1, ()))
    for candidate in (group, RunGroup(rewound(group.experiment, ()))):
        assert [run.settings.algorithm.parameters.step_size for run in candidate.runs] == [1e-5, 0.01]
        assert [run.settings.mixing.kind for run in candidate.runs] == ["fir", "fir"]
    assert not group.edited({"algorithm.name": "jade"}, 0, ()).runs


def test_saved_edits_outlive_a_live_tweak_but_not_a_start_that_they_do_not_fit():
    spec = experiment(edits=[{"at": 20_000, "set": {"mixing": SET_1}}])
    group = RunGroup(spec)
    group.advance_to(1_000)
    tweaked = group.edited({"algorithm.step_size": 0.01}, 0, spec.edits)
    assert rewound(tweaked, spec.edits).edits == spec.edits
    third = {"sources": [*VOICES, {"kind": "voice", "name": "italian"}], "mixing": {"kind": "matrix"}}
    assert not parse_experiment(experiment_text(group.edited(third, 0, spec.edits))).edits


def test_another_algorithm_takes_over_for_the_rest_of_the_run():
    group = RunGroup(experiment(parameters={"passes": 8}))
    group.advance_to(100_000)
    assert group.adopt(group.edited({"algorithm.name": "online-iva"}, 0, ()))
    assert (group.done, group.lead.end) == (False, 8 * 32_000)


def test_an_earlier_moment_is_at_the_microphones_scale_too():
    run = Run(RunConfig(experiment("fastica").changed(microphone=1)))
    finish(run)
    earlier = run.state_at(run.position - 1)
    np.testing.assert_allclose(earlier.outputs.sum(axis=1), run.scene.x[:, 0], atol=1e-9)


def test_swept_values_that_read_alike_stay_apart():
    runs = run_configs(experiment(sweep={"key": "step_size", "values": [0.001001, 0.001004]}))
    assert [run.group for run in runs] == ["step size 0.001 (1)", "step size 0.001 (2)"]


def test_a_source_file_is_read_again_once_it_changes(tmp_path):
    spec = experiment(sources=[VOICES[0], {"kind": "file", "path": tmp_path / "a.wav"}])
    scenes = []
    for length in (3_000, 4_000):
        write_audio(tmp_path / "a.wav", np.random.default_rng(length).normal(0, 0.1, (length, 1)), 16_000)
        scenes.append(build_scene(spec))
    assert not np.allclose(scenes[0].x, scenes[1].x)


def test_choosing_the_algorithm_that_is_running_changes_nothing():
    for name in ("auxiva", "natural-gradient"):
        group = RunGroup(experiment(name, SET_1))
        group.advance_to(3)
        assert group.edited({"algorithm.name": name}, 0, ()) == group.experiment


def test_an_algorithm_that_a_file_switches_to_gets_the_rest_of_the_run():
    edits = [{"at": 100_000, "set": {"algorithm": "infomax"}}]
    state = finish(Run(RunConfig(experiment(parameters={"passes": 5}, edits=edits))))
    assert (state.settings.algorithm.name, state.position) == ("infomax", 5 * 32_000)


def test_an_edit_at_the_very_end_does_not_replace_the_result():
    plain = finish(Run(RunConfig(experiment())))
    edits = [{"at": plain.position, "set": {"algorithm": "infomax"}}]
    same(finish(Run(RunConfig(experiment(edits=edits)))), plain)


def test_a_pause_on_an_edit_shows_what_the_edit_made():
    run = Run(
        RunConfig(experiment(parameters={"passes": 2}, edits=[{"at": 5_000, "set": {"mixing": SET_1}}]))
    )
    run.advance_to(5_000)  # also a point of the history
    assert run.state().now.truth is run.state().scene.truth
    assert len(set(run.state().times)) == len(run.state().times)


def test_reset_keeps_the_length_that_a_new_algorithm_took_over():
    group = RunGroup(experiment(parameters={"passes": 8}))
    group.advance_to(1_000)
    start = rewound(group.edited({"algorithm.name": "online-iva"}, 0, ()), ()).algorithm
    assert (start.name, start.parameters.passes) == ("online-iva", 8)


def test_a_change_to_a_run_that_has_diverged_starts_it_again():
    wild = {"step_size": 0.5, "limit_gain": False, "normalise": False}
    group = RunGroup(experiment(runs=[{"label": "wild", "set": wild}, {"label": "calm"}]))
    group.advance_to(30_000)
    assert [run.status for run in group.runs] == ["diverged", "adapting"]
    tamed = group.edited({"algorithm.step_size": 1e-4}, 0, ())
    assert not tamed.edits and run_experiment(tamed).runs[0].status == "finished"


def test_a_change_that_starts_again_replays_nothing_first():
    transport = Transport()
    transport.install(RunGroup(BATCH))
    transport.group.advance_to(10)
    transport.look_at(4)
    changed, goes_on = transport.edit({"algorithm.fft_size": 512}, ())
    assert (changed.algorithm.parameters.fft_size, goes_on, transport.group.lead.position) == (512, False, 10)
