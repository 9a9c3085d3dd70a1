"""Reference signals: what each source really was, lined up with a recording."""

from pathlib import Path

import numpy as np

from bssworkbench.base import limits
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.io.audio import read_audio, resample

_SEARCH_RATE = 4_000
_SEARCH_SECONDS = 60  # of the recording, sought within as much again on each side in the reference
_LEAD = 48  # samples: BSS Eval allows only a short causal filter, so a reference must come a little early


def load_references(
    paths: tuple[Path, ...], x: np.ndarray, sample_rate: int, first_sample: int
) -> tuple[np.ndarray | None, tuple[str, ...], list[str]]:
    """One column per usable reference channel, aligned with `x`, and sentences on what was done.

    `x` starts at `first_sample` of the recording.
    """
    columns: list[np.ndarray] = []
    notes = []
    names: list[str] = []
    for path in paths:
        try:
            signals, rate = read_audio(path)
        except InputError as error:
            notes.append(f"A reference is left out: {error}.")
            continue
        for k, signal in enumerate(signals.T, 1):
            name = path.name if signals.shape[1] == 1 else f"{path.name}, channel {k},"
            column, note = _aligned(resample(signal, rate, sample_rate), x[:, 0], sample_rate, first_sample)
            for earlier, kept in zip(names, columns, strict=True):
                # One voice is often saved as stereo, or named twice.
                if column is not None and np.std(column - kept) < 0.01 * np.std(kept):
                    column, note = None, f"repeats {earlier} and is left out"
            if note:
                notes.append(f"The reference {name} {note}.")
            if column is not None:
                columns.append(column)
                names.append(name.rstrip(","))
            if len(columns) > limits.MAX_SOURCES:
                raise InputError(f"{path}: too many references; the limit is {limits.MAX_SOURCES}")
    return np.stack(columns, axis=1) if columns else None, tuple(names), notes


def _aligned(
    reference: np.ndarray, microphone: np.ndarray, rate: int, first_sample: int
) -> tuple[np.ndarray | None, str]:
    if len(reference) == 0 or reference.min() == reference.max():
        return None, "is silent and is left out"
    reference = reference - np.float32(reference.mean(dtype=float))
    lag, note = _lag(reference, microphone, rate, first_sample), ""
    if lag is None:
        lag, note = 0, "was not found in the recording, so it is used as it is"
    elif 0 <= lag <= 2 * _LEAD:
        lag = 0
    else:
        note = f"was moved {abs(lag) / rate:.3f} s {'later' if lag > 0 else 'earlier'} to match the recording"
        note = note if abs(lag) >= rate / 1000 else ""
        lag -= _LEAD
    column = _stretch(reference, first_sample - lag, len(microphone))
    return (column, note) if column.min() < column.max() else (None, "is silent here and is left out")


def _stretch(signal: np.ndarray, start: int, length: int) -> np.ndarray:
    """`length` samples from `start`, with zeros where the signal has none."""
    stretch = np.zeros(length, np.float32)
    piece = signal[max(start, 0) : max(start + length, 0)]
    stretch[max(-start, 0) :][: len(piece)] = piece
    return stretch


def _lag(reference: np.ndarray, microphone: np.ndarray, rate: int, first_sample: int) -> int | None:
    """Samples by which the recording is behind the reference, by GCC-PHAT; None without a clear peak."""
    span = _SEARCH_SECONDS * rate
    # Listen where the reference would be loudest if the two were aligned already.
    starts = range(0, max(len(microphone) - span, 0) + 1, span // 2)
    start = max(starts, key=lambda s: float(np.abs(reference[first_sample + s :][:span]).sum()))
    origin = max(first_sample + start - span, 0)
    heard = resample(microphone[start : start + span], rate, _SEARCH_RATE)
    sought = resample(reference[origin : first_sample + start + 2 * span], rate, _SEARCH_RATE)
    if len(sought) == 0:
        return None
    n_fft = 1 << (len(heard) + len(sought)).bit_length()
    cross = np.fft.rfft(heard.astype(float), n_fft) * np.fft.rfft(sought.astype(float), n_fft).conj()
    check_cancelled()
    correlation = np.abs(np.fft.irfft(cross / (np.abs(cross) + 1e-4 * np.abs(cross).mean() + 1e-200)))
    correlation = np.roll(correlation, len(sought))[: len(heard) + len(sought)]
    if correlation.max() <= 12 * np.sqrt(np.mean(correlation**2)):
        return None

    def lag_at(index: np.ndarray | int) -> np.ndarray:
        return np.rint((index - len(sought)) * rate / _SEARCH_RATE) + first_sample + start - origin

    # A looped reference fits in several places; the nearest is meant.
    fits = np.flatnonzero(correlation >= 0.9 * correlation.max())
    best = int(fits[np.abs(lag_at(fits)).argmin()])
    # An echo may be stronger than the direct sound, so take the first strong peak shortly before it.
    earliest = max(best - _SEARCH_RATE // 50, 0)
    best = earliest + int(np.argmax(correlation[earliest : best + 1] >= 0.7 * correlation[best]))
    return int(lag_at(best))
