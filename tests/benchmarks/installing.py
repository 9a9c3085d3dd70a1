"""Installs the committed tree as users do: python -m pytest tests/benchmarks/installing.py

BSSWORKBENCH_PYTHONS lists the interpreters to try, separated as in PATH. It needs a package index.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PYTHONS = os.environ.get("BSSWORKBENCH_PYTHONS", sys.executable).split(os.pathsep)
USE = """
import sys
from PySide6.QtWidgets import QApplication
import bssworkbench
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.gui.app import open_window
assert bssworkbench.__file__.startswith(sys.prefix)
app = QApplication([])
window = open_window()
window.commands["run"].trigger()
def look():
    snapshot = window.session.snapshot
    if window.workspace.banner.isVisible() or (snapshot and snapshot.run.position > 16000):
        app.exit(window.workspace.banner.isVisible())
window.session.ticked.connect(look)
assert app.exec() == 0, window.workspace.banner.label.text()
window.shut_down()
for name in preset_paths() if "all" in sys.argv else ():
    assert bssworkbench.run(name).sources.any(), name
"""


def call(*command, cwd):
    subprocess.run([str(part) for part in command], cwd=cwd, check=True)


@pytest.mark.timeout(1_800)
@pytest.mark.parametrize("python", PYTHONS)
def test_a_wheel_through_the_sdist_and_a_git_url_both_work(python, tmp_path):
    call(python, "-m", "venv", "env", cwd=tmp_path)
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    pip = [scripts / "python", "-m", "pip", "--quiet"]
    call("git", "clone", "--quiet", ROOT, "clone", cwd=tmp_path)
    call(*pip, "install", "build", cwd=tmp_path)
    call(scripts / "python", "-m", "build", "--quiet", "--outdir", "dist", "clone", cwd=tmp_path)
    for source, presets in ((next(tmp_path.glob("dist/*.whl")), "all"), (f"git+{ROOT.as_uri()}", "one")):
        call(*pip, "install", source, cwd=tmp_path)
        call(scripts / "python", "-c", USE, presets, cwd=tmp_path)
        call(scripts / "bssworkbench", "run", "lessons/06-ica-in-a-room", "-o", presets, cwd=tmp_path)
        call(
            scripts / "bssworkbench",
            "separate",
            f"{presets}/mixture.wav",
            "-o",
            f"{presets}-out",
            cwd=tmp_path,
        )
        assert (tmp_path / f"{presets}-out" / "source-2.wav").exists()
        call(*pip, "uninstall", "--yes", "bssworkbench", cwd=tmp_path)
