"""One round of learning: from the sound in memory to the filters that are applied.

It is `auto`'s method for a room, cut into short steps. The windows grow with the sound at hand. IVA goes on
from the round before, but refinement starts afresh from IVA, since it never undoes what it has fitted to
too little sound.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.auto.narrowband import (
    NarrowbandTrial,
    align,
    band_by_band,
    bin_by_bin,
    whole_spectrum,
)
from bssworkbench.algorithms.auto.refinement import RefinementTrial
from bssworkbench.algorithms.base import Problem
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.algorithms.live import treble
from bssworkbench.algorithms.live.causal import causal_filters, flattened_covariances
from bssworkbench.algorithms.live.job import Steps
from bssworkbench.algorithms.live.memory import who_speaks
from bssworkbench.algorithms.live.places import Places, gathered
from bssworkbench.algorithms.spectral.auxiva import update_demixing
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.dsp import tiles
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.stft import fft_size_near

_WINDOWS = (0.064, 0.128, 0.192, 0.256, 0.384, 0.512, 0.768)  # seconds
_IVA_WINDOWS, _LONGEST_IVA = 7, 0.512  # the memory holds at least so many of IVA's windows; seconds
_REFINED_WINDOWS = 6
_SPARE_ROWS = 2  # the most outputs beyond the sources
_SILENT, _GUIDED_ITERATIONS = 0.01, 5  # a talker's variance in another's turn, beside 1; in one step
_FLOORS = np.geomspace(5e-3, 1e-3, 8)  # see RefinementTrial
_GRID = 1.024  # seconds: the transform in which the causal filters are found
_PAST = 0.6  # seconds that they reach back
_FEWEST_FRAMES, _LEAST_SHARE = 2, 0.03  # of speech that make a talker; the share is of the busiest's
_WAIT = 0.008  # after a step, for each second in memory: so the work per second stays the same
_FILTER_WAIT = 0.01  # seconds, after a step on the filters alone


@dataclass(frozen=True, eq=False)
class Model:
    """What a round has learnt, for sound at its own level."""

    causal: FirMatrix  # what is heard
    ideal: SpectralDemixer  # which may look ahead as far as it likes
    speaking: np.ndarray  # see `who_speaks`
    seconds: float  # of sound that it was learnt from
    # For the next round, at the lower rate:
    rows: np.ndarray  # IVA's, (bins, rows, microphones)
    places: Places

    @property
    def n_talkers(self) -> int:
        """How many outputs hold one: the busiest, and any that speaks while that does not."""
        frames = self.speaking.sum(axis=0)
        apart = np.sum(self.speaking & ~self.speaking[:, frames.argmax(), None], axis=0)
        return 1 + int(np.count_nonzero(apart > _FEWEST_FRAMES + _LEAST_SHARE * frames.max()))


@dataclass
class _Iva(NarrowbandTrial):
    turns: np.ndarray | None = None  # see Memory.turns

    @property
    def _stages(self) -> tuple[Callable[..., None], ...]:
        """The last is empty, so that ranking the outputs has a step to itself."""
        first = (whole_spectrum,) if self.warm_start else (whole_spectrum, whole_spectrum, bin_by_bin, align)
        guided = (self._by_turns, self._by_turns)
        return (
            *(first if self.turns is None else guided),
            band_by_band,
            band_by_band,
            align,
            lambda *_: None,
        )

    def _by_turns(self, spectra: MixtureSpectra, problem: Problem, w: np.ndarray) -> None:
        """Each row is to be silent in the turns of the others.

        Unguided, IVA may split a talker who has said much, and merge two who have said little.
        """
        assert self.turns is not None
        n_frames = spectra.stft.n_frames(len(problem.x))
        turns = self.turns[np.arange(n_frames) * len(self.turns) // n_frames][spectra.frames]
        may_speak = (turns == np.arange(self.n_rows)[:, None]) | (turns < 0)
        variances = tiles.empty(len(w), self.n_rows, spectra.n_frames, w.shape[-1])
        variances[:] = np.where(may_speak, 1, _SILENT)[..., None]
        for _ in range(_GUIDED_ITERATIONS):
            update_demixing(spectra, w, variances)


@dataclass(frozen=True)
class Learner:
    sample_rate: int
    n_sources: int
    n_microphones: int
    ahead: int  # samples that the filters may look ahead

    @property
    def _factor(self) -> int:
        return treble.decimation(self.sample_rate)

    @property
    def _rate(self) -> int:
        return self.sample_rate // self._factor

    @property
    def _grid(self) -> int:
        return fft_size_near(_GRID * self._rate)

    def first_filters(self) -> FirMatrix:
        """Every output is the first microphone. All later filters have the same lags."""
        n_taps = min(self.ahead // self._factor + int(_PAST * self._rate), self._grid)
        taps = np.zeros((self.n_sources, self.n_microphones, self._factor * n_taps), np.float32)
        origin = self.ahead // self._factor * self._factor
        taps[:, 0, origin] = 1
        return FirMatrix(taps, origin)

    def round(
        self,
        x: np.ndarray,
        start: Model | None,
        earlier: Sequence[tuple[float, Places]],
        hurry: bool,
        turns: np.ndarray | None = None,
    ) -> Steps[Model]:
        """Learn from (samples, microphones). IVA goes on from `start`; see `matching_order` for `earlier`."""
        seconds, factor = len(x) / self.sample_rate, self._factor
        # The waits suit four microphones. Fewer leave time to spare, which a `hurry` uses.
        slower = max(self.n_microphones / 4, 0.5 if hurry else 1) ** 1.5
        wait, filter_wait = _WAIT * seconds * slower, _FILTER_WAIT * slower
        low = treble.decimated(x, factor)
        yield wait * (factor > 1)
        excerpt = Excerpt(low, self._rate)
        levels = excerpt.levels.astype(np.float32)
        yield wait / 2
        rows, ideal = yield from self._separate(excerpt, start.rows * levels if start else None, turns, wait)

        ideal, covariances = ideal.for_levels(levels), flattened_covariances(excerpt.x, self._grid)
        at_level = covariances * np.outer(levels, levels)
        for may_gather in (True, False):
            yield filter_wait
            response, y = ideal.filters().response(self._grid), ideal.apply(low)
            speaking = who_speaks(y, self._rate)
            yield wait
            places = Places.of(response, at_level, speaking)
            if not (may_gather and (halves := places.halves(speaking))):
                break
            ideal = gathered(ideal, halves, at_level)
        if earlier:
            order = places.matching_order(earlier)
            ideal, response, places = ideal.reordered(order), response[:, order], places.reordered(order)
            y, speaking = y[:, order], speaking[:, order]
        first = self.first_filters()
        ahead = max(first.origin // factor - treble.RINGING * (factor > 1), 0)
        causal = yield from causal_filters(
            response * levels, covariances, ahead, first.n_taps // factor, filter_wait
        )
        causal = FirMatrix(causal.taps / levels[:, None], ahead)
        if factor > 1:
            upper = yield from treble.treble_demixer(x, y, self.sample_rate, wait)
            ideal = treble.joined_demixer(ideal, upper, factor)
            yield 2 * filter_wait
            causal = treble.joined_filters(causal, upper, factor, self._grid)
            yield 2 * filter_wait
        return Model(
            FirMatrix(np.ascontiguousarray(causal.taps[..., : first.n_taps], np.float32), causal.origin),
            ideal,
            speaking,
            seconds,
            rows * (levels[0] / levels),
            places,
        )

    def _separate(
        self, excerpt: Excerpt, rows: np.ndarray | None, turns: np.ndarray | None, wait: float
    ) -> Steps[tuple[np.ndarray, SpectralDemixer]]:
        """IVA's rows, and the refined demixer, for the excerpt's level."""
        seconds = len(excerpt.x) / self._rate
        n_rows = min(self.n_sources + _SPARE_ROWS, self.n_microphones, MAX_SOURCES)
        size = self._window(min(seconds / _IVA_WINDOWS, _LONGEST_IVA))
        iva = _Iva(size, self.n_sources, n_rows, warm_start=rows is not None, rows=rows, turns=turns)
        while iva.steps < iva.n_steps:
            iva.step(excerpt)
            yield wait
        refinement = RefinementTrial.starting_from(iva, self._window(seconds / _REFINED_WINDOWS))
        for _ in refinement.iterate(excerpt, _FLOORS):
            yield wait
        yield wait
        assert iva.rows is not None
        return iva.rows, refinement.demixer

    def _window(self, longest: float) -> int:
        return fft_size_near(self._rate * max(each for each in _WINDOWS if each <= max(longest, _WINDOWS[0])))
