"""Following talkers who move: a demixer for each stretch in which everyone keeps their place.

The search for a still scene runs first. If the spatial covariances then show changes, each stretch between
them is separated afresh, the talkers are matched from one to the next, and the result is kept only if its
outputs overlap less than those of the single demixer.
"""

from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from bssworkbench.algorithms.auto import talkers
from bssworkbench.algorithms.auto.change_points import SHORTEST, SpatialFrames, change_points
from bssworkbench.algorithms.auto.clean_channels import passing_clean_channels
from bssworkbench.algorithms.auto.counting import Survey
from bssworkbench.algorithms.auto.directions import Talker
from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.auto.narrowband import NarrowbandTrial
from bssworkbench.algorithms.auto.refinement import RefinementTrial
from bssworkbench.algorithms.base import BatchAlgorithm, Problem
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.best_microphones import best_microphones
from bssworkbench.algorithms.demixers.piecewise import PiecewiseDemixer
from bssworkbench.algorithms.demixers.projection import mixing_matrices
from bssworkbench.base import storage
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.spectrograms import spectrogram_overlap
from bssworkbench.dsp.stft import fft_size_near

_WINDOW = 0.256  # seconds, for the first trial of a stretch
_LONG_STRETCH = 20  # seconds: from here on, the next trial's window is twice as long
_LEAST_SOUND = 2.5  # seconds in a stretch
_SPARE_ROWS = 2
_FADE = 0.1  # seconds
_MARGIN = 0.3  # dB of overlap that a demixer for each stretch gains by chance
_READY = 1.5  # how much weaker the evidence of a change may be when the user says that there are some
_STEPS = 4  # the most for each stretch, with the surveys of those that it was cut from
_MOST_LISTED = 6  # times in the explanation


class Parameters(Settings):
    movement: Literal["still", "moving"] | None = setting(
        None,
        "Whether the talkers keep their places. Still gives one filter for the whole recording, and moving "
        "one for each stretch between moves. Auto keeps whichever separates better. Talkers who walk are "
        "followed unless it is still.",
    )
    moves: tuple[PositiveFloat, ...] = Field((), max_length=10_000)  # seconds; given, they are not sought


@dataclass
class Stretch:
    samples: slice
    n_heard: int = 0
    known: list[Talker] = field(default_factory=list)  # the directions of those who keep still in it
    trial: NarrowbandTrial | None = None  # the latest; its filters are for microphones divided by `levels`
    levels: np.ndarray = field(default_factory=lambda: np.ones(1))
    voices: list[talkers.Voice] = field(default_factory=list)
    order: np.ndarray = field(default_factory=lambda: np.arange(0))  # the trial's output for each talker
    demixer: Demixer | None = None
    benefit: float = 0.0  # dB less overlap than the single demixer leaves here


@dataclass
class State:
    search: Any  # the state of the search for a still scene
    steps: int = 0  # of that search
    still: Demixer | None = None  # its result
    n_sources: int = 0
    stretches: list[Stretch] = field(default_factory=list)
    stage: int = 0  # every stretch is surveyed, then every one is separated, and then refined
    index: int = 0  # of the stretch that is next
    microphones: tuple[int, ...] = ()
    chosen: Demixer | None = None


