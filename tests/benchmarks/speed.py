"""Times every algorithm and every user-facing action, beside the fastest peer where there is one.

env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python -m tests.benchmarks.speed DATA [PART...]

DATA is a folder with speech/*.flac and rooms/*.npz. The `window` part needs a display.
"""

import argparse
import subprocess
import sys
from importlib import import_module
from pathlib import Path

PARTS = ("instantaneous", "convolutive", "spectral", "actions", "window")


def line(row):
    if row.baseline:
        figure, target = f"{row.baseline / row.seconds:,.1f}× {row.against}", f"{row.target or 0:g}×"
    else:
        figure, target = "", f"{row.target or 0:g} s"
    verdict = "" if row.target is None else target + ("" if row.met else ", **short**")
    return f"| {row.work} | {row.seconds:.3g} | {figure} | {verdict} | {row.quality} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    arguments = parser.parse_args()
    if len(arguments.parts) != 1:
        # A process each, so that no part inherits another's threads or memory.
        for part in arguments.parts or PARTS:
            subprocess.run([sys.executable, "-m", __spec__.name, arguments.data, part], check=True)
        return
    print(
        f"\n### {arguments.parts[0]}\n\n| Work | Seconds | Ratio | Target | Quality |\n|---|---|---|---|---|"
    )
    for row in import_module(f"tests.benchmarks.speed_{arguments.parts[0]}").rows(arguments.data):
        print(line(row), flush=True)


if __name__ == "__main__":
    main()
