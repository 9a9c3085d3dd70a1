"""Measures of a demixer alone, cheap enough to follow through a run's history.

Each takes history points that share one truth and gives (points, lines). `measures.py` names them.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import Any

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.algorithms.demixers.feedback import FeedbackDemixer
from bssworkbench.algorithms.demixers.spectral import multiply
from bssworkbench.dsp.fir import FirMatrix, power_of_two
from bssworkbench.dsp.spectrograms import spectrogram_overlap, spectrograms
from bssworkbench.experiment.run.state import HistoryPoint
from bssworkbench.experiment.scene import Truth
from bssworkbench.metrics import separation
from bssworkbench.mixing.moving import MovingSystem

_OVERLAP_SECONDS = 6
_MOMENTS = 24  # over which a batch run is measured when talkers move
_QUOTIENT_TAPS = 512  # of the endless response of one filter divided by another
_BATCH_VALUES = 2**17  # frequency-response values at once: few enough to stay in the cache


Curve = Callable[[Sequence[HistoryPoint]], Any]  # to (points, lines), or a list with an array for each point


def memoised(points: Sequence[HistoryPoint], name: str, compute: Curve) -> list[np.ndarray]:
    """A value for each point, computed together for those that do not have it yet."""
    unmeasured = (each for each in points if name not in each.measured)
    for _, group in groupby(unmeasured, key=lambda each: each.truth):
        missing = list(group)
        with np.errstate(all="ignore"):
            for point, value in zip(missing, compute(missing), strict=True):
                point.measured[name] = value
    return [point.measured[name] for point in points]


@lru_cache(maxsize=4)
def _mixing_response(filters: FirMatrix, n_fft: int) -> np.ndarray:
    """(microphones, sources, bins)"""
    return np.ascontiguousarray(filters.response(n_fft).transpose(1, 2, 0), np.complex64)


def _reduce_batch(
    truth: Truth, n_fft: int, peaks: bool, batch: tuple[Sequence[np.ndarray], FirMatrix]
) -> np.ndarray:
    """Several demixers' taps and one mixing, to (demixers, outputs, sources)."""
    stacked = FirMatrix(np.concatenate(batch[0], dtype=np.float32))
    p = multiply(stacked.response(n_fft).transpose(1, 2, 0), _mixing_response(batch[1], n_fft))
    if peaks:
        reduced = np.abs(np.fft.irfft(p)).max(axis=-1)
    else:
        reduced = np.vecdot(p.real**2 + p.imag**2, truth.sources.spectrum(n_fft).T)
    return reduced.astype(float).reshape(len(batch[0]), -1, reduced.shape[-1])


def _reduce_overall(points: Sequence[HistoryPoint], peaks: bool) -> list[np.ndarray]:
    """For each point, (outputs, sources): the power that passes through P = W A, or else its largest tap."""
    truth = points[0].truth
    assert truth

    def at_own_moment(some: Sequence[HistoryPoint]) -> list[np.ndarray]:
        pairs = ((each.demixer.filters().taps, truth.mixing.filters_at(each.sample)) for each in some)
        return _reduce_pairs(truth, pairs, peaks)

    def at_moment(sample: int) -> list[np.ndarray]:
        a = truth.mixing.filters_at(sample)
        return _reduce_pairs(
            truth, ((each.demixer.at_sample(sample).filters().taps, a) for each in points), peaks
        )

    if not isinstance(truth.mixing, MovingSystem):
        return at_own_moment(points)
    if points[0].settings.algorithm.online:  # each point has responses of its own, too large to hold together
        return parallel_map(lambda point: at_own_moment([point])[0], points)
    # A batch demixer is for the whole signal, and so for all of a talker's way.
    samples = ((np.arange(_MOMENTS) + 0.5) / _MOMENTS * len(truth.sources.samples)).astype(int).tolist()
    return [np.mean(values, axis=0) for values in zip(*map(at_moment, samples), strict=True)]