class FollowMovement(BatchAlgorithm[Parameters]):
    state: State

    def __init__(
        self, parameters: Parameters, problem: Problem, search: BatchAlgorithm[Any], survey: Survey
    ) -> None:
        super().__init__(parameters, problem)
        self._search, self.state = search, State(search.state)
        self._directions = survey.talkers
        self._frames: SpatialFrames | None = None
        seconds = len(problem.x) / problem.sample_rate
        if parameters.moves and np.diff([0, *parameters.moves, seconds]).min() < SHORTEST / 2:
            raise InputError(
                f"moves: should be rising times in the {seconds:.1f} s that are separated, at least "
                f"{SHORTEST / 2:g} s from each other and from the ends"
            )
        self._most_stretches = len(parameters.moves) + 1 if parameters.moves else int(seconds / SHORTEST)

    @property
    def search(self) -> BatchAlgorithm[Any]:
        """The search for a still scene."""
        self._search.state = self.state.search
        return self._search

    @property
    def n_steps(self) -> int:
        return self.search.n_steps + 1 + _STEPS * self._most_stretches * (self.parameters.movement != "still")

    @property
    def converged(self) -> bool:
        return self.state.chosen is not None

    def step(self) -> None:
        state, search = self.state, self.search
        if not search.converged and state.steps < search.n_steps:
            search.step()
            state.search, state.steps = search.state, state.steps + 1
        elif state.still is None:
            self._plan(search.result())
        else:
            (self._survey, self._separate, self._refine)[state.stage](state.stretches[state.index])
            state.index += 1
            if state.index == len(state.stretches):
                (self._count, self._match, self._choose)[state.stage]()
                state.stage, state.index = state.stage + 1, 0

    def demixer(self) -> Demixer:
        chosen = self.state.chosen
        return chosen if isinstance(chosen, PiecewiseDemixer) else self.search.demixer()

    def result(self) -> Demixer:
        return self.state.chosen or self.search.result()

    def tracks(self) -> dict[str, float]:
        return self.search.tracks()

    def explanation(self) -> str:
        if not (moves := self._moves):
            unfound = self.converged and (self.parameters.movement == "moving" or bool(self.parameters.moves))
            return (
                self.search.explanation()
                + " No move could be followed, so one filter serves throughout." * unfound
            )
        times = [f"{seconds // 60:.0f}:{seconds % 60:04.1f}" for seconds in np.round(moves, 1)]
        listed = ", ".join(times[:_MOST_LISTED]) + " and later" * (len(times) > _MOST_LISTED)
        return (
            f"Someone moves at {listed}, so the {len(moves) + 1} stretches have their own filters. Each of "
            f"the {self.state.n_sources} sources stays on one output. Set movement to still for one filter."
        )

    @property
    def _moves(self) -> list[float]:
        """In seconds, once they are followed."""
        chosen = self.state.chosen
        changes = chosen.changes if isinstance(chosen, PiecewiseDemixer) else ()
        return [change / self.problem.sample_rate for change in changes]

    @property
    def _spatial(self) -> SpatialFrames:
        self._frames = self._frames or SpatialFrames(self.problem.x, self.problem.sample_rate)
        return self._frames

    def _plan(self, still: Demixer) -> None:
        """Cut the recording where someone moves. A talker who changed seats may have passed for two."""
        state, problem, parameters, rate = self.state, self.problem, self.parameters, self.problem.sample_rate
        state.still, state.n_sources, changes = still, still.shape[0], []
        if parameters.movement != "still" and self._most_stretches > 1:
            if not problem.sources_known and state.n_sources > 2:
                outputs = still.apply(problem.x)
                state.n_sources = max(
                    talkers.count_talkers([talkers.Voice.of(y, rate) for y in outputs.T]), 2
                )
            if not problem.sources_known:
                n_directions = len(self._directions) if len(self._directions) > 1 else MAX_SOURCES
                state.n_sources = min(state.n_sources, n_directions, problem.n_microphones)
            if 2 <= state.n_sources <= problem.n_microphones:
                changes = [round(seconds * rate) for seconds in parameters.moves] or change_points(
                    self._spatial,
                    state.n_sources,
                    slice(0, len(problem.x)),
                    _READY if parameters.movement else 1,
                )
        state.stretches = self._cut(slice(0, len(problem.x)), changes)
        if len(state.stretches) == 1:
            self._keep_still()

    def _cut(self, samples: slice, changes: list[int]) -> list[Stretch]:
        """A stretch with too little besides digital silence, as in a dropout, is part of its neighbour."""
        edges, least = [samples.start], _LEAST_SOUND * self.problem.sample_rate

        def has_sound(start: int, stop: int) -> bool:
            """Silence is constant, but not zero once the offset is removed."""
            x = self.problem.x[start:stop]
            counts = (np.sum((x[1:][t] != x[:-1][t]).any(axis=1)) for t in storage.row_blocks(x[1:]))
            return any(count >= least for count in accumulate(counts))

        for change in changes:
            edges += [change] * (has_sound(edges[-1], change) and has_sound(change, samples.stop))
        return [Stretch(slice(*span)) for span in pairwise([*edges, samples.stop])]

    def _excerpt(self, stretch: Stretch) -> Excerpt:
        excerpt = Excerpt(self.problem.x[stretch.samples], self.problem.sample_rate)
        stretch.levels = excerpt.levels
        return excerpt

    def _survey(self, stretch: Stretch) -> None:
        """Count its talkers, and look again: a move can hide in the dimensions of those who are silent."""
        state, problem = self.state, self.problem
        survey = Survey.of(replace(problem, x=problem.x[stretch.samples], sources_known=False))
        stretch.n_heard, stretch.known = survey.n_sources, [each for each in survey.talkers if not each.moves]
        at_once = max(_n_at_once(survey.talkers) or survey.n_sources, 2)
        if at_once < state.n_sources and not self.parameters.moves:
            parts = self._cut(stretch.samples, change_points(self._spatial, at_once, stretch.samples))
            if len(parts) > 1:
                state.stretches[state.index : state.index + 1] = parts
                state.index -= 1  # they are surveyed in their turn

    def _count(self) -> None:
        """Over the whole recording, each of a talker's places can pass for a source."""
        state = self.state
        assert state.still
        if not self.problem.sources_known:
            most = max(stretch.n_heard for stretch in state.stretches)
            state.n_sources = min(state.still.shape[0], max(most, 2))
        if state.n_sources > self.problem.n_microphones:
            self._keep_still()

    def _separate(self, stretch: Stretch) -> None:
        excerpt, n_sources, rate = self._excerpt(stretch), self.state.n_sources, self.problem.sample_rate
        n_rows = min(n_sources + _SPARE_ROWS, self.problem.n_microphones, MAX_SOURCES)
        size, known = fft_size_near(_WINDOW * rate), stretch.known[:n_sources]
        first = _finished(NarrowbandTrial(size, n_sources, n_rows, talkers=known), excerpt)
        size *= 2 if excerpt.n_audible > _LONG_STRETCH * rate else 1
        trial = NarrowbandTrial(size, n_sources, n_rows, warm_start=True, talkers=known, rows=first.rows)
        stretch.trial = _finished(trial, excerpt)
        stretch.demixer = trial.demixer.for_levels(excerpt.levels)
        outputs = trial.demixer.project_back(excerpt.microphones(trial.demixer, None)).apply(excerpt.x)
        stretch.voices = [talkers.Voice.of(y, rate) for y in outputs.T]

    def _match(self) -> None:
        state, directions = self.state, []
        for stretch in state.stretches:
            assert stretch.trial and stretch.trial.rows is not None
            mixing = mixing_matrices(stretch.trial.rows)[..., : state.n_sources]
            directions.append(self._spatial.directions(mixing * stretch.levels[:, None]))
        voices = [stretch.voices for stretch in state.stretches]
        orders = talkers.matching_orders(directions, voices)
        assert state.still
        if state.still.shape[0] > self.problem.n_microphones and talkers.voices_change(voices, orders):
            self._keep_still()  # there are more talkers than microphones after all, who take long turns
            return
        for stretch, order in zip(state.stretches, orders, strict=True):
            assert stretch.demixer
            stretch.order, stretch.demixer = order, stretch.demixer.reordered(order.tolist())
        wanted = self.problem.microphone
        state.microphones = (
            best_microphones(self._piecewise(), self.problem.x) if wanted is None else (wanted,) * len(order)
        )

    def _refine(self, stretch: Stretch) -> None:
        state, excerpt, start = self.state, self._excerpt(stretch), stretch.trial
        assert start and state.still
        microphones = tuple(state.microphones[talker] for talker in np.argsort(stretch.order))
        refined = _finished(RefinementTrial.starting_from(start, 2 * start.fft_size, microphones), excerpt)
        best = min(start.demixer, refined.demixer, key=excerpt.overlap)
        demixer = best.for_levels(excerpt.levels).project_back(microphones)
        if self.problem.microphone is None and len(set(microphones)) > 1:
            demixer = passing_clean_channels(demixer, excerpt)
        stretch.demixer, stretch.trial = demixer.reordered(stretch.order.tolist()), None
        stretch.benefit = _benefit(stretch.demixer, state.still.stationary(), excerpt)

    def _choose(self) -> None:
        state = self.state
        assert state.still
        lengths = [stretch.samples.stop - stretch.samples.start for stretch in state.stretches]
        benefit = np.average([stretch.benefit for stretch in state.stretches], weights=lengths)
        told = self.parameters.movement == "moving" or self.parameters.moves
        if told or benefit > _MARGIN or (state.n_sources < state.still.shape[0] and benefit > -_MARGIN):
            state.chosen = self._piecewise()
        else:
            self._keep_still()

    def _keep_still(self) -> None:
        state, problem = self.state, self.problem
        assert state.still
        state.chosen = state.still
        if problem.microphone is None:
            state.chosen = passing_clean_channels(state.still, Excerpt(problem.x, problem.sample_rate))

    def _piecewise(self) -> PiecewiseDemixer:
        stretches = self.state.stretches
        pieces = tuple(stretch.demixer for stretch in stretches if stretch.demixer)
        changes = tuple(stretch.samples.start for stretch in stretches[1:])
        return PiecewiseDemixer(pieces, changes, round(_FADE * self.problem.sample_rate))


