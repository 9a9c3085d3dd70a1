import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import bssworkbench
from bssworkbench.algorithms.registry import ALGORITHMS
from bssworkbench.export.folder import MANIFEST
from bssworkbench.io.audio import read_audio
from tests.algorithms.dereverberation.rooms import reverberant, sdr
from tests.io.signals import RATE, mixture, voices
from tests.test_api import EXPERIMENT

SEPARATE = "separate a.wav -o out --algorithm fastica"
WILD = "step_size=0.9 limit_gain=false normalise=false"

EXPORTED = ["demixer.mat", "demixer.npz", "source-1.wav", "source-2.wav"]
EXPORTED += ["who-speaks-when.rttm", "who-speaks-when.txt"]


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir() if path.name != MANIFEST)


def test_help_and_lists_import_nothing_heavy():
    script = (
        "import sys\nfrom bssworkbench.cli import main\n"
        "for line in ('--help', 'separate --help', 'list algorithms', 'list presets'):\n"
        "    try: main(line.split())\n    except SystemExit as end: assert not end.code\n"
        "assert not {'numpy', 'bssworkbench.base.settings', 'PySide6'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_lists_have_one_a_line_with_the_name_first(command):
    assert [line.split()[0] for line in command("list algorithms").out.splitlines()] == list(ALGORITHMS)
    assert "\nder-2001/fig-14 " in command("list presets").out
    assert command("list voices").code == 2


def test_the_window_is_the_default(command, monkeypatch):
    targets = []
    app = SimpleNamespace(launch=lambda target, _: targets.append(target) or 3)
    monkeypatch.setitem(sys.modules, "bssworkbench.gui.app", app)
    assert (command("").code, command("gui a.wav").code, targets) == (3, 3, [None, "a.wav"])


def test_separate_gives_what_python_gives_and_apply_repeats_it(command):
    done = command(SEPARATE, "--set", "iterations=40")
    assert (done.code, done.err) == (0, "")
    assert "Channel 2 is a duplicate of channel 1" in done.out
    expected = bssworkbench.separate(*read_audio("a.wav"), "fastica", iterations=40).sources
    assert json.loads(command("apply out/demixer.npz a.wav -o again --json").out)["channels"] == [1, 3]
    for folder in ("out", "again"):
        written = np.hstack([read_audio(f"{folder}/source-{k}.wav")[0] for k in (1, 2)])
        np.testing.assert_array_equal(written, expected)


def test_references_give_scores_and_a_missing_one_spoils_nothing(command):
    for k in (0, 1):
        soundfile.write(f"{k}.flac", np.r_[np.zeros(3_000), voices()[:, k]], RATE)
    report = json.loads(command(SEPARATE, "--references", "0.flac", "gone.wav", "1.flac", "--json").out)
    assert min(report["measures"]["sdr"]) > 20
    assert sorted(report["outputs"]) == [1, 2]
    assert any("gone.wav" in note for note in report["notes"])
    assert "SDR gain (dB)" in command(SEPARATE, "--overwrite", "--references=0.flac", "1.flac").out


def test_nothing_is_overwritten_without_consent(command):
    assert command(SEPARATE, "--without").code == 0
    refused = command(SEPARATE)
    assert (refused.code, "already holds" in refused.err) == (1, True)
    assert command(SEPARATE, "--overwrite", "--start", "1", "--end", "4", "--channels", "3,2").code == 0
    assert names("out") == EXPORTED
    assert len(read_audio("out/source-1.wav")[0]) == 3 * RATE
    assert "is an input" in command("separate out/source-1.wav out/source-2.wav -o out --overwrite").err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("separate gone.wav", "gone.wav: no such file"),
        ("separate e.toml", "e.toml: not audio"),
        ("separate a.wav --channels 1,2", "in effect mono"),
        ("separate a.wav --channels one", "--channels"),
        ("separate a.wav --sources 0", "sources"),
        ("separate a.wav --start nan", "start"),
        ("separate a.wav --algorithm fastika", "did you mean 'fastica'"),
        ("separate a.wav --algorithm auxiva --sources 3", "cannot find 3 sources"),
        ("separate a.wav --algorithm auxiva --set fft=4", "fft"),
        ("separate a.wav --set iterations", "KEY=VALUE"),
        ("apply a.wav a.wav", "a.wav: not a saved demixer"),
        ("run der-2001/fig14", "did you mean 'der-2001/fig-14'"),
        ("run a.wav", "a.wav is audio"),
        ("run e.toml --set stepsize=1", "did you mean 'step_size'"),
        ("run e.toml --set step_size=1 --set limit_gain=false", "diverged"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(command, line, cause):
    refused = command(line, "-o", "out")
    assert (refused.code, refused.out, refused.err.count("\n")) == (1, "", 1)
    assert cause in refused.err
    assert not Path("out").exists()


def test_run_prints_and_writes_what_python_computes(command):
    report = json.loads(command("run e.toml -o out --json").out)
    expected = bssworkbench.run("e.toml")
    assert [run["measures"] for run in report["runs"]] == [run["measures"] for run in expected.summaries]
    assert json.loads(Path("out/results.json").read_text())["runs"] == report["runs"]
    np.testing.assert_allclose(
        read_audio("out/run-2/source-1.wav")[0][:, 0], expected.runs[1].sources[:, 0], atol=1e-7
    )


def test_a_comparison_prints_its_table(command):
    done = command("run e.toml -o out --set display.comparison=true --set sweep.seeds=2")
    assert "Failures" in done.out
    assert names("out") == ["comparison.csv", "comparison.tex", "figures", "results.json"]


def test_names_are_text_and_never_paths(command):
    Path("e.toml").write_text(EXPERIMENT.replace('"a"', r'"../[/bold][red]\u001b[2J"'))
    done = command("run e.toml -o out")
    assert "../[/bold][red] [2J" in done.out
    assert names(".") == ["a.wav", "e.toml", "out"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress_and_ctrl_c_ends_cleanly(command):
    import pty

    screen, terminal = pty.openpty()
    line = "run e.toml -o out --set passes=10000 --set duration=30"
    with subprocess.Popen(
        [sys.executable, "-m", "bssworkbench", *line.split()],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        try:
            shown = b""
            while b"%" not in shown:
                shown += os.read(screen, 4_096)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
            assert b"Traceback" not in os.read(screen, 65_536)
        finally:
            process.kill()
            os.close(screen)
            os.close(terminal)
    assert not Path("out").exists()


def test_nothing_of_an_earlier_export_is_left_to_pass_for_the_new_one(command):
    assert command("run e.toml -o out").code == command(SEPARATE, "--overwrite").code == 0
    assert names("out") == EXPORTED
    assert command("apply out/demixer.npz a.wav -o out --overwrite").code == 0
    assert names("out") == EXPORTED
    shutil.copy("out/demixer.npz", "other.npz")
    Path("out/results.json").write_text("my own")
    assert command("apply other.npz a.wav -o out --overwrite").code == 0
    assert names("out") == ["results.json", *EXPORTED[2:]]
    assert "such as out/demixer.npz" in command("apply out a.wav -o again").err.replace(os.sep, "/")


def test_a_comparison_says_why_a_run_failed(command):
    Path("e.toml").write_text(EXPERIMENT.replace('score = "laplacian"', WILD.replace(" ", ", ")))
    compared = command("run e.toml --set display.comparison=true")
    assert compared.code == 0 and "b: natural-gradient diverged after" in compared.out


def test_divergence_is_a_failure_unless_a_claim_expects_it(command):
    wild = " ".join(f"--set {each}" for each in WILD.split())
    for bound, code in (("at_most = 0", 1), ("at_least = 1", 0)):
        Path("e.toml").write_text(EXPERIMENT + f"claims = [{{paper = '', measure = 'diverged', {bound}}}]")
        assert command(f"run e.toml {wild}").code == code


def test_wildcards_are_expanded_on_windows_where_no_shell_does_it(command, monkeypatch):
    monkeypatch.setattr("bssworkbench.cli.options.SHELL_EXPANDS_WILDCARDS", False)
    Path("take [1]").mkdir()
    for k in (1, 0):
        soundfile.write(f"take [1]/mic{k}.wav", mixture()[:, k], RATE)
        soundfile.write(f"true{k}.wav", voices()[:, k], RATE)
    done = command(
        "separate -o out --algorithm fastica --json", "take [1]/mic*.wav", "--references", "true?.wav"
    )
    assert min(json.loads(done.out)["measures"]["sdr"]) > 20
    assert (
        command("separate -o named --algorithm fastica", "take [1]/mic0.wav", "take [1]/mic1.wav").code == 0
    )
    np.testing.assert_array_equal(read_audio("out/source-1.wav")[0], read_audio("named/source-1.wav")[0])
    assert "none*.wav: no such file" in command("separate none*.wav -o none").err


def test_a_pipe_gets_utf_8_whatever_the_code_page():
    script = (
        "from bssworkbench import cli\ncli.app.command('say')(lambda: cli.say('≥≤μ') or cli.complain('≥≤μ'))"
    )
    ended = subprocess.run(
        [sys.executable, "-c", f"{script}\ncli.main(['say'])"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="utf-8",
    )
    assert (ended.stdout, ended.stderr) == ("≥≤μ\n", "bssworkbench: ≥≤μ\n")


@pytest.mark.parametrize("name", ["OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"])
def test_blas_is_held_to_one_thread_unless_the_user_says_otherwise(command, monkeypatch, name):
    monkeypatch.setenv(name, "3")
    assert command("--help").code == 0 and os.environ[name] == "3"
    monkeypatch.delenv(name)
    assert command("--help").code == 0 and os.environ[name] == "1"


@pytest.mark.skipif(sys.platform != "win32", reason="needs a Windows console")
def test_a_windows_console_shows_the_symbols_of_a_table(tmp_path):
    script = """
import ctypes, msvcrt, pathlib, sys
from bssworkbench.cli import terminal
terminal.set_encoding()
terminal.show_table(["μ"], [["≥ 1"], ["≤ 2"]])
screen, count = ctypes.create_unicode_buffer(1_000), ctypes.c_ulong()
console = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stdout.fileno()))
ctypes.windll.kernel32.ReadConsoleOutputCharacterW(console, screen, 999, 0, ctypes.byref(count))
pathlib.Path(sys.argv[1]).write_text(screen.value, "utf-8")
"""
    command = [sys.executable, "-c", script, tmp_path / "screen"]
    subprocess.run(command, creationflags=subprocess.CREATE_NEW_CONSOLE, check=True)
    shown = (tmp_path / "screen").read_text("utf-8")
    assert all(text in shown for text in ("μ", "≥ 1", "≤ 2")) and "\x1b" not in shown


def test_a_mono_file_is_dereverberated_and_its_demixer_applied_again(command):
    soundfile.write("hall.wav", reverberant(1), 16_000, "FLOAT")
    assert "WPE" in command("separate hall.wav -o first --dereverberate").out
    assert command("apply first/demixer.npz hall.wav -o again").code == 0
    first, again = (soundfile.read(f"{name}/source-1.wav", always_2d=True)[0] for name in ("first", "again"))
    assert sdr(first) > sdr(reverberant(1)) + 3
    np.testing.assert_allclose(again, first, atol=1e-6)
