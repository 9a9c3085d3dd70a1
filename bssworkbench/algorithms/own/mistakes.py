"""Errors in a user's code, reported with their line and their likely cause."""

import dis
import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import PurePath
from types import CodeType
from typing import Any

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError

# By a phrase in Python's or numpy's own message.
_HINTS = {
    "name 'np' is not": "add the line: import numpy as np",
    "name 'bssworkbench' is not": "add the line: import bssworkbench",
    "read-only": "x is the mixture, and may not be changed in place; write x = x - ..., not x -= ...",
    "U+00A0": "that is a no-break space, as pasted from a slide; retype the line's spaces",
    "U+201": "that is a curly quote or a dash, as pasted from a slide; retype it",
    "U+2212": "retype the minus sign",
    "null bytes": "save the file as UTF-8",
}


class CodeError(InputError):
    """A mistake at a `line` of a user's code. `filename` is that of its code objects."""

    def __init__(self, cause: str, filename: str, line: int | None) -> None:
        # A plug-in is compiled as "NAME (version ...)". A notebook's cell has no name that its user knows.
        file = PurePath(filename.partition(" (version ")[0]).name
        in_cell = file.startswith("<") or file.removesuffix(".py").isdecimal()
        place = ", ".join(filter(None, ["" if in_cell else file, f"line {line}" if line else ""]))
        text = linecache.getline(filename, line or 0).strip() if in_cell else ""
        super().__init__(f"{place}{f' ({text:.80})' if text else ''}: {cause}" if place else cause)
        self.cause, self.filename, self.line = cause, filename, line


def located(error: BaseException, filename: str, cause: str = "") -> CodeError:
    """An exception from running the code in a file, placed at the last line of that file that it passed."""
    if isinstance(error, CodeError):
        return error
    frames = traceback.walk_tb(error.__traceback__)
    lines: list[Any] = [line for frame, line in frames if frame.f_code.co_filename == filename]
    message = str(error).strip()
    if isinstance(error, SyntaxError) and error.filename == filename:
        lines, message = [error.lineno], error.msg
    if isinstance(error, SystemExit):
        cause = "the code calls exit(); put what only a script should do under if __name__ == '__main__'"
    elif not cause:
        hints = [hint for phrase, hint in _HINTS.items() if phrase in message]
        named = message if isinstance(error, InputError) else f"{type(error).__name__}: {message:.300}"
        cause = "; ".join([named, *hints[:1]])
    return CodeError(cause, filename, lines[-1] if lines else None)


@contextmanager
def reported(filename: str) -> Iterator[None]:
    """Raise what goes wrong in the block as a `CodeError`."""
    try:
        yield
    except (CodeError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise located(error, filename) from error


@lru_cache(maxsize=256)
def _jumps_to_itself(code: CodeType) -> bool:
    """As `while True: pass` does, without ever starting a line."""
    return any("JUMP" in step.opname and step.argval == step.offset for step in dis.get_instructions(code))


@contextmanager
def interruptible(filename: str, most_lines: float = float("inf")) -> Iterator[None]:
    """Let an endless loop in a file's code be cancelled, and stop it after `most_lines`."""
    count = 0

    def at_line(frame: Any, _event: str, _argument: Any) -> Any:
        nonlocal count
        count += 1
        check_cancelled()
        if count > most_lines:
            raise CodeError("this loop does not seem to end", filename, frame.f_lineno)
        return at_line

    def at_call(frame: Any, _event: str, _argument: Any) -> Any:
        if frame.f_code.co_filename != filename:
            return None
        frame.f_trace_opcodes = _jumps_to_itself(frame.f_code)
        return at_line

    debugger = sys.gettrace()
    if debugger is None:
        sys.settrace(at_call)
    try:
        yield
    finally:
        sys.settrace(debugger)
