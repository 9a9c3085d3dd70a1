"""A key under which to cache what was read from a file, so that an edited file is read again."""

from pathlib import Path
from typing import NamedTuple

from bssworkbench.base.errors import InputError, MissingFileError


class FileVersion(NamedTuple):
    path: Path
    modified: int
    size: int


def version(path: Path) -> FileVersion:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise MissingFileError(path) from None
    except (OSError, ValueError) as error:
        if getattr(error, "winerror", None) == 123:  # ERROR_INVALID_NAME: a wildcard that matched nothing
            raise MissingFileError(path) from None
        raise InputError(f"{path}: cannot be read ({error})") from None
    return FileVersion(path, status.st_mtime_ns, status.st_size)
