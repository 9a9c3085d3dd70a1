import errno
import mmap
import os
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import soundfile

import bssworkbench
from bssworkbench.base import limits, storage
from bssworkbench.base.errors import InputError
from bssworkbench.export.applying import apply_to_files
from bssworkbench.io.audio import read_audio
from bssworkbench.preprocessing.pipeline import Preprocessing
from bssworkbench.preprocessing.recording import Recording, load_recording
from tests.io.signals import RATE, mixture, voices


def treat_all_as_long(monkeypatch):
    monkeypatch.setattr(storage, "LONG_BYTES", 2**12)
    monkeypatch.setattr(storage, "_BLOCK_BYTES", 50_000)
    monkeypatch.setattr(storage, "_RESIDENT_BYTES", -1)


@pytest.mark.parametrize("can_allocate", [True, False])
def test_released_pages_leave_memory_and_keep_their_contents(tmp_path, monkeypatch, can_allocate):
    monkeypatch.setattr(storage, "_folder", lambda: str(tmp_path))
    monkeypatch.setattr(storage, "_RESIDENT_BYTES", 2**40)
    if not can_allocate:  # as on Windows and macOS
        monkeypatch.delattr(os, "posix_fallocate", raising=False)
    x = storage.zeros((2**23, 2))
    assert isinstance(x.base, mmap.mmap)
    assert not x.any()
    x[:, 1] = 3
    before = psutil.Process().memory_info().rss
    storage._release()
    assert sys.platform == "darwin" or psutil.Process().memory_info().rss < before - x.nbytes / 2
    assert (x[:, 1] == 3).all()
    del x
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_named(monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "posix_fallocate", fail, raising=False)
    with pytest.raises(InputError, match=r"0\.06 GB of temporary files in .*No space left.*TMPDIR"):
        storage.zeros((2**24,))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**30))
    with pytest.raises(InputError, match=r"4\.00 GB of temporary files"):
        storage.zeros((2**30,))


@pytest.mark.parametrize(
    ("algorithm", "microphone"),
    [("auto", "auto"), ("fastica", "all"), ("auxiva", "auto"), ("feedback", "auto")],
)
def test_blocks_give_the_numbers_of_the_whole(tmp_path, monkeypatch, algorithm, microphone):
    soundfile.write(tmp_path / "in.wav", mixture(), RATE)

    def separate_and_apply(folder):
        result = bssworkbench.separate(tmp_path / "in.wav", algorithm=algorithm, microphone=microphone)
        result.save(folder / "separated", without=True)
        recording = Recording.parse({"files": [tmp_path / "in.wav"], "start": 1})
        apply_to_files(folder / "separated/demixer.npz", recording, folder / "applied", False, True)
        return {path.relative_to(folder): path for path in folder.glob("*/*")}

    whole = separate_and_apply(tmp_path / "whole")
    treat_all_as_long(monkeypatch)
    os.utime(tmp_path / "in.wav", (0, 0))  # so that it is read again
    blocks = separate_and_apply(tmp_path / "blocks")
    assert storage._maps
    assert whole.keys() == blocks.keys()
    for name, path in whole.items():
        if name.suffix == ".wav":
            np.testing.assert_allclose(read_audio(blocks[name])[0], read_audio(path)[0], atol=1e-6)
        elif name.suffix == ".rttm":
            assert blocks[name].read_text() == path.read_text()


def test_the_stages_and_the_references_are_the_same_in_blocks(tmp_path, monkeypatch):
    x, names = mixture(), ["early.wav", "late.wav", "references.wav"]
    x[2 * RATE : 2 * RATE + 2_000, 1] = 0
    for name, signal in zip(names, (x[:, 0], x[RATE // 2 :, 1], voices()), strict=True):
        soundfile.write(tmp_path / name, signal, RATE)
    files = [tmp_path / name for name in names]
    recording = Recording.parse({"files": files[:2], "references": files[2:]})
    stages = Preprocessing.parse({"filters": {"highpass": 50}})
    whole = load_recording(recording, stages)
    treat_all_as_long(monkeypatch)
    blocks = load_recording(recording, stages)
    assert blocks.notes == whole.notes
    assert any("aligned" in note for note in whole.notes)
    np.testing.assert_allclose(blocks.x, whole.x, atol=1e-6)
    np.testing.assert_array_equal(blocks.references, whole.references)


def test_applying_asks_for_no_memory_that_grows_with_the_length(monkeypatch):
    saved = bssworkbench.separate(mixture(), RATE, algorithm="fastica").demixer
    monkeypatch.setattr(limits, "_SMALL_BYTES", 0)
    monkeypatch.setattr(limits, "free_memory", lambda: 0)
    assert saved.apply(mixture(), RATE).shape == mixture().shape
