"""Channels in a text table, as spreadsheets, loggers, MATLAB, R and pandas write one."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import require_memory
from bssworkbench.base.spreadsheets import as_text, as_typed
from bssworkbench.io.columns import RATE_NAME, Columns, is_marker
from bssworkbench.io.data_file import DataFile, check_channel_count

Row = list[str]

_DELIMITERS = ("\t", ";", ",", "|", " ")  # the last stands for any run of white space
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d+|\.)?|[.,]\d+)([eEdD][+-]?\d+)?")
# What is meant as a number, even if it cannot be read as one. Dates are not.
_NUMERIC = re.compile(
    r"(?!\d\d?\.\d\d?\.\d{4})[(+$€£-]{0,2}[.,]?\d[\d.,'’ ]*([ed][+-]?\d+)?[)%€-]?|[+-]?(nan|inf)", re.I
)
_DECIMAL = re.compile(r"^(?![+-]?[1-9]\d{0,2}[.,]\d{3}$).*[.,]", re.M)  # a mark that cannot be for thousands
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?)?")  # up to any time zone
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")
_WORD = re.compile(r"""(?:"([^"]*)"|'([^']*)'(?!\S)|(\S+(?: [(\[]\S*[)\]])?))""")  # "Fp1 (uV)" is one
_WITH_UNIT = re.compile(r"(.*\S) ?[(\[（]([^()\[\]]{1,16})[)\]）]")
_QUANTITY = re.compile(r"[+-]?[\d.,]*\d ?([^\W\d]{1,3}|[,;|].*)")  # "1.2 mV", or "1.2;left" among spaces
_UNIT = re.compile(r"[(\[].*[)\]]|[fpnuµμmk]?(V|T|A|s|g|Pa|Hz|m|N)(/\S+)?|sec(onds)?|volts?|%|°C|a\.u\.|-|")
_MISSING = re.compile(r"|#?n/?a|null|none|\?", re.I)
_SPLIT_DECIMALS = re.compile(r"([+-]?(0|[1-9]\d*),\d+(,|$))+")  # "-0,25,3,07", which is -0.25 and 3.07
_RATE = re.compile(
    rf"\b(?:{RATE_NAME})\b\W{{0,3}}(?:(?P<before>[kmg]?)hz)?\W{{0,8}}"
    r"(?P<number>\d+(?:[.,'’ ]\d{3}\b)*(?:[.,]\d+)?(?:e\+?\d+)?)[^\w\n]*"
    r"(?:(?P<after>[kmg])(?:hz|sa?/s|sps)?\b|(?P<period>[mµμun]?s(?:ec(?:onds?)?)?\b(?!/)))?",
    re.I,
)
_PREFIXES = {"": 1, "k": 1e3, "K": 1e3, "m": 1e-3, "M": 1e6, "G": 1e9}
_COMMENT = ("#", "%", "//")
_SAMPLED_ROWS = 25
_CHUNK_CELLS = 2**16


def _split(line: str, delimiter: str) -> Row:
    if delimiter == " ":
        plain = not any(mark in line for mark in "\"'([")
        return line.split() if plain else ["".join(word) for word in _WORD.findall(line)]
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


@dataclass(frozen=True, eq=False)
class _Grid:
    """A table with one row for each sample, whichever way round its file has it."""

    delimiter: str
    lines: Sequence[str]  # of the file, without the blank ones
    numbers: Sequence[int]  # of those lines
    turned: Sequence[Sequence[str]] = ()  # the rows, if the file has a line for each channel
    titles: Sequence[str] = ()  # the other lines of such a file

    def __len__(self) -> int:
        return len(self.turned or self.lines)

    def row(self, index: int) -> Row:
        return list(self.turned[index]) if self.turned else _split(self.lines[index], self.delimiter)

    def is_comment(self, index: int) -> bool:
        return (
            not self.turned
            and self.lines[index].lstrip().startswith(_COMMENT)
            and not (
                self.lines[index].lstrip()[1:2].isupper()  # #N/A and #REF! are cells
            )
        )

    def column_place(self, column: int) -> str:
        return f"line {self.numbers[column]}" if self.turned else f"column {column + 1}"

    def place(self, row: int, column: int | None = None) -> str:
        """Where a row or a cell is in the file, for messages."""
        parts = [f"column {row + 1}" if self.turned else f"line {self.numbers[row]}"]
        parts += [] if column is None else [self.column_place(column)]
        return ", ".join(reversed(parts) if self.turned else parts)


