"""A mixing matrix as text: from a spreadsheet, MATLAB or numpy, and back.

A comma may separate cells or mark decimals, and a semicolon may separate cells or rows. Every reading is
tried, and the one that gives a square matrix of numbers is taken.
"""

import csv
import math
import re
from itertools import zip_longest
from pathlib import Path

from bssworkbench.base.errors import InputError, MissingFileError
from bssworkbench.mixing.base import Rows, require_square

MAX_CHARACTERS = 65_536

Table = list[list[str]]

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_COMMENT = re.compile(r"(^|(?<=[;\]\[]))[ \t]*%.*|(^|(?<= ))#(?![A-Z]).*", re.MULTILINE)
_COMMON_FACTOR = re.compile(r"^ *(1\.0+e[+-]\d+) *\* *$", re.MULTILINE)  # how MATLAB displays small entries
_CODE = re.compile(r"[\w\s.=(>]*(\[.*\])(?:, *\w+=[\w.]+|[\s);])*", re.DOTALL)
_TRANSPOSED = re.compile(r"\]\)?(\.?'|\.T)")


def read_matrix(path: Path) -> Rows:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return parse_matrix(file.read(MAX_CHARACTERS + 1))
    except FileNotFoundError:
        raise MissingFileError(path) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: not UTF-8 text; save it as CSV UTF-8, or copy and paste the cells"
        ) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_matrix(text: str) -> Rows:
    """The square matrix in `text`. Headings, row labels, blank rows and blank columns are passed over."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"too long for a mixing matrix (over {MAX_CHARACTERS:,} characters)")
    text = "\n".join(text.lstrip("\ufeff").replace("−", "-").replace("\xa0", " ").splitlines())
    if _TRANSPOSED.search(text):
        raise InputError("the transpose is not worked out here; copy the matrix as it is displayed")
    factor = float(match[1]) if (match := _COMMON_FACTOR.search(text)) else 1.0
    tables = [_trimmed(table) for table in _readings(_COMMON_FACTOR.sub("", _COMMENT.sub("", text)))]
    matrices, problems = set(), []
    for table in sorted(tables, key=_likeness, reverse=True):
        try:
            matrices.add(_numbers(table, factor))
        except InputError as problem:
            problems.append(problem)
    if len(matrices) > 1:
        raise InputError("the commas could part cells or mark decimals; use decimal points")
    if not matrices:
        raise problems[0]
    return matrices.pop()


def format_matrix(rows: Rows) -> str:
    """Text that pastes into a spreadsheet, or between MATLAB's brackets."""
    return "".join("\t".join(f"{value:.15g}" for value in row) + "\n" for row in rows)


def parse_number(text: str) -> float:
    """A typed number, with a decimal point or a decimal comma."""
    cleaned = text.strip().replace("−", "-")
    if not _NUMBER.fullmatch(cleaned):
        raise InputError(f"{text.strip()!r:.40} is not a number")
    if math.isinf(number := float(cleaned.replace(",", "."))):
        raise InputError(f"{cleaned!r:.40} is too large")
    return number


def _readings(text: str) -> list[Table]:
    if code := _CODE.fullmatch(text):
        inside = re.sub(r"\.\.\. *\n", " ", code[1][1:-1])
        # Where each row has its own brackets, a line break is only numpy wrapping a long row.
        nested = "[" in inside
        text = re.sub(r"\]\s*[,;]?", "\n", inside.replace("\n", " ")).replace("[", "") if nested else inside
    lines = text.splitlines()
    rows = text.replace(";", "\n").splitlines()
    delimited = [(lines, "\t"), (lines, ";"), (rows, ",")]
    return [
        *(list(csv.reader(parts, delimiter=mark, skipinitialspace=True)) for parts, mark in delimited),
        [row.split() for row in rows],
    ]


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _is_words(cell: str) -> bool:
    """A heading or a label, as opposed to a number that is mistyped or not finite."""
    return not re.match(r"[\[+-]*([.,]?\d|(nan|inf)\b)|#[A-Z]", cell, re.IGNORECASE)


def _trimmed(table: Table) -> Table:
    rows = [[cell.strip() for cell in row] for row in table]
    rows = [row for row in rows if any(row)]
    numeric = [index for index, row in enumerate(rows) if not all(map(_is_words, row))]
    if not numeric:
        return []
    rows = rows[numeric[0] : numeric[-1] + 1]
    if max(map(len, rows)) * len(rows) > MAX_CHARACTERS:
        return rows
    columns = [column for column in zip_longest(*rows, fillvalue="") if any(column)]
    if len(columns) > 2 and not columns[0][0] and _counts(columns[0][1:]):
        if _counts(tuple(column[0] for column in columns[1:])):  # numbered rows and columns, as from pandas
            columns = [column[1:] for column in columns[1:]]
    elif len(columns) > 2 and all(map(_is_words, columns[0])):
        columns = columns[1:]
    elif len(rows) == len(columns) + 1 and _counts(tuple(rows[0])):  # numbered columns only
        columns = [column[1:] for column in columns]
    return [list(row) for row in zip(*columns, strict=True)]


def _counts(cells: tuple[str, ...]) -> bool:
    """Whether they are 0, 1, 2, ... or 1, 2, 3, ..."""
    return any(cells == tuple(str(start + n) for n in range(len(cells))) for start in (0, 1))


def _likeness(table: Table) -> tuple[float, int]:
    """How much a reading looks like what was meant, to choose whose problem to report."""
    cells = [cell for row in table for cell in row]
    n_numbers = sum(map(_is_number, cells))
    several_columns = len(cells) > len(table)
    return several_columns * n_numbers / max(len(cells), 1), n_numbers


def _numbers(table: Table, factor: float) -> Rows:
    if not table:
        raise InputError("there are no numbers in it")
    for i, row in enumerate(table, 1):
        for j, cell in enumerate(row, 1):
            if not _is_number(cell):
                problem = f": {cell!r:.40} is not a number" if cell else " is empty"
                raise InputError(f"row {i}, column {j}{problem}")
    cells = [cell for row in table for cell in row]
    with_comma = [cell for cell in cells if "," in cell]
    if with_comma and any("." in cell for cell in cells):
        raise InputError(
            f"'{with_comma[0]}' has a comma, but other numbers have a point; use one decimal mark"
        )
    if with_comma and all(map(_THOUSANDS.fullmatch, with_comma)):
        raise InputError(
            f"the comma in '{with_comma[0]}' could mark decimals or thousands; use a decimal point"
        )
    return require_square(tuple(tuple(factor * parse_number(cell) for cell in row) for row in table))
