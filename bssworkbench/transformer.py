"""The matrix methods as a scikit-learn transformer. Only this file needs scikit-learn."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np

from bssworkbench._jit.blas import serial_blas
from bssworkbench.algorithms.base import Problem
from bssworkbench.api import separation
from bssworkbench.base.errors import InputError
from bssworkbench.experiment.scene import Scene
from bssworkbench.experiment.schema import AlgorithmConfig, Experiment

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils import Tags, TransformerTags, check_array
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("Separator needs scikit-learn 1.6 or later: pip install -U scikit-learn") from error

_FLOATS = [np.float64, np.float32]


class Separator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Independent components of (samples, channels) data, by any algorithm that learns a matrix.

    Parameters
    ----------
    algorithm : str, default "picard"
        A method for instantaneous mixtures, built in or your own. For sound in a room, use `separate`.
    n_components : int, optional
        How many principal components to keep and separate. Never more than the data's rank, the default.
    parameters : dict, optional
        The algorithm's own, such as ``{"iterations": 30}``.
    sample_rate : int, default 16000
        In hertz. It matters only to parameters that are in seconds.

    Attributes
    ----------
    components_ : ndarray, shape (components, channels)
        The demixing matrix. Its outputs have unit variance, and the strongest in the data comes first.
    mixing_ : ndarray, shape (channels, components)
        The estimated mixing matrix. Each column's largest weight is positive.
    mean_ : ndarray, shape (channels,)
        What is subtracted first.
    n_iter_ : int
        The iterations taken, or the samples for an online algorithm.

    Examples
    --------
    >>> s = np.random.default_rng(0).laplace(size=(20_000, 2)) / np.sqrt(2)
    >>> x = s @ np.array([[2.0, 0.5], [1.0, 1.0]]).T
    >>> ica = Separator().fit(x)
    >>> ica.mixing_.round(1)
    array([[2. , 0.5],
           [1. , 1. ]])
    >>> np.allclose(ica.inverse_transform(ica.transform(x)), x)
    True
    """

    def __init__(
        self,
        algorithm: str = "picard",
        n_components: int | None = None,
        parameters: Mapping[str, Any] | None = None,
        sample_rate: int = 16_000,
    ) -> None:
        self.algorithm = algorithm
        self.n_components = n_components
        self.parameters = parameters
        self.sample_rate = sample_rate

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the demixing matrix from `X`, which is (samples, channels). `y` is ignored."""
        experiment = self._experiment()
        X = validate_data(self, X, dtype=_FLOATS, ensure_min_samples=2)
        self.mean_ = X.mean(axis=0, dtype=float)
        centred = X - self.mean_
        reduction = _reduction(centred, self.n_components, float(np.finfo(X.dtype).eps))
        demixing, self.n_iter_ = reduction, 1
        if len(reduction) > 1:
            problem = Problem(centred @ reduction.T, self.sample_rate, len(reduction))
            with serial_blas():
                run = separation(experiment, Scene(problem)).state
            filters = run.now.demixer.filters()
            if filters.n_taps > 1:
                raise self._not_a_matrix()
            demixing, self.n_iter_ = filters.taps[..., 0] @ reduction, run.position
        sources = centred @ demixing.T
        scale = sources.std(axis=0)
        mixing = np.linalg.lstsq(sources / scale, centred)[0].T
        # Separation leaves the order and the signs free; these make them the same for every algorithm.
        sign = np.sign(mixing[np.abs(mixing).argmax(axis=0), range(len(scale))])
        order = np.argsort(-np.linalg.norm(mixing, axis=0))
        self.components_ = (demixing * (sign / scale)[:, None])[order]
        self.mixing_ = (mixing * sign)[:, order]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """From (samples, channels) data to its (samples, components) sources."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=_FLOATS, reset=False)
        return ((X - self.mean_) @ self.components_.T).astype(X.dtype, copy=False)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """From (samples, components) sources back to channels. Set a source to zero to remove it."""
        check_is_fitted(self)
        X = check_array(X, dtype=_FLOATS)
        if X.shape[1] != len(self.components_):
            raise InputError(f"X: has {X.shape[1]} columns, but there are {len(self.components_)} components")
        return (X @ self.mixing_.T + self.mean_).astype(X.dtype, copy=False)

    def _experiment(self) -> Experiment:
        wanted = self.n_components
        if wanted is not None and not (isinstance(wanted, Integral) and wanted >= 1):
            raise InputError(f"n_components: should be a whole number from 1, or None, not {wanted!r:.40}")
        algorithm = AlgorithmConfig.of(self.algorithm, **(self.parameters or {}))
        if algorithm.method.mixture != "instantaneous":
            raise self._not_a_matrix()
        return Experiment.parse({"algorithm": algorithm, "outputs": "raw"})

    def _not_a_matrix(self) -> InputError:
        return InputError(
            f"algorithm: '{self.algorithm}' learns filters, not a matrix; use bssworkbench.separate for it, "
            "or a matrix method such as 'picard' here"
        )

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=["float64", "float32"])
        return tags


def _reduction(centred: np.ndarray, n_components: int | None, precision: float) -> np.ndarray:
    """The (components, channels) matrix that comes before the algorithm: it keeps the principal subspace."""
    levels = centred.std(axis=0)
    if not levels.any():
        raise InputError("X: every channel is constant, so there is nothing to separate")
    # The rank is that of the standardised channels, so that it does not depend on their units.
    scaling = np.diag(1 / np.where(levels > 0, levels, np.inf))
    powers, axes = np.linalg.eigh(scaling @ (centred.T @ centred) @ scaling)
    rank = int(np.sum(powers > powers[-1] * len(powers) * max(precision**2, 1e-14) * 10))
    if n_components and n_components < rank:
        _, axes = np.linalg.eigh(centred.T @ centred)
        rows = axes.T[::-1][:n_components]
    else:
        rows = scaling if rank == len(powers) else axes.T[::-1][:rank] @ scaling
    return rows / (centred @ rows.T).std(axis=0)[:, None]
