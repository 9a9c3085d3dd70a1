import numpy as np
import pytest

import bssworkbench
from bssworkbench import WorkbenchError
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.export.audio import audio_files
from bssworkbench.export.folder import write_folder
from bssworkbench.io.audio import read_audio
from tests.io.signals import RATE, mixture, voices


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*"))


def test_the_saved_demixer_reproduces_the_exported_audio(tmp_path):
    x = mixture()
    result = bssworkbench.separate(x, RATE, "fastica", microphone=1)
    assert result.save(tmp_path, without=True) == []
    assert len(names(tmp_path)) == 8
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
