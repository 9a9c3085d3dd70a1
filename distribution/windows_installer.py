"""Builds dist/bssworkbench-VERSION-setup.exe, on Linux: python -m distribution.windows_installer

It holds conda-forge's Python for Windows, the Windows wheels of constraints.txt and this working tree.
Building it needs micromamba and NSIS, and runs no Windows program.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from PIL import Image
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from distribution.constraints import CONSTRAINTS, ROOT, uv_pip

PYTHON = "3.12"
COMMAND = '@"%~dp0python\\python.exe" -I -m bssworkbench %*\r\n'


def add_python(files: Path, scratch: Path) -> None:
    """The interpreter and its standard library, with the licences of all that they are built from."""
    whole, python = scratch / "conda", files / "python"
    create = ["micromamba", "create", "--quiet", "--yes", "--prefix", whole, "--platform=win-64"]
    subprocess.run([*create, "--override-channels", "--channel=conda-forge", f"python={PYTHON}"], check=True)
    unused = shutil.ignore_patterns(
        "test", "idlelib", "tkinter", "turtledemo", "_test*", "_tkinter*", "*.pyc"
    )
    for name in ("DLLs", "Lib"):
        shutil.copytree(whole / name, python / name, ignore=unused)
    for path in (*whole.glob("*.exe"), *whole.glob("*.dll")):
        shutil.copy(path, python)
    # Windows looks for a module's libraries beside it; conda would put Library/bin on PATH instead.
    for path in (whole / "Library" / "bin").glob("*.dll"):
        if not (python / path.name).exists() and not path.name.startswith(("tcl", "tk")):
            shutil.copy(path, python / "DLLs")
    for record in (whole / "conda-meta").glob("*.json"):
        package = json.loads(record.read_bytes())
        licences = Path(package["extracted_package_dir"]) / "info" / "licenses"
        if licences.is_dir():
            shutil.copytree(licences, files / "licences" / package["name"])


def add_workbench(files: Path) -> None:
    packages = files / "python" / "Lib" / "site-packages"
    uv_pip(
        "install", ROOT, "--constraints", CONSTRAINTS, "--target", packages, "--link-mode=copy",
        "--python-platform=x86_64-pc-windows-msvc", f"--python-version={PYTHON}",
        "--reinstall-package=bssworkbench",
    )  # fmt: skip
    # These two name paths of the machine that builds.
    shutil.rmtree(packages / "bin")
    next(packages.glob("bssworkbench-*.dist-info/direct_url.json")).unlink()
    (files / "bssworkbench.cmd").write_text(COMMAND, newline="")
    shutil.copy(ROOT / "LICENSE", files / "licences" / "bssworkbench.txt")


def write_icon(path: Path) -> None:
    image = QImage(256, 256, QImage.Format.Format_RGBA8888)
    image.fill(0)
    with QPainter(image) as painter:
        QSvgRenderer(str(ROOT / "resources" / "icons" / "app.svg")).render(painter)
    Image.frombytes("RGBA", (256, 256), bytes(image.constBits())).save(path)


def removals(files: Path) -> Iterator[str]:
    """NSIS commands that delete these files and their bytecode. RMDir leaves a folder that is not empty."""
    for path in sorted(files.rglob("*"), reverse=True):  # what a folder holds comes before the folder
        installed = PureWindowsPath("$INSTDIR", str(path.relative_to(files)).replace("$", "$$"))
        if path.is_file():
            yield f'Delete "{installed}"'
            continue
        if any(path.glob("*.py")):
            yield f'Delete "{installed}\\__pycache__\\*.pyc"'
            yield f'RMDir "{installed}\\__pycache__"'
        yield f'RMDir "{installed}"'


def pack(files: Path, version: str, output: Path) -> None:
    """Compress the folder into an installer. Its list of removals is written beside the folder."""
    script = files.with_name("removals.nsh")
    script.write_text("\n".join(removals(files)), encoding="utf-8")
    size = sum(path.stat().st_size for path in files.rglob("*")) // 1024
    defined = {"VERSION": version, "OUTPUT": output, "FILES": files, "SIZE": size, "REMOVALS": script}
    options = [f"-D{name}={value}" for name, value in defined.items()]
    subprocess.run(
        ["makensis", "-V2", "-WX", *options, Path(__file__).with_name("installer.nsi")], check=True
    )


def build() -> Path:
    if missing := [tool for tool in ("micromamba", "makensis") if not shutil.which(tool)]:
        sys.exit(f"{' and '.join(missing)} must be installed first; see docs/installing.md")
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    output = ROOT / "dist" / f"bssworkbench-{version}-setup.exe"
    output.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        files = Path(scratch) / "files"
        add_python(files, Path(scratch))
        add_workbench(files)
        write_icon(files / "app.ico")
        pack(files, version, output)
    return output


if __name__ == "__main__":
    print(build())
