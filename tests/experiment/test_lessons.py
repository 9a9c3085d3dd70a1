"""What each lesson tells a class to notice really happens."""

import numpy as np

import bssworkbench
from bssworkbench.algorithms.own.templates import template
from bssworkbench.algorithms.registry import method
from bssworkbench.api import load_experiment
from bssworkbench.evaluation.measures import curve_values, measure
from bssworkbench.experiment.lessons.steps import step_experiment
from bssworkbench.experiment.run.group import run_experiment
from bssworkbench.figures.directions import path_differences
from bssworkbench.preprocessing.clocks import ClockFindings


def lesson(name, **changes):
    return [each.state for each in bssworkbench.run(f"lessons/{name}", changes).runs]


def sir(run, start=1.0, stop=1.0):
    """The median of the mean SIR between two shares of the run."""
    line = curve_values(run, "sir").mean(axis=1)
    return np.median(line[round(start * (len(line) - 1)) : round(stop * (len(line) - 1)) + 1])


def test_the_voices_come_apart_slowly_enough_to_hear():
    (run,) = lesson("01-cocktail-party")
    assert sir(run, 0, 0.1) < 6 and sir(run, 0.5) > 30


def test_pca_fails_where_fastica_does_not():
    assert (
        sir(*lesson("02-pca-is-not-enough"))
        < 5
        < 30
        < sir(*lesson("02-pca-is-not-enough", algorithm="fastica"))
    )


def test_only_two_gaussians_end_anywhere():
    two, one, none = np.reshape([sir(run) for run in lesson("03-gaussians")], (3, -1))
    assert two.min() < 6 and np.median(two) < 20 < min(one.min(), none.min())


def test_a_large_step_arrives_first_and_a_small_one_settles_closer():
    large, _, small = lesson("04-step-size")
    assert sir(large, 0.01, 0.1) > sir(small, 0.01, 0.1) + 10
    assert sir(small, 0.85) > sir(large, 0.85) + 10


def test_the_natural_gradient_is_sooner():
    natural, standard = lesson("05-natural-gradient")
    assert sir(natural, 0.2, 0.6) > sir(standard, 0.2, 0.6) + 10


def test_a_room_needs_filters():
    assert sir(*lesson("06-ica-in-a-room")) < 5 < 15 < sir(*lesson("06-ica-in-a-room", algorithm="auto"))


def test_bands_must_be_aligned():
    unaligned, aligned = lesson("07-permutation")
    assert sir(unaligned) < 6 < 15 < sir(aligned)


def test_both_cures_keep_the_voices_colour():
    whitened, *cured = (measure(run, "correlation-ratio") for run in lesson("08-whitening"))
    assert whitened.max() < 0.4 < 0.8 < np.min(cured)


def test_the_null_follows_a_dragged_talker_unless_it_is_frozen():
    def still_talkers_sir(**changes):
        drag = {"at": 8 * 16_000, "walk": True, "set": {"mixing.talkers.2": [5.0, 2.0, 1.4], **changes}}
        run = run_experiment(load_experiment("lessons/09-moving-talker").changed(edits=[drag])).run
        return np.interp([8, 9.5, 23], run.times, curve_values(run, "sir")[:, 0])

    (before, moved, later), (_, _, frozen) = still_talkers_sir(), still_talkers_sir(frozen=True)
    assert max(moved, frozen) + 5 < min(before, later)


def test_a_delay_started_far_off_is_trapped():
    trapped, helped = lesson("10-false-maxima")
    assert sir(trapped) < 10 < 25 < sir(helped)


def test_a_guest_is_worse_than_the_raw_track_at_the_hosts_microphone_and_better_at_their_own():
    at_host, at_own = lesson("11-close-microphones")
    raw = measure(at_own, "input-dry-sdr")
    assert measure(at_host, "dry-sdr")[1] < raw[1] - 5 and measure(at_host, "sdr")[1] > 15
    assert (measure(at_own, "dry-sdr") > raw + 5).all() and at_own.demixer.microphones == (0, 1)


