"""What `auto` learns from: the recording or, if that is long, its most varied pieces, at unit level."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.best_microphones import best_microphones
from bssworkbench.base import storage
from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import require_memory
from bssworkbench.dsp.spectrograms import short_stft, spectrogram_overlap, spectrograms
from bssworkbench.dsp.stft import Stft
from bssworkbench.dsp.whitening import mean_and_covariance

T = TypeVar("T")

_MOST_SECONDS = 90
_MOST_VALUES = 24_000_000  # samples times channels
_USUAL_VALUES = 9_000_000  # the same, that keep the process within 1 GB
_WANTED_SECONDS = 30  # for which an excerpt may have more than those
_BYTES_PER_VALUE = 72  # measured at the peak of the work
_FEWEST_SAMPLES = 512
_PIECES = 12  # that make up the excerpt of a long recording
_FADE = (
    0.05  # the part of a piece that is faded at each end: a hard cut would sound like a source with no echo
)
_FAINT = 1e-4  # a piece with less than this of the mean power is never chosen


class Excerpt:
    """`x` is float32 (samples, microphones): each channel less its offset, divided by its RMS `levels`."""

    def __init__(self, x: np.ndarray, sample_rate: int) -> None:
        if len(x) < _FEWEST_SAMPLES:
            raise InputError(
                f"{len(x)} samples are too few to separate; auto needs {_FEWEST_SAMPLES} or more"
            )
        self.sample_rate = sample_rate
        affordable = max(_USUAL_VALUES // x.shape[1], _WANTED_SECONDS * sample_rate)
        length = min(len(x), affordable, _MOST_SECONDS * sample_rate, _MOST_VALUES // x.shape[1])
        require_memory(_BYTES_PER_VALUE * length * x.shape[1], "separating this recording")
        offsets, covariance = mean_and_covariance(x)
        levels = np.sqrt(np.maximum(covariance.diagonal(), 0))
        self.levels = np.where(levels > 0, levels, levels.max() or 1.0)

        def normalised(piece: np.ndarray) -> np.ndarray:
            """Digital silence stays silent: it has no offset to remove."""
            return ((piece - offsets) / self.levels * piece.any(axis=1, keepdims=True)).astype(np.float32)

        if length == len(x):
            self.x = np.concatenate(parallel_map(normalised, np.array_split(x, _PIECES)))
        else:
            self.x = _varied_pieces(np.array_split(x, len(x) * _PIECES // length), normalised, sample_rate)
        self.n_audible = int(np.count_nonzero(self.x.any(axis=1)))
        # For means over the bins of `short_stft`: their RMS, between equal weights and weights by power.
        self.bin_weights = np.sqrt(spectrograms(self.x[:, :1], sample_rate)[0].mean(axis=0)) + 1e-20
        self._analysis: tuple[Any, Any] = (None, None)

    def analysis(self, make: Callable[[np.ndarray, Stft], T], stft: Stft) -> T:
        """`make(x, stft)`. Only the latest is kept, since each is several times the size of x."""
        if self._analysis[0] != (make, stft):
            self._analysis = (None, None)
            self._analysis = ((make, stft), make(self.x, stft))
        return self._analysis[1]

    def microphones(self, demixer: Demixer, wanted: int | None) -> tuple[int, ...]:
        """Where each output is to be heard: at the `wanted` microphone, or else at its best."""
        return best_microphones(demixer, self.x) if wanted is None else (wanted,) * demixer.shape[0]

    def overlap(self, demixer: Demixer) -> float:
        return spectrogram_overlap(demixer.apply(self.x), self.sample_rate, self.bin_weights)


def _varied_pieces(
    pieces: list[np.ndarray], normalised: Callable[[np.ndarray], np.ndarray], sample_rate: int
) -> np.ndarray:
    """Join the loudest piece and those least like the ones chosen, so that a rare talker is included."""
    stft = short_stft(sample_rate)
    # Each microphone's coherence with the first, which tells where sound comes from.
    signatures = storage.zeros((len(pieces), (pieces[0].shape[1] - 1) * stft.n_bins), np.complex64)

    def measure(index: int) -> float:
        """Fill in a piece's signature, and return its power."""
        spectra = stft.analyse(normalised(pieces[index]))
        cross = np.sum(spectra[0].conj() * spectra, axis=1)
        power = np.sum(np.abs(spectra) ** 2, axis=1) + 1e-12
        signatures[index] = (cross / np.sqrt(power[0] * power))[1:].ravel()
        return float(power.sum())

    powers = np.array(parallel_map(measure, range(len(pieces))))
    novelty = np.where(powers >= _FAINT * powers.mean(), np.inf, -1.0)
    chosen = [int(powers.argmax())]
    while len(chosen) < _PIECES:
        distances = storage.by_blocks(
            lambda s: np.linalg.norm(s - signatures[chosen[-1]], axis=1), signatures
        )
        novelty = np.minimum(novelty, distances)
        novelty[chosen[-1]] = -1
        if novelty.max() < 0:
            break
        chosen.append(int(novelty.argmax()))

    def faded(index: int) -> np.ndarray:
        piece = normalised(pieces[index])
        ramp = np.sin(np.linspace(0, np.pi / 2, int(_FADE * len(piece))))[:, None] ** 2
        if index - 1 not in chosen and index > 0:
            piece[: len(ramp)] *= ramp
        if index + 1 not in chosen and index + 1 < len(pieces):
            piece[::-1][: len(ramp)] *= ramp
        return piece

    return np.concatenate(parallel_map(faded, sorted(chosen)))
