"""Experiments as people save, type and mistype them."""

import csv
import io
import os
import re
from pathlib import Path

import numpy as np
import pytest

from bssworkbench.api import load_experiment, parse_experiment
from bssworkbench.base.errors import InputError, WorkbenchError
from bssworkbench.base.saving import replacing
from bssworkbench.evaluation.measures import measure
from bssworkbench.evaluation.table import Table
from bssworkbench.experiment.files import (
    FORMAT,
    experiment_text,
    save_experiment,
)
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.experiment.run.group import run_experiment
from bssworkbench.export.script import python_script
from bssworkbench.figures.model import Figure, Series
from bssworkbench.figures.render import as_csv, as_picture
from tests.experiment.examples import experiment

SAVED = Path(__file__).parent / "saved"
PLAIN = """format = 1
sources = [{kind = "voice", name = "french"}, {kind = "voice", name = "italian"}]
mixing = {kind = "matrix", values = [[1, 0.5], [0.5, 1]]}
[algorithm]
name = "natural-gradient"
"""
RECORDED = "format = 1\nrecording.files = ['a.wav']\nalgorithm = {name = 'jade'}\n"
CLAIM = "[[claims]]\npaper = 'x'\nmeasure = 'sir'\nat_least = 1\n"
EDIT = "[[edits]]\nat = 0\n"


@pytest.mark.parametrize("name", preset_paths())
def test_every_preset_survives_saving(name, tmp_path):
    save_experiment(load_experiment(name), tmp_path / "copy.toml")
    assert load_experiment(tmp_path / "copy.toml") == load_experiment(name)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_file_saved_in_each_format_opens_whole(version):
    spec = load_experiment(SAVED / f"format-{version}.toml")
    assert (spec.notes.shows, spec.display.views, len(spec.claims)) == ("Every kind of table.", ("sir",), 1)
    runs = run_experiment(spec).runs
    assert [run.config.label for run in runs][:2] == [
        "tanh, noise db -60, seed 3",
        "tanh, noise db -60, seed 4",
    ]
    assert (len(runs), runs[0].position, runs[0].settings.mixing.kind) == (8, 3 * 32_000, "delays")
    assert measure(runs[0], "source-kurtosis")[1] == pytest.approx(-1.5, abs=0.01)


def test_windows_line_ends_a_byte_order_mark_and_blank_rows_change_nothing(tmp_path):
    (tmp_path / "a.toml").write_bytes(
        ("\ufeff\n" + PLAIN.replace(" = ", "\t=\t")).replace("\n", "\r\n\r\n").encode()
    )
    assert load_experiment(tmp_path / "a.toml") == parse_experiment(PLAIN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "stepsize = 0.1", "algorithm: unknown key 'stepsize'; did you mean 'step_size'?"),
        (PLAIN + "step_size = 5", "step_size: should be less than or equal to 1, not 5"),
        (PLAIN + "step_size = 0,001", "line 6"),
        (PLAIN + "step_size = true", "step_size: cannot be true"),
        (PLAIN.replace("[0.5, 1]", "[0.5, 'x']"), "mixing.values.2.2: "),
        (PLAIN.replace("format = 1", "format = 1\nduration = 7200") + "passes = 1000", "2,000 hours"),
        (PLAIN + "step_size = nan", "step_size"),
        (PLAIN.replace("natural-", "natural "), "did you mean 'natural-gradient'?"),
        (PLAIN.replace("format = 1", "format = 3"), "from a newer BSS Workbench"),
        (PLAIN.replace("format = 1", ""), "should begin with format = 2"),
        (PLAIN.replace("[0.5, 1]", "[2, 1]"), "singular"),
        (PLAIN.replace("[0.5, 1]", "[0,5, 1]"), "row 2 has length 3"),
        (PLAIN + "[sweep]\nseeds = 1000\nkey = 'level'\nvalues = [1, 2, 3]", "more than the limit of 2000"),
        (PLAIN + "[sweep]\nkey = 'taps'\nvalues = [1]", "no algorithm here has the parameter 'taps'"),
        (PLAIN + "[display]\nviews = ['sri']", "did you mean 'sir'?"),
        (
            PLAIN + "[[runs]]\nlabel = 'a'\nset = {pases = 2}",
            "run 'a': unknown setting 'pases'; did you mean",
        ),
        (PLAIN + "[[edits]]\nat = 5\nset = {duration = 2}", "edit at 5: only mixing"),
        (RECORDED + "[[edits]]\nat = 50_000\nset = {seed = 2}", "edit at 50000: only mixing"),
        (PLAIN + "[[claims]]\npaper = 'x'\nmeasure = 'sir'\nat_least = 1\nruns = ['b']", "unknown run 'b'"),
        (PLAIN + CLAIM + "at_most = 0", "at_least (1) is greater than at_most (0)"),
        (PLAIN + CLAIM + "after = 5\nbefore = 2", "after (5) is greater than before (2)"),
        (PLAIN + CLAIM.replace("sir", "sdr") + "over_time = 'min'", "sdr is not a curve"),
        (PLAIN + CLAIM + "[display]\ncomparison = true", "a comparison keeps no signals"),
        (PLAIN + "[display]\ncontrols = ['algorithm.stepsize']", "did you mean 'algorithm.step_size'?"),
        (PLAIN + "[sweep]\nkey = 'sources.2.path'\nvalues = ['a.wav']", "sweep: cannot name a file"),
        (PLAIN + "[[runs]]\nlabel = 'a'\nset = {sweep.seeds = 2}", "cannot change 'sweep'"),
        (PLAIN + "[runs]\nlabel = 'a'", "runs: should be a list; write [[runs]]"),
        (PLAIN + EDIT + "set = {algorithm = 'jade'}", "edit at 0: jade is a batch algorithm, and cannot"),
        (
            PLAIN.replace("natural-gradient", "auxiva") + EDIT + "set = {noise = true}",
            "edit at 0: auxiva is a batch algorithm, and would have to start again",
        ),
        (
            PLAIN + "[sweep]\nkey = 'score'\nvalues = ['tanh']\n" + EDIT + "set = {}\nonly = 'score tanh'",
            "unknown run 'score tanh'",
        ),
        ("duration = 3\n" + RECORDED, "duration: is for sources that are mixed here"),
        (RECORDED + "[sweep]\nkey = 'noise_db'\nvalues = [-40, 0]", "noise: is for sources"),
        (RECORDED.replace("['a.wav']", "'a.wav'"), "recording.files: should be a list, in [brackets]"),
        (RECORDED.replace("'a.wav'", r'"C:\Users\a.wav"'), "write a Windows path with /"),
        (PLAIN.replace("format = 1", "format =\xa01"), "has a no-break space"),
        (PLAIN.replace('"french"', "“french”"), "has curly quotes"),
        ("```toml\n" + PLAIN, "column 1): '```toml'"),
        (RECORDED.replace("'jade'", "'auto', iterations = 3"), "iterations"),
    ],
)
def test_a_mistake_is_named(text, message, tmp_path):
    (tmp_path / "a.toml").write_text(text, "utf-8")
    with pytest.raises(InputError, match=rf"a\.toml: .*{re.escape(message)}"):
        load_experiment(tmp_path / "a.toml")


