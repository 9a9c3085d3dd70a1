"""A bounded record of how a demixer evolved. Measures are taken from it later, only if asked for."""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any

from bssworkbench.algorithms.base import Problem
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.experiment.scene import Truth
from bssworkbench.experiment.schema import Experiment

POINTS = 128  # over a run's planned length; there are never more than twice as many


@dataclass(eq=False, slots=True)
class Moment:
    position: int  # samples or iterations since the start
    sample: int  # how far into the signal that is, which matters when the mixing drifts
    demixer: Demixer
    tracks: dict[str, float]
    settings: Experiment
    truth: Truth | None
    problem: Problem | None  # only where there is no truth: each live edit of a mixing makes another
    measured: dict[str, Any] = field(default_factory=dict)  # by curve name, filled on demand

    def overall(self) -> FirMatrix:
        """P = W A."""
        assert self.truth
        return self.demixer.filters() @ self.truth.channel.filters_at(self.sample)


class History:
    """Moments fall on a grid that depends on the run's planned length alone, never on its pacing."""

    def __init__(self, planned: int, points: int, growing: bool) -> None:
        self.moments: list[Moment] = []
        self._points = points
        self._stride = max(1, -(-planned // points))
        self._growing = growing

    def _stride_at(self, position: int) -> int:
        stride = self._stride
        if self._growing:
            # The iterations that matter come early, so the grid widens: four points an octave.
            return max(stride, 1 << max(0, position.bit_length() - 3))
        while position >= 2 * self._points * stride:
            stride *= 2
        return stride

    def next_tick(self, position: int) -> int:
        stride = self._stride_at(position)
        return (position // stride + 1) * stride

    def add(self, moment: Moment) -> None:
        if self.moments:
            last, stride = self.moments[-1].position, self._stride_at(moment.position)
            if not self._growing and stride > self._stride_at(last):
                self.moments = [kept for kept in self.moments if kept.position % stride == 0]
            elif last % self._stride_at(last):
                self.moments.pop()  # it was the end, until the run was made longer
        self.moments.append(moment)

    def count_until(self, position: int) -> int:
        return bisect_right(self.moments, position, key=lambda moment: moment.position)

    def forget_after(self, position: int) -> None:
        del self.moments[self.count_until(position) :]