def _reduce_pairs(
    truth: Truth, pairs: Iterable[tuple[np.ndarray, FirMatrix]], peaks: bool
) -> list[np.ndarray]:
    """The same for each pair of a demixer's taps and a mixing."""
    found: list[np.ndarray] = []
    for _, group in groupby(pairs, key=lambda pair: pair[0].shape):
        w, a = zip(*group, strict=True)
        n_outputs, n_microphones, n_taps = w[0].shape
        length = n_taps + a[0].n_taps - 1
        if length == 1:
            p = np.array(w)[..., 0] @ np.array([each.taps for each in a])[..., 0]
            found.extend(np.abs(p) if peaks else p**2 * truth.sources.power)
            continue
        # Power needs no more than a fine sampling of the response; the taps need all of it.
        n_fft = power_of_two(length if peaks else min(max(length, 512), 4096))
        size = 1 if a[0] is not a[-1] else max(1, _BATCH_VALUES // (n_fft * n_outputs * n_microphones))
        batches = [(w[start : start + size], a[start]) for start in range(0, len(w), size)]
        for reduced in parallel_map(partial(_reduce_batch, truth, n_fft, peaks), batches):
            found.extend(reduced)
    return found


def of_global_system(measure: Callable[[np.ndarray], np.ndarray], peaks: bool) -> Curve:
    """A curve from a measure of (points, outputs, sources) powers through P = W A, or else its `peaks`."""

    def compute(points: Sequence[HistoryPoint]) -> np.ndarray:
        values = memoised(points, "peaks" if peaks else "powers", lambda some: _reduce_overall(some, peaks))
        alike = (np.array(list(group)) for _, group in groupby(values, key=np.shape))
        return np.concatenate([measure(stack).reshape(len(stack), -1) for stack in alike])

    return compute


def output_of_each_source(point: HistoryPoint) -> np.ndarray:
    """Which output carries each source; -1 where none does."""
    return separation.assign_outputs(source_powers(point)[None])[0]


def source_powers(point: HistoryPoint) -> np.ndarray:
    """(outputs, sources), in arbitrary units."""
    return memoised([point], "powers", lambda some: _reduce_overall(some, peaks=False))[0]


def at_each_point(measure: Callable[[HistoryPoint], Any]) -> Curve:
    """A curve from a measure of one point, which gives one value or one for each source."""
    return lambda points: np.array([measure(point) for point in points]).reshape(len(points), -1)


@at_each_point
def noise_gain(point: HistoryPoint) -> float:
    """The mean gain of white noise at the microphones, in dB."""
    return separation.noise_gain(point.demixer.filters().taps).mean()


def output_overlap(points: Sequence[HistoryPoint]) -> np.ndarray:
    """Of the outputs' spectrograms, on the loudest few seconds. Lower is better separated."""
    problem = points[0].problem
    assert problem
    length, rate = min(len(problem.x), _OVERLAP_SECONDS * problem.sample_rate), problem.sample_rate
    stretches = (problem.x[start : start + length] for start in range(0, len(problem.x) - length + 1, length))
    x = max(stretches, key=lambda stretch: np.median(np.abs(stretch[::97, 0]))).astype(np.float32)
    x /= x.std() or 1
    importance = np.sqrt(spectrograms(x[:, :1], rate)[0].mean(axis=0)) + 1e-20

    def of(point: HistoryPoint) -> float:
        y = point.demixer.apply(x)
        return spectrogram_overlap(y / y.std(axis=0), rate, importance)

    return np.array([[of(point)] for point in points])


def is_feedback_pair(point: HistoryPoint) -> bool:
    return bool(point.truth) and isinstance(point.demixer, FeedbackDemixer) and len(point.demixer.gains) == 2


def feedback_error(points: Sequence[HistoryPoint]) -> np.ndarray:
    """Der's Eq. 19: how far −W12 A22 / A12 and −W21 A11 / A21 are from single taps."""
    assert points[0].truth
    a = points[0].truth.mixing.filters.taps
    errors = np.full((len(points), 1), np.nan)
    if a.shape[:2] != (2, 2) or not (a[0, 1].any() and a[1, 0].any()):
        return errors
    quotients = {(i, j): _quotient(a[j, j], a[i, j]) for i, j in ((0, 1), (1, 0))}
    for error, point in zip(errors, points, strict=True):
        if isinstance(point.demixer, FeedbackDemixer):
            indices = [np.abs(np.convolve(point.demixer.cross[path], q)) for path, q in quotients.items()]
            error[0] = sum(p.sum() / p.max() - 1 for p in indices)
    return errors


def _quotient(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The response of their ratio, less the denominator's leading delay, to which Eq. 19 is indifferent."""
    from scipy.signal import lfilter

    impulse = np.eye(1, _QUOTIENT_TAPS)[0]
    return lfilter(numerator, np.trim_zeros(denominator)[:_QUOTIENT_TAPS], impulse)


@at_each_point
def fidelity(point: HistoryPoint) -> np.ndarray:
    """How closely output i matches its source alone at microphone i, in dB; nothing is fitted."""
    assert point.truth
    w, mixing = point.demixer.filters(), point.truth.mixing.filters_at(point.sample)
    n_fft = min(power_of_two(max(w.n_taps + mixing.n_taps, 512)), 4096)
    a, spectra = mixing.response(n_fft), point.truth.sources.spectrum(n_fft)
    p = w.response(n_fft) @ a
    outputs = separation.assign_outputs(np.einsum("fij,fj->ij", np.abs(p) ** 2, spectra)[None])[0]
    values = np.full(len(outputs), np.nan)
    for j, i in enumerate(outputs):
        if 0 <= i < a.shape[1]:
            target = a[:, i] * (np.arange(len(outputs)) == j)
            wanted, error = (np.sum(np.abs(z) ** 2 * spectra) for z in (target, p[:, i] - target))
            values[j] = separation.decibels(wanted / error)
    return values


@at_each_point
def clarity(point: HistoryPoint) -> np.ndarray:
    """C50 in dB: each source's power in its own output up to 50 ms after the direct sound, over the rest."""
    assert point.truth
    p, spectra = point.overall(), point.truth.sources.spectrum(4096)
    values = np.full(p.n_inputs, np.nan)
    for j, i in enumerate(output_of_each_source(point)):
        taps = p.taps[i, j]
        is_late = np.arange(len(taps)) > np.abs(taps).argmax() + 0.05 * point.settings.sample_rate
        parts = FirMatrix(np.array([[taps * ~is_late, taps * is_late]])).response(4096)[:, 0]
        early, late = spectra[:, j] @ np.abs(parts) ** 2
        if i >= 0 and late > 1e-10 * early:
            values[j] = separation.decibels(early / late)
    return values


@at_each_point
def prediction_error(point: HistoryPoint) -> float:
    """The mean level of WPE's output over time and frequency, relative to that of its input, in dB."""
    return point.tracks.get("prediction-error", np.nan)


@at_each_point
def peak_gain(point: HistoryPoint) -> np.ndarray:
    """The largest |w_i(f)|² of any output at any frequency, in dB."""
    return separation.decibels(np.sum(np.abs(point.demixer.filters().response(2048)) ** 2, axis=2).max())
