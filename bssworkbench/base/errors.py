"""The errors that every interface shows as one message, without a traceback."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self


class WorkbenchError(Exception):
    """A failure whose message names the cause, in words fit for the user.

    Examples
    --------
    >>> import bssworkbench
    >>> try:
    ...     bssworkbench.load_demixer("absent.npz")
    ... except bssworkbench.WorkbenchError as error:
    ...     print(error)
    absent.npz: no such file
    """

    def within(self, place: object) -> Self:
        """The same error, with the file or the algorithm that it concerns before its message."""
        self.args = (f"{place}: {self}",)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # By default, unpickling passes the message to __init__, where a subclass expects other arguments.
        return type(self).__new__, (type(self), *self.args), vars(self)


class InputError(WorkbenchError, ValueError):
    """A file, array or setting that cannot be used. It is also a `ValueError`.

    Examples
    --------
    >>> import bssworkbench
    >>> try:
    ...     bssworkbench.parse_experiment("format = 999")
    ... except bssworkbench.InputError as error:
    ...     print("newer" in str(error))
    True
    """


class MissingFileError(InputError):
    """A file that is not where it was said to be. The window offers to locate it."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path}: no such file")
        self.path = path


class MissingSettingError(InputError):
    """A file that leaves one of a recording's settings open, such as its sample rate. The window asks."""

    def __init__(self, message: str, key: str, choices: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.key, self.choices = key, choices  # with no choices, it is a number


class MonoError(InputError):
    """A recording with only one distinct channel. The window opens it for dereverberation."""


class TruncatedFileError(InputError):
    """An audio file that ends before its header says, or that stops decoding."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path}: the file is truncated or damaged; copy it again, or repair it in an audio editor"
        )


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name: it suggests the nearest one, or else lists them all."""
    names = list(known)
    nearest = [each for each in names if each.endswith(f"/{name}")]
    nearest = nearest or difflib.get_close_matches(name.lower(), names, n=1)
    listing = f"choose from {', '.join(names)}" if names else "there are none"
    hint = f"did you mean '{nearest[0]}'?" if nearest else listing
    return InputError(f"unknown {what} '{name}'; {hint}")


def require_known_format(version: int, newest: int) -> None:
    if version > newest:
        raise InputError(
            f"format {version} is from a newer BSS Workbench; this one reads up to format {newest}"
        )
