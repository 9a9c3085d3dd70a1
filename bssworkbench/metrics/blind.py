"""Measures of separation that need no references. docs/auto.md explains them; verdict.py weighs them."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from bssworkbench.base.memo import remembered
from bssworkbench.dsp.spectrograms import local_power, short_stft
from bssworkbench.dsp.stft import Stft

_PIECES, _PIECE_SECONDS = 16, 2.0  # of a long recording
_MOST_VALUES = 2**23  # samples times channels, past which the pieces are shorter
_SPEECH_BAND = 4_000  # Hz: higher frequencies count only as far as they are needed to hold 95% of the power
_N_BANDS = 16
_PAUSE = 0.03  # of a pair's mean power: in a fainter frame, neither is sounding
BRIEF = 8  # frames, in which a moving source is nearly still
PHRASE = 40  # frames, in which talkers who speak at once are all heard
_FEWEST_FRAMES = 50  # in which two signals do not match at some lag by chance
_CHANCE = 300  # over the number of samples: the squared cumulants that a search finds in Gaussian noise
_TINY = 1e-20


def excerpts(y: np.ndarray, sample_rate: int, n_channels: int) -> list[slice]:
    """All of a short recording. Of a long one, each output's loudest piece, and others spread evenly."""
    size = int(np.clip(_MOST_VALUES / _PIECES / n_channels, sample_rate / 2, _PIECE_SECONDS * sample_rate))
    if (n_pieces := len(y) // size) <= _PIECES:
        return [slice(0, len(y))]
    thinned = y[: n_pieces * size].reshape(n_pieces, size, -1)[:, :: max(size // 2_000, 1)]
    powers = np.einsum("ptk,ptk->pk", thinned, thinned, dtype=float)
    audible = np.flatnonzero(powers.sum(axis=1) >= _PAUSE * np.nan_to_num(powers.sum(axis=1).mean()))
    spread = [
        part[len(part) // 2] for part in np.array_split(audible, _PIECES - y.shape[1] // 2) if len(part)
    ]
    return [slice(k * size, (k + 1) * size) for k in sorted({*spread, *powers.argmax(axis=0)})]


class Likeness(NamedTuple):
    """Each is (signals, signals), with NaN on the diagonal."""

    contrast: np.ndarray  # dB, bin by bin: spectrogram overlap with its sign changed
    turn_taking: np.ndarray  # dB: the contrast of whole frames' loudness
    correlation: np.ndarray  # of the log spectrograms, which stays high if one source is split in two
    coherence: np.ndarray  # in short blocks of frames, which is high if both hold the same waveform
    spill: np.ndarray  # where one is the louder, the other's power that follows it, over its own


def _contrast(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The arithmetic over the geometric mean of two powers, in dB, averaged over frames."""
    return 10 * np.log10((a + b) / (2 * np.sqrt(a * b))).mean(axis=0)


def _spill(spectra: np.ndarray, correlations: np.ndarray) -> float:
    """Of two signals' (2, bins) mean powers: the greater of their spills into each other."""
    spectra = spectra / spectra.max()
    louder = spectra > spectra[::-1]
    following = np.sum(louder * spectra[::-1] * correlations, axis=1)
    return float(np.max(following / (np.sum(louder * spectra, axis=1) + _TINY)))


@dataclass(frozen=True, eq=False)
class Signals:
    """Excerpts of several signals, joined, and what can be measured on them."""

    samples: np.ndarray  # (signals, samples), each at unit power
    levels: np.ndarray  # the RMS that each had
    sample_rate: int
    n_pieces: int

    @classmethod
    def of(cls, signals: np.ndarray, pieces: list[slice], sample_rate: int) -> Self:
        """From (samples, signals), and pieces of one length."""
        rows = np.concatenate([signals[piece].T for piece in pieces], axis=1, dtype=float)
        rows -= rows.mean(axis=1, keepdims=True)
        levels = np.sqrt(np.einsum("kt,kt->k", rows, rows) / rows.shape[1])
        rows /= levels[:, None] + 1e-300
        return cls(rows.astype(np.float32, order="C"), levels, sample_rate, len(pieces))

    def __len__(self) -> int:
        return len(self.samples)

    def only(self, chosen: list[int]) -> Self:
        if chosen == list(range(len(self))):
            return self  # with what it has already measured
        return replace(self, samples=self.samples[chosen], levels=self.levels[chosen])

    @remembered
    def spectra(self) -> np.ndarray:
        """(signals, frames, bins). Frames that cross an end are left out: a cut sounds like an onset."""
        size = short_stft(self.sample_rate).fft_size
        pieces = np.split(self.samples.T, self.n_pieces)
        whole = slice(1, max(len(pieces[0]) // (size // 2), 2))
        spectra = np.concatenate([Stft(size, size // 2).analyse_block(each, whole) for each in pieces], 1)
        cumulative = np.cumsum(np.square(np.abs(spectra[:, ::4])).sum(axis=(0, 1)))
        top = max(
            np.searchsorted(cumulative, 0.95 * cumulative[-1]) + 3, _SPEECH_BAND * size // self.sample_rate
        )
        return np.ascontiguousarray(spectra[..., :top])

    @remembered
    def powers(self) -> np.ndarray:
        return local_power(self.spectra) + np.float32(_TINY)

    @remembered
    def means(self) -> np.ndarray:
        """(signals, bins)."""
        return self.powers.mean(axis=1)

    @remembered
    def likeness(self) -> Likeness:
        """Of every pair, over the frames in which either is sounding."""
        normalised = self.powers / self.means[:, None] + np.float32(1e-4)
        logs, amplitudes = np.log(normalised + np.float32(0.01)), np.sqrt(self.means)
        loudness = np.vecdot(normalised, (amplitudes / amplitudes.sum(axis=1, keepdims=True))[:, None])
        found = np.full((5, len(self), len(self)), np.nan)
        for i, j in combinations(range(len(self)), 2):
            frames = loudness[i] + loudness[j] > 2 * _PAUSE
            weights = np.sqrt(self.means[i] + self.means[j])  # between equal weights and weights by power
            a, b = (each - each.mean(axis=0) for each in (logs[i, frames], logs[j, frames]))
            correlations = (a * b).sum(axis=0) / np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0) + _TINY)
            found[:, i, j] = found[:, j, i] = (
                np.average(_contrast(normalised[i, frames], normalised[j, frames]), weights=weights),
                _contrast(loudness[i, frames], loudness[j, frames]),
                np.average(correlations.clip(0), weights=weights),
                max(self.coherence(i, j, BRIEF), 0),
                _spill(self.means[[i, j]] * self.levels[[i, j], None] ** 2, correlations.clip(0)),
            )
        return Likeness(*found)

    @remembered
    def bands(self) -> np.ndarray:
        """(signals, frames, bands) powers, in bands that widen with frequency."""
        n_bins = self.powers.shape[2]
        edges = np.unique((n_bins / 9 * (np.geomspace(1, 10, _N_BANDS + 1)[:-1] - 1)).astype(int))
        return np.add.reduceat(self.powers, edges, axis=2)

    @remembered
    def _band_floors(self) -> tuple[np.ndarray, np.ndarray]:
        """(signals, bands): the power that is exceeded nine tenths of the time, and the mean power."""
        return np.quantile(self.bands, 0.1, axis=1), self.bands.mean(axis=1)

    @property
    def are_out_of_step(self) -> bool:
        """Whether the first and last signals rise and fall alike, but at different times."""
        bands = self.bands[[0, -1]]
        changes = np.diff(np.log(bands + 0.01 * bands.mean(axis=1, keepdims=True)), axis=1)
        if changes.shape[1] < _FEWEST_FRAMES:
            return False
        a, b = np.fft.rfft(changes, 2 * changes.shape[1], axis=1)
        scale = np.sqrt(np.square(changes).sum(axis=(1, 2), dtype=float).prod()) + _TINY
        by_lag = np.fft.irfft((a * b.conj()).sum(axis=1)) / scale
        return bool(by_lag[2:-1].max() > max(0.4, 2 * by_lag[0]))

    @property
    def floors(self) -> np.ndarray:
        """The share of each signal's power that never pauses, in dB: noise, or echo that fills pauses."""
        floors, means = self._band_floors
        return 10 * np.log10(floors.sum(axis=1) / means.sum(axis=1))

    @property
    def floor(self) -> float:
        return float(self.floors.mean())

    @property
    def depth(self) -> float:
        """How far a band falls below its mean in the pauses, in dB: about 2 for noise, and 0 for tones."""
        floors, means = self._band_floors
        return float(np.average(10 * np.log10(means / floors), weights=np.sqrt(means)))

    @property
    def are_tones(self) -> bool:
        """Whether each signal's power is in bins where it never changes. In noise it changes by chance."""
        return bool((self.powers.std(axis=1).sum(axis=1) < 0.3 * self.means.sum(axis=1)).all())

    def coherence(self, i: int, j: int, block: int | None = None) -> float:
        """From 0 to 1, less what chance gives: in blocks of so many frames, or else over them all."""
        a, b = self.spectra[i], self.spectra[j]
        starts = np.arange(0, len(a), block or len(a))
        cross = a * b.conj()
        sums = [np.add.reduceat(each, starts) for each in (cross, abs(cross) ** 2, abs(a) ** 2, abs(b) ** 2)]
        shared, chance, both = abs(sums[0]) ** 2, sums[1], sums[2] * sums[3] + _TINY
        return float(np.average((shared - chance) / np.maximum(both - chance, both / 10), weights=both**0.25))

    def is_matrix_of(self, other: "Signals") -> bool:
        """Whether each of these signals is a weighted sum of the `other`'s, with no delay or filter."""
        step = max(self.samples.shape[1] // 4_000, 1) | 1
        x, y = other.samples[:, ::step].T.astype(float), self.samples[:, ::step].T
        return bool(np.mean((y - x @ np.linalg.lstsq(x, y)[0]) ** 2) < 1e-4)

    def independence(self, i: int, j: int) -> float:
        """In dB: what tells two signals apart over what they share, by spectrum or by distribution.

        These are the diagonal over the off-diagonal terms of the cross-spectra, or of the fourth-order
        cumulants. They are evidence only for a matrix: filters have weights enough to fake them.
        """
        a, b = self.spectra[i], self.spectra[j]
        powers = np.mean(abs(a) ** 2, axis=0), np.mean(abs(b) ** 2, axis=0)
        totals = powers[0] + powers[1] + _TINY
        shared = 4 * np.sum(abs(np.mean(a * b.conj(), axis=0)) ** 2 / totals)
        by_spectrum = np.sum((powers[0] - powers[1]) ** 2 / totals) / (shared + _TINY)

        u, v = self.samples[[i, j], :: max(self.samples.shape[1] // 50_000, 1) | 1].astype(float)
        uu, uv, vv = u * u, u * v, v * v
        own = (np.mean(uu * uu) - 3) ** 2 + (np.mean(vv * vv) - 3) ** 2
        r = uv.mean()
        cumulants = np.mean(uu * uv) - 3 * r, np.mean(uu * vv) - 1 - 2 * r * r, np.mean(uv * vv) - 3 * r
        cross = np.square(cumulants) @ [4, 6, 4]
        by_distribution = 2 * (own - _CHANCE / len(u)) / (cross + _CHANCE / 10 / len(u))
        return float(10 * np.log10(max(by_spectrum, by_distribution) + _TINY))
