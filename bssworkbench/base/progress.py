"""Reporting how far long work has got."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

Progress = Callable[[float], None]  # called with the fraction that is done, 0 to 1, from any thread
BAR_DELAY = 1.5  # seconds


def shared_progress(n_parts: int, progress: Progress | None) -> list[Progress]:
    """One reporter for each of several equal parts, which together report the whole."""
    shares = [0.0] * n_parts

    def report(part: int, share: float) -> None:
        shares[part] = share
        if progress:
            progress(sum(shares) / n_parts)

    return [partial(report, part) for part in range(n_parts)]


def part_of(progress: Progress | None, start: float, end: float) -> Progress:
    """A reporter for the stage that takes the whole from `start` to `end`."""
    return lambda share: progress(start + share * (end - start)) if progress else None


@contextmanager
def progress_bar(label: str, wanted: bool | None) -> Iterator[Progress | None]:
    """A bar that appears once a call has taken a while. By default, only in a notebook or on a terminal."""
    if wanted is None:
        wanted = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    if not wanted:
        yield None
        return
    from tqdm import tqdm

    form = "{desc} {bar} {percentage:3.0f}% {elapsed}"
    with tqdm(desc=label, total=1.0, delay=BAR_DELAY, leave=False, miniters=0, bar_format=form) as bar:
        yield lambda share: bar.update(share - bar.n)
