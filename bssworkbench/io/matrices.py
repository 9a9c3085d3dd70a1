"""Channels in numpy's NPY and MATLAB's MAT files. The longer side of a matrix is time."""

import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from bssworkbench.base.errors import InputError, MissingSettingError, unknown
from bssworkbench.base.limits import require_memory
from bssworkbench.io.arrays import read_arrays, write_arrays
from bssworkbench.io.columns import RATE_NAME, Columns, time_column
from bssworkbench.io.data_file import DataFile, check_channel_count

_LABELS = re.compile(r"((ch|chan|channel|electrode)_?)?(labels?|names?)|channels|electrodes", re.I)
_UNITS = re.compile(r"((ch|chan|channel)_?)?units?", re.I)
_TIMES = re.compile(r"t|times?(_\w+)?", re.I)
_DEEPEST = 4  # structs within structs


@dataclass(frozen=True, eq=False)
class NpyLayout:
    """Also that of an array that came from no file."""

    array: np.ndarray  # as it was saved
    channels: Sequence[int]
    time: int | None = None
    suffix: str = ".npy"

    def write_channels(self, path: Path, x: np.ndarray) -> None:
        _save_npy(path, self.with_channels(x))

    def write_signals(self, path: Path, signals: DataFile) -> None:
        _save_npy(path, self.with_signals(signals.x))

    def with_channels(self, x: np.ndarray) -> np.ndarray:
        """Integers become floating point, which does not round or wrap."""
        if fields := self.array.dtype.names:
            changed = {fields[k]: values for k, values in zip(self.channels, x.T, strict=True)}
            columns = {name: changed.get(name, self.array[name]) for name in fields}
            return np.rec.fromarrays([*columns.values()], [(name, c.dtype) for name, c in columns.items()])
        array = self.array.astype(np.float32 if self.array.dtype == np.float32 else float)
        _in_columns(array)[:, self.channels] = x
        return array

    def with_signals(self, y: np.ndarray) -> np.ndarray:
        y = y if self.time is None else np.column_stack([_in_columns(self.array)[:, self.time], y])
        return y.T if len(self.array) < len(y) else y


def _save_npy(path: Path, array: np.ndarray) -> None:
    with path.open("wb") as file:
        np.save(file, array, allow_pickle=False)


def _in_columns(array: np.ndarray) -> np.ndarray:
    """(samples, columns). Of a plain matrix it is a view."""
    if array.dtype.names:
        return np.column_stack([array[name] for name in array.dtype.names])
    return array.T if array.shape[0] < array.shape[1] else array


def _from_matrix(
    array: np.ndarray, names: Sequence[str] = (), units: Sequence[str] = (), rate: float = 0
) -> DataFile:
    kinds = {array.dtype[name].kind for name in array.dtype.names or ()} or {array.dtype.kind}
    if not kinds <= set("iuf"):
        raise InputError(f"it should hold real numbers, not {str(array.dtype)[:60]}")
    if array.ndim != (1 if array.dtype.names else 2) or not array.size:
        raise InputError(
            f"its shape is {array.shape}; it should be samples × channels, or channels × samples"
        )
    require_memory(32 * array.size, "reading it")
    values = _in_columns(array)
    check_channel_count(values.shape[1] - 1)
    names, units = (
        each if len(each) == values.shape[1] else [""] * values.shape[1] for each in (names, units)
    )
    columns = Columns.of(values, array.dtype.names or names, units, _sample)
    return columns.data(values, NpyLayout(np.array(array), columns.channels, columns.time), rate)


def _sample(row: int) -> str:
    return f"sample {row + 1:,}"


def read_npy(path: Path) -> DataFile:
    try:
        array = np.lib.format.open_memmap(path, "r")  # which checks the size first, and never unpickles
    except Exception as error:  # a damaged header raises many unrelated types
        raise InputError(f"not an NPY file of plain numbers, or a damaged one ({error})") from None
    return _from_matrix(array.squeeze() if array.ndim > 2 else array)


