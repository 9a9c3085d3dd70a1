"""Writing files so that a failure never leaves half of one, nor destroys the one before."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bssworkbench.base.errors import WorkbenchError

_ABANDONED_SECONDS = 3_600  # a scratch file that is not written to for so long has lost its process


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report an OSError in the block as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        raise WorkbenchError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def standing_in(scratch: Path, target: Path) -> Iterator[None]:
    """Make `scratch` with the permissions of `target`, and flush it to disk once the block has written it."""
    scratch.parent.mkdir(parents=True, exist_ok=True)
    scratch.touch()
    with suppress(OSError):  # there may be no earlier file, and not every file system has permissions
        shutil.copymode(target, scratch)  # a private file stays private
    yield
    with scratch.open("r+b") as written:
        os.fsync(written.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that becomes `path` if the block succeeds."""
    target = path.resolve()
    scratch = target.with_name(f".part-{secrets.token_hex(4)}{path.suffix}")
    try:
        with writing(path):
            remove_abandoned_scratch(target.parent)
            if target.exists() and not os.access(target, os.W_OK):
                raise PermissionError("it is read-only")
            with standing_in(scratch, target):
                yield scratch
            scratch.replace(target)
    finally:
        with suppress(OSError):
            scratch.unlink()


def remove_abandoned_scratch(folder: Path) -> None:
    """Remove what `replacing` left in `folder` when a process was killed."""
    with suppress(OSError):  # another process may be doing the same
        for scratch in folder.glob(f".part-{'[0-9a-f]' * 8}*"):
            if scratch.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                scratch.unlink()


def write_text(path: Path, text: str) -> None:
    """Save as UTF-8: all of it, or nothing."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
