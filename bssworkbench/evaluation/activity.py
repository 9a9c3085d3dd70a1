"""Who speaks when, read from the separated sources. docs/recordings.md gives the method and its error."""

from dataclasses import dataclass

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.base import storage
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.dsp.stft import Stft, fft_size_near

_WINDOW = 0.064  # seconds
_N_BANDS = 12
_DECAY = 0.6  # the most of a leak's power that is left a frame later, as echo
_MARGIN = 6.0  # times the power of leak and noise, above which a source's sound is its own
_ALONE = 0.3  # the part of another source's loud frames in which it is taken to sound alone
_OWN = 0.2  # the least share of a frame's power that is the source's own, if it is active
_FAINTEST = 10 ** (-24 / 10)  # of a source's power while it is loud
_STEADY = 0.4  # a source that is hardly ever below this part of its mean power sounds all the time
_LONGEST_PAUSE = 0.5  # seconds, within one turn
_SHORTEST_TURN = 0.2  # seconds


@dataclass(frozen=True, order=True)
class Turn:
    """A stretch in which one source sounds. Turns of different sources may overlap."""

    start: float  # seconds
    end: float
    source: int  # from 0


def find_turns(y: np.ndarray, sample_rate: int, offset: float = 0.0, steady: bool = True) -> list[Turn]:
    """When each of the (samples, sources) `y` is louder than its noise and the others' leak can explain.

    The turns are in order of their starts. `offset` is the time of the first sample, in seconds.
    Unless a source may be `steady`, as a hum is, a sound that never pauses is only noise.
    """
    size = fft_size_near(_WINDOW * sample_rate)
    powers = _band_powers(y, Stft(size, size // 2), sample_rate)
    echoes = _with_echo(powers)
    step, duration = size / 2 / sample_rate, len(y) / sample_rate
    found = []
    for source in range(len(powers)):
        check_cancelled()
        for first, last in _stretches(_is_active(powers, echoes, source, steady), step):
            start, end = max((first - 0.5) * step, 0.0), min((last - 0.5) * step, duration)
            found.append(Turn(offset + start, offset + end, source))
    return sorted(found)


def _band_powers(y: np.ndarray, stft: Stft, sample_rate: int) -> np.ndarray:
    """(sources, frames, bands), in bands that widen with frequency. Frame t is centred on sample t hop."""
    top = min(stft.n_bins - 1, 6_000 * stft.fft_size / sample_rate)
    edges = np.unique(np.geomspace(max(top / 60, 1), top, _N_BANDS + 1).astype(int))
    powers = storage.zeros((y.shape[1], stft.n_frames(len(y)), len(edges) - 1), float)

    def fill(frames: slice) -> None:
        spectra = stft.analyse_block(y, frames)[..., : edges[-1]]
        powers[:, frames] = np.add.reduceat(np.abs(spectra).astype(float) ** 2, edges[:-1], axis=2)

    parallel_map(fill, stft.blocks(len(y)))
    return powers


def _with_echo(powers: np.ndarray) -> np.ndarray:
    """Each frame's power, or what may be left of earlier frames' if that is more."""
    echoes = storage.zeros(powers.shape, float)
    for echo, power in zip(echoes, powers, strict=True):
        for lag in range(min(10, len(power))):
            later = echo[lag:]
            for rows in storage.row_blocks(later):
                np.maximum(later[rows], _DECAY**lag * power[: len(later)][rows], out=later[rows])
    return echoes


def _is_active(powers: np.ndarray, echoes: np.ndarray, source: int, steady: bool) -> np.ndarray:
    """For each frame."""
    power, totals = powers[source], powers.sum(axis=2)
    if steady and np.quantile(totals[source], 0.1) > _STEADY * totals[source].mean():
        return np.ones(len(power), bool)
    noise, leaks = np.array([np.quantile(band, 0.1) for band in power.T]), np.zeros_like(powers[:, 0])
    for other in set(range(len(powers))) - {source}:
        # Leak is measured where the other source is loud and this one is, by comparison, faintest.
        loud = np.flatnonzero(totals[other] > totals[other].mean())
        if len(loud):
            ratios = totals[source, loud] / totals[other, loud]
            alone = loud[ratios <= np.quantile(ratios, _ALONE)]
            leaks[other] = power[alone].sum(axis=0) / (echoes[other, alone].sum(axis=0) + 1e-300)

    def beyond_unwanted(power: np.ndarray, echoes: np.ndarray) -> np.ndarray:
        return np.maximum(power - _MARGIN * (noise + np.sum(leaks * echoes, axis=1)), 0).sum(axis=1)

    own = storage.by_blocks(beyond_unwanted, power, echoes.swapaxes(0, 1))
    loud_power = np.average(own, weights=np.sqrt(own) + 1e-300)
    return (own > _FAINTEST * loud_power) & (own > _OWN * totals[source])


def _stretches(active: np.ndarray, step: float) -> list[list[int]]:
    """The first and past-the-last frame of each run of True, with pauses bridged and clicks left out."""
    starts, ends = np.flatnonzero(np.diff(active, prepend=False, append=False)).reshape(-1, 2).T
    lasting = ends - starts > 1
    starts, ends = starts[lasting], ends[lasting]
    pauses = np.flatnonzero((starts[1:] - ends[:-1]) * step <= _LONGEST_PAUSE)
    joined = np.c_[np.delete(starts, pauses + 1), np.delete(ends, pauses)]
    return joined[(joined[:, 1] - joined[:, 0]) * step >= _SHORTEST_TURN].tolist()
