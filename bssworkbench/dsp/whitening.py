"""Spatial whitening: a matrix that leaves the channels uncorrelated and of unit variance."""

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.base import storage

_CHUNK = 16_384  # samples

# Directions this far below the strongest hold rounding error only, and are not raised to full level.
_POWER_FLOOR = 1e-12


def mean_and_covariance(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The channels' means and covariance, in double precision whatever the input's.

    Parameters
    ----------
    x : ndarray of shape (samples, channels)

    Returns
    -------
    mean : ndarray of shape (channels,)
    covariance : ndarray of shape (channels, channels)

    Examples
    --------
    >>> mean_and_covariance(np.array([[1.0], [5.0]]))
    (array([3.]), array([[4.]]))
    """

    def sums(start: int) -> tuple[np.ndarray, np.ndarray]:
        chunk = np.asarray(x[start : start + _CHUNK], float)
        return np.ones(len(chunk)) @ chunk, chunk.T @ chunk

    totals, products = zip(*parallel_map(sums, range(0, len(x), _CHUNK)), strict=True)
    mean = np.sum(totals, axis=0) / len(x)
    return mean, np.sum(products, axis=0) / len(x) - np.outer(mean, mean)


def principal_axes(covariance: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The strongest directions of channels with this covariance.

    Parameters
    ----------
    covariance : ndarray of shape (channels, channels)
    count : int
        How many to give.

    Returns
    -------
    variances : ndarray of shape (count,)
        The largest first.
    axes : ndarray of shape (count, channels)
        Unit rows, whose largest entries are positive.

    Examples
    --------
    >>> principal_axes(np.diag([1.0, 4.0]), 1)
    (array([4.]), array([[0., 1.]]))
    """
    variances, columns = np.linalg.eigh(covariance)
    variances, axes = variances[::-1][:count], columns.T[::-1][:count]
    return variances, np.sign(axes[np.arange(count), np.abs(axes).argmax(axis=1)])[:, None] * axes


def whitening_matrix(covariance: np.ndarray, n_outputs: int) -> np.ndarray:
    """The matrix that leaves channels of this covariance uncorrelated and of unit variance.

    Parameters
    ----------
    covariance : ndarray of shape (channels, channels)
    n_outputs : int
        How many of the strongest directions to keep. They are rotated to resemble the first channels.

    Returns
    -------
    ndarray of shape (n_outputs, channels)

    Examples
    --------
    >>> covariance = np.array([[4.0, 1.0], [1.0, 2.0]])
    >>> w = whitening_matrix(covariance, 2)
    >>> np.allclose(w @ covariance @ w.T, np.eye(2))
    True
    """
    variances, axes = principal_axes(covariance, n_outputs)
    deviations = np.sqrt(np.maximum(variances, _POWER_FLOOR * variances[0] or 1.0))[:, None]
    return nearest_rotation((deviations * axes)[:, :n_outputs].T) @ (axes / deviations)


def nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    """The orthogonal matrix closest to a square one: (M Mᵀ)^(−1/2) M, or symmetric decorrelation.

    Parameters
    ----------
    matrix : ndarray of shape (n, n)

    Returns
    -------
    ndarray of shape (n, n)

    Examples
    --------
    >>> np.allclose(nearest_rotation(np.diag([3.0, -0.5])), np.diag([1, -1]))
    True
    """
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def whiten(x: np.ndarray, n_outputs: int, out: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Centre and whiten a signal.

    Parameters
    ----------
    x : ndarray of shape (samples, channels)
    n_outputs : int
        As for `whitening_matrix`.
    out : ndarray of shape (n_outputs, samples), optional
        Where to put the white signal.

    Returns
    -------
    matrix : ndarray of shape (n_outputs, channels)
    white : float32 ndarray of shape (n_outputs, samples)

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(1000, 2)) @ [[1, 0.5], [0.5, 1]]
    >>> matrix, z = whiten(x, 2)
    >>> np.allclose(z @ z.T / 1000, np.eye(2), atol=1e-5)
    True
    """
    mean, covariance = mean_and_covariance(x)
    matrix = whitening_matrix(covariance, n_outputs)
    offset = (matrix @ mean)[:, None]
    white = storage.zeros((n_outputs, len(x))) if out is None else out

    def fill(start: int) -> None:
        np.subtract(matrix @ x[start : start + _CHUNK].T, offset, out=white[:, start : start + _CHUNK])

    parallel_map(fill, range(0, len(x), _CHUNK))
    return matrix, white
