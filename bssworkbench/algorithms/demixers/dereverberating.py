"""A demixer that first takes the late reverberation out of every microphone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.kinds import load_kind
from bssworkbench.algorithms.demixers.piecewise import PiecewiseDemixer
from bssworkbench.algorithms.demixers.projection import Components
from bssworkbench.algorithms.demixers.spectral import saved_stft
from bssworkbench.algorithms.demixers.tracking import TrackingDemixer
from bssworkbench.base.memo import remembered
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.stft import Stft
from bssworkbench.io.arrays import CheckedArrays

MOST_DELAY, MOST_TAPS = 16, 128  # frames
_MOST_GAIN = 10  # in a frame's power
_VALUES_AT_ONCE = 2**17  # of the stacked frames, so that they stay in cache


def stacked_past(x: np.ndarray, delay: int, taps: int) -> np.ndarray:
    """x̄(t): the frames t − delay − taps + 1 to t − delay side by side, for each t that has them all.

    A view, from (bins, frames, microphones) to (bins, frames − delay − taps + 1, taps × microphones).
    """
    n_bins, n_frames, n = x.shape
    return sliding_window_view(x[:, : n_frames - delay].reshape(n_bins, -1), taps * n, axis=1)[:, ::n]


def bin_groups(n_bins: int, values_per_bin: int) -> list[slice]:
    size = max(_VALUES_AT_ONCE // values_per_bin, 1)
    return [slice(first, min(first + size, n_bins)) for first in range(0, n_bins, size)]


@dataclass(frozen=True, eq=False)
class Dereverberator:
    """d(t) = x(t) − Σ_k prediction[k]ᵀ x(t − delay − k) in each frequency bin.

    Higher bins pass unchanged, and so does a frame that would become much louder.
    """

    prediction: np.ndarray  # complex (bins, taps, inputs, outputs)
    delay: int  # frames
    stft: Stft

    def apply(self, x: np.ndarray) -> np.ndarray:
        """(samples, microphones) to the same, a block of frames at a time."""
        if not self.prediction.any():
            return x
        n_bins, taps, n, _ = self.prediction.shape
        oldest_first = np.ascontiguousarray(self.prediction[:, ::-1], np.complex64).reshape(n_bins, -1, n)

        def dereverberated(frames: slice) -> np.ndarray:
            reach = self.delay + taps - 1
            spectra = self.stft.analyse_block(x, slice(frames.start - reach, frames.stop))
            past, d = (
                stacked_past(spectra[..., :n_bins].T.copy(), self.delay, taps),
                spectra[:, reach:].copy(),
            )
            for bins in bin_groups(n_bins, past[0].size):
                d[..., bins] -= (past[bins].copy() @ oldest_first[bins]).T
            # Where the sound was cut off, as by an edit or a noise gate, there is no reverberation to cancel.
            before, after = (np.vecdot(z, z).real.sum(axis=0) for z in (spectra[:, reach:], d))
            return np.where((after > _MOST_GAIN * before)[:, None], spectra[:, reach:], d)

        return self.stft.synthesise_blocks(dereverberated, len(x), n)

    @remembered
    def filters(self) -> FirMatrix:
        """Its time-invariant part, from microphones to microphones."""
        n_bins, taps, n, _ = self.prediction.shape
        size, hop = self.stft.fft_size, self.stft.hop
        responses = np.zeros((n, n, 2 * size - 1 + (self.delay + taps - 1) * hop), np.float32)
        responses[..., size - 1] = np.eye(n)
        gains = np.zeros((n, n, self.stft.n_bins), np.complex64)
        for k in range(taps):
            gains[..., :n_bins] = self.prediction[:, k].T
            responses[..., (self.delay + k) * hop :][..., : 2 * size - 1] -= self.stft.impulse_responses(
                gains
            )
        return FirMatrix(responses, size - 1)


@dataclass(frozen=True, eq=False)
class DereverberatingDemixer(Demixer):
    """The dereverberator, then a demixer of any other kind, whose images are dereverberated too."""

    kind = "dereverberating"

    dereverberator: Dereverberator
    demixer: Demixer

    def __post_init__(self) -> None:
        object.__setattr__(self, "microphones", self.demixer.microphones)

    @property
    def shape(self) -> tuple[int, int]:
        return self.demixer.shape

    def after_dereverberation(self, x: np.ndarray) -> tuple[Demixer, np.ndarray]:
        return self.demixer, self.dereverberator.apply(x)

    def apply(self, x: np.ndarray) -> np.ndarray:
        return self.demixer.apply(self.dereverberator.apply(x))

    def images(self, x: np.ndarray) -> np.ndarray:
        return self.demixer.images(self.dereverberator.apply(x))

    def filters(self) -> FirMatrix:
        return self.demixer.filters() @ self.dereverberator.filters

    def _project_back(self, microphones: tuple[int, ...]) -> Demixer:
        return replace(self, demixer=self.demixer.project_back(microphones))

    def reordered(self, order: Sequence[int]) -> Self:
        return replace(self, demixer=self.demixer.reordered(order))

    def source_components(self) -> Components:
        return self.demixer.source_components()

    def stretches(self, n_samples: int) -> list[tuple[Demixer, slice]]:
        return [(replace(self, demixer=piece), span) for piece, span in self.demixer.stretches(n_samples)]

    def at_sample(self, sample: int) -> Demixer:
        piece = self.demixer.at_sample(sample)
        return self if piece is self.demixer else replace(self, demixer=piece)

    def from_sample(self, sample: int) -> Demixer:
        return replace(self, demixer=self.demixer.from_sample(sample))

    @property
    def follows_walks(self) -> bool:
        return self.demixer.follows_walks

    @property
    def norm(self) -> float:
        return self.demixer.norm if np.isfinite(self.dereverberator.prediction).all() else np.inf

    def to_arrays(self) -> dict[str, Any]:
        first = self.dereverberator
        own = {"kind": self.kind, "prediction": first.prediction, "delay": first.delay, **vars(first.stft)}
        return own | {f"then_{name}": value for name, value in self.demixer.to_arrays().items()}

    @classmethod
    def _from_arrays(cls, saved: CheckedArrays, n_microphones: int) -> Self:
        stft, n = saved_stft(saved), n_microphones
        shape = range(1, stft.n_bins + 1), range(1, MOST_TAPS + 1), n, n
        prediction = saved.array("prediction", *shape, kinds="cfiu")
        first = Dereverberator(prediction, saved.integer("delay", 1, MOST_DELAY), stft)
        return cls(first, load_kind(saved.under("then_"), n, PiecewiseDemixer, TrackingDemixer))
