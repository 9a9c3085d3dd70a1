"""The verdict as users meet it, and what `auto` gives when it has failed."""

import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import bssworkbench
from bssworkbench.cli import app
from bssworkbench.experiment.run import state
from tests.benchmarks import verdicts
from tests.metrics.test_verdict import MATRIX, RATE, bursts, in_room


@pytest.fixture(scope="module")
def noises():
    x, _ = in_room(np.random.default_rng(0).normal(size=(2 * RATE, 2)))
    return 0.05 * (x - x.mean(axis=0)) / x.std()


def test_a_success_is_the_last_note():
    result = bssworkbench.separate(bursts(2, 3) @ MATRIX, RATE)
    summary = result.summary()
    assert result.verdict == summary["verdict"] == "separated"
    assert summary["notes"][-1].startswith("Separated: ")


def test_auto_gives_the_input_when_it_has_failed(noises, tmp_path):
    result = bssworkbench.separate(noises, RATE, n_sources=2)
    assert result.verdict == "failed"
    assert "the input (channels 1, 2) is given instead" in result.notes[-1]
    assert result.sources == pytest.approx(noises, abs=1e-6)
    result.save(tmp_path, without=True)
    saved = bssworkbench.load_demixer(tmp_path / "demixer.npz")
    assert saved.apply(noises, RATE) == pytest.approx(noises, abs=1e-6)


def test_a_ringing_phone_that_keeps_some_of_the_music_is_no_success(tmp_path):
    kind = replace(verdicts.KINDS["ringing phone"], microphones=(2,))
    x, images, _ = verdicts.mixture(tmp_path, 0, kind, np.random.default_rng(2))
    result = bssworkbench.separate(x, RATE, n_sources=2)
    assert result.verdict != "separated" or verdicts.sdr_gain(images, x, result.sources)[0] > 9


def test_the_fallback_is_the_microphone_that_was_asked_for(noises):
    sources = bssworkbench.separate(noises, RATE, n_sources=2, microphone=2).sources
    assert sources == pytest.approx(noises[:, [1, 1]], abs=1e-6)


def test_another_algorithm_keeps_its_outputs_and_is_judged_only_when_asked(noises, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(state, "judge")
        result = bssworkbench.separate(noises, RATE, "auxiva", iterations=3)
        assert np.abs(result.sources - noises).max() > 0.01
    assert result.verdict == "failed"


def test_the_command_line_ends_with_the_verdict(noises, tmp_path, capsys):
    soundfile.write(tmp_path / "fans.wav", 100 * noises, RATE, "FLOAT")  # so loud that the export adds a note
    command = ["separate", str(tmp_path / "fans.wav"), "-o", str(tmp_path / "out"), "--sources", "2"]
    app(command, standalone_mode=False)
    printed = capsys.readouterr().out
    assert printed.splitlines()[-1].startswith("Failed: ") and "converged" not in printed
    assert (tmp_path / "out/who-speaks-when.rttm").read_text().startswith("SPEAKER fans 1 0.000 2.000")
    app([*command, "--overwrite", "--json"], standalone_mode=False)
    summary = json.loads(capsys.readouterr().out)
    assert (summary["verdict"], summary["notes"][-1]) == ("failed", printed.splitlines()[-1])
