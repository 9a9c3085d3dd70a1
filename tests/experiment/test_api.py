import numpy as np
import pytest

import bssworkbench
from bssworkbench import InputError, WorkbenchError
from tests.audio.signals import RATE, voices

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
    result = bssworkbench.separate(x, RATE, algorithm)
    assert result.sources.shape == x.shape
    assert error_db(result.sources, 30_000 * voices() * MIXING[0]) < -10
    assert (result.heard is not None) == (algorithm == "natural-gradient")


def test_dead_and_duplicated_channels_are_left_out_with_a_note():
    a, b = MIXING @ voices().T
    result = bssworkbench.separate(np.c_[0 * a, a, -a, b], RATE, "fastica")
    assert result.summary()["channels"] == [2, 4]
    assert result.notes[0] == "Channel 1 is dead and is left out."
    assert error_db(result.sources, voices() * MIXING[0]) < -20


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
    assert "fastica" in repr(bssworkbench.run(experiment, {"algorithm": "fastica"}).runs[1])
    swept = experiment.with_changes({"sweep": {"key": "step_size", "values": [1e-4, 1e-3]}})
    with pytest.raises(InputError, match="being swept"):
        bssworkbench.run(swept, {"step_size": 0.01})
