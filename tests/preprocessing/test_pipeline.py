import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import bssworkbench
from bssworkbench.api import load_experiment, parse_experiment
from bssworkbench.base.errors import InputError
from bssworkbench.experiment.files import save_experiment
from bssworkbench.preprocessing.filters import DcFindings
from bssworkbench.preprocessing.pipeline import FORMAT_1, Preprocessing
from bssworkbench.preprocessing.recording import Recording, load_array, load_recording
from tests.io.signals import RATE, mixture

SAVED = Path(__file__).parents[1] / "experiment" / "saved"


def write_two_files(folder):
    """A clipped file with DC and a duplicate channel, and a shorter one that began later."""
    x = mixture()
    soundfile.write(folder / "a.wav", x[:, [0, 0]].clip(-0.1, 0.1) + 0.02, RATE, "FLOAT")
    soundfile.write(folder / "b.wav", x[4_000:-4_000, 1], RATE, "FLOAT")


def test_a_file_and_an_array_come_out_alike(tmp_path):
    x = np.float32(mixture()[:, [0, 0, 1]] + [0.1, 0.1, 0])
    soundfile.write(tmp_path / "a.wav", x, RATE, "FLOAT")
    from_file, from_array = load_recording(Recording(files=(tmp_path / "a.wav",))), load_array(x, RATE)
    np.testing.assert_array_equal(from_file.x, from_array.x)
    assert (from_file.findings, from_file.notes) == (from_array.findings, from_array.notes)
    assert from_file.found(DcFindings).offsets == pytest.approx((0.1, 0), abs=1e-6)


def test_each_stage_can_be_turned_off():
    x = mixture()[:, [0, 0, 1]] + 0.1
    stages = Preprocessing.parse({key: {"enabled": False} for key in Preprocessing.model_fields})
    np.testing.assert_array_equal(load_array(x, RATE, stages=stages).x, x)
    kept = bssworkbench.separate(x, RATE, "jade", microphone=1, preprocessing={"dc": {"enabled": False}})
    assert kept.sources.sum(axis=1).mean() == pytest.approx(0.1, abs=1e-3)
    with pytest.raises(InputError, match=r"preprocessing\.dc: unknown key 'enable'; did you mean 'enabled'"):
        bssworkbench.separate(x, RATE, preprocessing={"dc": {"enable": False}})


def test_format_1_states_every_stage_whatever_the_defaults_become():
    assert FORMAT_1.keys() == Preprocessing.model_fields.keys()
    stages = parse_experiment(
        "format = 1\nrecording.files = ['a.wav']\nalgorithm.name = 'jade'"
    ).preprocessing
    assert all("enabled" in stage.model_fields_set for _, stage in stages)


def test_a_recording_saved_in_format_1_gives_the_numbers_that_it_gave_then(tmp_path):
    write_two_files(tmp_path)
    experiment = load_experiment(shutil.copy(SAVED / "format-1-recording.toml", tmp_path))
    save_experiment(experiment, tmp_path / "again.toml")
    assert load_experiment(tmp_path / "again.toml") == experiment
    sources = bssworkbench.run(experiment).sources
    assert sources.shape == (64_000, 2)
    assert sources.std(axis=0) == pytest.approx(
        [0.0389662, 0.000323842], rel=1e-4
    )  # measured with release 0.1.0


def test_a_recording_saved_in_format_2_keeps_its_stages(tmp_path):
    write_two_files(tmp_path)
    result = bssworkbench.run(shutil.copy(SAVED / "format-2-recording.toml", tmp_path)).runs[0]
    notes = " ".join(result.notes)
    for stated in (
        "began 0.250 s later and runs 3.0 ppm fast",
        "from 2.00 to 2.50 s",
        "repaired in channel 1:",
    ):
        assert stated in notes
    assert result.sources.sum(axis=1).mean() == pytest.approx(0.02, abs=2e-3)  # its DC removal is off


@pytest.mark.parametrize("name", ["w.npz", "w.mat"])
def test_a_saved_demixer_prepares_a_recording_as_its_own_was(tmp_path, name):
    x = mixture() + 0.1
    result = bssworkbench.separate(x, RATE, "jade", microphone=1, preprocessing={"dc": {"enabled": False}})
    result.demixer.save(tmp_path / name)
    again = bssworkbench.load_demixer(tmp_path / name).apply(x, RATE)
    np.testing.assert_allclose(again, result.sources, atol=1e-6)
    assert again.sum(axis=1).mean() == pytest.approx(0.1, abs=1e-3)
