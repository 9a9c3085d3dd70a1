"""Measures of the overall system P = W A. Leading axes are free, so a whole history is measured at once."""

from collections.abc import Callable

import numpy as np

_TINY = 1e-300
MAX_DECIBELS = 150.0


def decibels(power_ratio: np.ndarray) -> np.ndarray:
    level = 10 * np.log10(np.maximum(np.asarray(power_ratio, float), _TINY))
    return np.clip(level, -MAX_DECIBELS, MAX_DECIBELS)


def crosstalk_error(p: np.ndarray) -> np.ndarray:
    """Der's epsilon (section 3.1) of (..., outputs, sources): 0 for a scaled permutation."""
    size = np.abs(p) + _TINY
    rows = size.sum(axis=-1) / size.max(axis=-1) - 1
    columns = size.sum(axis=-2) / size.max(axis=-2) - 1
    return rows.sum(axis=-1) + columns.sum(axis=-1)


def assign_outputs(power: np.ndarray) -> np.ndarray:
    """The output that carries each source, or -1, from powers (points, outputs, sources).

    Pairs are taken in order of the source's share of the output, each output and source once.
    """
    n_points, n_outputs, n_sources = power.shape
    share = power / (power.sum(axis=-1, keepdims=True) + _TINY)
    output_of = np.full((n_points, n_sources), -1)
    points = np.arange(n_points)
    for _ in range(min(n_outputs, n_sources)):
        output, source = np.divmod(share.reshape(n_points, -1).argmax(axis=1), n_sources)
        output_of[points, source] = output
        share[points, output, :] = share[points, :, source] = -1
    return output_of


def _wanted_over_unwanted(power: np.ndarray, combine: Callable[..., np.ndarray]) -> np.ndarray:
    """In dB, each source's power at its own output over the other sources' there, joined by `combine`."""
    output_of = assign_outputs(power)
    rows = np.take_along_axis(power, output_of[:, :, None], axis=1)
    carried = (output_of >= 0) & rows.any(axis=-1)  # a silent output carries nothing
    wanted = np.where(carried, np.diagonal(rows, axis1=1, axis2=2), np.nan)
    unwanted = combine(rows * (1 - np.eye(power.shape[-1])), axis=-1)
    return decibels(wanted / np.maximum(unwanted, 1e-20 * wanted + _TINY))


def sir(power: np.ndarray) -> np.ndarray:
    """Wanted over unwanted power in dB, (points, sources); NaN for a source that no output carries."""
    return _wanted_over_unwanted(power, np.sum)


def attenuation(peaks: np.ndarray) -> np.ndarray:
    """Der's A1, A2, ... (section 3.3) in dB, from the largest tap of each filter of P."""
    return _wanted_over_unwanted(peaks.astype(float) ** 2, np.max)


def noise_gain(w: np.ndarray) -> np.ndarray:
    """Each output's power gain for white sensor noise in dB, from taps (..., outputs, microphones, taps)."""
    return decibels(np.square(w, dtype=float).sum(axis=(-1, -2)))
