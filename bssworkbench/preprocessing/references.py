"""Reference signals: what each source really was, lined up with a recording."""

import math
from pathlib import Path

import numpy as np

from bssworkbench.base import limits, storage
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.dsp.whitening import mean_and_covariance
from bssworkbench.io.audio import read_audio, resample

_SEARCH_RATE = 4_000
_SEARCH_SECONDS = 60  # of the recording, sought within as much again on each side in the reference
_LEAD = 48  # samples: BSS Eval allows only a short causal filter, so a reference must come a little early
# The coherence above which two channels of a file are one source. One voice at two microphones in a room has
# about 0.8 to 0.9, two voices 0.03, and two voices with crosstalk at -10 dB 0.45. What lies between is taken
# for two sources if the file is the only reference, and for a wide stereo source if there are other files.
_ALONE, _AMONG_FILES = 0.6, 0.2


def load_references(
    paths: tuple[Path, ...], x: np.ndarray, sample_rate: int, first_sample: int
) -> tuple[np.ndarray | None, tuple[str, ...], list[str]]:
    """One column per source in the files, aligned with `x`, and sentences on what was done.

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
        signals = resample(signals, rate, sample_rate)
        groups = _channels_by_source(signals, sample_rate, _ALONE if len(paths) == 1 else _AMONG_FILES)
        for group in groups:
            numbers = " and ".join(str(k + 1) for k in group)
            name = (
                path.name if len(groups) == 1 else f"{path.name}, channel{'s' * (len(group) > 1)} {numbers},"
            )
            column, note = _best_aligned([signals[:, k] for k in group], x[:, 0], sample_rate, first_sample)
            if len(group) > 1:
                notes.append(f"The reference {name} is one source on {len(group)} channels.")
            for earlier, kept in zip(names, columns, strict=True):
                # A file may be named twice.
                if column is not None and _deviation(
                    storage.by_blocks(np.subtract, column, kept)
                ) < 0.01 * _deviation(kept):
                    column, note = None, f"repeats {earlier} and is left out"
            if note:
                notes.append(f"The reference {name} {note}.")
            if column is not None:
                columns.append(column)
                names.append(name.rstrip(","))
            if len(columns) > limits.MAX_SOURCES:
                raise InputError(f"{path}: too many references; the limit is {limits.MAX_SOURCES}")
    return storage.side_by_side(columns) if columns else None, tuple(names), notes


def _deviation(signal: np.ndarray) -> float:
    return math.sqrt(max(mean_and_covariance(signal[:, None])[1].item(), 0))


def _channels_by_source(signals: np.ndarray, rate: int, threshold: float) -> list[list[int]]:
    """A file's channels, from 0, in groups that each carry one source."""
    groups: list[list[int]] = []
    for k, signal in enumerate(signals.T):
        alike = (group for group in groups if _coherence(signals[:, group[0]], signal, rate) > threshold)
        if group := next(alike, None):
            group.append(k)
        else:
            groups.append([k])
    return groups


def _coherence(a: np.ndarray, b: np.ndarray, rate: int) -> float:
    """Magnitude-squared coherence, from 0 to 1, over the minute in which `a` is loudest."""
    from scipy.signal import csd, welch

    check_cancelled()
    span = _SEARCH_SECONDS * rate
    start = max(range(0, max(len(a) - span, 0) + 1, span // 2), key=lambda s: float(a[s : s + span].var()))
    a, b = a[start : start + span].astype(float), b[start : start + span].astype(float)
    # Half a second spans a room's echoes. Unrelated signals show 1 / windows, so there are at least 31.
    window = min(rate // 2, len(a) // 16)
    if window < 2:
        return 0.0
    powers = welch(a, nperseg=window)[1] * welch(b, nperseg=window)[1] + 1e-200
    coherence = np.abs(csd(a, b, nperseg=window)[1]) ** 2 / powers
    return float(np.average(coherence, weights=powers**0.25))  # by amplitude, so empty bands do not count


def _best_aligned(
    channels: list[np.ndarray], microphone: np.ndarray, rate: int, first_sample: int
) -> tuple[np.ndarray | None, str]:
    """Of one source's channels and their mean, the one most like what the microphone hears, aligned."""
    if len(channels) == 1:
        return _aligned(channels[0], microphone, rate, first_sample)
    mean = storage.by_blocks(lambda *blocks: np.mean(blocks, axis=0), *channels)
    versions = (_aligned(each, microphone, rate, first_sample) for each in (*channels, mean))
    return max(versions, key=lambda each: -1 if each[0] is None else _coherence(each[0], microphone, rate))


def _aligned(
    reference: np.ndarray, microphone: np.ndarray, rate: int, first_sample: int
) -> tuple[np.ndarray | None, str]:
    if len(reference) == 0 or reference.min() == reference.max():
        return None, "is silent and is left out"
    offset = np.float32(reference.mean(dtype=float))
    reference = storage.by_blocks(lambda block: block - offset, reference)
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
    stretch = storage.zeros((length,))
    piece = signal[max(start, 0) : max(start + length, 0)]
    stretch[max(-start, 0) :][: len(piece)] = piece
    return stretch


def _lag(reference: np.ndarray, microphone: np.ndarray, rate: int, first_sample: int) -> int | None:
    """Samples by which the recording is behind the reference, by GCC-PHAT; None without a clear peak."""
    span = _SEARCH_SECONDS * rate
    # Listen where the reference would be loudest if the two were aligned already.
    starts = range(0, max(len(microphone) - span, 0) + 1, span // 2)
    start = max(starts, key=lambda s: float(np.abs(_stretch(reference, first_sample + s, span)).sum()))
    origin = max(first_sample + start - span, 0)
    heard = resample(microphone[start : start + span], rate, _SEARCH_RATE)
    sought = resample(reference[origin : max(first_sample + start + 2 * span, 0)], rate, _SEARCH_RATE)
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
