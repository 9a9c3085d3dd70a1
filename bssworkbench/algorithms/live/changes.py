"""Noticing that the filters no longer fit: someone has moved, or speaks for the first time.

A voice from a place that the filters do not know comes out of several outputs at once, so these become
coherent. Separated outputs are not, whoever is talking. Each frame's cross-spectra are compared with the
mean of earlier ones, and a cumulative sum (Page's CUSUM) of the frames that agree says when the change began.
"""

from collections import deque

import numpy as np

from bssworkbench.dsp.stft import Stft, fft_size_near

_WINDOW = 0.064  # seconds; frames do not overlap, so that they agree only by a lasting cause
_BAND = (100, 6_000)  # Hz
_AVERAGING = 0.15  # the weight of a new frame in the mean cross-spectra
_ABOVE_FLOOR = 12.0  # steady noise is coherent too, so a bin counts once it is this far above its floor
_FLOOR_FRAMES = 80  # over which that is the least power
_SMOOTHING = 0.3  # the weight of a new frame in that power
_FORGETTING = 0.005  # of the mean spectrum, in each frame that is heard
_FAINT = 0.03  # of that spectrum: a bin below this does not count
_FEWEST_BINS = 0.04  # of all, that count in a frame that is heard
_THRESHOLD = 0.04  # the least coherence that is evidence
_USUAL_FRAMES, _FEWEST_FRAMES = 80, 24  # that show what coherence is usual
_EVIDENCE = 13  # coherent frames that make a change; a cough or a door has fewer
_AGAINST, _PAUSE = 0.5, 0.2  # taken from the evidence by any other frame that is heard, and one that is not


class ChangeDetector:
    def __init__(self, sample_rate: int, n_outputs: int) -> None:
        size = fft_size_near(_WINDOW * sample_rate)
        self._stft = Stft(size, size // 2)
        low, high = (min(round(edge / sample_rate * size), size // 2) for edge in _BAND)
        self._band, self._pairs = slice(low, high), np.triu_indices(n_outputs, 1)
        self._samples = np.zeros((0, n_outputs), np.float32)  # heard since the last frame
        self._cross = np.zeros((len(self._pairs[0]), high - low), complex)
        self._counted, self._spectrum, self._smooth = np.zeros((3, high - low))
        self._floors: deque[np.ndarray] = deque(maxlen=_FLOOR_FRAMES)
        self._recent: deque[float] = deque(maxlen=_USUAL_FRAMES)
        self._by_talker: list[deque[float]] = [deque(maxlen=_USUAL_FRAMES) for _ in range(n_outputs)]
        self._evidence = 0.0
        self.coherence = 0.0  # of the last few frames that were heard: from about 0 to 1
        self.n_suspect = 0  # samples since the evidence began to gather

    def hear(self, block: np.ndarray) -> int:
        """Take the next (samples, outputs). Returns how many samples ago a change began, or else 0."""
        size = self._stft.fft_size
        self._samples = np.concatenate([self._samples, block])
        if len(self._samples) < size:
            return 0
        frame, self._samples = self._samples[:size], self._samples[size:]
        spectra = self._stft.transform(frame.T)[:, self._band].astype(complex)
        powers = spectra.real**2 + spectra.imag**2 + 1e-300
        counted = self._stands_out(powers.sum(axis=0))
        if counted is None:
            self._evidence -= _PAUSE
        else:
            weights = counted / powers.sum(axis=0)
            coherence, own = (
                self._coherence(spectra, weights, counted),
                self._by_talker[np.vecdot(powers, weights).argmax()],
            )
            self._evidence += 1 if coherence > self._threshold(own) else -_AGAINST
            self._recent.append(coherence)
            own.append(coherence)
            self.coherence += _AVERAGING * (coherence - self.coherence)
        self._evidence = max(self._evidence, 0)
        self.n_suspect = self.n_suspect + size if self._evidence else 0
        if self._evidence < _EVIDENCE:
            return 0
        self._evidence = 0
        return self.n_suspect

    def begin_again(self) -> None:
        """The change was real, so what coherence is usual must be found anew."""
        self._recent.clear()

    def _threshold(self, own: deque[float]) -> float:
        """Higher where separation is poor anyway: lately, or whenever this frame's talker spoke."""
        if len(self._recent) < _FEWEST_FRAMES:
            return np.inf
        usual = np.median(own) if len(own) >= _FEWEST_FRAMES else 0
        return float(_THRESHOLD + max(3 * np.quantile(self._recent, 0.25), 2 * usual, 0))

    def _stands_out(self, power: np.ndarray) -> np.ndarray | None:
        """Which bins do, from the noise. None for a pause."""
        self._smooth += _SMOOTHING * (power - self._smooth)
        self._floors.append(np.convolve(self._smooth, np.ones(5) / 5, "same"))
        counted = power > np.maximum(_ABOVE_FLOOR * np.min(self._floors, axis=0), _FAINT * self._spectrum)
        if counted.mean() < _FEWEST_BINS:
            return None
        self._spectrum += _FORGETTING * (power - self._spectrum)
        return counted

    def _coherence(self, spectra: np.ndarray, weights: np.ndarray, counted: np.ndarray) -> float:
        """Of (outputs, bins) spectra, summed over the pairs of outputs."""
        i, j = self._pairs
        cross = 2 * weights * spectra[i] * spectra[j].conj()
        coherence = np.sum((cross * self._cross.conj()).real) / (np.sum(counted * self._counted) + 1)
        self._cross += _AVERAGING * (cross - self._cross)
        self._counted += _AVERAGING * (counted - self._counted)
        return float(coherence)
