"""Where each output's talker is: keeping them on one output from round to round, and telling who moved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.dsp.stft import Stft

_EVERY = 8  # one bin in so many is enough
_PRESENT = 3  # frames of speech that give an output its full say
_LEAST_SAY = 0.02
_LOADING = 0.05  # of the whitening
_SAME, _ALONE = 0.7, 0.25  # of a talker's two halves: the least likeness, and the most frames apart
_STAYED = 0.6  # the least likeness of a place to itself
_MOVED = 0.6  # the greatest likeness after a move, relative to that of any talker who stayed


@dataclass(frozen=True, eq=False)
class Places:
    directions: (
        np.ndarray
    )  # (outputs, bins, microphones): unit vectors, as each source reaches the microphones
    shares: np.ndarray  # (outputs, bins), of the power
    presence: np.ndarray  # (outputs,): 1 for one that holds a talker, and nearly 0 for an empty one

    @classmethod
    def of(cls, w: np.ndarray, covariances: np.ndarray, speaking: np.ndarray) -> "Places":
        """From W as (bins, outputs, microphones), the mixture's R in those bins, and `who_speaks`."""
        rows = w[::_EVERY].transpose(1, 0, 2).astype(complex)
        mixing = np.einsum("fmn,kfn->kfm", covariances[::_EVERY], rows.conj())  # R wᴴ, by least squares
        powers = np.abs(np.sum(rows * mixing, axis=2)) + 1e-300
        presence = np.clip(speaking.sum(axis=0) / _PRESENT, _LEAST_SAY, 1)
        return cls(_unit(mixing), powers / powers.sum(axis=0), presence)

    def reordered(self, order: list[int]) -> "Places":
        return Places(self.directions[order], self.shares[order], self.presence[order])

    def likeness(self, earlier: "Places") -> np.ndarray:
        """[earlier output, output], from 0 to 1: the squared cosine, in the bins that both talkers dominate.

        The directions are whitened first, since at close microphones all are much alike.
        """
        both = np.concatenate([earlier.directions, self.directions]).transpose(1, 2, 0)
        spread = both @ both.conj().mT / both.shape[2] + _LOADING * np.eye(both.shape[1])
        old, new = np.split(_unit(np.linalg.solve(np.linalg.cholesky(spread), both).transpose(2, 0, 1)), 2)
        cosines = np.abs(np.vecdot(old[:, None], new)) ** 2
        weights = (earlier.shares[:, None] * self.shares) ** 2 + 1e-30
        return np.average(cosines, axis=2, weights=weights) * np.outer(earlier.presence, self.presence)

    def matching_order(self, earlier: Sequence[tuple[float, "Places"]]) -> list[int]:
        """For each earlier output, the one that now has its talker, by a weighted vote of earlier rounds."""
        from scipy.optimize import linear_sum_assignment

        votes = sum(weight * self.likeness(places) for weight, places in earlier)
        return linear_sum_assignment(votes, maximize=True)[1].tolist()

    def halves(self, speaking: np.ndarray) -> list[tuple[int, int]]:
        """Pairs of outputs that share a talker: they have one place, and the second seldom speaks alone.

        It happens while there are fewer talkers than outputs.
        """
        frames, likeness = speaking.sum(axis=0), self.likeness(self)
        return [
            (i, j)
            for i, j in combinations(np.argsort(-frames, kind="stable").tolist(), 2)
            if likeness[i, j] > _SAME and np.sum(speaking[:, j] & ~speaking[:, i]) < _ALONE * frames[j]
        ]

    def who_moved(self, earlier: "Places") -> int | None:
        """The one output whose talker is elsewhere, if all the others have been heard where they were."""
        likeness = self.likeness(earlier).diagonal()
        least, next_least = np.sort(likeness)[:2]
        return int(likeness.argmin()) if next_least > _STAYED and least < _MOVED * next_least else None


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-150)


def gathered(
    demixer: SpectralDemixer, halves: list[tuple[int, int]], covariances: np.ndarray
) -> SpectralDemixer:
    """In each bin, the first of two halves gets the louder, and all of the other that is coherent with it."""
    w = demixer.matrices.copy()
    nearest = covariances[np.linspace(0, len(covariances) - 1, len(w)).round().astype(int)].astype(complex)
    for i, j in halves:
        powers = np.vecdot(w, w @ nearest).real
        swapped = powers[:, j] > powers[:, i]
        w[swapped, i], w[swapped, j] = w[swapped, j], w[swapped, i]
        with_first = np.vecdot(w[:, i, None], w @ nearest)  # E[y_k y_i*]
        coherent = (with_first[:, j] / (with_first[:, i].real + 1e-300))[:, None] * w[:, i]
        w[:, i] += coherent
        w[:, j] -= coherent
    return replace(demixer, matrices=w)


def without(x: np.ndarray, demixer: SpectralDemixer, output: int) -> np.ndarray:
    """The mixture, less all that one of the demixer's outputs explains at each microphone."""
    stft = Stft(demixer.fft_size, demixer.fft_size // 3)
    spectra = stft.analyse(x)
    y = np.einsum("fm,mtf->tf", demixer.matrices[:, output], spectra)
    spectra -= y * (np.sum(spectra * y.conj(), axis=1) / (np.vecdot(y.T, y.T).real + 1e-30))[:, None]
    return stft.synthesise_blocks(lambda frames: spectra[:, frames], *x.shape)
