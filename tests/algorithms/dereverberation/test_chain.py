from copy import deepcopy

import numpy as np
import pytest
import soundfile

import bssworkbench
from bssworkbench.algorithms.base import Problem
from bssworkbench.evaluation.measures import mean_curve, measure
from bssworkbench.experiment.run import state
from bssworkbench.experiment.schema import AlgorithmConfig
from bssworkbench.metrics.bss_eval import bss_eval
from bssworkbench.metrics.verdict import Verdict
from tests.algorithms.dereverberation.rooms import dry, reverberant, sdr
from tests.algorithms.trials import RATE, voices

ROOM = """
format = 2
duration = 4
dereverberate = true
sources = [{ kind = "voice", name = "french" }, { kind = "voice", name = "librivox" }]
algorithm = { name = "auxiva", iterations = 10 }
[mixing]
kind = "room"
rt60 = 0.5
microphones = [[2.8, 1.9, 1.2], [2.9, 1.9, 1.2], [3.0, 1.9, 1.2]]
"""


@pytest.fixture(scope="module")
def separated():
    return bssworkbench.separate(reverberant(3, 2), RATE, "auxiva", 2, dereverberate=True, fft_size=1024)


def test_it_helps_two_talkers_and_says_what_it_did(separated):
    plain = bssworkbench.separate(reverberant(3, 2), RATE, "auxiva", 2, fft_size=1024)
    assert sdr(separated.sources, 2) > sdr(plain.sources, 2) + 4
    assert "WPE" in " ".join(separated.notes) and "WPE" not in " ".join(plain.notes)


def test_the_saved_demixer_gives_the_same_sources(separated, tmp_path):
    separated.demixer.save(tmp_path / "w.mat")
    again = bssworkbench.load_demixer(tmp_path / "w.mat").apply(reverberant(3, 2), RATE)
    np.testing.assert_allclose(again, separated.sources, atol=1e-5)


def test_the_mixture_without_a_talker_is_without_their_reverberation_too(separated, tmp_path):
    separated.save(tmp_path, without=True)
    rests = np.column_stack([soundfile.read(tmp_path / f"without-{k}.wav")[0] for k in (1, 2)])
    assert sdr(rests, 2) > sdr(reverberant(3, 2)[:, :1] - separated.sources, 2) + 3


def test_a_dry_mixture_is_separated_exactly_as_without_it():
    x = voices(2) @ [[1, 0.6], [0.7, 1]]
    plain, asked = (bssworkbench.separate(x, RATE, "jade", dereverberate=on) for on in (False, True))
    np.testing.assert_array_equal(asked.sources, plain.sources)
    assert "No reverberation was found" in " ".join(asked.notes)


@pytest.mark.parametrize("copies", [1, 2])
def test_one_channel_is_enough(copies, tmp_path):
    x = np.tile(reverberant(1), copies)
    with pytest.raises(bssworkbench.InputError, match="mono"):
        bssworkbench.separate(x, RATE)
    result = bssworkbench.separate(x, RATE, dereverberate=True)
    assert result.sources.shape == dry().shape and sdr(result.sources) > sdr(x) + 3
    result.save(tmp_path)
    again = bssworkbench.load_demixer(tmp_path / "demixer.mat").apply(x, RATE)
    np.testing.assert_allclose(again, result.sources, atol=1e-5)


def test_a_failed_separation_falls_back_on_the_dereverberated_channels(monkeypatch):
    monkeypatch.setattr(state, "judge", lambda *_, **__: Verdict("failed", "for this test"))
    x = reverberant(2, 2)[: 2 * RATE]
    result = bssworkbench.separate(x, RATE, n_sources=2, dereverberate=True)
    np.testing.assert_allclose(result.sources, bssworkbench.separate(x, RATE, "wpe").sources, atol=1e-6)


def test_an_online_algorithm_adapts_to_the_dereverberated_signal():
    plain, asked = (
        bssworkbench.separate(
            reverberant(2), RATE, "natural-gradient", dereverberate=on, passes=1, step_size=1e-6
        )
        for on in (False, True)
    )
    assert sdr(asked.heard) > sdr(plain.heard) + 5


def test_a_separator_that_cannot_take_the_problem_is_refused_before_any_work():
    with pytest.raises(bssworkbench.InputError, match="one microphone per source"):
        AlgorithmConfig.of("infomax").start(Problem(reverberant(3), RATE, 2), True)


def test_it_resumes_exactly_from_either_phase():
    x = reverberant(2, 2)[: 2 * RATE]
    algorithm = AlgorithmConfig.of("auxiva", iterations=3).start(Problem(x, RATE, 2), dereverberate=True)
    n_steps, states = algorithm.n_steps, []
    for _ in range(n_steps):
        states.append(deepcopy(algorithm.state))
        algorithm.step()
    expected = algorithm.result().apply(x)
    for position in (n_steps - 4, n_steps - 1):
        algorithm.state = states[position]
        for _ in range(position, n_steps):
            algorithm.step()
        np.testing.assert_array_equal(algorithm.result().apply(x), expected)


def test_in_a_simulated_room_the_curves_rise_and_the_dry_voices_are_the_references():
    run = bssworkbench.run(bssworkbench.parse_experiment(ROOM)).runs[0]
    clarity, sir = (mean_curve(run.state, name) for name in ("clarity", "sir"))
    assert clarity[5] > clarity[0] + 5 and sir[-1] > sir[5] + 3
    sources = run.state.scene.truth.sources.samples
    against_dry = bss_eval(sources, run.sources).sdr
    np.testing.assert_allclose(measure(run.state, "sdr"), against_dry, atol=1)
