import threading

import av
import numpy as np
import pytest

from bssworkbench.base.cancel import Cancelled, cancellable
from bssworkbench.base.errors import InputError
from bssworkbench.export.video import FRAME_RATE, write_video
from tests.export.lessons import RATE, lesson


def decoded(path):
    """Each picture, halved in size, with its time; and the sound, with the time of each sample."""
    with av.open(path) as video:
        pictures = [
            (frame.time, frame.to_ndarray(format="rgb24")[::2, ::2].copy()) for frame in video.decode(video=0)
        ]
    with av.open(path) as video:
        blocks = list(video.decode(audio=0))
    times = np.concatenate([block.time + np.arange(block.samples) / block.sample_rate for block in blocks])
    return pictures, times, np.concatenate([block.to_ndarray()[0] for block in blocks])


def test_sound_and_picture_agree_within_a_frame(tmp_path, monkeypatch):
    """The sources swap places: at once the sound goes from a low tone to a high one, and the squares move."""
    at = 1.23
    tones = [{"kind": "signal", "name": "sine", "frequency": hertz} for hertz in (200, 3_000)]
    experiment = lesson(
        sources=tones,
        mixing={"kind": "matrix", "values": [[1, 0], [0, 1]]},
        frozen=True,
        edits=[{"at": round(at * RATE), "set": {"mixing.values": [[0, 1], [1, 0]]}}],
    )
    shares = []
    monkeypatch.setattr("bssworkbench.export.video._DRAWING_SHARE", np.inf)  # however slow the machine is
    write_video(experiment, tmp_path / "swap.mp4", progress=shares.append)
    pictures, times, sound = decoded(tmp_path / "swap.mp4")
    assert shares == sorted(shares) and shares[-1] == 1 and len(pictures) == 3 * FRAME_RATE

    slopes = np.abs(np.diff(sound))
    heard = times[np.argmax((slopes > slopes[times[1:] > 1.5].max() / 2) & (times[1:] > 0.1))]
    assert abs(heard - at) < 0.002

    views = [picture[30:260].astype(int) for _, picture in pictures]
    seen = next(
        time for (time, _), view in zip(pictures, views, strict=True) if np.abs(view - views[0]).mean() > 5
    )
    assert abs(seen - heard) <= 1 / FRAME_RATE

    def playhead(picture):
        red, green, _ = picture[280:340].astype(int).transpose(2, 0, 1)
        return (red - green).min(axis=0).argmax()

    left, right = playhead(pictures[1][1]), playhead(pictures[49][1])
    for number, (time, picture) in enumerate(pictures[1:50], 1):
        assert time == pytest.approx(number / FRAME_RATE)
        assert abs(np.interp(playhead(picture), (left, right), (0.04, 1.96)) - time) < 0.01
    assert right - left > 500


def test_the_voices_are_credited_and_the_chosen_signal_is_heard(tmp_path):
    experiment = lesson(duration=0.5, mixing={"kind": "matrix", "values": [[1, 0], [0, 1]]}, frozen=True)
    sounds = []
    for hear in (0, 2):
        write_video(experiment, tmp_path / "a.mp4", hear=hear)
        sounds.append(decoded(tmp_path / "a.mp4")[2])
    assert abs(np.corrcoef(*sounds)[0, 1]) < 0.2 and all(0.1 < np.abs(each).max() < 1 for each in sounds)
    with av.open(tmp_path / "a.mp4") as video:
        assert "June Wallack" in video.metadata["copyright"] and video.metadata["title"] == "Two voices"


def test_cancelling_or_a_bad_choice_leaves_the_earlier_file(tmp_path):
    path, request = tmp_path / "a.mp4", threading.Event()
    path.write_text("earlier")
    with cancellable(request), pytest.raises(Cancelled):
        write_video(lesson(), path, progress=lambda share: share > 0.3 and request.set())
    with pytest.raises(InputError, match="hear: should be an output from 1 to 2"):
        write_video(lesson(), path, hear=3)
    with pytest.raises(InputError, match="run: should be from 1 to 1"):
        write_video(lesson(), path, run=2)
    with pytest.raises(InputError, match="is an input and would be lost"):
        write_video(lesson(sources=[{"kind": "file", "path": path}] * 2), path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"
