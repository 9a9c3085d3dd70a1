import numpy as np
import pytest
import soundfile

import bssworkbench
from bssworkbench import InputError, WorkbenchError
from tests.io.signals import RATE, mixture, voices

MIXING = np.array([[1, 0.6], [-0.4, 1]])
EXPERIMENT = """
format = 1
duration = 2
sources = [{ kind = "voice", name = "english" }, { kind = "voice", name = "italian" }]
mixing = { kind = "matrix", values = [[1, 0.6], [0.5, 1]] }
algorithm = { name = "natural-gradient" }
runs = [{ label = "a", set = { score = "tanh" } }, { label = "b", set = { score = "laplacian" } }]
"""


def error_db(sources, images):
    return 20 * np.log10(min(np.std(s - images) for s in (sources, sources[:, ::-1])) / images.std())


@pytest.mark.parametrize("algorithm", ["auto", "fastica", "natural-gradient", "auxiva"])
def test_sources_are_aligned_and_at_the_first_microphones_scale(algorithm):
    x = (30_000 * voices() @ MIXING.T).astype(np.int16)
    result = bssworkbench.separate(x, RATE, algorithm, microphone=1)
    assert result.sources.shape == x.shape
    assert error_db(result.sources, 30_000 * voices() * MIXING[0]) < -10
    assert (result.heard is not None) == (algorithm == "natural-gradient")


def test_dead_and_duplicated_channels_are_left_out_with_a_note():
    a, b = MIXING @ voices().T
    result = bssworkbench.separate(np.c_[0 * a, a, -a, b], RATE, "fastica")
    assert result.summary()["channels"] == result.summary()["microphones"] == [2, 4]
    assert result.notes[0] == "Channel 1 is dead and is left out."
    assert error_db(result.sources, voices() * MIXING.diagonal()) < -20


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"algorithm": "auxvia"}, "did you mean 'auxiva'"),
        ({"algorithm": "auxiva", "iteration": 3}, "did you mean 'iterations'"),
        ({"algorithm": "auxiva", "iterations": 0}, "iterations"),
        ({"algorithm": "auxiva", "n_sources": 3}, "cannot find 3 sources"),
        ({"algorithm": "auxiva", "n_sources": 0}, "n_sources"),
        ({"algorithm": "auxiva", "n_sources": "two"}, "n_sources"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        bssworkbench.separate(voices() @ MIXING.T, RATE, **arguments)


def test_diverging_is_an_error_with_a_remedy():
    with pytest.raises(WorkbenchError, match=r"diverged .* smaller step size"):
        bssworkbench.separate(voices() @ MIXING.T, RATE, "natural-gradient", step_size=1, limit_gain=False)


def test_an_experiment_runs_the_same_from_text_and_from_a_file(tmp_path):
    (tmp_path / "e.toml").write_text(EXPERIMENT)
    parsed, loaded = (
        bssworkbench.run(bssworkbench.parse_experiment(EXPERIMENT)),
        bssworkbench.run(tmp_path / "e.toml"),
    )
    np.testing.assert_array_equal(parsed.sources, loaded.runs[0].sources)
    assert [run["label"] for run in loaded.summary()["runs"]] == ["a", "b"]
    assert min(loaded.runs[1].summary()["measures"]["sir-gain"]) > 6


def test_a_change_reaches_runs_that_set_their_own_value():
    experiment = bssworkbench.parse_experiment(EXPERIMENT)
    a, b = bssworkbench.run(experiment, {"score": "tanh", "duration": 1}).runs
    np.testing.assert_array_equal(a.sources, b.sources)
    assert len(a.sources) == RATE
    swept = experiment.with_changes({"sweep": {"key": "step_size", "values": [1e-4, 1e-3]}})
    with pytest.raises(InputError, match="being swept"):
        bssworkbench.run(swept, {"step_size": 0.01})


def test_runs_keep_their_own_parameters_under_an_algorithm_that_has_them():
    experiment = bssworkbench.parse_experiment(EXPERIMENT)
    for name in ("natural-gradient", "infomax"):
        tables = [run["algorithm"] for run in bssworkbench.run(experiment, {"algorithm": name}).summaries]
        assert [(table["name"], table["score"]) for table in tables] == [(name, "tanh"), (name, "laplacian")]
    (only,) = bssworkbench.run(experiment, {"algorithm": "jade"}).summaries
    assert (only["label"], only["algorithm"]["name"]) == ("", "jade")


def test_a_parameter_is_refused_while_the_algorithm_itself_is_swept():
    sweep = 'sweep = { key = "algorithm.name", values = ["jade", "infomax"] }'
    experiment = bssworkbench.parse_experiment(EXPERIMENT.partition("runs")[0] + sweep)
    with pytest.raises(InputError, match="step_size would have no effect"):
        bssworkbench.run(experiment, {"step_size": 0.01})


def test_seeds_that_change_nothing_and_edits_that_come_too_late_are_noted():
    text = EXPERIMENT + "sweep.seeds = 2\nedits = [{ at = 9_000_000, set = { frozen = true } }]"
    same, shuffled = (
        bssworkbench.run(bssworkbench.parse_experiment(text), {"shuffle": on}) for on in (False, True)
    )
    assert "Every seed gave the same run" in same.notes[0] and not shuffled.notes
    assert "no edit from 9,000,000 on" in same.runs[0].notes[0]


def test_an_integer_array_is_saved_at_a_level_that_is_safe_to_play(tmp_path):
    x = (30_000 * voices() @ MIXING.T).astype(np.int16)
    notes = bssworkbench.separate(x, RATE, "fastica").save(tmp_path, without=True)
    assert max(np.abs(soundfile.read(path)[0]).max() for path in tmp_path.glob("*.wav")) == pytest.approx(1)
    assert "turned down" in notes[0]


def test_a_demixer_is_not_fed_a_dead_channel_unless_it_is_chosen():
    x = mixture(3)
    demixer = bssworkbench.separate(x, RATE, "fastica").demixer
    with pytest.raises(InputError, match="channel 2 is dead, and the demixer needs it"):
        demixer.apply(x * [1, 0, 1], RATE)
    assert demixer.apply(x * [1, 0, 1], RATE, channels=[1, 2, 3]).shape == x.shape
    for channels in (3, [1.0, 2.0, 3.0]):
        with pytest.raises(InputError, match="channels: should be whole numbers"):
            demixer.apply(x, RATE, channels=channels)
