"""Turning any exception into the one line that a failed command prints."""

import platform
import shlex
import tempfile
import textwrap
import traceback

from bssworkbench.base.errors import WorkbenchError


def explain(error: Exception, arguments: list[str]) -> str:
    """An error that nobody foresaw also leaves a file with its traceback, for a bug report."""
    if isinstance(error, WorkbenchError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory; use a shorter stretch, fewer channels or a lower sample rate"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    summary = textwrap.shorten(f"unexpected {type(error).__name__}: {error}", 300, placeholder=" ...")
    try:
        with tempfile.NamedTemporaryFile(prefix="bssworkbench-error-", suffix=".txt", delete=False) as file:
            file.write(_details(error, arguments).encode(errors="backslashreplace"))
    except OSError as reason:
        return f"{summary}; the details could not be saved ({reason.strerror})"
    return f"{summary}; the details are in {file.name}"


def _details(error: Exception, arguments: list[str]) -> str:
    from importlib import metadata

    packages = sorted({f"{package.name} {package.version}" for package in metadata.distributions()})
    return "\n".join(
        [
            shlex.join(["bssworkbench", *arguments]),
            f"Python {platform.python_version()} on {platform.platform()}\n",
            "".join(traceback.format_exception(error)),
            *packages,
        ]
    )
