"""Spatial whitening: a matrix that leaves the channels uncorrelated and of unit variance."""

import numpy as np

from bssworkbench._jit.pool import parallel_map

_CHUNK = 16_384  # samples

# Directions this far below the strongest hold rounding error only, and are not raised to full level.
_POWER_FLOOR = 1e-12


def mean_and_covariance(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (samples, channels), in double precision whatever the input's."""

    def sums(start: int) -> tuple[np.ndarray, np.ndarray]:
        chunk = np.asarray(x[start : start + _CHUNK], float)
        return np.ones(len(chunk)) @ chunk, chunk.T @ chunk

    totals, products = zip(*parallel_map(sums, range(0, len(x), _CHUNK)), strict=True)
    mean = np.sum(totals, axis=0) / len(x)
    return mean, np.sum(products, axis=0) / len(x) - np.outer(mean, mean)


def principal_axes(covariance: np.ndarray, n_axes: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest variances, largest first, and their axes as rows, each with its largest entry positive."""
    variances, columns = np.linalg.eigh(covariance)
    variances, axes = variances[::-1][:n_axes], columns.T[::-1][:n_axes]
    signs = np.sign(axes[np.arange(n_axes), np.abs(axes).argmax(axis=1)])
    return np.maximum(variances, _POWER_FLOOR * variances[0] or 1.0), signs[:, None] * axes


def whitening_matrix(covariance: np.ndarray, n_outputs: int) -> np.ndarray:
    """(outputs, channels). It keeps the strongest directions, turned to resemble the first channels."""
    variances, axes = principal_axes(covariance, n_outputs)
    deviations = np.sqrt(variances)[:, None]
    return nearest_rotation((deviations * axes)[:, :n_outputs].T) @ (axes / deviations)


def nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    """The orthogonal matrix closest to a square one: (M Mᵀ)^(−1/2) M."""
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def whiten(x: np.ndarray, n_outputs: int) -> tuple[np.ndarray, np.ndarray]:
    """The whitening matrix of (samples, channels), and the centred white signal: float32 [output, sample]."""
    mean, covariance = mean_and_covariance(x)
    matrix = whitening_matrix(covariance, n_outputs)
    offset = (matrix @ mean)[:, None]
    white = np.empty((n_outputs, len(x)), np.float32)

    def fill(start: int) -> None:
        np.subtract(matrix @ x[start : start + _CHUNK].T, offset, out=white[:, start : start + _CHUNK])

    parallel_map(fill, range(0, len(x), _CHUNK))
    return matrix, white
