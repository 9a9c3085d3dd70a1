"""EDF and BDF, the formats of clinical recorders, through edfio."""

import copy
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import require_memory
from bssworkbench.io.columns import is_marker, not_signals
from bssworkbench.io.data_file import DataFile, check_channel_count, named

_RECORD_COUNT = slice(236, 244)  # in the header; -1 if the recorder did not know it


@dataclass(frozen=True, eq=False)
class EdfLayout:
    suffix: str
    file: Any  # edfio's Edf or Bdf
    channels: list[int]  # which of its signals are the channels

    def write_channels(self, path: Path, x: np.ndarray) -> None:
        file = copy.deepcopy(self.file)
        signals = file.signals
        for k, values in zip(self.channels, x.T, strict=True):
            low, high = signals[k].physical_range
            if not np.array_equal(values, signals[k].data):
                signals[k].update_data(
                    values, keep_physical_range=low <= values.min() <= values.max() <= high
                )
        file.write(path)

    def write_signals(self, path: Path, signals: DataFile) -> None:
        model, made = self.file.signals[self.channels[0]], []
        for values, name, unit in zip(signals.x.T, signals.names, signals.units, strict=True):
            plain = "".join(c for c in unit.replace("µ", "u") if c.isascii() and c.isprintable())
            made.append(type(model)(values, model.sampling_frequency, label=name, physical_dimension=plain))
        type(self.file)(made, data_record_duration=self.file.data_record_duration).write(path)


def read_edf(path: Path) -> DataFile:
    """The signals at the commonest sample rate. Triggers and signals at other rates are left out."""
    import edfio

    require_memory(12 * path.stat().st_size, "reading it")
    with path.open("rb") as raw:
        header = raw.read(256)
        raw.seek(0)
        read: Any = edfio.read_bdf if header[:1] == b"\xff" else edfio.read_edf
        try:
            with warnings.catch_warnings(action="ignore"):  # of a file cut short, which is reported below
                file = read(raw, header_encoding="latin-1")
            stated, continuous = (
                int(header[_RECORD_COUNT]),
                not file.reserved.endswith("+D") or file.is_continuous,
            )
            ranges = [(*each.physical_range, *each.digital_range) for each in file.signals]
        except Exception as error:  # a damaged header raises many unrelated types
            raise InputError(f"not an EDF or BDF file, or a damaged one ({error})") from None
    if stated > file.num_data_records:
        raise InputError(
            f"it is truncated, with {file.num_data_records:,} of its {stated:,} records; copy it again"
        )
    signals = file.signals
    usable = [
        k
        for k, (low, high, least, most) in enumerate(ranges)
        if low != high and least != most and not is_marker(signals[k].label)
    ]
    if not (usable and file.num_data_records and file.data_record_duration > 0):
        raise InputError("it holds no signals")
    counts = Counter(signals[k].sampling_frequency for k in usable)
    rate = max(counts, key=lambda each: (counts[each], each))
    channels = [k for k in usable if signals[k].sampling_frequency == rate]
    check_channel_count(len(channels))
    notes = not_signals([each.label for k, each in enumerate(signals) if k not in usable])
    if slower := [signals[k].label for k in usable if k not in channels]:
        notes += (f"Left out, as their rate is not {rate:,.8g} Hz: {', '.join(slower)[:300]}.",)
    if not continuous:
        notes += ("The recording has pauses, which its time axis leaves out.",)
    return DataFile(
        np.column_stack([signals[k].data for k in channels]),
        rate,
        named([signals[k].label for k in channels]),
        tuple(signals[k].physical_dimension.strip() for k in channels),
        EdfLayout(".bdf" if header[:1] == b"\xff" else ".edf", file, channels),
        notes,
    )
