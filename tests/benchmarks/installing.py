"""Installs the project as users do, and does its main job: python -m pytest tests/benchmarks/installing.py

BSSWORKBENCH_PYTHONS lists the interpreters to try, separated as in PATH. It needs a package index.
"""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
PYTHONS = os.environ.get("BSSWORKBENCH_PYTHONS", sys.executable).split(os.pathsep)
SCRIPTS = "Scripts" if os.name == "nt" else "bin"
UV = [sys.executable, "-m", "uv", "--quiet"]

pytestmark = [pytest.mark.timeout(1_800), pytest.mark.parametrize("python", PYTHONS)]


def call(*command, cwd):
    return subprocess.run(
        list(map(str, command)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def do_the_main_job(environment, *arguments):
    job = Path(__file__).with_name("main_job.py")
    call(environment / SCRIPTS / "python", "-I", job, *arguments, cwd=environment)


def minimums(python, cwd):
    """Each dependency at exactly its declared minimum. Not all of those have wheels for a later Python."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    if call(python, "--version", cwd=cwd).split()[1].rpartition(".")[0] != project["requires-python"][2:]:
        return ["--resolution=lowest-direct"]
    wanted = map(Requirement, project["dependencies"])
    return [f"{each.name}=={s.version}" for each in wanted for s in each.specifier if s.operator == ">="]


@pytest.mark.parametrize("versions", ["lowest", "newest"])
def test_the_declared_versions_work(python, versions, tmp_path):
    call(*UV, "venv", "--python", python, "env", cwd=tmp_path)
    chosen = minimums(python, tmp_path) if versions == "lowest" else ["--upgrade"]
    install = [*UV, "pip", "install", "--python", "env", "--only-binary=:all:"]
    call(*UV, "build", "--wheel", "--out-dir", "dist", ROOT, cwd=tmp_path)
    call(*install, *tmp_path.glob("dist/*.whl"), *chosen, cwd=tmp_path)
    do_the_main_job(tmp_path / "env")


def test_a_git_url_works(python, tmp_path):
    """As the README says for Linux and macOS. It installs the last commit."""
    places = {"PIPX_HOME": tmp_path, "PIPX_BIN_DIR": tmp_path / "bin", "PIPX_MAN_DIR": tmp_path / "man"}
    pipx = [*UV, "tool", "run", "pipx", "install", "--python", python, f"git+{ROOT.as_uri()}"]
    subprocess.run(pipx, env=os.environ | {name: str(path) for name, path in places.items()}, check=True)
    assert "auxiva" in call(tmp_path / "bin" / "bssworkbench", "list", "algorithms", cwd=tmp_path)
    do_the_main_job(tmp_path / "venvs" / "bssworkbench")


def test_a_wheel_built_from_the_sdist_runs_every_preset(python, tmp_path):
    call(*UV, "build", "--out-dir", "dist", ROOT, cwd=tmp_path)
    call(*UV, "venv", "--python", python, "env", cwd=tmp_path)
    tested = ["--constraints", ROOT / "constraints.txt"]
    call(*UV, "pip", "install", "--python", "env", *tested, *tmp_path.glob("dist/*.whl"), cwd=tmp_path)
    do_the_main_job(tmp_path / "env", "--every-preset")
