"""Measures that have a value at every moment of a run. Each is computed once, many moments at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby
from typing import Literal

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.algorithms.demixers.spectral import multiply
from bssworkbench.dsp.fir import FirMatrix, power_of_two
from bssworkbench.dsp.spectrograms import spectrogram_overlap, spectrograms
from bssworkbench.evaluation import filter_curves
from bssworkbench.experiment.run.state import HistoryPoint
from bssworkbench.experiment.scene import Truth
from bssworkbench.metrics import separation

_OVERLAP_SECONDS = 6
_BATCH_VALUES = 2**17  # frequency-response values at once: few enough to stay in the cache


@dataclass(frozen=True)
class Curve:
    title: str
    label: str  # of its axis
    unit: str
    compute: Callable[[Sequence[HistoryPoint]], np.ndarray]
    per_source: bool = False  # one line for each source, else a single line
    needs: Literal["truth", "recording", "nothing"] = "truth"

    def is_known(self, moment: HistoryPoint) -> bool:
        return self.needs == "nothing" or (moment.truth is not None) == (self.needs == "truth")


def curve_values(moments: Sequence[HistoryPoint], name: str) -> np.ndarray:
    """(moments, lines). A name that is not in CURVES is one of the algorithm's tracks."""
    if name not in CURVES:
        return np.array([[moment.tracks.get(name, np.nan)] for moment in moments])
    if not CURVES[name].is_known(moments[0]):
        return np.full((len(moments), 1), np.nan)
    return np.array(_memoised(moments, name, CURVES[name].compute))


def _memoised(
    moments: Sequence[HistoryPoint],
    name: str,
    compute: Callable[[Sequence[HistoryPoint]], Sequence[np.ndarray] | np.ndarray],
) -> list[np.ndarray]:
    for _, group in groupby((m for m in moments if name not in m.measured), key=lambda m: m.truth):
        missing = list(group)
        with np.errstate(all="ignore"):
            for moment, value in zip(missing, compute(missing), strict=True):
                moment.measured[name] = value
    return [moment.measured[name] for moment in moments]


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


def _reduce_overall(moments: Sequence[HistoryPoint], peaks: bool) -> list[np.ndarray]:
    """For each moment, (outputs, sources): the power that passes through P = W A, or else its largest tap."""
    truth = moments[0].truth
    assert truth
    found: list[np.ndarray] = []
    pairs = ((m.demixer.filters().taps, truth.mixing.filters_at(m.sample)) for m in moments)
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


def _of_overall(
    measure: Callable[[np.ndarray], np.ndarray], peaks: bool
) -> Callable[[Sequence[HistoryPoint]], np.ndarray]:
    def compute(moments: Sequence[HistoryPoint]) -> np.ndarray:
        values = _memoised(moments, "peaks" if peaks else "powers", lambda some: _reduce_overall(some, peaks))
        alike = (np.array(list(group)) for _, group in groupby(values, key=np.shape))
        return np.concatenate([measure(stack).reshape(len(stack), -1) for stack in alike])

    return compute


def output_of_each_source(moment: HistoryPoint) -> np.ndarray:
    """Which output carries each source; -1 where none does."""
    return separation.assign_outputs(source_powers(moment)[None])[0]


def source_powers(moment: HistoryPoint) -> np.ndarray:
    """(outputs, sources), in arbitrary units."""
    return _memoised([moment], "powers", lambda some: _reduce_overall(some, peaks=False))[0]


def _noise_gain(moments: Sequence[HistoryPoint]) -> np.ndarray:
    return np.array([[separation.noise_gain(moment.demixer.filters().taps).mean()] for moment in moments])


def _overlap(moments: Sequence[HistoryPoint]) -> np.ndarray:
    """Of the outputs' spectrograms, on the loudest few seconds. Lower is better separated."""
    problem = moments[0].problem
    assert problem
    length, rate = min(len(problem.x), _OVERLAP_SECONDS * problem.sample_rate), problem.sample_rate
    stretches = (problem.x[start : start + length] for start in range(0, len(problem.x) - length + 1, length))
    x = max(stretches, key=lambda stretch: np.median(np.abs(stretch[::97, 0]))).astype(np.float32)
    x /= x.std() or 1
    importance = np.sqrt(spectrograms(x[:, :1], rate)[0].mean(axis=0)) + 1e-20

    def of(moment: HistoryPoint) -> float:
        y = moment.demixer.apply(x)
        return spectrogram_overlap(y / y.std(axis=0), rate, importance)

    return np.array([[of(moment)] for moment in moments])


CURVES = {
    "crosstalk": Curve(
        "Cross-talk error", "Cross-talk error ε", "", _of_overall(separation.crosstalk_error, True)
    ),
    "sir": Curve("Signal to interference", "SIR", "dB", _of_overall(separation.sir, False), per_source=True),
    "attenuation": Curve(
        "Attenuation of the unwanted source",
        "Attenuation",
        "dB",
        _of_overall(separation.attenuation, True),
        True,
    ),
    "feedback-error": Curve(
        "Error of the cross filters", "Error e (Eq. 19)", "", filter_curves.feedback_error
    ),
    "fidelity": Curve(
        "Match to the source at its microphone", "Fidelity", "dB", filter_curves.fidelity, True
    ),
    "peak-gain": Curve("Peak gain", "Peak gain", "dB", filter_curves.peak_gain, needs="nothing"),
    "noise-gain": Curve("Noise gain", "Noise gain", "dB", _noise_gain, needs="nothing"),
    "overlap": Curve("Overlap of the outputs", "Overlap", "dB", _overlap, needs="recording"),
}
