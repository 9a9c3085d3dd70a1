"""Installs the clone, at the tested versions, into the environment that runs this: set_up.py app|test.

./run and run.cmd call it before every launch, so it returns at once if nothing has changed.
"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def set_up(purpose: str, environment: Path) -> int:
    # A stamp records what was installed, and where: the install points into this folder, which may be moved.
    wanted = bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()
    stamp = environment / f"installed-{purpose}"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return 0
    print(f"Setting up in {environment}. The first time takes a few minutes.", file=sys.stderr)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    project = ["--constraint", "constraints.txt", "--editable", ".[test]" if purpose == "test" else "."]
    status = subprocess.run([*pip, *project], cwd=ROOT, stdout=sys.stderr).returncode
    if status == 0:
        for done in (stamp, environment / "installed-app"):
            done.write_bytes(wanted)
    return status


if __name__ == "__main__":
    sys.exit(set_up(sys.argv[1], ROOT / ".venv"))