def _n_at_once(found: list[Talker]) -> int:
    """The most directions that, at one moment, have been heard and will be heard again."""
    heard = [each for each in found if len(each.times)]
    spans = [
        np.quantile(each.times, [0.05, 0.95], weights=each.votes, method="inverted_cdf") for each in heard
    ]
    return max((sum(first <= start <= last for first, last in spans) for start, _ in spans), default=0)


def _finished(trial: Any, excerpt: Excerpt) -> Any:
    for _ in range(trial.n_steps):
        check_cancelled()
        trial.step(excerpt)
    return trial


def _benefit(own: Demixer, single: Demixer, excerpt: Excerpt) -> float:
    """How many dB less the outputs of `own` overlap. Those of `single` that share a talker are added up."""
    x = excerpt.x * excerpt.levels.astype(np.float32)
    ours, theirs = own.apply(x), single.apply(x)
    if theirs.shape[1] > ours.shape[1]:
        theirs = single.project_back(0).apply(x)
        likeness = theirs.T @ own.project_back(0).apply(x)
        theirs = theirs @ (likeness == likeness.max(axis=1, keepdims=True))
    heard = theirs.any(axis=0) & ours.any(axis=0) if theirs.shape == ours.shape else slice(None)
    ours, theirs = ours[:, heard], theirs[:, heard]  # an empty output would pass for a well separated one
    before, after = (spectrogram_overlap(y, excerpt.sample_rate, excerpt.bin_weights) for y in (theirs, ours))
    return before - after