@dataclass(frozen=True, eq=False)
class TableLayout:
    suffix: str
    grid: _Grid
    body: Sequence[int]  # the rows that are samples
    channels: list[int]  # the columns that are channels
    time: int | None
    time_heading: str | None  # None if the table has no headings
    decimal: str

    def write_channels(self, path: Path, x: np.ndarray) -> None:
        def rows() -> Iterator[Row]:
            samples, body = iter(x), set(self.body)
            for index in range(len(self.grid)):
                row = _kept(self.grid.row(index))
                for column, cell in (
                    zip(self.channels, self._cells(next(samples)), strict=True) if index in body else ()
                ):
                    row[column] = cell
                yield row

        self._write(path, rows(), [_kept(_split(line, self.grid.delimiter)) for line in self.grid.titles])

    def write_signals(self, path: Path, signals: DataFile) -> None:
        timed = [] if self.time is None else [self.time]
        rows: Iterable[Row] = (
            _kept([self.grid.row(index)[column] for column in timed]) + self._cells(sample)
            for index, sample in zip(self.body, signals.x, strict=True)
        )
        if self.time_heading is not None:
            headings = map(_heading, signals.names, signals.units)
            rows = chain([_kept([self.time_heading] * len(timed) + list(headings))], rows)
        self._write(path, rows, [])

    def _cells(self, sample: np.ndarray) -> Row:
        check_cancelled()
        return [f"{value:.12g}".replace(".", self.decimal) for value in sample.tolist()]

    def _write(self, path: Path, rows: Iterable[Row], titles: list[Row]) -> None:
        lines = chain(titles, zip(*rows, strict=True) if self.grid.turned else rows)
        # Excel needs a byte-order mark to read µ, but other programs stumble on one.
        words = chain(self.grid.titles, self.grid.lines, *self.grid.turned[: self.body[0]])
        with path.open(
            "w", encoding="utf-8" if all(map(str.isascii, words)) else "utf-8-sig", newline=""
        ) as file:
            csv.writer(file, delimiter=self.grid.delimiter, lineterminator="\n").writerows(lines)


def _kept(row: Row) -> Row:
    """Cells that are copied to another file, where none may act as a formula."""
    return [cell if _NUMBER.fullmatch(cell.strip()) else as_text(cell) for cell in row]


