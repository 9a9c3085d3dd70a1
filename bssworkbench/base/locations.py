"""Where the bundled presets and resources are."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).resolve().parent.parent


def bundled(folder: Literal["presets", "resources"]) -> Path:
    """A bundled folder: inside the package when installed from a wheel, beside it in a checkout."""
    installed = _PACKAGE / folder
    return installed if installed.is_dir() else _PACKAGE.parent / folder


def resource_text(name: str) -> str:
    return (bundled("resources") / name).read_text("utf-8")
