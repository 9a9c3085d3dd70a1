import os
import subprocess
import sys

import numpy as np
import pytest

from bssworkbench.base.errors import WorkbenchError
from bssworkbench.io import takes
from bssworkbench.io.audio import read_audio
from bssworkbench.io.takes import LongTake, TakeWriter, abandoned_takes, finish_take

X = np.random.default_rng(0).uniform(-1, 1, (6_000, 3)).astype(np.float32)


def test_a_take_can_be_read_after_every_block_and_replaces_no_other(tmp_path):
    (tmp_path / "take-1.wav").write_text("an earlier one")
    take = TakeWriter(tmp_path, "take", 8_000)
    for end in (2_000, 4_000, 6_000):
        take.write(X[end - 2_000 : end])
        x, rate = read_audio(take.path)
        np.testing.assert_allclose(x, X[:end], atol=1e-7)
    assert rate == 8_000
    assert abandoned_takes(tmp_path) == []  # its process is running
    assert take.finish() == tmp_path / "take-2.wav"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["take-1.wav", "take-2.wav"]


def test_samples_beyond_full_scale_do_not_wrap_round(tmp_path):
    take = TakeWriter(tmp_path, "take", 8_000)
    take.write(np.sign(X) * np.float32(1.02))
    np.testing.assert_allclose(read_audio(take.finish())[0], np.sign(X), atol=1e-7)


def test_a_take_of_nothing_leaves_no_file(tmp_path):
    take = TakeWriter(tmp_path, "take", 8_000)
    take.write(X[:0])
    assert (take.finish(), list(tmp_path.iterdir())) == (None, [])


def test_a_full_disk_keeps_what_was_written(tmp_path):
    resource = pytest.importorskip("resource")
    take, limits = TakeWriter(tmp_path, "take", 8_000), resource.getrlimit(resource.RLIMIT_FSIZE)
    take.write(X)
    resource.setrlimit(resource.RLIMIT_FSIZE, (X.nbytes + 1_001, limits[1]))
    try:
        with pytest.raises(WorkbenchError, match="cannot write"):
            take.write(X)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    take.write(X)
    np.testing.assert_allclose(read_audio(take.finish())[0], X, atol=1e-7)


def test_only_leftovers_that_hold_something_are_offered(tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    contents = {
        f"take.unfinished-{ended.pid}-empty.wav": b"",
        f"take.unfinished-{ended.pid}-damaged.wav": b"\0" * 999,
        f"voice.unfinished-{os.getpid()}-reused.wav": b"\0" * 999,
        "mine.unfinished-mix.wav": b"",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    empty, damaged, before_this_process, foreign = (tmp_path / name for name in contents)
    os.utime(before_this_process, (1e9, 1e9))
    (tmp_path / f"take.unfinished-{ended.pid}-folder.wav").mkdir()
    assert abandoned_takes(tmp_path) == [damaged, before_this_process]
    assert foreign.exists() and not empty.exists()
    assert finish_take(before_this_process).name == "voice-1.wav"
    assert abandoned_takes(tmp_path / "missing") == []


def test_a_long_take_goes_on_in_parts_with_no_sample_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(takes, "_PART_BYTES", X[:2_000].nbytes)
    take = LongTake(tmp_path, "live", 8_000)
    for block in np.split(X, [0, 700, 5_000]):
        take.write(block)
    parts = take.finish()
    assert parts == sorted(tmp_path.iterdir()) and len(parts) == 3 and take.seconds == 0.75
    np.testing.assert_allclose(np.concatenate([read_audio(part)[0] for part in parts]), X, atol=1e-7)


def test_a_long_take_that_cannot_be_written_says_why(tmp_path):
    (tmp_path / "folder").write_text("in the way")
    take = LongTake(tmp_path / "folder", "live", 8_000)
    take.write(X)
    assert take.finish() == [] and "cannot write" in take.failure