def test_a_folder_of_work_can_be_moved(tmp_path):
    files = [{"kind": "file", "path": tmp_path / "old" / "audio" / f"{k}.wav"} for k in "ab"]
    save_experiment(experiment(sources=files), tmp_path / "old" / "work.toml")
    (tmp_path / "old").rename(tmp_path / "new")
    assert (
        load_experiment(tmp_path / "new" / "work.toml").sources[1].path
        == tmp_path / "new" / "audio" / "b.wav"
    )


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(WorkbenchError, match="No space left"), replacing(tmp_path / "a") as scratch:
        scratch.write_text("ne")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


HOSTILE = "'''\\\"\"\"; raise SystemExit # {x} $\\frac$ \r\n\x00"


def test_text_stays_text_in_a_script():
    spec, names = experiment(title=HOSTILE, duration=0.2), {}
    exec(python_script(spec), names)
    assert names["experiment"] == spec == parse_experiment(experiment_text(spec))


def test_text_stays_text_in_a_spreadsheet_and_a_picture():
    figure = Figure("$\\frac$", series=(Series(np.array([-1.0]), np.array([np.nan]), "=1+1"),))
    assert list(csv.reader(io.StringIO(as_csv(figure))))[1] == ["'=1+1", "-1.0", ""]
    assert as_csv(Table("t", ("@a",), (("+b",),))).split() == ["'@a", "'+b"]
    assert b"$\\frac$" in as_picture(figure, "svg")


def test_what_could_not_be_opened_again_is_not_saved(tmp_path):
    path = tmp_path / "work.toml"
    save_experiment(experiment(), path)
    with pytest.raises(InputError, match="over the limit of 8 MB"):
        save_experiment(experiment(notes={"shows": "x" * 2**23}), path)
    assert load_experiment(path) == experiment()


def test_a_noise_level_alone_turns_the_noise_on():
    assert parse_experiment("noise_db = -10\n" + PLAIN).noise
    assert not parse_experiment("noise_db = -10\nnoise = false\n" + PLAIN).noise


def test_text_with_a_byte_order_mark_and_a_folder_as_a_string(tmp_path):
    assert parse_experiment("\ufeff" + RECORDED, str(tmp_path)).files == (tmp_path / "a.wav",)
    with pytest.raises(InputError, match="load_experiment reads a file"):
        parse_experiment(tmp_path / "a.toml")


@pytest.mark.skipif(os.name != "posix", reason="permission bits")
def test_saving_keeps_a_private_file_private_and_a_read_only_one_whole(tmp_path, monkeypatch):
    path = tmp_path / "work.toml"
    path.touch(0o600)
    save_experiment(experiment(), path)
    assert path.stat().st_mode & 0o777 == 0o600
    monkeypatch.setattr(os, "access", lambda *_: False)  # as for anyone but root
    with pytest.raises(WorkbenchError, match=r"work\.toml: it is read-only"):
        save_experiment(experiment("jade"), path)
    assert load_experiment(path) == experiment() and list(tmp_path.iterdir()) == [path]
