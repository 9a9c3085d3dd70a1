"""Many recordings in one command."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from bssworkbench import api
from bssworkbench.io.audio import read_audio
from tests.io.signals import RATE, mixture

EACH = "separate --each talks -o out --algorithm fastica"


@pytest.fixture
def talks(command):
    Path("talks/day 2").mkdir(parents=True)
    for name, x in {"a.wav": mixture(), "c.flac": mixture()[::-1], "day 2/d.wav": mixture()[:, ::-1]}.items():
        soundfile.write(f"talks/{name}", x, RATE)
    for name in ("b.wav", "._a.wav", "notes.txt"):
        Path("talks", name).write_text("not audio")


@pytest.fixture
def separated(monkeypatch):
    """The names of the files that are separated from now on."""
    names, real = [], api.separation

    def spy(experiment, **options):
        names.append(experiment.files[0].name)
        return real(experiment, **options)

    monkeypatch.setattr(api, "separation", spy)
    return names


def test_it_goes_past_a_bad_file_and_gives_what_single_commands_give(command, talks):
    ended = command(EACH)
    assert ended.code == 1
    assert sorted(path.name for path in Path("out").iterdir()) == ["a", "c", "d"]
    assert "2 of 4: b.wav: error" in ended.out and "3 of 4 recordings are in out." in ended.out
    assert "not audio" in ended.out.partition("Outcome")[2]
    assert command("separate talks/c.flac -o single --algorithm fastica").code == 0
    for name in ("source-1.wav", "source-2.wav"):
        np.testing.assert_array_equal(read_audio(Path("out/c", name))[0], read_audio(Path("single", name))[0])


def test_it_resumes_after_ctrl_c(command, talks, separated, monkeypatch):
    Path("talks/b.wav").unlink()
    with monkeypatch.context() as patch:
        spy = api.separation

        def interrupted(experiment, **options):
            if experiment.files[0].name == "c.flac":
                raise KeyboardInterrupt
            return spy(experiment, **options)

        patch.setattr(api, "separation", interrupted)
        assert command(EACH).code == 130
    ended = command(EACH, "--json")
    assert (ended.code, separated) == (0, ["a.wav", "c.flac", "d.wav"])
    rows = json.loads(ended.out)["recordings"]
    assert [(row["resumed"], len(row["files"])) for row in rows] == [(True, 2), (False, 2), (False, 2)]


@pytest.mark.parametrize("change", ["sound", "settings", "record", "output"])
def test_results_that_are_not_this_commands_are_neither_trusted_nor_replaced(command, change):
    line = "separate --each a.wav -o out --algorithm fastica"
    command(line)
    if change == "sound":
        soundfile.write("a.wav", mixture()[::-1], RATE)
    elif change == "record":
        Path("out/a/separation.json").write_text("[1")
    elif change == "output":
        Path("out/a/source-2.wav").unlink()
    line += " --set iterations=3" * (change == "settings")
    before = Path("out/a/source-1.wav").read_bytes()
    ended = command(line)
    assert ended.code == 1 and "already holds" in ended.out
    assert Path("out/a/source-1.wav").read_bytes() == before
    assert command(line, "--overwrite").code == 0
    assert "done earlier" in command(line).out


def test_files_of_one_name_get_a_folder_each(command):
    for name in ("in/x/take.wav", "in/y/take.wav", "in/z/x/take.wav", "in/b.wav", "in/B.flac"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("a.wav", name)
    ended = command("separate --each in in/b.wav -o out --algorithm fastica --json")
    folders = {Path(row["folder"]).name.lower() for row in json.loads(ended.out)["recordings"]}
    assert ended.code == 0 and len(folders) == len(list(Path("out").iterdir())) == 5
    assert {"b-wav", "b-flac", "y-take"} < folders


@pytest.mark.parametrize("output", [".", "out"])
def test_its_own_results_are_never_taken_for_recordings(command, separated, output):
    command("separate a.wav -o . --algorithm fastica")
    separated.clear()
    for _ in range(2):
        assert command(f"separate --each . -o {output} --algorithm fastica").code == 0
    assert separated == ["a.wav"]


@pytest.mark.parametrize(
    ("more", "cause"), [("--set nonsense=1", "unknown key"), ("--references a.wav", "cannot go with --each")]
)
def test_a_bad_option_is_one_error(command, talks, more, cause):
    ended = command(f"{EACH} {more}")
    assert (ended.code, ended.out, len(ended.err.splitlines())) == (1, "", 1) and cause in ended.err
