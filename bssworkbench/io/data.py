"""Reading data that is not audio: text tables, NPY, MAT, EDF and BDF."""

from contextlib import suppress
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from bssworkbench.base import limits
from bssworkbench.base.errors import InputError, MissingFileError, MissingSettingError
from bssworkbench.io.data_file import DataFile, check_channel_count
from bssworkbench.io.edf import read_edf
from bssworkbench.io.matrices import read_mat, read_npy
from bssworkbench.io.tables import read_table

EDF_SUFFIXES = (".edf", ".bdf")
DATA_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".asc", ".npy", ".mat", *EDF_SUFFIXES)
_AUDIO_SIGNATURES = (b"RIFF", b"RF64", b"riff", b"FORM", b"fLaC", b"OggS", b"caff", b".snd")
_SPREADSHEETS = (".xlsx", ".xls", ".ods")


def is_data_file(path: Path) -> bool:
    """By its name. A workbook counts, so that `read_data` can say what to do with it."""
    if path.suffix.lower() == ".dat" and path.is_file():  # which audio files are called too
        with suppress(OSError), path.open("rb") as file:
            return not file.read(4).startswith(_AUDIO_SIGNATURES)
    return path.suffix.lower() in (*DATA_SUFFIXES, *_SPREADSHEETS)


def read_data(path: str | Path, sample_rate: float | None = None, variable: str | None = None) -> DataFile:
    """Read the channels of a CSV, TSV, text, NPY, MAT, EDF or BDF file. Nothing in the file is ever run.

    Parameters
    ----------
    path : str or Path
        Its ending gives the format. Any other ending is read as text.
    sample_rate : float, optional
        In hertz. It is needed if the file gives none, and otherwise replaces the file's own.
    variable : str, optional
        The matrix to read, if a MAT file holds several.

    Returns
    -------
    DataFile
        Its `x` is (samples, channels), with `sample_rate`, `names` and `units`.

    Raises
    ------
    InputError
        If the file cannot be read with certainty. The message names the line or the missing setting.

    Examples
    --------
    >>> from bssworkbench.base.locations import bundled
    >>> data = read_data(bundled("presets") / "lessons/data/synthetic-foetal-ecg.csv")
    >>> data.x.shape, data.sample_rate, data.names[0], data.units[0]
    ((2500, 8), 250.0, 'Abd1', 'uV')
    """
    path = Path(path)
    try:
        data = _read(path, variable)
        check_channel_count(data.x.shape[1])
        if not data.x.size:
            raise InputError("it holds no signals, only times or markers")
        if sample_rate is None and not data.sample_rate:
            problem = f"{data.why_no_rate}; state the rate in hertz with --sample-rate"
            raise MissingSettingError(problem, "sample_rate")
        rate = checked_rate(data.sample_rate if sample_rate is None else sample_rate)
    except FileNotFoundError:
        raise MissingFileError(path) from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
    except InputError as error:
        error.args = (f"{path}: {error}",)
        raise
    notes = data.notes
    if data.sample_rate not in (0, rate):
        notes += (
            f"The sample rate is {rate:,.8g} Hz, as stated, not the file's {data.sample_rate:,.8g} Hz.",
        )
    return replace(data, sample_rate=rate, notes=notes)


def checked_rate(rate: Any) -> float:
    """Any sample rate that data may have."""
    low, high = limits.DATA_SAMPLE_RATES
    if isinstance(rate, bool) or not isinstance(rate, Real) or not low <= float(rate) <= high:
        raise InputError(f"sample_rate: must be a number of hertz from {low:g} to {high:g}, not {rate!r:.40}")
    return float(rate)


def _read(path: Path, variable: str | None) -> DataFile:
    size, suffix = path.stat().st_size, path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{'a folder, ' * path.is_dir()}not a file")
    if not size:
        raise InputError("the file is empty")
    if suffix in _SPREADSHEETS:
        raise InputError("a workbook cannot be read; save the sheet as CSV UTF-8")
    if suffix == ".mat":
        return read_mat(path, variable)
    return (read_edf if suffix in EDF_SUFFIXES else read_npy if suffix == ".npy" else read_table)(path)
