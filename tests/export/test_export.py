import numpy as np
import pytest

import bssworkbench
from bssworkbench import InputError, WorkbenchError
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.base.cancel import Cancelled
from bssworkbench.export.audio import audio_files
from bssworkbench.export.folder import WouldOverwrite, write_folder
from bssworkbench.io.audio import read_audio
from tests.io.signals import RATE, mixture, voices


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def writing(text):
    return lambda scratch: scratch.write_text(text)


def test_the_saved_demixer_reproduces_the_exported_audio(tmp_path):
    x = mixture()
    result = bssworkbench.separate(x, RATE, "fastica")
    assert result.save(tmp_path, without=True) == []
    assert len(names(tmp_path)) == 6
    again = bssworkbench.load_demixer(tmp_path / "demixer.mat").apply(x, RATE)
    for k in (1, 2):
        source, rest = (read_audio(tmp_path / f"{kind}-{k}.wav")[0][:, 0] for kind in ("source", "without"))
        np.testing.assert_allclose(source, again[:, k - 1], atol=1e-7)
        np.testing.assert_allclose(source + rest, x[:, 0], atol=1e-6)


def test_a_source_is_removed_whatever_the_scale_of_the_outputs(tmp_path):
    a = np.array([[1, 0.6], [0.4, 1]])
    x, demixer = voices() @ a.T, FirDemixer.from_matrix([[300], [-2]] * np.linalg.inv(a))
    files, notes = audio_files(demixer, x, demixer.apply(x), RATE, without=True)
    write_folder(tmp_path, files, False, [])
    np.testing.assert_allclose(
        read_audio(tmp_path / "without-1.wav")[0][:, 0], 0.6 * voices()[:, 1], atol=1e-6
    )
    assert np.abs(read_audio(tmp_path / "source-1.wav")[0]).max() == pytest.approx(1)
    assert "turned down" in notes[0]


def test_outputs_that_are_not_finite_are_not_exported():
    with pytest.raises(WorkbenchError, match="diverged"):
        audio_files(FirDemixer.from_matrix(np.eye(2)), mixture(), mixture() * [1, np.nan], RATE, False)


def test_earlier_results_go_only_with_consent_and_then_all_go(tmp_path):
    earlier = ["notes.txt", "run-2/source-1.wav", "source-1.wav", "source-3.wav", "without-3.wav"]
    write_folder(tmp_path, dict.fromkeys(earlier, writing("old")), False, [])
    with pytest.raises(WouldOverwrite, match="already holds"):
        write_folder(tmp_path, {"source-2.wav": writing("new")}, False, [])
    write_folder(tmp_path, {"source-1.wav": writing("new")}, True, [])
    assert names(tmp_path) == ["notes.txt", "source-1.wav"]
    assert (tmp_path / "source-1.wav").read_text() == "new"


@pytest.mark.parametrize("name", ["source-1.wav", "source-7.wav"])
def test_an_input_is_never_replaced_or_removed(tmp_path, name):
    (tmp_path / name).write_text("input")
    with pytest.raises(InputError, match="is an input"):
        write_folder(tmp_path, {"source-1.wav": writing("new")}, True, [tmp_path / name])
    assert (tmp_path / name).read_text() == "input"


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), Cancelled()])
def test_a_failure_half_way_changes_nothing(tmp_path, failure):
    def fail(scratch):
        raise failure

    write_folder(tmp_path, dict.fromkeys(["source-1.wav", "source-3.wav"], writing("old")), False, [])
    for folder in (tmp_path, tmp_path / "new" / "deeper"):
        with pytest.raises((WorkbenchError, Cancelled)):
            write_folder(folder, {"source-1.wav": writing("new"), "source-2.wav": fail}, True, [])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


def test_a_file_or_a_folder_in_the_way_is_named(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "source-1.wav").mkdir()
    with pytest.raises(InputError, match="file is a file, not a folder"):
        write_folder(tmp_path / "file" / "out", {"source-1.wav": writing("")}, True, [])
    with pytest.raises(InputError, match="is a folder"):
        write_folder(tmp_path, {"source-1.wav": writing("")}, True, [])
