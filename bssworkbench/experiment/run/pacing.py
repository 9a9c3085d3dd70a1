"""How fast a watched run goes. The kernels finish in milliseconds, so the eye needs them held back."""

import math
import time

from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run.state import RunState

MAX = math.inf
PACES = (0.25, 1.0, 4.0, 16.0, 64.0, MAX)
_TURN_SECONDS = 0.02  # of computing, between looks at what the user wants
_MOST_SECONDS_BEHIND = 0.1


def opening_pace(run: RunState) -> float:
    """The experiment's own; full speed for a recording; else the slowest that ends within 30 s."""
    if run.settings.display.pace:
        return run.settings.display.pace
    if run.scene.recording:
        return MAX
    seconds = run.budget / run.scene.sample_rate if run.online else 0
    return next(pace for pace in PACES[1:] if seconds / pace <= 30)


def natural_rate(run: Run) -> float:
    """Samples or iterations a second at 1x. Iterations quicken, since the early ones do most."""
    if run.online:
        return run.scene.sample_rate
    return max(4.0, run.position / 2, run.budget / 10 if run.budget > 500 else 0)


class Pacer:
    """Says how far to advance now: what the clock allows, in turns short enough to stay responsive."""

    def __init__(self) -> None:
        self._turn = 1
        self._credit = 0.0
        self._last = time.perf_counter()

    def due(self, rate: float) -> int:
        now = time.perf_counter()
        elapsed, self._last = now - self._last, now
        if rate == MAX:
            return self._turn
        self._credit = min(self._credit + rate * elapsed, max(1.0, rate * _MOST_SECONDS_BEHIND))
        steps = min(int(self._credit), self._turn)
        self._credit -= steps
        return steps

    def took(self, steps: int) -> None:
        """Call when `steps` are done."""
        seconds = max(time.perf_counter() - self._last, 1e-6)
        self._turn = max(1, min(8 * self._turn, 2**24, int(steps * _TURN_SECONDS / seconds)))

    @property
    def behind(self) -> bool:
        return self._credit >= 1
