"""What the speed benchmarks share: one row of results, and one way to time."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One measurement. With `baseline`, the figure is baseline / seconds and `target` is the least allowed;
    without, the figure is `seconds` and `target` is the most allowed."""

    work: str
    seconds: float
    baseline: float | None = None  # the peer's seconds, or the signal's duration
    against: str = ""  # "real time", or the peer's name
    target: float | None = None
    quality: str = ""  # ours, and the peer's

    @property
    def met(self):
        if self.target is None:
            return True
        return self.baseline / self.seconds >= self.target if self.baseline else self.seconds <= self.target


def timed(function, repeats=3, warm=True):
    """(the least wall-clock seconds of `repeats` calls, the last result), after one call to warm up."""
    if warm:
        function()
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        best = min(best, time.perf_counter() - start)
    return best, result
