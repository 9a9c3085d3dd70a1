"""Curves that hold a demixer's filters against the ideal ones, which follow from the mixing."""

from collections.abc import Sequence

import numpy as np

from bssworkbench.algorithms.demixers.feedback import FeedbackDemixer
from bssworkbench.dsp.fir import power_of_two
from bssworkbench.experiment.run.state import HistoryPoint
from bssworkbench.metrics import separation

_QUOTIENT_TAPS = 512  # of the endless response of one filter divided by another


def is_feedback_pair(moment: HistoryPoint) -> bool:
    return (
        bool(moment.truth) and isinstance(moment.demixer, FeedbackDemixer) and len(moment.demixer.gains) == 2
    )


def feedback_error(moments: Sequence[HistoryPoint]) -> np.ndarray:
    """Der's Eq. 19: how far −W12 A22 / A12 and −W21 A11 / A21 are from single taps."""
    assert moments[0].truth
    a = moments[0].truth.mixing.filters.taps
    errors = np.full((len(moments), 1), np.nan)
    if a.shape[:2] != (2, 2) or not (a[0, 1].any() and a[1, 0].any()):
        return errors
    quotients = {(i, j): _quotient(a[j, j], a[i, j]) for i, j in ((0, 1), (1, 0))}
    for error, moment in zip(errors, moments, strict=True):
        if isinstance(moment.demixer, FeedbackDemixer):
            indices = [np.abs(np.convolve(moment.demixer.cross[path], q)) for path, q in quotients.items()]
            error[0] = sum(p.sum() / p.max() - 1 for p in indices)
    return errors


def _quotient(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """By long division, without the denominator's leading delay, to which Eq. 19 is indifferent."""
    divisor = np.trim_zeros(denominator)[:_QUOTIENT_TAPS]
    remainder = np.pad(numerator, (0, 2 * _QUOTIENT_TAPS))
    for k in range(_QUOTIENT_TAPS):
        remainder[k] /= divisor[0]
        remainder[k + 1 : k + len(divisor)] -= remainder[k] * divisor[1:]
    return remainder[:_QUOTIENT_TAPS]


def fidelity(moments: Sequence[HistoryPoint]) -> np.ndarray:
    """How closely output i matches its source alone at microphone i, in dB; nothing is fitted."""
    return np.array([_fidelity(moment) for moment in moments])


def _fidelity(moment: HistoryPoint) -> np.ndarray:
    assert moment.truth
    w, mixing = moment.demixer.filters(), moment.truth.mixing.filters_at(moment.sample)
    n_fft = min(power_of_two(max(w.n_taps + mixing.n_taps, 512)), 4096)
    a, spectra = mixing.response(n_fft), moment.truth.sources.spectrum(n_fft)
    p = w.response(n_fft) @ a
    outputs = separation.assign_outputs(np.einsum("fij,fj->ij", np.abs(p) ** 2, spectra)[None])[0]
    values = np.full(len(outputs), np.nan)
    for j, i in enumerate(outputs):
        if 0 <= i < a.shape[1]:
            target = a[:, i] * (np.arange(len(outputs)) == j)
            wanted, error = (np.sum(np.abs(z) ** 2 * spectra) for z in (target, p[:, i] - target))
            values[j] = separation.decibels(wanted / error)
    return values


def peak_gain(moments: Sequence[HistoryPoint]) -> np.ndarray:
    """The largest |w_i(f)|² of any output at any frequency, in dB."""
    gains = (np.sum(np.abs(moment.demixer.filters().response(2048)) ** 2, axis=2) for moment in moments)
    return separation.decibels(np.array([[gain.max()] for gain in gains]))
