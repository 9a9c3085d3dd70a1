"""Long work that is done a step at a time, between blocks of sound."""

from collections.abc import Callable, Generator
from itertools import islice
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# A function that pauses after each step, yielding the seconds of sound that are to pass before the next.
Steps = Generator[float, None, T]


class Job(Generic[T]):
    """`steps()` under way. Its arguments must never change, since a copy repeats the steps taken."""

    def __init__(self, steps: Callable[[], Steps[T]], n_taken: int = 0) -> None:
        self._steps, self._n_taken = steps, n_taken
        self._running: Steps[T] | None = None
        self.result: T | None = None

    def step(self) -> float:
        """Take the next step, and return the seconds to wait. The last one sets `result`."""
        if self._running is None:
            self._running = self._steps()
            list(islice(self._running, self._n_taken))
        self._n_taken += 1
        try:
            return next(self._running)
        except StopIteration as end:
            self.result = end.value
            return 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        """A generator cannot be copied."""
        return Job, (self._steps, self._n_taken)
