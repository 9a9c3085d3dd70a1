"""What a recording holds: the kind of mixture, its noise, and how many sources."""

from dataclasses import dataclass

import numpy as np

from bssworkbench.algorithms.auto.directions import Talker, find_talkers
from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.auto.matrix import is_instantaneous, rank
from bssworkbench.algorithms.auto.narrowband import NarrowbandTrial
from bssworkbench.algorithms.auto.noise import Noise
from bssworkbench.algorithms.base import Problem
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.dsp.stft import Stft, fft_size_near

_WINDOW = 0.256  # seconds, in which noise is measured and the count is checked
_FEWEST_WINDOWS = 8  # in the recording, for a count to be made
_LEAST_PANNED = 0.08  # of the votes: without echo, two that begin together can pass for a third
_FEWEST_DELAYED = 50  # votes that show a room
_SPARE_ROWS = 2  # that the check separates beyond the count
# An output is a source if stronger ones cannot account for this share of its power, at these levels in dB.
_OWN_SHARES, _LEVELS = (1.0, 0.5, 0.3), (-20, -9, -5)
_BAND = 4  # bins
_DECAY = 0.5  # the most of an echo's power that is left a short frame later
_EXCESS = 8.0  # times the power that echo and noise would have


@dataclass(frozen=True, eq=False)
class Survey:
    """`n_sources` is how many outputs to give; `n_heard`, how many sources were found, which may be more."""

    excerpt: Excerpt
    instantaneous: bool
    talkers: list[Talker]
    noise: Noise
    n_sources: int
    n_heard: int
    counted: bool  # False if the user gave the number

    @classmethod
    def of(cls, problem: Problem) -> "Survey":
        excerpt = Excerpt(problem.x, problem.sample_rate)
        n_signals = min(max(rank(excerpt), 1), MAX_SOURCES)
        size = fft_size_near(min(_WINDOW * problem.sample_rate, excerpt.n_audible / _FEWEST_WINDOWS + 1))
        noise = Noise.of(excerpt.x, problem.sample_rate, Stft(size, size // 4))
        told = problem.n_sources if problem.sources_known else None
        talkers = find_talkers(excerpt.x, problem.sample_rate, at_least=told or 0)
        votes = sum(talker.votes.sum() for talker in talkers)
        panned = [talker for talker in talkers if not talker.is_delayed(problem.sample_rate)]
        # The delays of many talkers on both sides can cancel out in the cross-spectra.
        delayed = votes - sum(talker.votes.sum() for talker in panned) > max(votes / 2, _FEWEST_DELAYED)
        close = bool(talkers) and all(talker.heard_well.sum() == 1 for talker in talkers)
        instantaneous = not delayed and is_instantaneous(excerpt, max(n_signals, 2), close)
        if instantaneous and not told:
            talkers = [talker for talker in panned if talker.votes.sum() > _LEAST_PANNED * votes]
        if told:
            n_heard = max(told, len(talkers))
        elif instantaneous:
            n_heard = max(n_signals, len(talkers)) if n_signals > 1 else 1
        elif not talkers or excerpt.n_audible < _FEWEST_WINDOWS * _WINDOW * problem.sample_rate:
            n_heard = n_signals
        elif len(talkers) >= n_signals or noise.is_diffuse or any(talker.moves for talker in talkers):
            n_heard = len(talkers)
        else:
            n_rows = min(len(talkers) + _SPARE_ROWS, n_signals)
            n_heard = max(len(talkers) + noise.is_source, _count_outputs(excerpt, n_rows, size))
        n_sources = told or min(n_heard, MAX_SOURCES)
        return cls(excerpt, instantaneous, talkers, noise, n_sources, n_heard, counted=not told)

    @property
    def needs_wiener_filter(self) -> bool:
        """Whether a fixed filter would do worse than one that follows the sources' loudness."""
        if not 1 < self.n_sources <= self.excerpt.x.shape[1]:
            return True
        return self.noise.is_diffuse and not self.instantaneous and len(self.talkers) == self.n_sources

    def explanation(self) -> str:
        """What the count was, with a space before it, unless the user gave it."""
        if self.n_heard > self.n_sources:
            limit = f"the limit is {MAX_SOURCES}" if self.counted else f"you asked for {self.n_sources}"
            return f" At least {self.n_heard} sources were heard, but {limit}, so some share an output."
        return f" Found {self.n_sources} source{'s' * (self.n_sources > 1)}." if self.counted else ""


def _count_outputs(excerpt: Excerpt, n_rows: int, fft_size: int) -> int:
    """How many of `n_rows` separated outputs sound when no stronger one could be echoing.

    This finds what the directions of onsets miss: sustained music, and sources in line with each other.
    """
    trial = NarrowbandTrial(fft_size, n_rows, n_rows)
    for _ in range(trial.n_steps):
        trial.step(excerpt)
    assert trial.rows is not None
    y = SpectralDemixer(trial.rows, fft_size, trial.stft.hop).apply(excerpt.x)
    powers = np.abs(Stft(fft_size // 4, fft_size // 8).analyse(y)[..., 1:]) ** 2
    powers = np.add.reduceat(powers, np.arange(0, powers.shape[2], _BAND), axis=2) + 1e-20
    powers = powers[np.argsort(-powers.sum(axis=(1, 2)))]
    totals = powers.sum(axis=(1, 2))
    needed = np.interp(10 * np.log10(totals / totals[0]), _LEVELS, _OWN_SHARES)
    return 1 + sum(_own_share(powers[k], powers[:k].sum(axis=0)) > float(needed[k]) for k in range(1, n_rows))


def _own_share(powers: np.ndarray, stronger: np.ndarray) -> float:
    """The share of (frames, bands) `powers` that is well above both its floor and an echo of `stronger`."""
    from scipy.ndimage import maximum_filter1d

    echo = maximum_filter1d(stronger, 3, axis=0)
    for t in range(1, len(echo)):
        np.maximum(echo[t], _DECAY * echo[t - 1], out=echo[t])
    loud = echo >= np.quantile(echo, 0.8, axis=0)
    echo *= np.sum(powers * loud, axis=0) / np.sum(echo * loud, axis=0)
    own = powers > _EXCESS * (echo + np.quantile(powers, 0.2, axis=0))
    return float(
        np.average(np.sum(powers * own, axis=0) / powers.sum(axis=0), weights=powers.sum(axis=0) ** 0.3)
    )
