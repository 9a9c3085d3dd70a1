"""Writes constraints.txt, the versions that ./run and the Windows installer install.

    python -m distribution.constraints             follow pyproject.toml, and keep the other versions
    python -m distribution.constraints --upgrade   move to the newest versions that it allows

Further arguments go to `uv pip compile`, as in `--upgrade-package av`.
"""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONSTRAINTS = ROOT / "constraints.txt"
PYTHONS = ("3.11", "3.12", "3.13")
PLATFORMS = ("x86_64-manylinux_2_36", "x86_64-pc-windows-msvc", "aarch64-apple-darwin", "x86_64-apple-darwin")
OLDEST_MACOS = "14.0"


def uv_pip(*arguments: str | Path) -> None:
    """Run `uv pip` on this project. If it fails it has said why, and the program ends."""
    command = [sys.executable, "-m", "uv", "--quiet", "pip", *arguments]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    if subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL).returncode:
        sys.exit(f"failed: uv pip {' '.join(map(str, arguments))}")


def renew(options: list[str]) -> None:
    uv_pip(
        "compile", "pyproject.toml", "--all-extras", "--universal", f"--python-version={PYTHONS[0]}",
        "--no-annotate", "--custom-compile-command=python -m distribution.constraints",
        "--output-file", CONSTRAINTS, *options,
    )  # fmt: skip
    # Users have no compiler, so every version needs a wheel on every system.
    for python, platform in product(PYTHONS, PLATFORMS):
        uv_pip(
            "compile", "pyproject.toml", "--constraints", CONSTRAINTS, "--only-binary=:all:",
            f"--python-version={python}", f"--python-platform={platform}",
        )  # fmt: skip


if __name__ == "__main__":
    renew(sys.argv[1:])
