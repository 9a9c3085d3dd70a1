"""Reporting how far long work has got."""

from collections.abc import Callable
from functools import partial

Progress = Callable[[float], None]  # called with the fraction that is done, 0 to 1, from any thread


def shared_progress(n_parts: int, progress: Progress | None) -> list[Progress]:
    """One reporter for each of several equal parts, which together report the whole."""
    shares = [0.0] * n_parts

    def report(part: int, share: float) -> None:
        shares[part] = share
        if progress:
            progress(sum(shares) / n_parts)

    return [partial(report, part) for part in range(n_parts)]
