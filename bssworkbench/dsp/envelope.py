"""Thinning long signals for display by minimum and maximum, so that no peak is lost."""

import numpy as np


def extremes(low: np.ndarray, high: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut the last axis into at most `n_columns` pieces: their starts, least `low` and greatest `high`."""
    starts = np.linspace(0, low.shape[-1], min(n_columns, low.shape[-1]), endpoint=False).astype(int)
    return starts, np.minimum.reduceat(low, starts, axis=-1), np.maximum.reduceat(high, starts, axis=-1)


def zigzag(signal: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices and values of a line that looks like `signal` (..., samples) when drawn `n_columns` wide."""
    if signal.shape[-1] <= 2 * n_columns:
        return np.arange(signal.shape[-1]), signal
    starts, low, high = extremes(signal, signal, n_columns)
    return np.repeat(starts, 2), np.stack([low, high], axis=-1).reshape(*signal.shape[:-1], -1)
