"""Tracking talkers who walk, by the delays with which their onsets reach the microphones.

The delays that single frames show (GCC-PHAT) are the places where a talker may be. Viterbi's algorithm finds
the tracks through those places, two at a time, that best explain the onsets, each of which counts for the
track that it fits best. A smoothing spline through each talker's own onsets then refines their track.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.stft import Stft, fft_size_near

MOST_TALKERS = 4
_WINDOW = 0.032  # seconds
_BAND = (180.0, 7_750.0)  # Hz
_BLOCK = 8  # frames, in which a talker is taken to keep still
_ECHO = 0.7  # of the power just before, which is taken to linger
_UPSAMPLING = 8
_UNIT = 1 / 16_000  # seconds of delay in which distances are given: 2 cm of path
_MOST_PLACES = 64
_MOST_FRAMES = 1_500  # whose delays are tried as places
_FEWEST_FRAMES = 50  # with a clear delay: 2.4 s
_ASTRAY = 0.06  # of the clearest frames, which may lie beside the seats of talkers who keep still
_SPACING = 0.15  # the least distance between places
_NEAR = 1.5  # a frame with no two others this near shows no talker
_STEP_COSTS = (15.0, 30.0)  # of a step's length and of its square, in the units of the onsets' fit
_LEAP = 30.0  # a cost of steps that is too small to tell by
_GROUP = 16  # neighbouring onsets that count for one track together, or two tracks would share a talker
_CHANCE = 1.0  # a fit that says nothing
_STIFFNESS = 3_000.0  # of the spline, in onsets
_LEAST_SHARE = 0.06  # of the votes, that a second talker must add; a third needs half as much
_IN_LINE, _LEAST_SHARE_IN_LINE = 2.0, 0.15  # more is asked of a track that stays so near another
_CALMER = 0.4  # or the most that the tracks' steps may then cost, of what they did
_STILL = 0.3  # the most that a talker who keeps their place is from it, on average
# For strides of so many blocks, the share of a walker's onsets in which they advance. A long stride asks for
# more, since it can span talkers who take turns on one track.
_WALKING = {4: 0.25, 8: 0.35, 16: 0.5}
_ALONE = 0.5  # the least share for a lone walker, for the same reason
_LEAST_ADVANCE = 0.15  # in each such stride
_COMPACT = 7.0  # the greatest delay of an array for which those distances hold; beyond it, they grow with it


@dataclass(frozen=True, eq=False)
class Tracks:
    times: np.ndarray  # (blocks,) in samples
    delays: np.ndarray  # (talkers, blocks, microphones) in samples, after the first microphone
    certainty: np.ndarray  # (talkers, blocks): about the number of onsets behind each delay
    tolerance: float  # samples: how far from their place a talker who keeps it may be, on average

    @property
    def walks(self) -> np.ndarray:
        """(talkers,): false for those who keep their places."""
        weights = self.certainty / (self.certainty.sum(axis=1, keepdims=True) + 1e-9)
        apart = distances(self.delays, weights[:, None] @ self.delays)
        return np.vecdot(weights, apart) > self.tolerance

    def at(self, samples: np.ndarray) -> np.ndarray:
        """(talkers, len(samples), microphones) delays."""
        return np.apply_along_axis(lambda track: np.interp(samples, self.times, track), 1, self.delays)


class Onsets:
    """The bins that are louder than just before, which hold mostly the direct path. Delays are in `_UNIT`."""

    def __init__(self, x: np.ndarray, sample_rate: int) -> None:
        size = fft_size_near(_WINDOW * sample_rate)
        self.stft, self.unit = Stft(size, size // 2), _UNIT * sample_rate
        self._bins = slice(*(round(min(edge / sample_rate, 0.485) * size) for edge in _BAND))
        self._radians = (2 * np.pi * self.unit / size * np.arange(size)[self._bins]).astype(np.float32)
        parts = parallel_map(
            lambda t: self.stft.analyse_block(x, t)[..., self._bins], self.stft.blocks(len(x))
        )
        spectra = np.concatenate(parts, axis=1)
        magnitudes = np.abs(spectra)
        levels = magnitudes.mean(axis=(1, 2), keepdims=True) + 1e-30
        self._weights = _onset_weights(np.sum((magnitudes / levels) ** 2, axis=0))
        spectra *= 1 / (magnitudes + np.float32(1e-30))
        self._phases = spectra  # (microphones, frames, bins)
        self.n_blocks = -(-spectra.shape[1] // _BLOCK)

    def frame_delays(self) -> np.ndarray:
        """(frames, microphones): the delays of the frames that show one clearly, the clearest first."""
        from scipy.fft import irfft, next_fast_len

        counts = self._weights.sum(axis=1)
        rich = np.argsort(-counts)[: len(counts) // 2]
        frames = rich[:: len(rich) // _MOST_FRAMES + 1]
        cross = self._phases[1:, frames] * (self._phases[0, frames].conj() * self._weights[frames])
        size = next_fast_len(2 * _UPSAMPLING * self._bins.stop, real=True)
        correlations = irfft(np.pad(cross, [(0, 0), (0, 0), (self._bins.start, 0)]), size)
        lags = (correlations.argmax(axis=2) / size + 0.5) % 1 - 0.5
        clarity = correlations.max(axis=2).min(axis=0) / np.sqrt(counts[frames] + 4)
        delays = np.pad(lags.T * self.stft.fft_size / self.unit, [(0, 0), (1, 0)])
        return delays[np.argsort(-clarity)[: 2 * len(frames) // 3]]

    def steering(self, delays: np.ndarray) -> np.ndarray:
        """(..., microphones) delays to the (..., microphones, bins) factors that undo them."""
        angles = delays[..., None].astype(np.float32) * self._radians
        return np.cos(angles) + 1j * np.sin(angles)

    def fits(self, block: int, steering: np.ndarray) -> np.ndarray:
        """(places, groups of onsets): by how much their log-likelihood at each place is above chance."""
        phases, weights, bins = self._block(block)
        fits = _fits(np.sum(steering[..., bins] * phases, axis=1), len(phases)) * weights
        return np.add.reduceat(fits, np.arange(0, len(bins), _GROUP), axis=1) if len(bins) else fits

    def corrections(self, block: int, delays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Least-squares steps for (talkers, microphones) delays, from the phases left in each talker's own
        onsets; and how many onsets, at about 2.5 kHz, each step is worth."""
        phases, weights, bins = self._block(block)
        aligned, radians = self.steering(delays)[..., bins] * phases, self._radians[bins]
        sums = aligned.sum(axis=1)
        fits = _fits(sums, len(phases))
        own = weights * (fits > 0) * fits / (fits.sum(axis=0) + 1e-9) * (fits == fits.max(axis=0))
        errors = np.angle(aligned * sums[:, None].conj())
        certainty = own @ radians**2
        steps = -np.vecdot(errors, (own * radians)[:, None]) / (certainty[:, None] + 1e-9)
        return steps - steps[:, :1], certainty

    def frame_fits(self, delays: np.ndarray) -> np.ndarray:
        """For (talkers, blocks, microphones) delays, the best fit in each frame. Chance gives 0.5."""
        n, fits = len(self._phases), []
        for block, steering in enumerate(delays.swapaxes(0, 1)):
            frames = slice(block * _BLOCK, (block + 1) * _BLOCK)
            sums = np.sum(self.steering(steering)[:, :, None] * self._phases[:, frames], axis=1)
            fits.append(np.vecdot(np.abs(sums) ** 2 - n, self._weights[frames]).max(axis=0))
        return np.concatenate(fits) / (n * (n - 1) * np.sqrt(self._weights.sum(axis=1) + 4))

    def _block(self, block: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        frames, bins = np.nonzero(self._weights[block * _BLOCK :][:_BLOCK] > 0.1)
        frames += block * _BLOCK
        return self._phases[:, frames, bins], self._weights[frames, bins], bins


def find_tracks(
    x: np.ndarray, sample_rate: int, n_talkers: int | None = None, seats: Sequence[np.ndarray] = ()
) -> Tracks | None:
    """The tracks in (samples, microphones), of `n_talkers` or of as many as are heard. None if nobody walks.

    `seats` are the delays, in samples, of talkers who are known. If they account for all, it ends early.
    """
    onsets = Onsets(x, sample_rate)
    found = onsets.frame_delays()
    if len(found) < _FEWEST_FRAMES:
        return None
    if seats:
        nearest = distances(found[: len(found) // 2, None], np.divide(seats, onsets.unit)).min(axis=1)
        if np.mean((nearest > _STILL) & (nearest < 2 * _NEAR)) < _ASTRAY:
            return None
    if len(places := _places(found)) <= MOST_TALKERS:
        return None
    delays, measured, certainty = _refined(onsets, places[_Router(onsets, places).routes(n_talkers)])
    # Microphones far apart show small movements as large delays.
    scale = max(1, np.abs(delays).max() / _COMPACT)
    times = (np.arange(onsets.n_blocks) * _BLOCK + (_BLOCK - 1) / 2) * onsets.stft.hop
    tracks = Tracks(times, delays * onsets.unit, certainty, _STILL * scale * onsets.unit)
    for k, stride in product(np.flatnonzero(tracks.walks), _WALKING):
        share = _walking_share(measured[k], certainty[k], _LEAST_ADVANCE * scale, stride)
        if share > max(_WALKING[stride], _ALONE * (len(delays) == 1)):
            return tracks
    return None


def _onset_weights(powers: np.ndarray) -> np.ndarray:
    """The share of each (frame, bin) that is neither echo nor noise."""
    from scipy.ndimage import uniform_filter1d

    smooth = uniform_filter1d(powers, 3, axis=1)
    before = np.full_like(powers, np.inf)
    before[3:] = np.maximum(smooth[1:-2], smooth[:-3])
    floor = 10 * np.quantile(smooth[::4], 0.05, axis=0) + 1e-4 * smooth.mean(axis=0) + 1e-7 * smooth.mean()
    return np.clip(1 - (_ECHO * before + floor) / (powers + 1e-20), 0, 1).astype(np.float32)


def _fits(sums: np.ndarray, n_microphones: int) -> np.ndarray:
    """From the sums of the microphones' aligned phase factors. Its tails are heavy, because of echo."""
    misfit = (1.02 if n_microphones == 2 else 1.1) - (sums.real**2 + sums.imag**2) / n_microphones**2
    return np.maximum(-np.log(misfit) * (n_microphones - 1) ** 0.5 - _CHANCE, 0)


def _votes(fits: np.ndarray, to_beat: np.ndarray | float) -> float:
    """How many frames fit far better than `to_beat`, and than chance."""
    return float(np.clip(fits - 1.5 * np.maximum(to_beat, 0.5) - 0.5, 0, 1).sum())


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between (..., microphones) delays: the RMS over the pairs of microphones."""
    return np.sqrt(2 * np.var(a - b, axis=-1, ddof=1))


def _in_line(delays: np.ndarray) -> bool:
    """Whether two tracks keep side by side, as do the direct path and first reflections of one talker."""
    return any(np.quantile(distances(*pair), 0.8) < _IN_LINE for pair in combinations(delays, 2))


def _places(delays: np.ndarray) -> np.ndarray:
    """Thin out the frames' delays, without the stray ones."""
    apart = distances(delays[:, None], delays)
    spacing, usable = _SPACING, np.flatnonzero(np.sum(apart < _NEAR, axis=1) >= max(3, len(delays) / 200))
    while True:
        kept, left = [], usable
        while len(left):
            kept.append(left[0])
            left = left[apart[left[0], left] > spacing]
        if len(kept) <= _MOST_PLACES:
            return delays[kept]
        spacing *= 1.2


class _Router:
    """A route is the index of a talker's place in each block."""

    def __init__(self, onsets: Onsets, places: np.ndarray) -> None:
        self._onsets, self._places, self._steering = onsets, places, onsets.steering(places)
        apart = distances(places[:, None], places)
        self._costs = (_STEP_COSTS[0] * apart + _STEP_COSTS[1] * apart**2).astype(np.float32)

    def routes(self, n_talkers: int | None) -> np.ndarray:
        """(talkers, blocks). Talkers are added for as long as each explains enough that the others do not."""
        routes = self._best(np.empty((0, self._onsets.n_blocks), int), 1)
        fits = self._onsets.frame_fits(self._places[routes])
        while len(routes) < (n_talkers or MOST_TALKERS):
            more = self._best(routes[:-1], 2)
            for first in range(len(more) - 2):
                more[[first, -1]] = self._best(np.delete(more, [first, -1], axis=0), 2)[-2:]
            better = self._onsets.frame_fits(self._places[more])
            share = _votes(better, fits) / (_votes(better, 0) + 1)
            takes_turns = self._cost(more) + _LEAP < _CALMER * self._cost(routes)  # a track leapt between two
            least = _LEAST_SHARE_IN_LINE if _in_line(self._places[more]) else _LEAST_SHARE / len(routes)
            if not (n_talkers or share > least or takes_turns):
                break
            routes, fits = more, better
        return routes

    def _cost(self, routes: np.ndarray) -> float:
        return float(self._costs[routes[:, :-1], routes[:, 1:]].sum())

    def _best(self, fixed: np.ndarray, n_free: int) -> np.ndarray:
        """The `fixed` routes and the one or two that add most to them."""
        costs = self._costs
        second_costs = costs if n_free == 2 else np.zeros((1, 1), np.float32)
        totals, history = np.zeros((len(costs), len(second_costs)), np.float32), []
        for block, taken in enumerate(fixed.T):
            check_cancelled()
            fits = self._onsets.fits(block, self._steering)
            explained = fits[taken].max(axis=0, initial=0)
            seconds = np.maximum(fits, explained) if n_free == 2 else explained[None]
            totals = _advanced(_advanced(totals, costs), second_costs)
            _add_fits(np.ascontiguousarray(fits), np.ascontiguousarray(seconds), totals)
            totals -= totals.max()
            history.append(totals.clip(-6e4).astype(np.float16))
        steps = [np.unravel_index(totals.argmax(), totals.shape)]
        for earlier in history[-2::-1]:
            first, second = steps[-1]
            steps.append(
                np.unravel_index(
                    np.argmax(earlier - costs[first, :, None] - second_costs[second]), totals.shape
                )
            )
        return np.vstack([fixed, np.array(steps[::-1]).T[:n_free]])


@kernel
def _advanced(totals: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The best totals after the talker of the first axis steps, transposed so that the other is next."""
    best = np.full(totals.shape, -1e30, np.float32)
    for to in range(len(totals)):
        row = best[to]
        for start in range(len(totals)):
            cost, before = costs[to, start], totals[start]
            for other in range(len(row)):
                row[other] = max(row[other], before[other] - cost)
    return best.T.copy()


@kernel
def _add_fits(firsts: np.ndarray, seconds: np.ndarray, totals: np.ndarray) -> None:
    """For each pair of places, add up the better of their fits."""
    for i in range(len(firsts)):
        for j in range(len(seconds)):
            first, second, total = firsts[i], seconds[j], np.float32(0)
            for onset in range(len(first)):
                total += max(first[onset], second[onset])
            totals[i, j] += total


def _refined(onsets: Onsets, delays: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Smooth (talkers, blocks, microphones) delays, those that each block measures, and their certainty."""
    for _ in range(2):
        found = [onsets.corrections(block, delays[:, block]) for block in range(onsets.n_blocks)]
        steps, certainty = (np.stack(each, axis=1) for each in zip(*found, strict=True))
        measured = delays + steps
        delays = np.array([_spline(*each) for each in zip(measured, certainty, strict=True)])
    return delays, measured, certainty


def _spline(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Whittaker's smoother of (blocks, microphones), with some tension so that it levels off in pauses."""
    from scipy.sparse import diags_array, eye_array
    from scipy.sparse.linalg import spsolve

    identity = eye_array(len(values), format="csr")
    slope = identity[1:] - identity[:-1]
    bend, weights = slope[1:] - slope[:-1], weights + 1e-3
    system = diags_array(weights) + _STIFFNESS * (bend.T @ bend + 0.01 * slope.T @ slope)
    return spsolve(system.tocsc(), weights[:, None] * values)


def _walking_share(measured: np.ndarray, certainty: np.ndarray, least: float, stride: int) -> float:
    """The share of a talker's onsets that come from between where they were just before and just after.

    After a change of seat, the talker is always at one of the two.
    """
    blocks = np.arange(len(measured))

    def place(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted median around each block, and whether there is enough to go by."""
        near = blocks[:, None] + offsets
        weights = certainty.take(near, mode="clip") * (near >= 0) * (near < len(blocks))
        values = measured.take(near, axis=0, mode="clip")
        spread = np.broadcast_to(weights[..., None] + 1e-9, values.shape)
        return np.quantile(values, 0.5, 1, weights=spread, method="inverted_cdf"), weights.sum(axis=1) > 30

    around = np.arange(-stride // 2, stride // 2)
    (before, now, after), heard = zip(*(place(around + k * stride) for k in (-1, 0, 1)), strict=True)
    first, second = distances(before, now), distances(now, after)
    advances = (np.minimum(first, second) > least) & (distances(before, after) > 0.8 * (first + second))
    return float(certainty @ (advances & np.all(heard, axis=0)) / (certainty.sum() + 1e-9))
