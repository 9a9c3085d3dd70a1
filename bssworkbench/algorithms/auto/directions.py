"""Finding the talkers by where their onsets come from. They may outnumber the microphones.

When a sound begins, its direct path arrives before any echo, so the onsets of one frame agree on a delay
and a gain at each microphone. Echo and steady noise have no onsets. A direction is a talker if enough frames
fit it clearly better than they fit any other.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.dsp.stft import Stft, fft_size_near

_WINDOW = 0.024  # seconds: short beside a room's echo, long beside the delays between microphones
_BAND = (150.0, 7_700.0)  # Hz
_LEAST_RATE = 4_000  # Hz: a signal sampled more slowly is not taken for sound
_MOST_MICROPHONES = 8  # that are compared
_RISE = 2.0  # an onset's power, over the greatest in the two windows before
_ABOVE_FLOOR = 12.0  # and over the power that its bin exceeds 98% of the time
_FEWEST_ONSETS = 6  # bins, in a frame that is used
_MOST_CANDIDATES = 200  # frames whose own directions are tried
_MOST_DIRECTIONS = MAX_SOURCES + 4
_UPSAMPLING = 8  # delays are found to this fraction of a sample
_INVERTED = 1.1  # a correlation whose trough is this much deeper than its peak has the opposite polarity
_CHANCE = 0.5  # a fit, or a lead in fit, that says nothing
_FEWEST_VOTES = 3.5  # for a talker; one who speaks alone gets about 25 a second
_LEAST_SHARE = 0.002  # of all votes, besides, since chance adds up in a long recording
_CROWDED = 22.0  # more are needed beyond a talker per microphone, where a false one spoils the rest
_WELL_HEARD = 0.6  # of the greatest gain
_NO_DELAY = 2e-5  # seconds
_NEAR = 2_500.0  # Hz, up to which neighbouring directions are alike
_ALIKE, _VERY_ALIKE = 0.5, 0.8  # a talker may move once between such directions, or there and back
_DRIFTING = 3.5  # of `drift_evidence`; talkers who speak in the order of their seats give up to 2.7
_STAY = 12.0  # seconds: one who moves stays longer in a place, on average, than a turn in a conversation


@dataclass(frozen=True, eq=False)
class Talker:
    delays: np.ndarray  # (microphones,) in samples
    gains: np.ndarray  # (microphones,), of unit length
    times: np.ndarray  # in samples, of the frames that vote for this talker
    votes: np.ndarray  # from 0 to 1 for each
    moves: bool = False  # if so, the delays and gains are those of one place

    @property
    def heard_well(self) -> np.ndarray:
        """(microphones,): true for those that hear the talker nearly as well as the best."""
        return np.abs(self.gains) >= _WELL_HEARD * np.abs(self.gains).max()

    def is_delayed(self, sample_rate: int) -> bool:
        """Whether the microphones that hear the talker well do so at different times."""
        return bool(np.ptp(self.delays[self.heard_well]) > _NO_DELAY * sample_rate)

    def steering(self, fft_size: int) -> np.ndarray:
        """The direct path's (bins, microphones) frequency response."""
        return _steering(self.delays, self.gains, np.arange(fft_size // 2 + 1) / fft_size)


def find_talkers(x: np.ndarray, sample_rate: int, at_least: int = 0) -> list[Talker]:
    """The talkers in (samples, microphones) of unit level, most certain first; `at_least`, if it can."""
    if sample_rate < _LEAST_RATE:
        return []
    onsets = _Onsets(x, sample_rate)
    directions: list[_Direction] = []
    candidates = onsets.candidates()
    while candidates.size and len(directions) < _MOST_DIRECTIONS:
        check_cancelled()
        votes = _votes(candidates, _best_fit(directions)[:, None])
        best = votes.sum(axis=0).argmax()
        if votes[:, best].sum() < (1e-3 if len(directions) < at_least else _FEWEST_VOTES / 2):
            break
        directions = onsets.refit([*directions, onsets.direction(votes[:, best])])
        candidates[:, best] = 0

    # One found early may have stood for several that were found later.
    while directions:
        votes = np.array(
            [_votes(d.fit, _best_fit([e for e in directions if e is not d])) for d in directions]
        )
        totals = votes.sum(axis=1)
        needed = _FEWEST_VOTES + _LEAST_SHARE * totals.sum() + _CROWDED * (len(totals) > x.shape[1])
        if len(directions) <= at_least or totals.min() > needed:
            talkers = [onsets.talker(directions[k], votes[k]) for k in np.argsort(-totals) if totals[k]]
            joined = _join_moves(talkers, sample_rate)
            if len(joined) > (most := max(x.shape[1], at_least)) and onsets.drift_evidence() > _DRIFTING:
                # A drifting clock carries each talker through many directions.
                joined = [replace(talker, moves=True) for talker in joined[:most]]
            return joined if len(joined) >= at_least else talkers
        del directions[totals.argmin()]
        directions = onsets.refit(directions)
    return []


def matching_outputs(talkers: Sequence[Talker], mixing: np.ndarray) -> np.ndarray:
    """For each talker, the column of (bins, microphones, outputs) `mixing` nearest their direct path."""
    from scipy.optimize import linear_sum_assignment

    columns = mixing.mT / (np.linalg.norm(mixing.mT, axis=2, keepdims=True) + 1e-30)
    likeness = np.zeros((len(talkers), mixing.shape[2]))
    for k, talker in enumerate(talkers):
        paths = talker.steering(2 * len(mixing) - 2)[:, None]
        likeness[k] = np.mean(np.abs(np.vecdot(paths, columns)) ** 2, axis=0)
    return linear_sum_assignment(np.nan_to_num(likeness), maximize=True)[1]


@dataclass(frozen=True, eq=False)
class _Direction:
    delays: np.ndarray
    gains: np.ndarray
    fit: np.ndarray  # (frames,): how well the direct path explains each frame
    full_fit: np.ndarray  # the same, allowing for the reflections and shadows that its own frames show


class _Onsets:
    """The frames that have onsets. A fit is the sum over a frame's n onsets of a correlation, over √n."""

    def __init__(self, x: np.ndarray, sample_rate: int) -> None:
        from scipy.sparse import csr_array

        size = fft_size_near(_WINDOW * sample_rate)
        self._stft = stft = Stft(size, size // 2)
        low, high = (round(min(edge / sample_rate, 0.485) * size) for edge in _BAND)
        self._low, self._frequencies = low, np.arange(low, high) / size
        self._compared = np.unique(np.linspace(0, x.shape[1] - 1, _MOST_MICROPHONES).round().astype(int))
        spectra = stft.analyse(x)[..., low:high]
        powers = np.sum(spectra.real**2 + spectra.imag**2, axis=0)
        is_onset = _is_onset(powers)
        self._frames = np.flatnonzero(is_onset.sum(axis=1) >= _FEWEST_ONSETS)
        is_onset, powers = is_onset[self._frames], powers[self._frames]
        self._counts = is_onset.sum(axis=1)
        # (frames, bins, microphones): unit vectors at the onsets, and 0 elsewhere
        self._units = (spectra[:, self._frames] * (is_onset / np.sqrt(powers + 1e-20))).transpose(1, 2, 0)
        self._powers = np.sum(np.abs(self._units) ** 2, axis=1)

        frames, bins = np.nonzero(is_onset)
        features = self._features(self._units[frames, bins])
        n = features.shape[1]
        columns, starts = bins[:, None] * n + np.arange(n), n * np.r_[0, np.cumsum(self._counts)]
        self._table = csr_array((features.ravel(), columns.ravel(), starts), (len(powers), (high - low) * n))
        self._scales = (1 / np.sqrt(self._counts + 4)).astype(np.float32)

    def candidates(self) -> np.ndarray:
        """(frames, candidates): how every frame fits the directions of the frames richest in onsets."""
        counts = np.zeros(self._frames.max(initial=0) + 2)
        counts[self._frames] = self._counts
        peaks = np.flatnonzero(self._counts >= np.maximum(counts[self._frames - 1], counts[self._frames + 1]))
        if not len(peaks):
            return np.empty((0, 0))
        peaks = peaks[np.unique(np.linspace(0, len(peaks) - 1, _MOST_CANDIDATES).astype(int))]
        references = self._units[peaks, :, self._powers[peaks].argmax(axis=1)]
        delays, gains = self._direct_path(
            self._units[peaks] * references.conj()[..., None], self._powers[peaks]
        )
        features = self._features(_steering(delays[:, None], gains[:, None], self._frequencies))
        fits = self._scales[:, None] * (self._table @ features.reshape(len(peaks), -1).T)
        return fits * (np.abs(self._frames[:, None] - self._frames[peaks]) > 5)  # none vouches for itself

    def direction(self, weights: np.ndarray) -> _Direction:
        """The direction of the frames under (frames,) weights."""
        from scipy.ndimage import uniform_filter1d

        weights = weights.astype(np.float32)
        powers, units = weights @ self._powers, self._units[weights > 0]
        reference = weights[weights > 0, None] * units[..., powers.argmax()].conj()
        delays, gains = self._direct_path(np.einsum("tfm,tf->fm", units, reference), powers)
        direct = self._features(_steering(delays, gains, self._frequencies))
        full = 3 * uniform_filter1d((weights @ self._table).reshape(direct.shape), 3, axis=0) + 2 * direct
        full /= np.linalg.norm(full, axis=1, keepdims=True) + 1e-20
        fit, full_fit = (self._scales * (self._table @ features.ravel()) for features in (direct, full))
        return _Direction(delays, gains, fit, np.maximum(fit, full_fit))

    def refit(self, directions: list[_Direction]) -> list[_Direction]:
        """One step of k-means, in which a frame counts by how clearly it belongs to one direction."""
        fits = np.array([*(d.fit for d in directions), np.full(len(self._frames), _CHANCE)])
        leads = np.minimum(fits[:-1] - np.sort(fits, axis=0)[-2], 1) if directions else []
        return [self.direction(lead.clip(0)) for lead in leads if lead.max() > 0]

    def talker(self, direction: _Direction, votes: np.ndarray) -> Talker:
        return Talker(
            direction.delays,
            direction.gains,
            self._frames[votes > 0] * self._stft.hop,
            votes[votes > 0],
        )

    def drift_evidence(self) -> float:
        """The onsets' agreement in phase at the best drift of a microphone against the first, over none.

        A drift of d turns the cross-spectrum at frequency f by f d cycles a sample, so the agreement at d is
        the power along a line through the cross-spectra's transform over time.
        """
        from scipy.fft import fft, next_fast_len

        size, bins = next_fast_len(2 * self._frames[-1] + 2), np.arange(len(self._frequencies))
        drifts = np.arange(size) - size // 2
        lines = np.rint(np.outer(drifts, self._frequencies / self._frequencies[-1])).astype(int)
        cross, evidence = np.zeros((size, len(bins)), np.complex64), []
        for microphone in self._compared[1:]:
            check_cancelled()
            cross[self._frames] = self._units[..., microphone] * self._units[..., 0].conj()
            agreement = np.sum(np.abs(fft(cross, axis=0))[lines, bins] ** 2, axis=1)
            evidence.append(agreement.max() / (agreement[size // 2] + 1e-20))
        return float(max(evidence))

    def _direct_path(self, cross_spectra: np.ndarray, powers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The delays that best explain (..., bins, microphones) cross-spectra (GCC-PHAT), and the gains."""
        from scipy.fft import irfft, next_fast_len

        padded = np.pad(cross_spectra.mT, [(0, 0)] * (cross_spectra.ndim - 1) + [(self._low, 0)])
        correlations = irfft(padded, next_fast_len(2 * _UPSAMPLING * padded.shape[-1], real=True))
        signs = np.where(-correlations.min(axis=-1) > _INVERTED * correlations.max(axis=-1), -1, 1)
        correlations *= signs[..., None]
        lags = (correlations.argmax(axis=-1) / correlations.shape[-1] + 0.5) % 1 - 0.5
        return lags * self._stft.fft_size, signs * np.sqrt(powers / powers.sum(axis=-1, keepdims=True))

    def _features(self, vectors: np.ndarray) -> np.ndarray:
        """a aᴴ - I / M as real unit vectors: their products are 1 for one direction, and 0 by chance."""
        a = vectors[..., self._compared]
        a = a / (np.linalg.norm(a, axis=-1, keepdims=True) + 1e-20)
        n = a.shape[-1]
        i, j = np.triu_indices(n, 1)
        products = 2**0.5 * a[..., i] * a[..., j].conj()
        parts = [np.abs(a) ** 2 - 1 / n, products.real, products.imag]
        return np.concatenate(parts, axis=-1) / (1 - 1 / n) ** 0.5


def _is_onset(powers: np.ndarray) -> np.ndarray:
    """Of (frames, bins) at a hop of half the window."""
    from scipy.ndimage import uniform_filter1d

    smooth = uniform_filter1d(powers, 3, axis=1)
    before = np.full_like(powers, np.inf)
    before[4:] = np.maximum(np.maximum(smooth[2:-2], smooth[1:-3]), smooth[:-4])
    floor = (
        _ABOVE_FLOOR * np.quantile(smooth, 0.02, axis=0) + 1e-5 * smooth.mean(axis=0) + 1e-7 * smooth.mean()
    )
    return np.minimum(powers, 1.5 * smooth) > np.maximum(_RISE * before, floor)


def _steering(delays: np.ndarray, gains: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """(..., bins, microphones), for frequencies in cycles per sample."""
    phases = (-2 * np.pi * frequencies[:, None] * delays).astype(np.float32)
    return gains.astype(np.float32) * (np.cos(phases) + 1j * np.sin(phases))


def _best_fit(directions: list[_Direction]) -> np.ndarray:
    return np.max([d.full_fit for d in directions] or [np.zeros(1)], axis=0).clip(_CHANCE)


def _votes(fits: np.ndarray, to_beat: np.ndarray) -> np.ndarray:
    return np.clip(fits - to_beat - _CHANCE, 0, 1)


def _join_moves(talkers: list[Talker], sample_rate: int) -> list[Talker]:
    """Neighbouring directions that follow each other, and do not take turns, are one talker who moves."""
    from scipy.sparse.csgraph import connected_components

    if len(talkers) < 2:
        return talkers
    frequencies = np.linspace(0, _NEAR / sample_rate, 32)
    paths = [_steering(talker.delays, talker.gains, frequencies) for talker in talkers]

    def is_move(i: int, j: int) -> bool:
        n = paths[i].shape[1]
        alike = (n * np.mean(np.abs(np.vecdot(paths[i], paths[j])) ** 2) - 1) / (n - 1)
        seconds = np.arange(max(talkers[i].times.max(), talkers[j].times.max()) // sample_rate + 1)
        first, second = (
            np.bincount(talkers[k].times // sample_rate, talkers[k].votes, len(seconds)) for k in (i, j)
        )
        heard = np.maximum(first, second) > 0.3 * np.minimum(first.max(), second.max())
        changes = np.count_nonzero(np.diff((first > second)[heard]))
        together = np.minimum(first, second).sum() / min(first.sum(), second.sum())
        return bool(
            alike > _ALIKE
            and together < 0.5
            and changes <= max(1 + (alike > _VERY_ALIKE), len(seconds) / _STAY)
        )

    moves = [[i < j and is_move(i, j) for j in range(len(talkers))] for i in range(len(talkers))]
    n_talkers, labels = connected_components(np.array(moves), directed=False)
    groups = [
        [talker for talker, label in zip(talkers, labels, strict=True) if label == k]
        for k in range(n_talkers)
    ]
    return [
        replace(
            group[0],
            moves=len(group) > 1,
            times=np.concatenate([t.times for t in group]),
            votes=np.concatenate([t.votes for t in group]),
        )
        for group in groups
    ]
