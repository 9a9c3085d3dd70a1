"""A multichannel Wiener filter for sources known only by where they are. They may outnumber the microphones.

Source n has a spatial covariance R_n in each bin. The direction of x then has the complex angular central
Gaussian density, 1 / (det R_n (xᴴ R_n⁻¹ x)^M) (Ito, Araki and Nakatani, EUSIPCO 2016).
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.projection import OUTPUTS, Components
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer, saved_stft
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.stft import Stft
from bssworkbench.io.arrays import CheckedArrays

_DIFFUSE = 1e-4  # the share of each source that is taken to come from everywhere
_NEIGHBOURS = 9  # bins in which a source tends to be present together
_LEAST_PRIOR = 0.02
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class WienerDemixer(Demixer):
    """How loud each source is in a frame is judged from that frame alone, whatever its level."""

    kind = "wiener"
    output_axes: ClassVar = {"factors": 1}

    factors: np.ndarray  # L: complex (bins, sources, microphones, microphones), with R = L Lᴴ
    fft_size: int
    hop: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "microphones", self.microphones or (0,) * self.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return self.factors.shape[1], self.factors.shape[2]

    def apply(self, x: np.ndarray) -> np.ndarray:
        to_white, from_white, covariances = self._whitened()
        covariances = normalised(covariances)
        n_bins, n_sources, n, _ = covariances.shape
        to_microphones = (from_white[:, self.microphones, None] @ covariances)[:, :, 0]

        def separate(spectra: np.ndarray) -> np.ndarray:
            z = to_white @ spectra.transpose(2, 0, 1)
            distances, likelihoods = fit(covariances, directions(z))
            variances = posterior(likelihoods, prior(likelihoods)) * distances  # up to a common factor
            check_cancelled()
            total = (variances.mT @ covariances.reshape(n_bins, n_sources, -1)).reshape(n_bins, -1, n, n)
            solved = np.linalg.solve(total, z.mT[..., None])[..., 0]
            return (variances * (to_microphones @ solved.mT)).transpose(1, 2, 0).astype(np.complex64)

        return Stft(self.fft_size, self.hop).filter(x, separate, n_sources)

    def filters(self) -> FirMatrix:
        return self.stationary().filters()

    def stationary(self) -> SpectralDemixer:
        """The filter for every source at its mean power."""
        components = stationary_components(*self._whitened())
        return SpectralDemixer.of(components, Stft(self.fft_size, self.hop), self.microphones or ())

    def _project_back(self, microphones: tuple[int, ...]) -> Demixer:
        return replace(self, microphones=microphones)

    @classmethod
    def _from_arrays(cls, saved: CheckedArrays, n_microphones: int) -> Self:
        stft, n = saved_stft(saved), n_microphones
        return cls(saved.array("factors", stft.n_bins, OUTPUTS, n, n, kinds="cfiu"), stft.fft_size, stft.hop)

    def _whitened(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The way to and from coordinates in which the covariances add up to I, and the covariances there."""
        covariances = self.factors.astype(complex) @ self.factors.conj().mT
        to_white, from_white = whitening(covariances.sum(axis=1))
        return to_white, from_white, to_white[:, None] @ covariances @ to_white[:, None].conj().mT


def stationary_components(
    to_white: np.ndarray, from_white: np.ndarray, covariances: np.ndarray
) -> Components:
    """The filters R_n (Σ R)⁻¹, given R where Σ R = I. Each eigenvector of each R_n is a component."""
    shares, axes = np.linalg.eigh(covariances)
    n_bins, n_sources, n = shares.shape
    axes = axes.transpose(0, 2, 1, 3).reshape(n_bins, n, -1)
    shares = (np.eye(n_sources)[..., None] * shares[:, None]).reshape(n_bins, n_sources, -1)
    rows, mixing = (axes.conj().mT @ to_white, from_white @ axes)
    return Components(rows.astype(np.complex64), mixing.astype(np.complex64), shares.astype(np.float32))


def whitening(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Matrices that whiten (bins, microphones, microphones) covariances, and their inverses."""
    levels = np.sqrt(covariances.real.diagonal(0, 1, 2).mean(axis=0)) + 1e-30
    variances, axes = np.linalg.eigh(covariances / levels / levels[:, None])
    deviations = np.sqrt(np.maximum(variances, 1e-6 * variances[:, -1:] + 1e-12))[:, None]
    return (axes / deviations).conj().mT / levels, levels[:, None] * axes * deviations


def normalised(covariances: np.ndarray) -> np.ndarray:
    """Of unit trace, and safely invertible."""
    traces = np.trace(covariances, axis1=-2, axis2=-1).real[..., None, None]
    return covariances / (traces + 1e-30) + _DIFFUSE * np.eye(covariances.shape[-1])


def directions(z: np.ndarray) -> np.ndarray:
    """z zᴴ / |z|² for (bins, microphones, frames), as real (bins, frames, 2 microphones²); 0 in silence."""
    unit = (z / (np.linalg.norm(z, axis=1, keepdims=True) + 1e-30)).mT.astype(np.complex64, order="C")
    return (unit[..., None] * unit[..., None, :].conj()).reshape(*unit.shape[:2], -1).view(np.float32)


def fit(covariances: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """zᴴ R⁻¹ z / |z|² and the likelihood, relative to the greatest: each (bins, sources, frames)."""
    n_bins, n_sources, n, _ = covariances.shape
    inverses = np.linalg.inv(covariances).astype(np.complex64).reshape(n_bins, n_sources, -1)
    distances = np.maximum(inverses.view(np.float32) @ directions.mT, 0.5)  # about 1 or more, unless silent
    logs = -n * np.log(distances) - np.linalg.slogdet(covariances)[1][..., None].astype(np.float32)
    return distances, np.exp(logs - logs.max(axis=1, keepdims=True))


def posterior(likelihoods: np.ndarray, prior: np.ndarray) -> np.ndarray:
    joint = likelihoods * prior
    return joint / joint.sum(axis=1, keepdims=True)


def prior(likelihoods: np.ndarray) -> np.ndarray:
    """How likely each source is in a bin, from its share of the nearby bins and of the whole frame."""
    from scipy.ndimage import uniform_filter1d

    expected = np.ones(1, np.float32)
    for _ in range(_ROUNDS):
        check_cancelled()
        shares = posterior(likelihoods, expected)
        expected = (uniform_filter1d(shares, _NEIGHBOURS, axis=0) + shares.mean(axis=0)) / 2 + _LEAST_PRIOR
    return expected
