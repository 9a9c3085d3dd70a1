"""Spatial covariances that follow the talkers' tracks.

Each starts as the direct path, a aᴴ, plus echo. To that is added the sum of x xᴴ over the frames nearby,
weighted by the talker's share of each bin in the last separation. The frames are first turned to a common
direction, by undoing the track's delays, so that a walker's direct path adds up.

Covariances are (moments, microphones, microphones, bins).
"""

from dataclasses import dataclass

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.algorithms.auto.tracks import Tracks
from bssworkbench.algorithms.demixers.tracking import TrackingDemixer, frame_centres
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.spectrograms import local_power
from bssworkbench.dsp.stft import Stft, fft_size_near

_WINDOW = 0.256  # seconds
_MOMENT = 4  # frames that share a covariance
_CHUNK, _MARGIN = 96, 16  # moments that are estimated at once, and on each side of those
_BAND = 33  # bins over which the mixture's mean spectrum and its echo are averaged
_PRIOR = 0.5  # the weight, in frames, of the direct path and again of the echo
_OWN = 0.2  # the weight of a moment's own frames, which would confirm the last separation's mistakes
_SEATED = 30.0  # seconds: the `reach` for a talker who keeps their place
_LOADING = 6e-4  # of a covariance's trace: more than rounding to half precision can take from an eigenvalue


@dataclass(frozen=True)
class _Sharpness:
    """Soft estimates let mistakes mend, and a sharp one at the end separates further."""

    reach: float  # seconds over which the weight of a walker's frames falls to 1 / e
    pooling: float  # the weight of the frames before and after, in a talker's share of a bin
    contrast: float  # the exponent of that share
    compression: float  # x xᴴ is divided by its power to this exponent
    spectrum: float  # a covariance keeps the talker's mean power in its bin to this exponent


_SOFT, _SHARP = _Sharpness(0.6, 0.3, 1.0, 0.65, 0.0), _Sharpness(0.3, 0.0, 1.25, 0.5, 0.4)


def tracking_demixer(
    x: np.ndarray, sample_rate: int, tracks: Tracks, y: np.ndarray | None = None, last: bool = False
) -> TrackingDemixer:
    """The demixer for `x` at unit level, given the (samples, talkers) outputs `y` of the one before."""
    size = fft_size_near(_WINDOW * sample_rate)
    stft, n = Stft(size, size // 4), x.shape[1]
    n_moments = -(-stft.n_frames(len(x)) // _MOMENT)
    covariances = np.empty((n_moments, len(tracks.delays), n, n, stft.n_bins), np.float16)
    for first in range(0, n_moments, _CHUNK):
        check_cancelled()
        moments = range(max(first - _MARGIN, 0), min(first + _CHUNK + _MARGIN, n_moments))
        chunk = _Chunk(x, sample_rate, stft, moments, _SHARP if last else _SOFT)
        covariances[first : first + _CHUNK] = chunk.covariances(tracks, y)[first - moments.start :][:_CHUNK]
    start = int(frame_centres(stft, np.array(0))) - stft.hop // 2
    return TrackingDemixer(covariances, np.ones(n), start, _MOMENT * stft.hop, size, stft.hop)


class _Chunk:
    """Some moments of the recording, with every band brought to unit power."""

    def __init__(
        self, x: np.ndarray, sample_rate: int, stft: Stft, moments: range, sharpness: _Sharpness
    ) -> None:
        from scipy.ndimage import uniform_filter1d

        self._stft, self._sharpness = stft, sharpness
        self._frames = slice(moments.start * _MOMENT, moments.stop * _MOMENT)
        self._centres = frame_centres(stft, (np.array(moments) + 0.5) * _MOMENT - 0.5)
        self._seconds_apart = np.abs(self._centres[:, None] - self._centres) / sample_rate
        spectra = stft.analyse_block(x, self._frames)
        powers = np.mean(spectra.real**2 + spectra.imag**2, axis=0)
        usual = uniform_filter1d(powers.mean(axis=0), _BAND).clip(0) + 1e-9 * powers.mean() + 1e-20
        self._spectra, self._powers = spectra * usual**-0.5, powers / usual + 0.01
        # The mixture's own covariance over all directions and times stands for the echo's.
        echo = uniform_filter1d(_summed(self._spectra, 1 / self._powers, len(powers))[0], _BAND)
        self._echo = echo * (len(echo) / (np.trace(echo).real + 1e-20))

    def covariances(self, tracks: Tracks, y: np.ndarray | None) -> np.ndarray:
        """Those of a `TrackingDemixer`."""
        weights = [None] * len(tracks.delays) if y is None else self._weights(y)
        talkers = zip(tracks.at(self._centres), tracks.walks, weights, strict=True)
        packed = np.stack(parallel_map(lambda talker: self._of_talker(*talker), talkers), axis=1)
        traces = np.trace(packed, axis1=2, axis2=3)
        for m in range(packed.shape[2]):
            packed[:, :, m, m] += _LOADING * traces
        packed /= traces.mean(axis=1)[:, None, None, None]
        return packed

    def _weights(self, y: np.ndarray) -> np.ndarray:
        """(talkers, frames, bins)."""
        spectra, sharpness = self._stft.analyse_block(y, self._frames), self._sharpness
        shares = local_power(spectra) if sharpness.pooling else np.abs(spectra) ** 2
        shares[:, 1:-1] += sharpness.pooling * (shares[:, 2:] + shares[:, :-2])
        shares /= shares.sum(axis=0) + 1e-20
        return shares**sharpness.contrast * self._powers**-sharpness.compression

    def _of_talker(self, delays: np.ndarray, walks: bool, weights: np.ndarray | None) -> np.ndarray:
        stft = self._stft
        angles = (-2 * np.pi / stft.fft_size * delays[..., None]).astype("f4") * np.arange(
            stft.n_bins, dtype="f4"
        )
        steering = np.cos(angles) + 1j * np.sin(angles)
        direct = steering[:, :, None] * steering.conj()[:, None]
        nearness = np.exp(-self._seconds_apart / (self._sharpness.reach if walks else _SEATED)).astype("f4")
        np.fill_diagonal(nearness, _OWN)
        total = _PRIOR * (direct + self._echo)
        if weights is not None:
            turn = direct if walks else np.float32(1)
            sums = _summed(self._spectra, weights, _MOMENT) * turn.conj()
            total += turn * np.tensordot(nearness, sums.view(np.float32), 1).view(np.complex64)
        packed = total.real + total.imag
        traces = np.trace(packed, axis1=1, axis2=2)
        packed *= ((traces / nearness.sum(axis=1)[:, None]) ** self._sharpness.spectrum / traces)[
            :, None, None
        ]
        return packed


@kernel
def _summed(spectra: np.ndarray, weights: np.ndarray, length: int) -> np.ndarray:
    """The sums of x xᴴ under (frames, bins) `weights`, over each `length` frames."""
    n, n_frames, n_bins = spectra.shape
    sums = np.zeros((n_frames // length, n, n, n_bins), np.complex64)
    for t in range(n_frames):
        for i in range(n):
            for j in range(n):
                total, a, b, weight = sums[t // length, i, j], spectra[i, t], spectra[j, t], weights[t]
                for f in range(n_bins):
                    total[f] += weight[f] * a[f] * b[f].conjugate()
    return sums
