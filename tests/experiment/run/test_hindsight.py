"""An online run's sources are right throughout, when the mixing changes."""

import numpy as np
import pytest

import bssworkbench
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.registry import ALGORITHMS, method
from bssworkbench.experiment.run.group import finish
from bssworkbench.experiment.run.hindsight import with_hindsight
from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run_config import RunConfig
from bssworkbench.experiment.scene import build_scene
from bssworkbench.io.audio import read_audio
from bssworkbench.metrics.bss_eval import bss_eval
from tests.experiment.examples import experiment

RATE, SECONDS = 8_000, 20
HALF = RATE * SECONDS // 2
HALVES = slice(0, HALF), slice(HALF, None)
FIRST, SECOND = np.array([[1, 0.6], [0.5, 1]]), np.array([[1, -0.5], [-0.7, 1]])
ONLINE = {name: {} for name in ALGORITHMS if method(name).online}
ONLINE["feedback"] = {"step_size": 4e-5, "passes": 2}  # at its default step it is heard at 2 dB here
ONLINE["mdp"] = {"form": "per-sample", "l1": 8, "l2": 24, "passes": 2}


@pytest.fixture(scope="module")
def talkers():
    return build_scene(experiment().changed(sample_rate=RATE, duration=SECONDS)).sources.samples


def switched(talkers, first=FIRST, second=SECOND, at=HALF):
    return np.concatenate([talkers[:at] @ first.T, talkers[at:] @ second.T])


def assert_right_throughout(talkers, sources, least=10):
    first, second = (bss_eval(talkers[half], sources[half]) for half in HALVES)
    assert min(first.sdr.min(), second.sdr.min()) > least
    assert list(first.estimate) == list(second.estimate)


@pytest.mark.parametrize("name", ONLINE)
def test_every_online_algorithm_exports_both_halves_separated(talkers, name, tmp_path):
    x = switched(talkers)
    result = bssworkbench.separate(x, RATE, name, **ONLINE[name])
    result.save(tmp_path)
    exported = np.hstack([read_audio(tmp_path / f"source-{k}.wav")[0] for k in (1, 2)])
    assert_right_throughout(talkers, exported)
    assert bss_eval(talkers[:HALF], result.state.result.apply(x)[:HALF]).sdr.mean() < 5
    np.testing.assert_allclose(result.sources, exported, atol=1e-6)
    again = bssworkbench.load_demixer(tmp_path / "demixer.npz").apply(x, RATE)
    np.testing.assert_allclose(again, exported, atol=1e-5)
    assert any("change demixer at" in note for note in result.notes)


@pytest.mark.parametrize("name", ONLINE)
def test_a_still_mixture_keeps_the_last_demixer(talkers, name):
    run = bssworkbench.separate(talkers[:HALF] @ FIRST.T, RATE, name, microphone=1, **ONLINE[name]).state
    np.testing.assert_array_equal(run.outputs, run.result.project_back(0).apply(run.scene.x))


@pytest.mark.parametrize("at", [HALF + 1_234, 3 * RATE, (SECONDS - 2) * RATE])
@pytest.mark.parametrize("raw", [False, True])
def test_the_change_is_placed_and_swapped_outputs_are_put_back(talkers, at, raw):
    early, last = (FirDemixer.from_matrix(np.linalg.inv(a)) for a in (FIRST[:, ::-1], SECOND))
    x = switched(talkers, at=at)
    demixer = with_hindsight(last if raw else last.project_back(0), [early], x, RATE)
    assert abs(demixer.changes[0] - at) < 0.1 * RATE and len(demixer.changes) == 1
    assert (np.corrcoef(demixer.apply(x)[:at].T, talkers[:at].T).diagonal(2) ** 2 > 0.95).all()


def test_dereverberation_and_every_microphone_follow_too(talkers):
    result = bssworkbench.separate(switched(talkers), RATE, "natural-gradient", dereverberate=True)
    assert_right_throughout(talkers, result.images[..., 1])


def edited(at, passes=1):
    first, second = ({"kind": "matrix", "values": a.tolist()} for a in (FIRST, SECOND))
    spec = experiment(
        mixing=first, parameters={"passes": passes}, edits=[{"at": at, "set": {"mixing": second}}]
    )
    return spec.changed(sample_rate=RATE, duration=SECONDS)


def test_an_edited_simulation_exports_the_mixture_that_the_run_met(talkers, tmp_path):
    (result,) = bssworkbench.run(edited(HALF)).runs
    result.save(tmp_path)
    np.testing.assert_allclose(read_audio(tmp_path / "mixture.wav")[0], switched(talkers), atol=1e-6)
    assert_right_throughout(talkers, result.sources)
    assert min(result.summary()["measures"]["sdr"]) > 15
    for k, own in enumerate(result.state.order, 1):
        heard = read_audio(tmp_path / f"heard-{k}.wav")[0][:, 0]
        assert np.corrcoef(heard, result.heard[:, own])[0, 1] > 0.9999 and np.abs(heard).max() <= 1


def test_only_the_last_pass_counts_however_the_run_got_there(talkers):
    run = Run(RunConfig(edited(HALF, passes=1.25)), watched=True)
    run.advance_to(HALF + 9)
    run.rewind_to(HALF - 9)
    assert not run.state().over_last_pass().heard[HALF - 9 :].any()
    expected = switched(talkers)
    expected[: HALF // 2] = talkers[: HALF // 2] @ SECOND.T
    scene = finish(run).scene
    np.testing.assert_allclose(scene.x, expected, atol=1e-12)
    np.testing.assert_allclose(scene.references.sum(axis=1), expected[:, 0], atol=1e-12)
