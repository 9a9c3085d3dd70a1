"""The built wheel, installed away from the checkout, takes a student from typing a rule to handing it in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from tests.algorithms.own.rules import EASI

HERE = Path(__file__).parent


def test_a_student_types_hears_changes_breaks_compares_and_reopens_a_rule(qapp, request, tmp_path):
    if shutil.which("pulseaudio"):
        request.getfixturevalue("loopback")
    (wheel,) = WheelBuilder(str(HERE.parents[1])).build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site"
    install = [
        "pip",
        "install",
        "--offline",
        "--no-deps",
        "--python",
        sys.executable,
        "--target",
        site,
        wheel,
    ]
    subprocess.run([sys.executable, "-m", "uv", "--quiet", "--no-cache", *install], check=True)
    manual = {page.name for page in (site / "bssworkbench" / "docs").glob("*.md")}
    assert manual == {page.name for page in (HERE.parents[1] / "docs").glob("*.md")}
    assert (site / "bssworkbench" / "docs" / "pictures" / "window.png").exists()
    for name in ("user.py", "own_rule_journey.py"):
        shutil.copy(HERE / name, tmp_path)
    (tmp_path / "easi.txt").write_text(EASI)
    journey = [sys.executable, "own_rule_journey.py", site, "easi.txt"]
    subprocess.run(journey, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
