"""Measures of the overall system P = W A. Leading axes are free, so a whole history is measured at once."""

import numpy as np

_TINY = 1e-300
MAX_DECIBELS = 150.0


def decibels(power_ratio: np.ndarray) -> np.ndarray:
    return np.clip(
        10 * np.log10(np.maximum(np.asarray(power_ratio, float), _TINY)), -MAX_DECIBELS, MAX_DECIBELS
    )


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
    n_moments, n_outputs, n_sources = power.shape
    share = power / (power.sum(axis=-1, keepdims=True) + _TINY)
    output_of = np.full((n_moments, n_sources), -1)
    moments = np.arange(n_moments)
    for _ in range(min(n_outputs, n_sources)):
        output, source = np.divmod(share.reshape(n_moments, -1).argmax(axis=1), n_sources)
        output_of[moments, source] = output
        share[moments, output, :] = share[moments, :, source] = -1
    return output_of


def _wanted_and_unwanted(values: np.ndarray, output_of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = np.take_along_axis(values, output_of[:, :, None], axis=1)
    carried = (output_of >= 0) & rows.any(axis=-1)  # a silent output carries nothing
    wanted = np.where(carried, np.diagonal(rows, axis1=1, axis2=2), np.nan)
    return wanted, rows * (1 - np.eye(values.shape[-1]))


def sir(power: np.ndarray) -> np.ndarray:
    """Wanted over unwanted power in dB, (points, sources); NaN for a source that no output carries."""
    wanted, unwanted = _wanted_and_unwanted(power, assign_outputs(power))
    return decibels(wanted / np.maximum(unwanted.sum(axis=-1), 1e-20 * wanted + _TINY))


def attenuation(peaks: np.ndarray) -> np.ndarray:
    """Der's A1, A2, ... (section 3.3) in dB, from the largest tap of each filter of P."""
    power = peaks.astype(float) ** 2
    wanted, unwanted = _wanted_and_unwanted(power, assign_outputs(power))
    return decibels(wanted / np.maximum(unwanted.max(axis=-1), 1e-20 * wanted + _TINY))


def noise_gain(w: np.ndarray) -> np.ndarray:
    """Each output's power gain for white sensor noise in dB, from taps (..., outputs, microphones, taps)."""
    return decibels(np.square(w, dtype=float).sum(axis=(-1, -2)))
