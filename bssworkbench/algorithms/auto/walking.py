"""Separating talkers who walk, with a Wiener filter whose spatial covariances follow their tracks.

Separation and the estimate of the covariances take turns.
"""

from dataclasses import dataclass, replace

import numpy as np

from bssworkbench.algorithms.auto.counting import Survey
from bssworkbench.algorithms.auto.crossings import untangled
from bssworkbench.algorithms.auto.movement import Parameters
from bssworkbench.algorithms.auto.moving_covariances import tracking_demixer
from bssworkbench.algorithms.auto.tracks import MOST_TALKERS, Tracks, find_tracks
from bssworkbench.algorithms.base import BatchAlgorithm, Problem
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.best_microphones import best_microphones
from bssworkbench.algorithms.demixers.tracking import TrackingDemixer
from bssworkbench.base.limits import require_memory
from bssworkbench.dsp.spectrograms import spectrogram_overlap

_MOST_MICROPHONES = 8
_LEAST_RATE = 8_000  # Hz
_JOB = "following talkers who walk (unless movement is set to still)"
_N_STEPS = 5
_UNTANGLING = 1  # the step whose outputs are first good enough to tell the voices by
_ITERATIONS = 3  # of the variances in a step; more would harden its mistakes


def find_walks(parameters: Parameters, problem: Problem, survey: Survey) -> Tracks | None:
    """The talkers' tracks, if any of them walks and they can be followed."""
    excerpt, rate = survey.excerpt, problem.sample_rate
    told = problem.n_sources if problem.sources_known else None
    wanted = parameters.movement != "still" and not parameters.moves and 1 < (told or 2) <= MOST_TALKERS
    possible = 1 < problem.n_microphones <= _MOST_MICROPHONES and rate >= _LEAST_RATE
    # Close microphones part their talkers by level, which a fixed filter does better.
    share_microphones = any(talker.heard_well.sum() > 1 for talker in survey.talkers)
    # The delays of a walk from one side to the other can cancel out, and so pass for none.
    in_a_room = not survey.instantaneous or any(talker.moves for talker in survey.talkers)
    if not (wanted and possible and share_microphones and in_a_room):
        return None
    tracks = find_tracks(excerpt.x, rate, told, [talker.delays for talker in survey.talkers])
    if not tracks or len(excerpt.x) == len(problem.x):
        return tracks
    require_memory(32 * problem.x.size, _JOB)
    return find_tracks(problem.x, rate, told)


@dataclass
class State:
    tracks: Tracks
    latest: TrackingDemixer  # for microphones at unit level
    overlap: float = 0.0  # dB, of the outputs that it was estimated from
    steps: int = 0


class FollowWalks(BatchAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem, survey: Survey, tracks: Tracks) -> None:
        super().__init__(parameters, problem)
        n_talkers, self._excerpt = len(tracks.delays), survey.excerpt
        require_memory(problem.x.size * (8 + 3 * n_talkers * problem.n_microphones), _JOB)
        self._x = (problem.x / self._excerpt.levels).astype(np.float32)
        self.state = State(tracks, tracking_demixer(self._x, problem.sample_rate, tracks))

    @property
    def n_steps(self) -> int:
        return _N_STEPS

    def step(self) -> None:
        state, rate = self.state, self.problem.sample_rate
        y = state.latest.apply(self._x, _ITERATIONS)
        state.overlap = spectrogram_overlap(y[: len(self._excerpt.x)], rate, self._excerpt.bin_weights)
        if state.steps == _UNTANGLING:
            state.tracks, y = untangled(state.tracks, y, rate)
        state.steps += 1
        state.latest = tracking_demixer(self._x, rate, state.tracks, y, last=state.steps == _N_STEPS)

    def demixer(self) -> Demixer:
        return replace(self.state.latest, levels=self._excerpt.levels)

    def result(self) -> Demixer:
        demixer, x, wanted = self.demixer(), self.problem.x, self.problem.microphone
        return demixer.project_back(
            best_microphones(demixer.at_sample(len(x) // 2), x) if wanted is None else wanted
        )

    def tracks(self) -> dict[str, float]:
        return {"overlap": self.state.overlap}

    def explanation(self) -> str:
        walks = self.state.tracks.walks
        *others, last = (str(k + 1) for k in np.flatnonzero(walks))
        who = f"s on outputs {', '.join(others)} and {last} walk" if others else f" on output {last} walks"
        count = "" if self.problem.sources_known else f" Found {len(walks)} sources."
        return (
            f"Chose a Wiener filter that follows where each source is, since the talker{who}.{count} "
            "Set movement to still for one filter."
        )