def _heading(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def read_table(path: Path) -> DataFile:
    """Titles, headings, units, comments, blank lines and columns of text are told from the numbers."""
    require_memory(12 * path.stat().st_size, "reading it")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text; save it as CSV UTF-8") from None
    if "\0" in text:
        raise InputError("it holds binary data, or is not UTF-8 text; save it as CSV UTF-8, EDF or MAT")
    try:
        return _parse(_grid(text), path.suffix.lower())
    except csv.Error as error:
        raise InputError(f"not a table ({error})") from None


def _spread(count: int) -> list[int]:
    """Some indices from first to last."""
    return sorted(set(np.linspace(0, count - 1, _SAMPLED_ROWS).astype(int).tolist())) if count else []


def _grid(text: str) -> _Grid:
    text = text.replace("−", "-").replace("\xa0", " ").replace("\u202f", " ").replace("\u200b", "")
    filled = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip(' \t;,|"\x1a')}
    lines, numbers = list(filled.values()), list(filled)
    sample = [lines[index] for index in _spread(len(lines))]

    def share_of_numbers(delimiter: str) -> float:
        rows = [_split(line[:4_000], delimiter) for line in sample]
        cells = [cell.strip() for row in rows if len(row) > 1 for cell in row if cell.strip()]
        found = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
        return round(found / (len(cells) + sum(len(row) == 1 for row in rows) or 1), 1)

    delimiter = max(_DELIMITERS, key=share_of_numbers)
    if not share_of_numbers(delimiter):
        raise InputError("it has no table of numbers with a column for each of two or more channels")
    width = max(sum(bool(cell) for cell in _split(line, delimiter)) for line in sample)
    if width <= len(lines):
        return _Grid(delimiter, lines, numbers)
    require_memory(80 * width * len(lines), "reading it")
    rows = [_split(line, delimiter) for line in lines]
    wide = [k for k, row in enumerate(rows) if 2 * sum(map(bool, row)) > width]
    # A line of a few numbers between the others is no title: it is noted as left out.
    wide = [k for k in range(wide[0], len(rows)) if k in wide or _is_sample(rows[k], range(len(rows[k])))]
    check_channel_count(len(wide) - 1)
    turned = [row for row in zip_longest(*(rows[k] for k in wide), fillvalue="") if any(row)]
    titles = [line for k, line in enumerate(lines) if k not in wide]
    return _Grid(delimiter, (), [numbers[k] for k in wide], turned, titles)


def _is_sample(row: Row, numeric: Sequence[int]) -> bool:
    """Whether it is meant as a row of numbers, even if one of them is missing or mistyped."""
    cells = [row[k].strip() for k in numeric if k < len(row)]
    count = sum(bool(_NUMERIC.fullmatch(cell)) for cell in cells)
    return 2 * count > len(numeric) or (count > 0 and count + cells.count("") == len(numeric) == 2)


def _has_gaps(row: Row) -> bool:
    """Whether it is a sample that lacks most of its numbers, as the first of a recording may."""
    present = [cell.strip() for cell in row if not _MISSING.fullmatch(cell.strip())]
    return len(present) < len(row) and all(map(_NUMBER.fullmatch, present))


def _refuse_split_decimals(grid: _Grid, body: Sequence[int]) -> None:
    """With commas both between cells and for decimals, each number would be read as two channels."""
    lines = [] if grid.turned else [grid.lines[body[index]].strip() for index in _spread(len(body))]
    if lines and all(map(_SPLIT_DECIMALS.fullmatch, lines)):
        above = grid.row(body[0] - 1) if body[0] else []
        half_headed = len(above) > 1 and 2 * len(above) == len(grid.row(body[0]))
        # No whole number is written as -0, or as 07 beside one that is not padded.
        if half_headed or any(re.search(r"-0,|,0\d", line) for line in lines):
            raise InputError("its commas seem to mark decimals as well as cells; save it with decimal points")


def _numbers_the_columns(row: Row, numeric: Sequence[int]) -> bool:
    """Whether it reads 0, 1, 2, ... or 1, 2, 3, ..., as the headings of unnamed columns do."""
    cells = [row[k].strip() for k in numeric if k < len(row) and _NUMBER.fullmatch(row[k].strip())]
    return len(cells) > 1 and any(cells == [str(k + first) for k in range(len(cells))] for first in (0, 1))


