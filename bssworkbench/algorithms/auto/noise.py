"""Steady noise, as heard in the quietest moments of each band."""

from dataclasses import dataclass

import numpy as np

from bssworkbench.dsp.stft import Stft

_BAND = 250.0  # Hz over which a moment must be quiet, so that chance in one bin does not select it
_QUIET = 1.3  # a quiet moment has at most this times the power that the band exceeds nine tenths of the time
_STEADY = (1.5, 2.3)  # a band's 25th over its 3rd percentile of power: up to here it is noise, from here not
_HIGH = (1_500.0, 6_000.0)  # Hz, where noise from all directions differs between even close microphones
_LOUD = -22.0  # dB: the level from which noise limits a fixed filter
_DIFFUSE = 0.18  # the coherence below which it is diffuse; a dense murmur of echo has 0.2 to 0.5
_COHERENT = 0.6  # and above which it comes from one place
_TONAL = 3.0  # times the power of the bins around it: such a bin holds a hum


@dataclass(frozen=True, eq=False)
class Noise:
    stft: Stft
    covariances: np.ndarray  # complex (bins, microphones, microphones)
    level: float  # dB: its share of the recording's power
    coherence: float  # from 0 if it comes from all directions to 1 if from one

    @property
    def is_loud(self) -> bool:
        return self.level > _LOUD

    @property
    def is_diffuse(self) -> bool:
        """Whether it comes from all directions, and is loud enough to limit a fixed filter."""
        return self.is_loud and self.coherence < _DIFFUSE

    @property
    def is_source(self) -> bool:
        """Whether it is a loud source in one place, like a fan, that a microphone can cancel."""
        return self.is_loud and self.coherence > _COHERENT

    @classmethod
    def of(cls, x: np.ndarray, sample_rate: int, stft: Stft) -> "Noise":
        """From (samples, microphones) of unit level."""
        from scipy.ndimage import minimum_filter1d, uniform_filter, uniform_filter1d

        spectra = stft.analyse(x)
        powers = np.sum(spectra.real**2 + spectra.imag**2, axis=0)
        # Frames that reach into digital silence, or past an end, are quieter than the noise.
        whole = minimum_filter1d(powers.any(axis=1), 2 * stft.fft_size // stft.hop + 1, mode="constant")
        whole |= not whole.any()
        by_bin, powers = spectra.transpose(2, 0, 1), powers[whole]
        width = int(_BAND * stft.fft_size / sample_rate) | 1
        scales = np.quantile(powers[::2], 0.25, axis=0) + 1e-12 * powers.mean() + 1e-30
        bands = uniform_filter(powers / scales, (3, width)).clip(1e-12)
        lowest, low, quartile = np.quantile(bands, [0.03, 0.1, 0.25], axis=0)
        steadiness = np.interp(uniform_filter1d(quartile / lowest, width), _STEADY, [1, 0.01])
        quiet = (bands <= _QUIET * low).T[:, None]
        groups = [slice(first, first + 256) for first in range(0, stft.n_bins, 256)]  # to copy little at once
        parts = ((np.ascontiguousarray(by_bin[bins][..., whole]), quiet[bins]) for bins in groups)
        sums = np.concatenate([(z * counted) @ z.conj().mT for z, counted in parts])
        covariances = sums / np.maximum(quiet.sum(axis=2, keepdims=True), 1)
        noise_powers = np.trace(covariances, axis1=1, axis2=2).real + 1e-30
        level = 10 * np.log10(noise_powers @ steadiness / (powers.mean(axis=0).sum() + 1e-20))

        high = slice(
            int(min(_HIGH[0] / sample_rate, 0.1) * stft.fft_size),
            int(min(_HIGH[1] / sample_rate, 0.45) * stft.fft_size),
        )
        shares = np.abs(covariances[high] / noise_powers[high, None, None]) ** 2
        n = x.shape[1]
        coherence = (n * np.median(shares.sum(axis=(1, 2))) - 1) / (n - 1)
        return cls(stft, covariances, float(level), float(coherence))


def smoothed(covariances: np.ndarray, width: int) -> np.ndarray:
    """Diffuse noise's (bins, microphones, microphones) covariances, averaged over `width` bins.

    They change slowly with frequency, and one bin has too few quiet moments to tell by. The slope of the
    spectrum is kept, and so is a bin that holds a hum.
    """
    from scipy.ndimage import uniform_filter1d

    powers = np.trace(covariances, axis1=1, axis2=2).real.astype(float)[:, None, None] + 1e-30
    trend = np.exp(uniform_filter1d(np.log(powers), 2 * width + 1, axis=0))
    tonal = powers > _TONAL * trend
    sums, counts = (uniform_filter1d(~tonal * each, width, axis=0) for each in (covariances / trend, 1.0))
    return np.where(tonal, covariances, trend * sums / np.maximum(counts, 1 / width))
