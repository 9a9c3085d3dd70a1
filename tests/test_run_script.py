"""The ./run script, in a copy of the tree where the programs that it calls only note how."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture
def tree(tmp_path):
    tree = tmp_path / "a folder"
    for name in (".venv/bin/python", "tools/apt-get", "tools/ldconfig", "tools/Xvfb"):
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text('#!/bin/sh\n(printf "%s|" "${0##*/}" "$@"; echo) >> "$LOG"\n')
        (tree / name).chmod(0o755)
    with (tree / ".venv/bin/python").open("a") as python:  # set_up.py is real, and calls this file for pip
        real = "import runpy, sys; sys.executable = sys.argv.pop(1); sys.argv.pop(0)"
        real += "; runpy.run_path(sys.argv[0], run_name='__main__')"
        python.write(f'case $1 in *set_up.py) exec "{sys.executable}" -c "{real}" "$0" "$@";; esac\n')
        python.write('[ "$2" != pip ] || [ ! -e offline ]\n')
    for name in ("pyproject.toml", "constraints.txt"):
        (tree / name).write_text("one")
    shutil.copy(ROOT / "run", tree)
    shutil.copytree(ROOT / "distribution", tree / "distribution")
    return tree


def run(tree, *arguments):
    (tree / "log").write_text("")
    environment = {"PATH": f"{tree}/tools:/usr/bin:/bin", "LOG": str(tree / "log")}
    done = subprocess.run(
        [tree / "run", *arguments],
        env=environment,
        cwd="/",
        input="",
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout == ""
    return (tree / "log").read_text() + done.stderr


def test_it_installs_once_and_again_when_the_project_changes(tree):
    assert "--editable|.|" in run(tree)
    assert "pip|install" not in run(tree)
    assert "--editable|.[test]|" in run(tree, "test")
    assert "pip|install" not in run(tree, "test")
    (tree / "pyproject.toml").write_text("two")
    assert "--editable|.|" in run(tree)


def test_it_installs_the_tested_versions_and_again_when_they_change(tree):
    assert "--constraint|constraints.txt|" in run(tree)
    (tree / "constraints.txt").write_text("two")
    assert "--constraint|constraints.txt|" in run(tree)


def test_a_failed_install_stops_the_launch_and_is_tried_again(tree):
    (tree / "offline").touch()
    with pytest.raises(subprocess.CalledProcessError):
        run(tree)
    assert "-m|bssworkbench" not in (tree / "log").read_text()
    (tree / "offline").unlink()
    assert "--editable|.|" in run(tree)


def test_arguments_are_passed_on(tree):
    assert "-m|bssworkbench|gui|my take.wav|" in run(tree, "gui", "my take.wav")
    last = next(line for line in run(tree, "test", "-k", "a or b").splitlines() if "|pytest|" in line)
    assert last.endswith("-m|pytest|-k|a or b|")


def test_missing_libraries_are_installed_by_root_and_named_to_others(tree):
    log = run(tree)
    assert "libportaudio2" in log
    assert ("apt-get|install" in log) == (os.geteuid() == 0)