def _parse(grid: _Grid, suffix: str) -> DataFile:
    rows = [index for index in range(len(grid)) if not grid.is_comment(index)]
    sample = [grid.row(rows[index]) for index in _spread(len(rows))]
    sample = [row for row in sample if any(_NUMERIC.fullmatch(cell.strip()) for cell in row)]
    cells = [[cell.strip() for cell in column] for column in zip_longest(*sample, fillvalue="")]
    numeric = [k for k, column in enumerate(cells) if _mostly(_is_measurement, column)]
    first = next((k for k, index in enumerate(rows) if _is_sample(grid.row(index), numeric)), None)
    if first is None:
        raise InputError("it has no table of numbers with a column for each of two or more channels")
    check_channel_count(len(numeric) - 1)
    if first and _has_gaps(grid.row(rows[first - 1])):
        first -= 1  # so that it is refused, and not taken for the headings
    last = next(k for k in reversed(range(len(rows))) if _is_sample(grid.row(rows[k]), numeric))
    body = rows[first + (first < last and _numbers_the_columns(grid.row(rows[first]), numeric)) : last + 1]
    _refuse_split_decimals(grid, body)
    width = int(np.median([len(grid.row(body[index])) for index in _spread(len(body))]))
    names, units, has_headings = _headings(grid, body[0], numeric, max(width, numeric[-1] + 1))

    read = [k for k in numeric if not is_marker(names[k])]
    values, decimal = _values(grid, body, read, len(names))
    for k in range(min(len(cells), len(names))):
        if k not in numeric and (times := _seconds(grid, body, k)) is not None:
            values, read = np.column_stack([values, times]), [*read, k]
            names[k], units[k] = "time", "s"
    columns = Columns.of(
        values, [names[k] for k in read], [units[k] for k in read], lambda row: grid.place(body[row])
    )
    time = None if columns.time is None else read[columns.time]
    heading = ("" if time is None else _heading(names[time], units[time])) if has_headings else None
    layout = TableLayout(suffix, grid, body, [read[k] for k in columns.channels], time, heading, decimal)
    others = [k for k in range(min(len(cells), len(names))) if k not in read and any(cells[k])]
    rate = _stated_rate(grid.titles if grid.turned else grid.lines[: min(body[0], 1_000)], decimal)
    data = columns.data(values, layout, rate, [names[k] or grid.column_place(k) for k in others])
    if last + 1 < len(rows):
        note = f"The table ends before {grid.place(rows[last + 1])}, which is not a row of numbers."
        data = replace(data, notes=(*data.notes, note))
    return data


def _is_measurement(cell: str) -> bool:
    """A column of these is a channel. If they cannot be read, that is an error and not a column to skip."""
    return bool(_NUMERIC.fullmatch(cell) or _QUANTITY.fullmatch(cell))


