import numpy as np
import pytest

from bssworkbench.base.errors import InputError
from bssworkbench.io.audio import read_audio
from bssworkbench.io.voices import VOICES, voice_path


def test_every_voice_is_different_speech_at_16_khz():
    openings = []
    for name in VOICES:
        x, rate = read_audio(voice_path(name))
        assert (rate, x.shape[1]) == (16_000, 1)
        assert len(x) >= (9 if name in ("librivox", "cards") else 30) * rate
        openings.append(x[: 9 * rate, 0])
    assert np.abs(np.corrcoef(openings) - np.eye(len(VOICES))).max() < 0.1


def test_the_voices_are_small_and_credited():
    folder = voice_path("english").parent
    assert sum(file.stat().st_size for file in folder.glob("*.flac")) < 8e6
    credits = (folder / "README.md").read_text(encoding="utf-8")
    assert all(f"`{name.split('-')[0]}`" in credits for name in VOICES)


def test_a_misspelt_voice_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'french'"):
        voice_path("frensh")
