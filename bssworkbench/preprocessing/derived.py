"""The stage that leaves out channels made from the others: mixes, delayed copies and processed sums."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from bssworkbench.base import storage
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import MonoError
from bssworkbench.base.settings import setting
from bssworkbench.dsp.stft import Stft, fft_size_near
from bssworkbench.io.audio import in_blocks
from bssworkbench.preprocessing.channels import ChannelFindings, inspect_channels
from bssworkbench.preprocessing.stage import LoadedRecording, Stage, channel_list
from bssworkbench.preprocessing.synchronisation import MIN_SAMPLE_RATE, synchronise

_PIECE = 2.0  # seconds; a delay of up to half of it is found
_MOST_PIECES = 6
_LONGEST_COPY = 20  # seconds by which a copy may be late
_WINDOW = 0.032  # seconds; too short for a room's echo, so that one microphone does not predict another well
_BAND = (300, 7_000)  # Hz
_BINS_PER_GAIN = 16
_LATE = 0.002  # seconds
_EXACT, _LIMITED = 1e-5, 0.03  # the share of a mix's power that its origins may leave unexplained
_CODED = 0.2  # the same, of its whitened spectrum, after a lossy codec
_NEARLY = 1.5  # times what the best filters leave: fixed gains may leave this much of a coded mix
_TINY = 1e-30


@dataclass(frozen=True)
class DerivedChannel:
    channel: int
    kind: Literal["mix", "copy", "processed"]
    origins: tuple[int, ...]  # the channels that it is made from
    delay: float = 0.0  # seconds

    def __str__(self) -> str:
        what = "processed mix" if self.kind == "processed" else self.kind
        late = f", {round(1000 * self.delay, 1):g} ms late," if self.delay else ""
        return f"{self.channel} is a {what} of {channel_list(self.origins)}{late}"


@dataclass(frozen=True)
class DerivedFindings:
    channels: tuple[DerivedChannel, ...]


class DerivedChannels(Stage[DerivedFindings]):
    needs_whole = True
    enabled: bool = setting(
        True,
        "Leave out mix tracks, processed channels and delayed copies, unless they were chosen.",
        label="Leave out mixes and copies",
    )

    def examine(self, recording: LoadedRecording) -> DerivedFindings:
        rate, used = recording.sample_rate, recording.used
        x = recording.x[: min(recording.channels[number - 1].rows.stop for number in used)]
        if not self.enabled or recording.chosen or rate < MIN_SAMPLE_RATE or len(x) < rate:
            return DerivedFindings(())
        size = min(fft_size_near(_PIECE * rate), len(x) // 2 * 2)
        starts = np.linspace(0, len(x) - size, min(len(x) // size, _MOST_PIECES)).astype(int)
        pieces = np.stack([x[start : start + size].T for start in starts], axis=1)
        pieces = pieces - pieces.mean(axis=2, keepdims=True)
        pieces = (pieces / (pieces.std(axis=(1, 2), keepdims=True) + _TINY)).astype(np.float32)
        lags, heights = _lags(pieces)
        found = _copies(recording, x, *_with_long_lags(x, rate, lags, heights))
        left = [k for k, number in enumerate(used) if number not in {each.channel for each in found}]
        if len(left) > 2:
            found += _mixes(recording, x, pieces, left)
        for file in {recording.channels[number - 1].file for number in used}:
            gone = {each.channel for each in found}
            own = [k for k in left if used[k] not in gone and recording.channels[used[k] - 1].file == file]
            while len(own) > 2 and (processed := _processed(recording, pieces, lags, heights, own)):
                found.append(processed)
                own.remove(used.index(processed.channel))
        return DerivedFindings(tuple(sorted(found, key=lambda each: each.channel)))

    def correct(self, recording: LoadedRecording, findings: DerivedFindings) -> LoadedRecording:
        used = tuple(k for k in recording.used if k not in {each.channel for each in findings.channels})
        if len(used) < recording.fewest_channels:
            causes = ", ".join(f"channel {each}".rstrip(",") for each in findings.channels)
            raise MonoError(
                f"{recording.name}: in effect mono ({causes}); separation needs two different microphones"
            )
        return recording.with_channels(used).noting(
            *(f"Channel {c} and is left out." for c in findings.channels)
        )


def _lags(pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """GCC-PHAT of (channels, pieces, samples): at [i, j], how late j is on i, and the peak's height."""
    from scipy.fft import irfft, rfft

    n, _, size = pieces.shape
    spectra = rfft(pieces)
    magnitudes = np.abs(spectra)
    spectra *= 1 / (magnitudes + 0.01 * magnitudes.mean(axis=2, keepdims=True) + _TINY)
    powers = np.sum(np.abs(spectra) ** 2, axis=(1, 2)) * 2 / size
    lags, heights = np.zeros((n, n), int), np.zeros((n, n))
    for i, j in combinations(range(n), 2):
        check_cancelled()
        correlation = np.abs(irfft(np.sum(spectra[j] * spectra[i].conj(), axis=0)))
        lag = (correlation.argmax() + size // 2) % size - size // 2
        lags[i, j], lags[j, i] = lag, -lag
        heights[i, j] = heights[j, i] = correlation.max() / (np.sqrt(powers[i] * powers[j]) + _TINY)
    return lags, heights


def _with_long_lags(
    x: np.ndarray, rate: int, lags: np.ndarray, heights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same, after a wider search for each channel that is like no other within a quarter of a second."""
    lags, heights, opening = lags.copy(), heights.copy(), x[: _LONGEST_COPY * 2 * rate]
    alone = ~((heights > 0.05) & (np.abs(lags) < rate // 4)).any(axis=1)
    pairs = [pair for pair in combinations(range(len(lags)), 2) if alone[list(pair)].any()]
    for i, j in pairs[: 2 * len(lags)]:
        if found := synchronise(opening[:, i], opening[:, j], rate):
            lag = round(float(found[0].time_map(found[0].centre)) - found[0].centre)
            lags[i, j], lags[j, i] = lag, -lag
            heights[i, j] = heights[j, i] = found[0].coherence()
    return lags, heights


def _copies(
    recording: LoadedRecording, x: np.ndarray, lags: np.ndarray, heights: np.ndarray
) -> list[DerivedChannel]:
    """Channels that are duplicates once their lag is taken out."""
    used, rate, found = recording.used, recording.sample_rate, dict[int, DerivedChannel]()
    for pair in combinations(range(len(used)), 2):
        # The copy is the shorter one or, of two that are equally long, the later.
        lengths = {k: len(recording.channels[used[k] - 1].rows) for k in pair}
        i, j = sorted(pair if lags[pair] >= 0 else pair[::-1], key=lambda k: -lengths[k])
        infos, lag, spare = (
            [recording.channels[used[k] - 1] for k in (i, j)],
            int(lags[i, j]),
            lengths[i] - lengths[j],
        )
        checked_before = lag == spare == 0
        adds_sound = spare > 0 and not -spare - rate // 10 <= lag <= rate // 10
        if checked_before or adds_sound or heights[i, j] < 0.4 or i in found or j in found:
            continue
        both = storage.side_by_side(
            [x[max(-lag, 0) : len(x) - max(lag, 0), i], x[max(lag, 0) : len(x) - max(-lag, 0), j]]
        )
        if inspect_channels(both, rate, ["", ""], [info.lossy for info in infos])[1].copy_of:
            found[j] = DerivedChannel(used[j], "copy", (used[i],), max(lag, 0) / rate)
    return list(found.values())


def _mixes(
    recording: LoadedRecording, x: np.ndarray, pieces: np.ndarray, columns: list[int]
) -> list[DerivedChannel]:
    """Channels that are sums of others, with the same gains at every frequency.

    Any of them could be solved for from the rest, but only a mix needs no negative gain.
    """
    used, found = recording.used, []
    rows = [used[k] - 1 for k in columns]
    whole = recording.found(ChannelFindings).covariance[np.ix_(rows, rows)]
    levels = np.sqrt(whole.diagonal())
    whole = whole / np.outer(levels, levels)
    if np.linalg.eigvalsh(whole)[0] > _LIMITED:
        return []
    spectra = _whitened_spectra(pieces[columns], recording.sample_rate)
    if not _has_delays(spectra):
        return []  # in a matrix mixture with spare channels, each is as much a microphone as the others
    from scipy.optimize import nnls

    flat = spectra.transpose(1, 0, 2).reshape(len(columns), -1)
    values, vectors = np.linalg.eigh((flat @ flat.conj().T).real.astype(float))
    root = np.sqrt(values.clip(0))[:, None] * vectors.T  # its columns have the channels' inner products
    left = list(range(len(columns)))
    for signed, k in [(False, k) for k in left] + [(True, k) for k in reversed(left)]:
        others = [j for j in left if j != k]
        if k not in left or len(others) < 2:
            continue
        gains = (
            np.linalg.lstsq(root[:, others], root[:, k], 1e-3)[0]
            if signed
            else nnls(root[:, others], root[:, k])[0]
        )
        weights = np.zeros(len(columns))
        weights[others], weights[k] = gains, -1
        share = np.sum((root @ weights) ** 2) / np.sum(root[:, k] ** 2)
        fitted = np.linalg.lstsq(whole[np.ix_(others, others)], whole[others, k], 1e-9)[0]
        # A limiter or a codec leaves a mix inexact. So is a microphone between two others, which has to stay.
        sides = [j < k for j, gain in zip(others, gains, strict=True) if gain > 0.1]
        outermost = len(sides) > 1 and len(set(sides)) == 1 and not 2 <= k < len(columns) - 2
        tolerance = _LIMITED if outermost and not signed else _EXACT
        coded = tolerance == _LIMITED and recording.channels[rows[k]].lossy and share < _CODED
        if coded and share < _NEARLY * _unpredicted(spectra[:, [k, *others]]):
            share = 0  # what is left is coding noise: of a microphone, filters would explain more
        if max(share, 1 - fitted @ whole[others, k]) >= tolerance:
            continue
        origins = [columns[j] for j in others]
        if not _has_own_sound(
            x, recording.sample_rate, columns[k], origins, fitted / levels[others], levels[k]
        ):
            left.remove(k)
            found.append(k)
    return [DerivedChannel(used[columns[k]], "mix", tuple(used[columns[j]] for j in left)) for k in found]


def _unpredicted(spectra: np.ndarray) -> float:
    """The share of the first of (bins, channels, frames) that no filters of the others explain."""
    covariances = np.matmul(spectra, spectra.conj().mT, dtype=complex)
    precisions = np.linalg.inv(covariances + 1e-6 * np.eye(spectra.shape[1]))
    return float(np.sum(1 / precisions[:, 0, 0].real) / np.sum(covariances[:, 0, 0].real))


def _has_own_sound(
    x: np.ndarray, rate: int, column: int, origins: list[int], gains: np.ndarray, level: float
) -> bool:
    """Whether a supposed mix ever holds a sound that no multiple of its origins' sum explains."""
    size, count = round(_WINDOW * rate), 0
    for block in in_blocks(x):
        block = block[: len(block) // size * size]
        own, mix = (each.reshape(-1, size) for each in (block[:, column] / level, block[:, origins] @ gains))
        own, mix = own - own.mean(axis=1, keepdims=True), mix - mix.mean(axis=1, keepdims=True)
        power = np.mean(own**2, axis=1)
        rest = power - np.mean(own * mix, axis=1) ** 2 / (np.mean(mix**2, axis=1) + _TINY)
        count += int(np.sum((rest > 0.2 * power) & (rest > 0.01)))
    return count > 3


def _processed(
    recording: LoadedRecording, pieces: np.ndarray, lags: np.ndarray, heights: np.ndarray, columns: list[int]
) -> DerivedChannel | None:
    """A channel that the others predict, but only with a delay, or with a gain that keeps changing."""
    rate, used = recording.sample_rate, recording.used
    delays = np.rint(np.median(lags[np.ix_(columns, columns)], axis=0)).astype(int)
    delays -= delays.min()
    delays[delays < max(_LATE * rate, 0.8 * delays.max())] = 0
    on_time = np.array(columns)[delays == 0]
    for k in np.flatnonzero(delays):  # most exactly, against the channel that it is most like
        delays[k] = max(lags[on_time[heights[on_time, columns[k]].argmax()], columns[k]], 0)
    size = pieces.shape[2] - delays.max()
    spectra = _whitened_spectra(
        np.stack([pieces[k, :, d : d + size] for k, d in zip(columns, delays, strict=True)]), rate
    )
    covariance = np.matmul(spectra, spectra.conj().mT, dtype=complex)
    loading = 1e-9 * np.trace(covariance, axis1=1, axis2=2)[:, None, None] + _TINY
    precision = np.linalg.inv(covariance + loading * np.eye(len(columns)))
    # Row k of the inverse covariance, over its diagonal element, gives channel k less its best prediction.
    errors = (precision / precision.diagonal(axis1=1, axis2=2)[..., None]).astype(np.complex64) @ spectra

    def by_band(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.add.reduceat(
            (a * b.conj()).real, np.arange(0, len(a) - _BINS_PER_GAIN // 2, _BINS_PER_GAIN)
        )

    predicted, power = spectra - errors, by_band(spectra, spectra).sum(axis=(0, 2)) + _TINY
    fixed = by_band(errors, errors).sum(axis=(0, 2)) / power
    explained = by_band(spectra, predicted).clip(0) ** 2 / (by_band(predicted, predicted) + _TINY)
    varying = 1 - explained.sum(axis=(0, 2)) / power
    # A gain that varies for half of the channels is a talker whom one of them lacks; and no cause comes late.
    unsteady = (varying < 0.1) & (fixed > 2.2 * varying) & (fixed > 0.01)
    unsteady &= (2 * unsteady.sum() < len(columns)) & ((delays > 0) | ~delays.any())
    suspect = unsteady | ((delays > 0) & (fixed < 0.01))
    # A fixed beamformer makes every channel predictable, and itself the most. Devices put it first or last.
    typical = np.median(
        np.sum(np.abs(errors) ** 2, axis=2) / (np.sum(np.abs(spectra) ** 2, axis=2) + _TINY), axis=0
    )
    for shares in () if suspect.any() else (fixed, typical):
        best = int(shares.argmin())
        stands_out = shares[best] < min(1e-3, np.delete(shares, best).min() / 2)
        suspect[best] |= stands_out and best in (0, len(columns) - 1) and _has_delays(spectra)
    if not suspect.any():
        return None
    worst = int(np.argmax(suspect * (fixed / np.maximum(varying, 1e-6) + delays * 1e6)))
    origins = tuple(used[j] for j in columns if j != columns[worst])
    return DerivedChannel(used[columns[worst]], "processed", origins, float(delays[worst] / rate))


def _whitened_spectra(pieces: np.ndarray, rate: int) -> np.ndarray:
    """(bins, channels, frames), with the bins that hold sound about equally strong."""
    size = fft_size_near(_WINDOW * rate)
    frames = pieces[..., : pieces.shape[2] // size * size].reshape(len(pieces), -1, size)
    spectra = Stft(size, size // 2).transform(frames)[..., _BAND[0] * size // rate : _BAND[1] * size // rate]
    levels = np.sqrt(np.mean(np.abs(spectra) ** 2, axis=(0, 1)))
    return np.ascontiguousarray((spectra / (levels + 0.1 * levels.mean() + _TINY)).transpose(2, 0, 1))


def _has_delays(spectra: np.ndarray) -> bool:
    """Whether the cross-spectra have imaginary parts beyond chance, for which the statistic is about 1."""
    cross = spectra[:, 1:] * spectra[:, :-1].conj()
    sines = cross.imag / (np.abs(cross) + _TINY)
    return bool(np.max(np.sum(sines.sum(axis=2) ** 2, axis=0) / (np.sum(sines**2, axis=(0, 2)) + 1e-3)) > 4)
