"""What every reader of data gives: named channels, and a way to write others in the same form."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_DATA_CHANNELS

NO_RATE = "it gives no sample rate"


class Layout(Protocol):
    """How a file held its channels. Both methods take as many samples as it had."""

    @property
    def suffix(self) -> str: ...

    def write_channels(self, path: Path, x: np.ndarray) -> None:
        """The same file with other values in its channels. Its times, markers and header stay."""

    def write_signals(self, path: Path, signals: "DataFile") -> None:
        """A file of the same format and times, with other signals."""


@dataclass(frozen=True, eq=False)
class DataFile:
    """The channels of a table, an array or an EDF file, as `read_data` gives them.

    Attributes
    ----------
    x : ndarray, shape (samples, channels)
        In the file's own units, without its time and marker columns.
    sample_rate : float
        In hertz. It need not be whole.
    names, units : tuple of str
        Of each channel. A unit that the file does not give is empty.
    notes : tuple of str
        Sentences on how the file was understood.

    Examples
    --------
    >>> from bssworkbench.base.locations import bundled
    >>> from bssworkbench.io.data import read_data
    >>> data = read_data(bundled("presets") / "lessons/data/synthetic-eeg.edf")
    >>> data.names[:2], data.units[0], data.sample_rate
    (('Fp1', 'Fp2'), 'uV', 128.0)
    """

    x: np.ndarray
    sample_rate: float  # a reader gives 0 if the file has none
    names: tuple[str, ...]
    units: tuple[str, ...]
    layout: Layout = field(repr=False)
    notes: tuple[str, ...] = ()
    why_no_rate: str = field(default=NO_RATE, repr=False)


def named(names: Sequence[str]) -> tuple[str, ...]:
    """Each name on one line, with "Channel 3" for one that is missing or is only a number."""
    plain = (" ".join(name.split())[:80] for name in names)
    return tuple(name if name and not name.isdecimal() else f"Channel {k}" for k, name in enumerate(plain, 1))


def check_channel_count(count: int) -> None:
    if count > MAX_DATA_CHANNELS:
        raise InputError(f"{count:,} channels; the limit is {MAX_DATA_CHANNELS}")