def test_both_the_start_and_the_drift_must_be_corrected_and_both_are_found():
    runs = lesson("12-two-recorders")
    uncorrected, start_only, both = (measure(run, "sdr").mean() for run in runs)
    assert uncorrected < 3 and start_only + 10 < both and both > 20
    found = runs[2].scene.recording.found(ClockFindings).clocks[1]
    assert abs(found.start - 0.2) < 0.001 and abs(found.drift - 50) < 1


def test_each_output_of_the_live_demonstration_finds_a_direction_within_seconds():
    (run,) = lesson("14-live-demonstration", passes=0.6)
    differences, evidence = path_differences(run)
    assert sir(run) > 12 and np.ptp(differences[evidence.argmax(axis=1)]) > 10


def test_a_fixed_filter_leaves_diffuse_noise_and_a_model_of_it_removes_some():
    def shortfall(run):
        return np.mean(measure(run, "sir") - measure(run, "sdr"))

    fixed, modelled = lesson("13-diffuse-noise")
    quiet, _ = lesson("13-diffuse-noise", **{"mixing.diffuse_noise_db": -40})
    assert sir(fixed) > 12 and shortfall(fixed) > 5 and shortfall(quiet) < 3
    assert "Wiener" in modelled.explanation
    assert measure(modelled, "sdr").mean() > measure(fixed, "sdr").mean() + 2.5


def test_it_is_the_still_talker_who_suffers_while_the_other_walks():
    (run,), (hasty,) = lesson("15-walking-talker"), lesson("15-walking-talker", memory=1.0)

    def between(run, start, stop):
        return curve_values(run, "sir")[(run.times > start) & (run.times < stop)].mean(axis=0)

    before, walking, after = between(run, 6, 8), between(run, 9, 14), between(run, 17, 24)
    assert walking[0] < min(before[0], after[0]) - 3 and walking[1] > max(before[1] - 1, 18)
    assert (between(hasty, 9, 14) < walking - 1.5).all()
    assert run.scene.talkers_at(14 * 16_000)[1].tolist() == [5.0, 2.1, 1.4]


def test_a_bounded_score_separates_the_cube_mixes_again_and_a_line_only_decorrelates():
    def version(g):
        bssworkbench.load_plugin("my_rule.py", code=template("per-sample").replace("np.tanh(y)", g))
        return method("my-rule").plugin.version

    swaps = [(200_000, "y**3"), (400_000, "np.sign(y)")]
    edits = [{"at": at, "set": {"algorithm.version": version(g)}} for at, g in swaps]
    version("np.tanh(y)")
    (run,) = lesson("19-your-own-rule", algorithm="my-rule", edits=edits)
    assert sir(run, 0.35, 0.6) < 8 and min(sir(run, 0.15, 0.3), sir(run, 0.8)) > 25
    version("y")
    assert sir(*lesson("19-your-own-rule", algorithm="my-rule"), 0.05, 1) < 8


def step(name, number):
    return run_experiment(step_experiment(load_experiment(f"lessons/{name}"), number)).runs


def test_the_steps_on_pca_and_on_rooms_give_their_answers():
    pca, ica, lucky = (sir(*step("02-pca-is-not-enough", number)) for number in (1, 2, 3))
    matrix, room, by_frequency = (sir(*step("06-ica-in-a-room", number)) for number in (1, 2, 3))
    assert max(pca, room) < 5 and by_frequency > 12 and min(ica, lucky, matrix) > 25


def test_a_step_size_that_drops_keeps_its_head_start_and_settles():
    both, large, small = step("04-step-size", 2)
    assert sir(both, 0.05, 0.15) > sir(small, 0.05, 0.15) + 10
    assert sir(both, 0.85) > sir(large, 0.85) + 10
