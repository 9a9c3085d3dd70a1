import re
import shutil

import numpy as np
import pytest
import soundfile

from bssworkbench.cli import main
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.io.voices import voice_path

PRESET = "der-2001/fig-27"


def reproduce(*arguments):
    with pytest.raises(SystemExit) as ending:
        main(["reproduce", *map(str, arguments)])
    return ending.value.code


def test_it_prints_each_claim_and_replaces_a_report_only_when_told(tmp_path, capsys):
    report = tmp_path / "report.html"
    (tmp_path / "source-1.wav").write_text("kept")
    assert reproduce(PRESET, "-o", tmp_path) == 0
    assert "2 of 2 claims hold." in capsys.readouterr().out
    assert "<audio" in report.read_text(encoding="utf-8")
    report.write_text("mine")
    assert reproduce(PRESET, "-o", tmp_path) == 1
    assert "report.html" in capsys.readouterr().err
    assert report.read_text() == "mine"
    assert reproduce(PRESET, "-o", tmp_path, "--overwrite") == 0
    assert report.stat().st_size > 10_000
    assert (tmp_path / "source-1.wav").read_text() == "kept"


def test_gaussian_voices_miss_and_fail_the_command(tmp_path, capsys):
    for seed in range(2):
        soundfile.write(tmp_path / f"{seed}.wav", np.random.default_rng(seed).normal(0, 0.1, 135_000), 16_000)
    assert reproduce(PRESET, "--voices", tmp_path) == 1
    assert "Missed: 2." in capsys.readouterr().out


def test_a_file_that_is_not_audio_is_named_and_nothing_is_written(tmp_path, capsys):
    for name in ("a.wav", "b.wav"):
        (tmp_path / name).write_text("not audio")
    assert reproduce(PRESET, "--voices", tmp_path, "-o", tmp_path / "out") == 1
    assert "a.wav" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_misspelt_preset_gets_a_suggestion(capsys):
    assert reproduce("der-2001/fig27") == 1
    assert f"did you mean '{PRESET}'" in capsys.readouterr().err


def test_a_control_that_holds_fails_the_command(tmp_path, capsys):
    text = preset_paths()[PRESET].read_text(encoding="utf-8")
    harmless = text[: text.index("[[claim_controls]]")] + '[[claim_controls]]\nlabel = "Gaussian sources"\n'
    (tmp_path / "mine.toml").write_text(harmless, encoding="utf-8")
    assert reproduce(tmp_path / "mine.toml", "-o", tmp_path) == 1
    assert "2 of 2 claims hold. 0 of 2 controls miss" in capsys.readouterr().out


def test_a_survey_counts_the_draws_that_hold_and_does_not_fail_the_command(tmp_path, capsys):
    for name in ("english", "italian"):
        shutil.copy(voice_path(name), tmp_path)
    for seed in range(2):
        soundfile.write(tmp_path / f"{seed}.wav", np.random.default_rng(seed).normal(0, 0.1, 135_000), 16_000)
    assert reproduce(PRESET, "--survey", tmp_path, "--draws", 99) == 0
    held = re.findall(r"(\d+) of 12", capsys.readouterr().out)
    # Four files give 12 ordered pairs: two of speech, which hold, and two of noise alone, which cannot.
    assert len(held) == 2 and all(2 <= int(count) <= 10 for count in held)
