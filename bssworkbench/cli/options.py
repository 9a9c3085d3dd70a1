"""Arguments and options that several commands share."""

import glob
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bssworkbench.base.errors import InputError

SHELL_EXPANDS_WILDCARDS = os.name != "nt"

Files = Annotated[
    list[Path],
    Argument(metavar="FILE", help="One multichannel file of audio or data, or one file per microphone."),
]
Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write to.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; may be repeated.")
]
Channels = Annotated[str | None, Option(metavar="1,2", help="The channels to use, counted from 1.")]
Start = Annotated[float, Option(metavar="SECONDS", help="Where to begin.", show_default=False)]
End = Annotated[float | None, Option(metavar="SECONDS", help="Where to end.")]
SampleRate = Annotated[
    float | None, Option(metavar="HZ", help="The sample rate, for a data file that has none.")
]
Variable = Annotated[
    str | None, Option(metavar="NAME", help="The matrix to read, if a MAT file has several.")
]
Remove = Annotated[
    str | None, Option(metavar="1,3", help="For data: also write its channels without these components.")
]
Without = Annotated[bool, Option("--without", help="Also write the mixture without each source.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results.")]
Plugins = Annotated[
    list[Path] | None,
    Option(
        "--plugin",
        metavar="FILE.py",
        help="Run this file, or the code in a saved experiment, for its algorithms. May be repeated.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print the outcome as JSON.")]


def load_plugins(paths: list[Path] | None) -> list[str]:
    """Returns the names of their algorithms."""
    if not paths:
        return []
    from bssworkbench.experiment.own_code.plugins import load_plugins

    return load_plugins(paths)


def channel_numbers(text: str | None, option: str = "--channels") -> tuple[int, ...] | None:
    if text is None:
        return None
    try:
        return tuple(int(number) for number in text.replace(",", " ").split())
    except ValueError:
        raise InputError(f"{option}: should be numbers such as 1,2,4, not '{text}'") from None


def with_wildcards_expanded(arguments: list[str]) -> list[str]:
    """Expand * and ? in order of name, as a Unix shell has already. On Windows, [ is an ordinary letter."""
    if SHELL_EXPANDS_WILDCARDS:
        return arguments
    expanded = []
    for argument in arguments:
        found = glob.glob(argument.replace("[", "[[]")) if {"*", "?"} & set(argument) else []  # noqa: PTH207
        expanded += sorted(found, key=str.casefold) or [argument]
    return expanded


def with_references_spread(arguments: list[str]) -> list[str]:
    """Let `--references a b` mean two references. Typer would take b for one more microphone."""
    spread, listing = list[str](), False
    for argument in arguments:
        if argument.startswith("-"):
            listing = argument.partition("=")[0] == "--references"
        elif listing and spread[-1] != "--references":
            spread.append("--references")
        spread.append(argument)
    return spread
