"""SDR, SIR and SAR: BSS Eval for sources (Vincent, Gribonval and Févotte, IEEE TASLP 14(4), 2006).

An estimate is projected on delayed copies of one reference (the target) and of all of them (target plus
interference); the rest is artefact. Only the energies of those projections matter, and with G the Gram
matrix of the copies and d their correlations with the estimate, each is d' inv(G) d.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import require_memory
from bssworkbench.dsp.fir import power_of_two

TAPS = 512
_MAX_TAPS = 16_384
_LOADING = 1e-13  # on G's unit diagonal: band-limited or tonal references make it singular
_FLOOR = 1e-15  # of the estimate's energy, so every ratio is within 150 dB


@dataclass(frozen=True, eq=False)
class BssMetrics:
    """What `bss_eval` gives: a value for each reference. NaN if it or its estimate is silent or missing."""

    sdr: np.ndarray
    sir: np.ndarray
    sar: np.ndarray
    estimate: np.ndarray  # the column of the estimates paired with each reference; -1 for none


class BssEval:
    """References (samples, n), factorised once to score any number of estimates."""

    def __init__(self, references: np.ndarray, taps: int = TAPS) -> None:
        self._references = references
        self._taps = taps
        norms = _norms(references)
        if not np.isfinite(norms).all():
            raise InputError("a reference has NaN or infinite samples")
        self._audible = np.flatnonzero(norms)
        self._norms = norms[self._audible]
        lagged = self._correlate(references)[:, self._audible] / self._norms[:, None]
        n = len(self._audible)
        self._alone = [_factorise(lagged[i : i + 1, i : i + 1]) for i in range(n)]
        self._together = _factorise(lagged)

    def pairs(self, estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """SDR, SIR and SAR of every estimate as every reference: each (references, estimates)."""
        if len(estimates) != len(self._references):
            raise InputError(
                f"the references have {len(self._references)} samples and the estimates {len(estimates)}"
            )
        ratios = np.full((3, self._references.shape[1], estimates.shape[1]), np.nan)
        norms = _norms(estimates)
        audible = np.flatnonzero(norms)
        if len(audible) and len(self._audible):
            d = (self._correlate(estimates)[:, audible] / norms[audible, None]).transpose(0, 2, 1)
            target = np.array([_projected(*pair) for pair in zip(self._alone, d, strict=True)])
            explained = _projected(self._together, d.reshape(-1, len(audible)))
            ratios[:, self._audible[:, None], audible] = np.broadcast_arrays(
                _decibels(target, 1 - target),
                _decibels(target, explained - target),
                _decibels(explained, 1 - explained),
            )
        return ratios[0], ratios[1], ratios[2]

    def evaluate(self, estimates: np.ndarray) -> BssMetrics:
        """Pair estimates (samples, any number) with the references so that the mean SIR is greatest."""
        from scipy.optimize import linear_sum_assignment

        ratios = np.array(self.pairs(estimates))
        known = ~np.isnan(ratios[1])
        rows, columns = np.flatnonzero(known.any(axis=1)), np.flatnonzero(known.any(axis=0))
        # Against a lone reference nothing interferes, so only the SDR tells the estimates apart.
        merit = ratios[1 if len(rows) > 1 else 0]
        i, j = linear_sum_assignment(merit[np.ix_(rows, columns)], maximize=True)
        paired = np.full((3, len(known)), np.nan)
        paired[:, rows[i]] = ratios[:, rows[i], columns[j]]
        estimate = np.full(len(known), -1)
        estimate[rows[i]] = columns[j]
        return BssMetrics(paired[0], paired[1], paired[2], estimate)

    def _correlate(self, signals: np.ndarray) -> np.ndarray:
        """[i, j, k] = sum over t of r_i(t) signals_j(t + k), for each audible reference at unit energy."""
        n_fft = power_of_two(16 * self._taps)
        hop = n_fft - self._taps
        cross = np.zeros((len(self._audible), signals.shape[1], n_fft // 2 + 1), complex)
        for start in range(0, len(signals), hop):
            check_cancelled()
            early = np.fft.rfft(self._references[start : start + hop, self._audible].T.astype(float), n_fft)
            late = np.fft.rfft(signals[start : start + n_fft].T.astype(float), n_fft)
            cross += early.conj()[:, None] * late
        return np.fft.irfft(cross)[..., : self._taps] / self._norms[:, None, None]


def bss_eval(references: Any, estimates: Any, taps: int = TAPS) -> BssMetrics:
    """Score estimated sources against the true ones, pairing them so that the mean SIR is greatest.

    Parameters
    ----------
    references : array_like, shape (samples, references) or (samples,)
        The true sources.
    estimates : array_like, shape (samples, estimates) or (samples,)
        In any order and at any level. There may be more or fewer than references.
    taps : int, default 512
        The length of the filter that an estimate may differ by at no cost. 1 allows only a gain.

    Returns
    -------
    BssMetrics
        `sdr`, `sir` and `sar` in dB for each reference, and the column of its `estimate` (-1 for none).

    Examples
    --------
    >>> s = np.random.default_rng(0).normal(size=(16_000, 2))
    >>> scores = bss_eval(s, s @ [[0.1, 1], [1, 0.01]], taps=1)
    >>> scores.sir.round(), scores.estimate
    (array([40., 20.]), array([1, 0]))
    """
    references, estimates = _signals(references, "references"), _signals(estimates, "estimates")
    if not (isinstance(taps, Integral) and 1 <= taps <= min(len(references), _MAX_TAPS)):
        raise InputError(
            f"taps: should be a whole number from 1 to {_MAX_TAPS} and at most the signals' "
            f"{len(references)} samples, not {taps!r:.40}"
        )
    require_memory(24 * (references.shape[1] * taps) ** 2, "BSS Eval of so many references and taps")
    return BssEval(references, int(taps)).evaluate(estimates)


def _signals(values: Any, name: str) -> np.ndarray:
    try:
        x = np.asarray(values)
    except ValueError:
        raise InputError(f"{name}: its rows must all have the same length") from None
    if x.dtype.kind not in "iuf" or x.ndim not in (1, 2) or not x.size:
        raise InputError(f"{name}: should be (samples, signals) real numbers, not {x.dtype} {x.shape}")
    x = x.reshape(len(x), -1)
    if x.shape[1] > len(x):
        raise InputError(f"{name}: the shape {x.shape} is transposed; pass it as (samples, signals)")
    if not np.isfinite(_norms(x)).all():
        raise InputError(f"{name}: has NaN or infinite samples")
    return x


def _norms(signals: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ti,ti->i", signals, signals, dtype=float))


def _factorise(lagged: np.ndarray) -> np.ndarray:
    """The Cholesky factor of the block Toeplitz G, a block column at a time so that it can be cancelled."""
    from scipy.linalg import solve_triangular, toeplitz

    n, _, taps = lagged.shape
    loading = _LOADING
    while True:
        factor = np.zeros((n * taps, n * taps))
        try:
            for j in range(n):
                check_cancelled()
                start, stop = j * taps, (j + 1) * taps
                column = np.vstack([toeplitz(lagged[i, j], lagged[j, i]) for i in range(j, n)])
                column -= factor[start:, :start] @ factor[start:stop, :start].T
                corner = np.linalg.cholesky(column[:taps] + loading * np.eye(taps))
                factor[start:stop, start:stop] = corner
                factor[stop:, start:stop] = solve_triangular(corner, column[taps:].T, lower=True).T
        except np.linalg.LinAlgError:
            loading *= 100  # rounding left G slightly indefinite
        else:
            return factor


def _projected(factor: np.ndarray, d: np.ndarray) -> np.ndarray:
    """d' inv(G) d for each column of d."""
    from scipy.linalg import solve_triangular

    return np.sum(solve_triangular(factor, d, lower=True, check_finite=False) ** 2, axis=0)


def _decibels(wanted: np.ndarray, unwanted: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(wanted, _FLOOR) / np.maximum(unwanted, _FLOOR))
