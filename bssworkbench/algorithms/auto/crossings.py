"""Who is who after two tracks meet. Only the voices tell whether the talkers passed or turned back."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from bssworkbench.algorithms.auto.talkers import Voice
from bssworkbench.algorithms.auto.tracks import Tracks, distances
from bssworkbench.dsp.stft import Stft, fft_size_near

_MEETING = 0.25  # of the greatest distance between two tracks: nearer than this, they may be confused
_LISTENING = 10  # seconds before and after a meeting
_SHORTEST = 0.5  # seconds, in which a voice can be told
_PASSING = 0.2  # of evidence: people pass each other more often than they turn back just there
_WINDOW = 0.064  # seconds
_PITCHES = (70, 350)  # Hz
_HARMONICS = 1_500  # Hz, up to which they are used


def untangled(tracks: Tracks, y: np.ndarray, sample_rate: int) -> tuple[Tracks, np.ndarray]:
    """The tracks and their (samples, talkers) outputs, exchanged wherever that keeps a voice on one."""
    delays, certainty, y = tracks.delays.copy(), tracks.certainty.copy(), y.copy()
    samples, reach = tracks.times.astype(int), _LISTENING * sample_rate
    for pair in map(list, combinations(range(len(delays)), 2)):
        apart = distances(*delays[pair])
        edges = np.flatnonzero(np.diff(apart < _MEETING * apart.max(), prepend=False, append=False))
        starts, stops = edges[::2], edges[1::2]
        for start, stop, following in zip(starts, stops, [*starts[1:], len(apart) - 1], strict=False):
            if start == 0 or stop == len(apart):
                continue
            before = y[max(samples[start] - reach, 0) : samples[start], pair]
            after = y[samples[stop] : samples[following], pair][:reach]
            if min(len(before), len(after)) < _SHORTEST * sample_rate:
                continue
            sides = np.subtract(*delays[pair])[[start - 1, stop]]
            passed = np.cov(sides)[0, 1] < 0
            if _evidence_of_exchange(before, after, sample_rate) > (_PASSING if passed else -_PASSING):
                block = start + apart[start:stop].argmin()
                for array, first in ((delays, block), (certainty, block), (y.T, samples[block])):
                    array[pair, first:] = array[pair[::-1], first:]
    return replace(tracks, delays=delays, certainty=certainty), y


def _evidence_of_exchange(before: np.ndarray, after: np.ndarray, sample_rate: int) -> float:
    """How much more the two outputs' timbre and pitch change, from before to after, than if exchanged."""
    outputs = [*before.T, *after.T]
    voices, pitches = [Voice.of(y, sample_rate) for y in outputs], [_pitch(y, sample_rate) for y in outputs]

    def change(i: int, j: int) -> float:
        return voices[i].distance(voices[j]) + abs(pitches[i] - pitches[j])

    return change(0, 2) + change(1, 3) - change(0, 3) - change(1, 2)


def _pitch(y: np.ndarray, sample_rate: int) -> float:
    """In octaves: the median over the frames, each weighted by the height of its autocorrelation's peak."""
    from scipy.fft import irfft
    from scipy.ndimage import uniform_filter1d

    size = fft_size_near(_WINDOW * sample_rate)
    magnitudes = np.abs(Stft(size, size // 2).analyse(y[:, None])[0, :, : _HARMONICS * size // sample_rate])
    magnitudes -= uniform_filter1d(magnitudes, _PITCHES[1] * size // sample_rate | 1)  # leaves the harmonics
    shortest, longest = (sample_rate // hertz for hertz in _PITCHES[::-1])
    correlations = irfft(magnitudes, size)[:, shortest:longest]
    lags, weights = shortest + correlations.argmax(axis=1), correlations.max(axis=1).clip(0) + 1e-20
    return float(np.log2(sample_rate / np.quantile(lags, 0.5, weights=weights, method="inverted_cdf")))
