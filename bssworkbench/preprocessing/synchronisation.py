"""Blind synchronisation of two channels: their start offset and clock drift, from the sound that they share.

GCC-PHAT (Knapp and Carter, 1976) finds the offset. A drift e turns the phase of the cross-spectrum by
2 pi f e t, so it is the e whose undoing makes the channels most coherent (Wang and Doclo, 2016).
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from bssworkbench.base import storage
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.memo import remembered
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.stft import Stft, fft_size_near
from bssworkbench.io.audio import energy, peak, resample

MAX_OFFSET = 600  # seconds
MAX_DRIFT = 250e-6
MIN_SAMPLE_RATE = 4_000  # slower signals are not taken for sound
MIN_OVERLAP = 2  # seconds of common sound

_WINDOW = 0.256  # seconds; long enough to hold most of a room's echo, which tells drift from movement
_BAND = (100, 4_000)  # Hz
_RUN = 32  # consecutive frames, about 4 s
_MOST_RUNS = 24  # a longer recording is sampled by so many runs
_POOLED = 4  # frames that are summed before the search; drift turns them little against each other
_MOST_PAIRED_FRAMES = 256
_SEARCH_RATE = 4_000
_PIECE = 2**14  # samples at the search rate
_MOST_PIECES = 32
_CLEAR_PEAK = 8  # standard deviations of the cross-correlation
_TINY = 1e-30


@dataclass(frozen=True)
class TimeMap:
    """Sample n of one channel was taken at the same moment as sample lag + (1 + drift) n of another."""

    lag: float = 0.0
    drift: float = 0.0

    def __call__(self, n: np.ndarray | float) -> np.ndarray:
        return self.lag + (1 + self.drift) * np.asarray(n)

    def then(self, other: "TimeMap") -> "TimeMap":
        return TimeMap(float(other(self.lag)), self.drift + other.drift + self.drift * other.drift)

    def inverse(self) -> "TimeMap":
        return TimeMap(-self.lag / (1 + self.drift), -self.drift / (1 + self.drift))


@dataclass(frozen=True, eq=False)
class FramePairs:
    """Spectra of two channels at the moments that a time map pairs: (frames, bins), each at unit level."""

    a: np.ndarray
    b: np.ndarray
    times: np.ndarray  # of the frames, in samples of the first channel, from `centre`
    centre: float
    bins: np.ndarray
    size: int  # of a frame, in samples
    rate: int
    time_map: TimeMap

    @classmethod
    def of(cls, a: np.ndarray, b: np.ndarray, rate: int, time_map: TimeMap) -> Self | None:
        """None if the channels overlap too little."""
        size = fft_size_near(_WINDOW * rate)
        first, last = np.clip(time_map.inverse()(np.array([1, len(b) - size - 1])), 0, len(a) - size)
        if last - first + size < MIN_OVERLAP * rate:
            return None
        starts = np.arange(int(np.ceil(first)), int(last), size // 2)
        if len(starts) > _MOST_RUNS * _RUN:
            runs = np.linspace(0, len(starts) - _RUN, _MOST_RUNS).astype(int)
            starts = starts[(runs[:, None] + np.arange(_RUN)).ravel()]
        starts = starts[: len(starts) // _POOLED * _POOLED]
        paired = time_map(starts + size / 2) - size / 2
        bins = np.arange(_BAND[0] * size // rate, min(_BAND[1] * size // rate, size // 2))
        first_spectra = _spectra(a, starts, size, bins)
        second_spectra = _spectra(b, np.rint(paired).astype(int).clip(0, len(b) - size), size, bins)
        if time_map != TimeMap():
            second_spectra *= _phasors(paired - np.rint(paired), 2 * np.pi * bins / size)
        times = starts - starts.mean()
        return cls(first_spectra, second_spectra, times, starts.mean() + size / 2, bins, size, rate, time_map)

    @property
    def omega(self) -> np.ndarray:
        """Each bin's frequency in radians a sample."""
        return 2 * np.pi * self.bins / self.size

    @remembered
    def cross(self) -> np.ndarray:
        """The cross-spectra with the phase transform, softened so that faint noise counts for little."""
        cross = self.b * self.a.conj()
        magnitude = np.abs(cross)
        return cross * (1 / (magnitude + (0.03 * magnitude.mean(axis=0) + 1e-5 * magnitude.mean() + _TINY)))

    @property
    def resolution(self) -> float:
        """The drift that turns the highest bin through one cycle between the first frame and the last."""
        return float(2 * np.pi / self.omega[-1] / np.ptp(self.times))

    def moved(self, lag: float = 0.0, drift: float = 0.0) -> TimeMap:
        """The time map with more lag, and more drift about the middle of the frames."""
        return TimeMap(self.time_map.lag + lag - drift * self.centre, self.time_map.drift + drift)

    def correlation(self, spectrum: np.ndarray | None = None, n: int | None = None) -> np.ndarray:
        """GCC-PHAT, or a spectrum's inverse transform, at `n` lags over one frame, with 0 in the middle."""
        padded = np.zeros(self.bins[-1] + 1, complex)
        padded[self.bins] = self.cross.sum(axis=0) if spectrum is None else spectrum
        return np.fft.fftshift(np.fft.irfft(padded, n or self.size))

    def lag(self) -> float | None:
        """Samples by which b is still late, midway between the talkers; None if they share no clear sound."""
        correlation = np.abs(self.correlation())
        if correlation.max() <= _CLEAR_PEAK * np.median(correlation) / 0.6745:
            return None
        lags = np.arange(self.size) - self.size // 2
        weights = (correlation / correlation.max()) ** 4 * (correlation > 0.4 * correlation.max())
        return float(np.average(lags, weights=weights))

    def coherent_drift(self) -> tuple[float, float]:
        """The remaining drift that makes the channels most coherent, and the factor by which it does so."""
        pooled = self.cross[:, ::2].reshape(-1, _POOLED, len(self.bins[::2])).sum(axis=1)
        times, omega = self.times.reshape(-1, _POOLED).mean(axis=1), self.omega[::2]

        def power(drifts: np.ndarray, n_runs: int) -> np.ndarray:
            """(drifts, runs): the power of each run's sum, with the drift undone."""
            check_cancelled()
            edges = np.arange(n_runs) * len(times) // n_runs
            sums = (np.add.reduceat(pooled * _phasors(drift * times, omega), edges) for drift in drifts)
            return np.array([np.sum(np.abs(each) ** 2, axis=1) for each in sums])

        # Within runs of 4 s first, which movement hardly disturbs; then, near that, over the whole length.
        n_runs = max(len(self.times) // _RUN, 1)
        drifts = np.linspace(-MAX_DRIFT, MAX_DRIFT, 21)
        by_run = power(drifts, n_runs)
        rough, reach = _peak(drifts, by_run.sum(axis=1)), 15e-6
        if n_runs >= 8:
            without_each = [_peak(drifts, by_run.sum(axis=1) - run) for run in by_run.T]
            reach = min(1e-6 + 4 * float(np.std(without_each) * np.sqrt(n_runs)), reach)  # the jackknife
        steps = int(max(4 * reach / self.resolution, 3))
        drifts = rough + np.arange(-steps, steps + 1) * self.resolution / 4
        drift = _peak(drifts, power(drifts, 1)[:, 0])
        before, after = power(np.array([0, drift]), 1)[:, 0]
        return drift, float(after / (before + _TINY))

    def agreement(self, drifts: np.ndarray) -> np.ndarray:
        """How many pairs of frames agree in level ratio and phase difference, with each drift undone.

        Coherence is biased when one talker gives way to another, whose delay differs. Only frames of the same
        talker agree closely, so this is not.
        """
        frames = slice(None, None, -(-len(self.times) // _MOST_PAIRED_FRAMES))
        a, b = (np.ascontiguousarray(spectra[frames, ::2].T) for spectra in (self.a, self.b))
        power = np.abs(a) ** 2 + np.abs(b) ** 2 + _TINY
        # (cross, balance) is a point on the unit sphere that depends only on b / a.
        cross, balance = 2 * b * a.conj() / power, (np.abs(a) ** 2 - np.abs(b) ** 2) / power
        weights = np.abs(cross) * power / (power + 0.03 * power.mean(axis=1, keepdims=True))

        def at(drift: float) -> float:
            check_cancelled()
            turned = cross * _phasors(self.omega[::2], drift * self.times[frames])
            return _closeness(turned.real.copy(), turned.imag.copy(), balance, weights)

        return np.array([at(drift) for drift in drifts]) + _TINY

    def is_one_way(self) -> bool:
        """Whether the early channel lacks the late one's own sounds, as a caller's track lacks the room's."""
        early, late = (np.abs(spectra).mean(axis=1) for spectra in (self.a, self.b))
        if self.time_map(self.centre) < self.centre:
            early, late = late, early
        ratios = np.where(late > np.median(late), late / (early + _TINY), 0)
        own = ratios >= np.quantile(ratios, 0.92)
        near = np.abs(np.arange(self.size) - self.size // 2) < 0.03 * self.rate
        in_own, in_all = (
            np.abs(self.correlation(c.mean(axis=0))[near]).max() for c in (self.cross[own], self.cross)
        )
        return bool(in_own < 0.4 * in_all)

    def echo_persistence(self) -> float:
        """How alike the echoes are from one quarter of the frames to another, from 0 to 1.

        A talker who walks shifts the direct sound as a drift would, but changes the echoes altogether.
        """
        echoes = np.abs(np.arange(self.size) - self.size // 2) > 0.003 * self.rate
        quarters = [self.correlation(part.sum(axis=0))[echoes] for part in np.array_split(self.cross, 4)]
        units = np.array([each / (np.linalg.norm(each) + _TINY) for each in quarters])
        return float(np.sort((units @ units.T)[np.triu_indices(4, 1)])[-3:].mean())

    def coherence(self) -> float:
        """From 0 to 1; near 1 if the channels hold a single source."""
        return float(np.abs(self.cross.sum(axis=0)).sum() / (np.abs(self.cross).sum() + _TINY))

    def chance_coherence(self) -> float:
        """What `coherence` would be with random phases: each bin's sum is then a random walk."""
        lengths = np.sqrt(np.pi) / 2 * np.linalg.norm(self.cross, axis=0)
        return float(lengths.sum() / (np.abs(self.cross).sum() + _TINY))

    def pattern(self) -> tuple[int, ...]:
        """The middle half of the GCC-PHAT at 8 kHz, from -99 to 99: a fingerprint of the talkers' places."""
        n = 2 * (int(self.bins[-1]) + 1)
        middle = self.correlation(n=n)[n // 2 - n // 4 : n // 2 + n // 4]
        return tuple(np.rint(99 * middle / (np.abs(middle).max() + _TINY)).astype(int).tolist())

    def lag_from(self, pattern: tuple[int, ...]) -> float:
        """Samples by which b is later here than in the recording that gave `pattern`."""
        known = np.exp(1j * np.pi * self.bins * len(pattern) / (2 * self.bins[-1] + 2))  # its lag 0 is midway
        known *= np.fft.rfft(pattern, 2 * self.bins[-1] + 2)[self.bins]
        match = self.correlation(self.cross.sum(axis=0) * known.conj(), 8 * self.size)
        return _peak(np.arange(len(match)) / 8 - self.size // 2, match)


def synchronise(a: np.ndarray, b: np.ndarray, rate: int) -> tuple[FramePairs, float] | None:
    """The frames of two channels in step, and the factor by which their agreement exceeds that without drift.

    None if the channels have nothing in common.
    """
    for time_map in _rough_maps(a, b, rate):
        for _ in range(2):  # the second pass has frames that are in step
            if pairs := FramePairs.of(a, b, rate, time_map):
                time_map = pairs.moved(drift=pairs.coherent_drift()[0])
        pairs = FramePairs.of(a, b, rate, time_map)
        if pairs is None or (lag := pairs.lag()) is None:
            continue
        drift = 0.0
        # In a long recording people move, which can mislead coherence by a few times its resolution.
        reach = int(np.clip(3e-6 / (pairs.resolution / 8), 3, 16))
        for step, steps in ((pairs.resolution / 8, reach), (pairs.resolution / 32, 3)):
            drifts = drift + step * np.arange(-steps, steps + 1)
            drift = _peak(drifts, pairs.agreement(drifts))
        without, best = pairs.agreement(np.array([-time_map.drift, drift]))
        if pairs := FramePairs.of(a, b, rate, pairs.moved(lag, drift)):
            return pairs, float(best / without)
    return None


def _rough_maps(a: np.ndarray, b: np.ndarray, rate: int) -> list[TimeMap]:
    """The two likeliest time maps, roughly: pieces of the shorter channel are sought in the longer."""
    from scipy.fft import irfft, rfft

    if len(b) > len(a):
        return [each.inverse() for each in _rough_maps(b, a, rate)]
    a, b = _whitened(a, rate), _whitened(b, rate)
    # Overlap-save: block k holds every position of a piece from k * hop - _PIECE on.
    size, hop = 4 * _PIECE, 3 * _PIECE
    padded = storage.zeros((_PIECE + len(a) + size,))
    padded[_PIECE:-size] = a
    blocks = storage.by_blocks(rfft, np.lib.stride_tricks.sliding_window_view(padded, size)[::hop])

    def correlate(piece: np.ndarray, spectra: np.ndarray) -> np.ndarray:
        return np.abs(irfft(spectra * piece)[:, :hop])

    reach, found = MAX_OFFSET * _SEARCH_RATE, []
    n_pieces = min(-(-len(b) // _PIECE), _MOST_PIECES)
    for start in np.linspace(0, max(len(b) - _PIECE, 0), n_pieces).astype(int):
        check_cancelled()
        first, last = max(start - reach, 0) // hop, (start + len(a) - len(b) + reach) // hop + 2
        match = partial(correlate, rfft(b[start : start + _PIECE], size).conj())
        correlation = storage.by_blocks(match, blocks[first:last]).ravel()
        spread = np.sqrt(energy(correlation[:, None]) / min(len(correlation), len(a))) + _TINY
        # Sound that repeats fits in several places, of which the nearest is meant.
        fits = np.flatnonzero(correlation >= 0.9 * correlation.max())
        best = fits[np.abs(fits + first * hop - _PIECE - start).argmin()]
        distance = np.abs(np.flatnonzero(correlation >= 0.7 * correlation[best]) - best) / _SEARCH_RATE
        is_tone = np.count_nonzero((distance > 0.04) & (distance < 0.5)) > 8  # it fits at every period
        position = best + first * hop - _PIECE
        found.append((position, start - position, 0 if is_tone else correlation[best] / spread))
    positions, lags, heights = np.array(found).T
    slack = MAX_DRIFT * np.abs(positions - positions[:, None]) + 0.04 * _SEARCH_RATE
    agree, weights = np.abs(lags - lags[:, None]) < slack, np.maximum(heights - 4.5, 0) ** 2
    maps: list[TimeMap] = []
    while len(maps) < 2 and weights.any():
        chosen = agree[(agree @ weights * (weights > 0)).argmax()] & (weights > 0)
        n, lag, weight = positions[chosen], lags[chosen], weights[chosen]
        drift = np.polyfit(n, lag, 1, w=np.sqrt(weight))[0] if np.ptp(n) > 100 * _SEARCH_RATE else 0.0
        maps.append(TimeMap(np.average(lag - drift * n, weights=weight) * rate / _SEARCH_RATE, drift))
        weights = weights * ~chosen
    return maps


def _whitened(signal: np.ndarray, rate: int) -> np.ndarray:
    """At the search rate, with every moment and frequency about equally loud, so that a faint leak counts."""

    def flattened(spectra: np.ndarray) -> np.ndarray:
        magnitude = np.abs(spectra)
        return spectra / (magnitude + 0.01 * magnitude.mean() + _TINY)

    slow = resample(signal, rate, _SEARCH_RATE)[:, None]
    level = peak(slow) + _TINY
    return Stft(512, 256).filter(storage.by_blocks(lambda block: block / level, slow), flattened, 1)[:, 0]


def _spectra(signal: np.ndarray, starts: np.ndarray, size: int, bins: np.ndarray) -> np.ndarray:
    """(frames, bins) of Hann-windowed frames, scaled to a mean magnitude of 1."""
    frames, stft = np.lib.stride_tricks.sliding_window_view(signal, size), Stft(size, size // 2)
    spectra = np.empty((len(starts), len(bins)), np.complex64)
    for k in range(0, len(starts), _RUN):
        check_cancelled()
        spectra[k : k + _RUN] = stft.transform(frames[starts[k : k + _RUN]])[:, bins[0] : bins[-1] + 1]
    spectra *= 1 / (float(np.abs(spectra).mean()) + _TINY)
    return spectra


def _phasors(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """exp(j rows x columns) in single precision, where numpy's sine and cosine are vectorised."""
    angles = np.outer(rows.astype(np.float32), columns.astype(np.float32))
    phasors = np.empty(angles.shape, np.complex64)
    phasors.real, phasors.imag = np.cos(angles), np.sin(angles)
    return phasors


def _peak(grid: np.ndarray, values: np.ndarray) -> float:
    """Where a parabola through the highest value and its neighbours peaks."""
    k = int(np.clip(values.argmax(), 1, len(values) - 2))
    left, middle, right = values[k - 1 : k + 2].astype(float)
    bend = 2 * middle - left - right
    shift = np.clip((right - left) / (2 * bend), -1, 1) if bend > 0 else np.sign(right - left)
    return float(grid[k] + shift * (grid[1] - grid[0]))


@kernel
def _closeness(x: np.ndarray, y: np.ndarray, z: np.ndarray, weights: np.ndarray) -> float:
    """Sum 1 / (1.01 - cos angle) over pairs of unit vectors (x, y, z) in each row. Neighbours are skipped."""
    total = 0.0
    for f in range(len(x)):
        for t in range(x.shape[1] - 2):
            xs, ys, zs, ws = x[f, t + 2 :], y[f, t + 2 :], z[f, t + 2 :], weights[f, t + 2 :]
            xt, yt, zt, row = x[f, t], y[f, t], z[f, t], np.float32(0)
            for s in range(len(xs)):
                row += ws[s] / (np.float32(1.01) - xt * xs[s] - yt * ys[s] - zt * zs[s])
            total += weights[f, t] * row
    return total
