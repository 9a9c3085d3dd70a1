"""Sound above about 8 kHz, which holds too little of speech to be worth the full method.

The rest is learnt at a lower rate. A talker's treble then comes and goes with the octave below it, which is
already separated. So its variances are known, and a few steps of IVA in short windows find its filters.
"""

import numpy as np

from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.algorithms.demixers.projection import Components
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.algorithms.live.job import Steps
from bssworkbench.algorithms.spectral.auxiva import update_demixing
from bssworkbench.dsp import tiles
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.stft import Stft, fft_size_near

RINGING = 16  # samples at the lower rate, by which the crossover lengthens a filter
_LOWER_RATE = 16_000  # Hz, roughly
_CROSSOVER = (0.85, 0.98)  # of the lower rate's Nyquist frequency
_WINDOW = 0.128  # seconds
_ITERATIONS = 4
_FLOOR = 1e-2  # added to a variance whose mean is 1


def decimation(sample_rate: int) -> int:
    """The ratio of the sample rate to the lower one."""
    return max(round(sample_rate / _LOWER_RATE), 1)


def decimated(x: np.ndarray, factor: int) -> np.ndarray:
    """(samples, channels) at the lower rate."""
    from scipy.fft import irfft, next_fast_len, rfft

    if factor == 1:
        return x
    size = next_fast_len(len(x) // factor + 1, real=True)
    return (
        np.column_stack([irfft(rfft(each, factor * size), size)[: len(x) // factor] for each in x.T]) / factor
    )


def treble_demixer(x: np.ndarray, y: np.ndarray, sample_rate: int, wait: float) -> Steps[SpectralDemixer]:
    """For the mixture `x`, whose separated sources at the lower rate are `y`."""
    factor = decimation(sample_rate)
    size = fft_size_near(_WINDOW * sample_rate / factor)
    powers = np.abs(Stft(size, size // 2).analyse(y)[..., size // 4 :]) ** 2
    variances = np.mean(powers / (powers.mean(axis=1, keepdims=True) + 1e-30), axis=2) + _FLOOR
    yield wait
    spectra = MixtureSpectra(x[: factor * len(y)], Stft(factor * size, factor * size // 2))
    yield 2 * wait
    w = spectra.initial(x.shape[1])
    tiled = tiles.empty(len(w), len(variances), spectra.n_frames, w.shape[-1])
    tiled[:] = variances[:, spectra.frames, None]
    for _ in range(_ITERATIONS):
        update_demixing(spectra, w, tiled)
        yield wait / 2
    return spectra.demixer(w, len(variances))


def joined_filters(low: FirMatrix, treble: SpectralDemixer, factor: int, size: int) -> FirMatrix:
    """At the full rate. They are as long as `size` is at the lower one, and reach RINGING further ahead."""
    response = _crossed(low.response(size), treble, factor)
    return FirMatrix.from_response(response, factor * (low.origin + RINGING))


def joined_demixer(low: SpectralDemixer, treble: SpectralDemixer, factor: int) -> SpectralDemixer:
    """One demixer at the full rate."""
    assert treble.components
    components = low.components and _joined_components(low.components, treble.components, factor)
    matrices = _crossed(low.matrices, treble, factor)
    size, hop = factor * low.fft_size, factor * low.hop
    return SpectralDemixer(matrices, size, hop, components, microphones=low.microphones)


def _crossed(low: np.ndarray, treble: SpectralDemixer, factor: int) -> np.ndarray:
    """(bins, outputs, microphones) at the same spacing as `low`, which fades into the treble's."""
    response = treble.filters().response(factor * 2 * (len(low) - 1))
    share = np.sin(np.interp(np.linspace(0, 1, len(low)), _CROSSOVER, (np.pi / 2, 0))) ** 2
    response[: len(low)] += share[:, None, None] * (low - response[: len(low)])
    return response


def _joined_components(low: Components, treble: Components, factor: int) -> Components:
    """At the bins of `low`, and on from there with the nearest of the treble's."""
    assert low.shares is not None
    n_bins, n_sources, n_rows = low.shares.shape
    nearest = np.linspace(0, len(treble.rows) - 1, factor * (n_bins - 1) + 1).round().astype(int)[n_bins:]
    own = np.eye(n_sources, n_rows, dtype=bool)  # the spare rows have no treble
    return Components(
        np.concatenate([low.rows, own.T @ treble.rows[nearest]]),
        np.concatenate([low.mixing, treble.mixing[nearest] @ own]),
        np.concatenate([low.shares, np.broadcast_to(own, (len(nearest), *own.shape))]),
    )
