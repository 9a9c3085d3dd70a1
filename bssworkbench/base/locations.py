"""Where the bundled presets, resources and manual are, and the order of files."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).resolve().parent.parent


def bundled(folder: Literal["presets", "resources", "docs"]) -> Path:
    """A bundled folder: inside the package when installed from a wheel, beside it in a checkout."""
    installed = _PACKAGE / folder
    return installed if installed.is_dir() else _PACKAGE.parent / folder


def resource_text(name: str) -> str:
    return (bundled("resources") / name).read_text("utf-8")


def by_name(paths: Iterable[Path]) -> list[Path]:
    """mic2 comes before mic10. The order in which files were clicked or dropped is an accident."""

    def natural(path: Path) -> list[str]:
        parts = re.split(r"(\d+)", path.name.casefold())
        return [part.zfill(12) if part.isdecimal() else part for part in parts]

    return sorted(paths, key=natural)