def _mostly(test: Callable[[str], object], cells: Sequence[str]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def _headings(grid: _Grid, first: int, numeric: list[int], width: int) -> tuple[Row, Row, bool]:
    """Each column's name and unit, from the rows above the numbers, and whether there are any."""
    found = []
    for index in range(max(first - 4, 0), first):
        row = grid.row(index)
        if grid.is_comment(index):  # as numpy writes its header
            row = _split(grid.lines[index].lstrip("#%/ "), grid.delimiter) or [""]
        row = [as_typed(re.sub(r"^'(.*)'$", r"\1", cell.strip())) for cell in row]
        if len(row) == width - 1 == numeric[-1]:  # R has no heading for the rows' names
            row = ["", *row]
        row += [""] * (width - len(row))
        if not any(row[width + 1 :]) and 2 * sum(bool(row[k]) for k in numeric) > len(numeric):
            found.append(row[:width])
    if not found:
        return [""] * width, [""] * width, False
    if len(found) > 1 and _mostly(_UNIT.fullmatch, [found[-1][k] for k in numeric]):
        return (
            [_name_and_unit(cell)[0] for cell in found[-2]],
            [unit.strip("()[]-") for unit in found[-1]],
            True,
        )
    parts = list(map(_name_and_unit, found[-1]))
    return [name for name, _ in parts], [unit for _, unit in parts], True


def _name_and_unit(heading: str) -> tuple[str, str]:
    return (match[1], match[2]) if (match := _WITH_UNIT.fullmatch(heading[:200])) else (heading, "")


def _values(grid: _Grid, body: Sequence[int], columns: list[int], width: int) -> tuple[np.ndarray, str]:
    """The (rows, columns) numbers, and their decimal mark."""
    values, marks, certain = np.empty((len(body), len(columns))), "", False
    size = _CHUNK_CELLS // max(len(columns), 1)
    for start in range(0, len(body) if columns else 0, size):
        check_cancelled()
        indices, cells = body[start : start + size], []
        for index in indices:
            row = grid.row(index)
            if len(row) <= columns[-1] or any(cell.strip() for cell in row[width:]):
                count = f"{len(row)} cell{'s' * (len(row) != 1)}"
                raise InputError(f"{grid.place(index)} has {count}, and most others have {width}")
            cells += [row[k].strip() for k in columns]

        def refuse(k: int, problem: str, indices: Sequence[int] = indices, cells: Row = cells) -> InputError:
            place = grid.place(indices[k // len(columns)], columns[k % len(columns)])
            return InputError(f"{place}: {cells[k]!r:.40} {problem}" if cells[k] else f"{place} is empty")

        text = "\n".join(cells)
        marks += "".join(sorted((mark for mark in ".," if mark in text and mark not in marks), key=text.find))
        certain = certain or bool(_DECIMAL.search(text))
        if len(marks) > 1:
            k = next(k for k, cell in enumerate(cells) if marks[1] in cell)
            raise refuse(k, "mixes points and commas; use one decimal mark, and no thousands separator")
        try:
            numbers = np.array(text.replace(",", ".").lower().replace("d", "e").split("\n"), float)
        except ValueError:
            k = next(k for k, cell in enumerate(cells) if not _NUMBER.fullmatch(cell))
            raise refuse(k, "is not a plain number") from None
        values[start : start + size] = numbers.reshape(len(indices), -1)
    if marks and not certain and _may_mark_thousands(marks, grid, body, columns):
        index, column = next((i, k) for i in body for k in columns if marks in grid.row(i)[k])
        place, cell = grid.place(index, column), grid.row(index)[column]
        raise InputError(
            f"{place}: the mark in {cell!r:.40} could be for decimals or thousands; "
            "save it with commas between cells, decimal points and no thousands separator"
        )
    return values, marks or "."


def _may_mark_thousands(mark: str, grid: _Grid, body: Sequence[int], columns: list[int]) -> bool:
    """For a table in which three digits follow every mark."""
    if (mark == ",") != (grid.delimiter == ";"):  # semicolons go with decimal commas, the others with points
        return True
    marked = np.array([[mark in row[k] for k in columns] for row in map(grid.row, body)])
    return grid.delimiter != "," and bool((marked != marked[0]).any())  # as with 999 above 1.000


def _seconds(grid: _Grid, body: Sequence[int], column: int) -> np.ndarray | None:
    """A column of ISO dates or of clock times, in seconds from the first. None for other text."""

    def cells(indices: Iterable[int]) -> Row:
        return ["".join(grid.row(index)[column : column + 1]).strip("' ") for index in indices]

    (first,) = cells(body[:1])
    if _ISO_DATE.match(first):
        with suppress(ValueError):
            stamps = [match[0] if (match := _ISO_DATE.match(cell)) else "NaT" for cell in cells(body)]
            dates = np.array(stamps, "datetime64[ns]")
            return (dates - dates[0]) / np.timedelta64(1, "s")
    if not _CLOCK.search(first):
        return None
    clocks = [match.groups("0") if (match := _CLOCK.search(cell)) else ("nan",) * 3 for cell in cells(body)]
    seconds = np.char.replace(clocks, ",", ".").astype(float) @ [3_600, 60, 1]
    return np.unwrap(seconds, period=86_400)  # past midnight


def _stated_rate(titles: Sequence[str], decimal: str) -> float:
    """From a line such as "Sample rate: 250 Hz". 0 if there is none, or if it can be read in two ways."""
    match = _RATE.search("\n".join(line[:1_000] for line in titles))
    if not match or match["period"] or not _NUMBER.fullmatch(number := match["number"]):
        return 0.0
    if not _DECIMAL.match(number) and ("," in number or ("." in number and decimal == ",")):
        return 0.0
    return float(number.replace(",", ".")) * _PREFIXES.get(match["after"] or match["before"] or "", 0)