@dataclass(frozen=True, eq=False)
class MatLayout:
    matrix: NpyLayout
    variables: dict[str, Any] = field(repr=False)
    chosen: list[str]  # one matrix, or a vector for each column
    suffix: str = ".mat"

    def write_channels(self, path: Path, x: np.ndarray) -> None:
        variables, matrix = copy.deepcopy(self.variables), self.matrix.with_channels(x)
        places = {name: (holder, key) for name, holder, key in _walk(variables)}
        for name, values in zip(self.chosen, matrix.T if self.chosen[1:] else [matrix], strict=True):
            holder, key = places[name]
            holder[key] = values.reshape(holder[key].shape)
        write_arrays(path, variables)

    def write_signals(self, path: Path, signals: DataFile) -> None:
        about = {"fs": float(signals.sample_rate), "labels": np.array(signals.names, object)}
        y = signals.x.T if len(self.matrix.array) < len(signals.x) else signals.x
        write_arrays(path, {"components": y, "units": np.array(signals.units, object)} | about)


def _walk(holder: Any, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each variable, and each field of a struct, by a name such as "EEG.data", with where it is held."""
    for key in holder if isinstance(holder, dict) else holder.dtype.names:
        value = holder[key]
        if not isinstance(value, np.ndarray):
            continue
        if value.dtype.names and value.size == 1 and prefix.count(".") < _DEEPEST:
            yield from _walk(value.flat[0], f"{prefix}{key}.")
        elif value.dtype == object and value.size == 1:  # a cell around one matrix, as FieldTrip has
            yield prefix + key, value, (0,) * value.ndim
        else:
            yield prefix + key, holder, key


def _texts(value: np.ndarray) -> list[str]:
    """The strings of a char matrix, a cell array, or a struct array with labels such as EEGLAB's."""
    if "labels" in (value.dtype.names or ()):
        value = value["labels"]
    cells = [np.asarray(each) for each in value.flat] if value.dtype.kind in "OU" else []
    return ["".join(cell.flat).strip() for cell in cells if cell.dtype.kind == "U"]


def read_mat(path: Path, variable: str | None) -> DataFile:
    """The channels are `variable`; or else the one long matrix; or else the longest vectors."""
    variables = {name: value for name, value in read_arrays(path, nested=True).items() if name[:2] != "__"}
    if {"format", "kind", "n_channels"} <= variables.keys():
        raise InputError("it is a saved demixer, not a recording; use 'apply', or File > Apply in the window")
    found = {name: np.asarray(holder[key]) for name, holder, key in _walk(variables)}
    numeric = {
        name: each.squeeze() for name, each in found.items() if each.dtype.kind in "iufc" and each.size
    }

    def called(pattern: str | re.Pattern[str], among: dict[str, np.ndarray]) -> list[str]:
        return [name for name in among if re.fullmatch(pattern, name.rpartition(".")[2].lower())]

    rates = (numeric[name].real for name in called(f"{RATE_NAME}|rate|sr", numeric))
    rate = next((float(each) for each in rates if each.ndim == 0 and each > 0), 0)
    chosen = _choose(numeric, variable)
    if chosen[1:]:
        data = _from_matrix(np.column_stack([numeric[name] for name in chosen]), chosen, rate=rate)
    else:
        width = min(numeric[chosen[0]].shape, default=0)
        names, units = (
            next((texts for name in called(pattern, found) if len(texts := _texts(found[name])) == width), [])
            for pattern in (f"{_LABELS.pattern}|chanlocs", _UNITS)
        )
        data = _from_matrix(numeric[chosen[0]], names, units, rate)
    assert isinstance(data.layout, NpyLayout)
    note = f"The channels are the variable{'s' * (len(chosen) > 1)} {', '.join(map(repr, chosen))[:300]}."
    data = replace(data, layout=MatLayout(data.layout, variables, chosen), notes=(note, *data.notes))
    for name in () if data.sample_rate else called(_TIMES, numeric):
        if numeric[name].shape == (len(data.x),):
            return time_column(numeric[name].real, name, "", _sample).given_to(data)
    return data


def _choose(numeric: dict[str, np.ndarray], variable: str | None) -> list[str]:
    if variable is not None:
        if variable not in numeric:
            raise unknown("variable", variable, numeric)
        return [variable]
    lengths = {name: max(each.shape) for name, each in numeric.items() if each.ndim}
    if not lengths:
        raise InputError("it holds no matrix of numbers")
    longest = max(lengths.values())
    matrices = [name for name, n in lengths.items() if numeric[name].ndim > 1 and 4 * n > longest]
    if len(matrices) > 1:
        problem = f"it holds several matrices ({', '.join(matrices)[:200]}); name one with --variable"
        raise MissingSettingError(problem, "variable", tuple(matrices))
    return matrices or [name for name, n in lengths.items() if n == longest]
