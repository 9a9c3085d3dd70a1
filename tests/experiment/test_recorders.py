"""A room on separate recorders: what they capture, and which measures still hold."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import bssworkbench
from bssworkbench.api import load_experiment
from bssworkbench.base.errors import InputError
from bssworkbench.evaluation.measures import MEASURES, measure, summary
from bssworkbench.experiment.files import experiment_text
from bssworkbench.experiment.run.group import run_experiment
from bssworkbench.experiment.scene import build_scene
from bssworkbench.figures.model import carried_sources
from bssworkbench.figures.registry import build_view
from tests.experiment.examples import MATRIX, experiment

RATE = 16_000
UNCORRECTED = {"clocks": {"enabled": False}, "dropouts": {"enabled": False}}


def recorded(start=0.25, drift=80, algorithm="auxiva", **rest):
    room = {"kind": "room", "rt60": 0.1, "recorders": [{"microphones": [2], "start": start, "drift": drift}]}
    return experiment(algorithm, room, **{"duration": 5, **rest})


def error_db(signal, wanted):
    return 10 * np.log10(np.mean((signal - wanted) ** 2) / np.mean(wanted**2))


@pytest.mark.parametrize(("start", "drift"), [(0.25, 80), (-0.5, -1000), (0, 0)])
def test_a_recorder_holds_the_rooms_sound_from_its_start_at_its_own_rate(start, drift):
    spec = recorded(start, drift, preprocessing=UNCORRECTED)
    room = build_scene(spec.with_changes({"mixing.recorders": []})).x
    first = room[round(max(-start, 0) * RATE) :, 0]
    second = soxr.resample(room[round(max(start, 0) * RATE) :, 1], RATE, RATE * (1 + drift / 1e6), "VHQ")
    for track, wanted in zip(build_scene(spec).x.T, (first, second), strict=True):
        assert error_db(track[: len(wanted)][100:-100], wanted[100:-100]) < -45
        assert not track[len(wanted) + 1 :].any()


@pytest.mark.parametrize("start", [0.25, -0.25])
@pytest.mark.parametrize(
    "stages", [{}, UNCORRECTED, {"clocks": {"known": [{"channel": 2, "start": 0.1, "drift": -300}]}}]
)
def test_the_references_add_up_to_each_channel_however_it_was_corrected(start, stages):
    scene = build_scene(recorded(start, preprocessing=stages))
    for k in (0, 1):
        assert error_db(scene.references_at(k).sum(axis=1)[RATE:-RATE], scene.x[RATE:-RATE, k]) < -45


def test_only_what_still_holds_is_measured():
    run = run_experiment(recorded(preprocessing=UNCORRECTED)).run
    assert list(summary(run)) == ["sdr", "sdr-gain"] and measure(run, "sdr-gain").max() < 2
    invalid = ["bss-sir", "sar", *(name for name, entry in MEASURES.items() if entry.needs == "truth")]
    assert all(np.isnan(measure(run, name)).all() for name in invalid)
    assert carried_sources(run) == [None, None]


def test_once_aligned_the_outputs_are_known_by_their_sources():
    run = run_experiment(recorded(algorithm="auto")).run
    for source, output in enumerate(run.bss_metrics.estimate):
        assert carried_sources(run)[run.order[output]] == source


def test_a_saved_room_opens_with_its_noise_recorders_and_close_microphones():
    spec = load_experiment(Path(__file__).parent / "saved" / "format-2-room.toml")
    room = spec.mixing
    assert (room.close_distance, room.diffuse_noise_db, spec.preprocessing.clipping.enabled) == (
        0.3,
        -25,
        False,
    )
    true, found = build_view("recorders", run_experiment(spec)).rows
    assert true == ("B, in truth", "-0.3000", "-70.0")
    assert float(found[1]) == pytest.approx(-0.3, abs=0.006) and float(found[2]) == pytest.approx(-70, abs=2)


def test_the_export_has_the_mixture_that_was_separated(tmp_path):
    (result,) = bssworkbench.run(recorded()).runs
    result.save(tmp_path)
    assert error_db(soundfile.read(tmp_path / "mixture.wav")[0], result.state.scene.x) < -100


def test_their_sound_cannot_change_mid_run():
    online = recorded(algorithm="online-iva")
    plain = online.with_changes({"mixing.recorders": []})
    for spec, changes in ((online, {"noise": True}), (plain, {"mixing": online.mixing.model_dump()})):
        with pytest.raises(InputError, match="separate recorders"):
            spec.edited_mid_run(changes)
    assert online.edited_mid_run({"frozen": True}).frozen


def test_preprocessing_is_kept_with_a_room_and_goes_with_it():
    spec = recorded(preprocessing=UNCORRECTED).with_changes({"mixing.recorders": []})
    assert bssworkbench.parse_experiment(experiment_text(spec)) == spec
    assert spec.with_changes({"mixing": MATRIX}).preprocessing.clocks.enabled


@pytest.mark.parametrize(("start", "late"), [(4.9, "B"), (-60, "A")])
def test_a_recorder_that_misses_the_sound_is_named(start, late):
    with pytest.raises(InputError, match=f"{late} starts too late for 5 s"):
        build_scene(recorded(start))
