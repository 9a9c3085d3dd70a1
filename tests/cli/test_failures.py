"""How the command line ends when something goes wrong that is not the user's input."""

import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from bssworkbench.cli import main


@pytest.fixture
def failing(monkeypatch, capsys, tmp_path):
    """Runs a command that raises the error, and gives its standard error."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def failing(error):
        def list_presets():
            raise error

        monkeypatch.setattr("bssworkbench.experiment.presets.list_presets", list_presets)
        with pytest.raises(SystemExit) as ended:
            main(["list", "presets"])
        out, err = capsys.readouterr()
        assert (ended.value.code, out, err.count("\n")) == (1, "", 1)
        return err

    return failing


@pytest.mark.parametrize(
    "error",
    [TypeError("one\ntwo μ " + "x" * 9_000), EOFError("Ran out of input"), OSError("cannot load library")],
    ids=lambda error: type(error).__name__,
)
def test_an_unexpected_error_is_one_line_and_a_file_with_the_details(failing, tmp_path, error):
    line = failing(error)
    [details] = tmp_path.iterdir()
    assert type(error).__name__ in line and line.endswith(f"{details}\n") and len(line) < 600
    text = details.read_text("utf-8")
    assert all(part in text for part in (str(error), "in list_presets", "list presets", "numpy"))


def test_the_line_is_printed_even_if_the_details_cannot_be_saved(failing, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    assert "KeyError: 'taps'" in failing(KeyError("taps"))


def test_a_system_error_is_blamed_only_on_the_file_that_it_names(failing):
    assert "standard output" not in failing(OSError(errno.EIO, "Input/output error"))
    assert failing(OSError(errno.EACCES, "Denied", "a.wav")) == "bssworkbench: a.wav: Denied\n"


@pytest.mark.skipif(not Path("/dev/full").exists() or os.name == "nt", reason="needs a device that is full")
@pytest.mark.parametrize("line", ["list algorithms", "list presets", "--help"])
def test_a_full_disk_behind_standard_output_is_named(line):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "bssworkbench", *line.split()]
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, ended.stderr) == (1, "bssworkbench: standard output: No space left on device\n")
