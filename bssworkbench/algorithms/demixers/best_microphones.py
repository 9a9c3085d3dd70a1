"""Choosing, blindly, the microphone to which each source is projected back."""

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.projection import Components
from bssworkbench.dsp.stft import Stft

_COMPACT = 6.0  # dB of SINR that a source may give up so that all of them share one microphone
_MOST_SINR = 1e4
_MOST_VALUES = 2**23  # of the frames that are analysed, which are spread over the recording


def best_microphones(demixer: Demixer, x: np.ndarray) -> tuple[int, ...]:
    """For each output, the microphone at which its source stands out most from all else.

    That is its signal to interference and noise ratio (SINR), which a channel's gain does not change.
    If one microphone serves every source nearly as well, as in a compact array, they all get the first such.
    """
    ratios = input_sinr(demixer, x)
    serves_all = (ratios.max(axis=1, keepdims=True) - ratios < _COMPACT).all(axis=0)
    if serves_all.any() or not np.isfinite(ratios).all():
        return (int(serves_all.argmax()),) * len(ratios)
    return tuple(ratios.argmax(axis=1).tolist())


def input_sinr(demixer: Demixer, x: np.ndarray) -> np.ndarray:
    """(sources, microphones), in dB: the power of each source's image over that of the rest of the signal."""
    parts = [_powers(piece.source_components(), x[span]) for piece, span in demixer.stretches(len(x))]
    images, total = map(sum, zip(*parts, strict=True))
    rest = np.maximum(total, np.sum(images, axis=0)) - images
    return 10 * np.log10((images + 1e-300) / (rest + total / _MOST_SINR + 1e-300))


def _powers(components: Components, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The energies of the images, (sources, microphones), and of the microphones, to a common factor."""
    size = max(2 * (len(components.rows) - 1), 1)
    x = np.pad(x, ((0, max(size - len(x), 0)), (0, 0))) if len(x) < size else x
    hop = max(size // 2, x.size * size // _MOST_VALUES, 1)
    frames = np.lib.stride_tricks.sliding_window_view(x, size, axis=0)[::hop]  # (frames, microphones, size)
    spectra = (Stft(size, size // 2).transform(frames) if size > 1 else frames).transpose(2, 1, 0)
    spectra = np.ascontiguousarray(spectra, np.result_type(spectra, float))
    covariances = spectra @ spectra.conj().mT * (len(x) / len(frames) / size**2)
    powers = np.vecdot(components.rows, components.rows @ covariances).real  # (bins, components)
    heard = np.abs(components.mixing).astype(float) ** 2 * np.maximum(powers, 0)[:, None]
    images = heard.mT if components.shares is None else components.shares.astype(float) ** 2 @ heard.mT
    return images.sum(axis=0), covariances.real.diagonal(0, 1, 2).sum(axis=0)
