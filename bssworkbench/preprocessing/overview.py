"""The outline of a whole recording, on which the window shows the stretch in use."""

from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path

import numpy as np

from bssworkbench.io.audio import read_side_by_side
from bssworkbench.io.decoding import BLOCK, open_audio
from bssworkbench.preprocessing.stage import LoadedRecording

OVERVIEW_COLUMNS = 2_000


def whole_overview(recording: LoadedRecording) -> np.ndarray:
    """Its `overview`. If only a stretch was loaded, the first call reads the files to make it."""
    return _of_files(recording.partly_read) if recording.partly_read else recording.overview


@lru_cache(maxsize=4)
def _of_files(versions: tuple[tuple[Path, int], ...]) -> np.ndarray:
    with ExitStack() as closing:
        files = [closing.enter_context(open_audio(path)) for path, _ in versions]
        return overview_of(read_side_by_side(files, files[0].sample_rate)[0])


def overview_of(x: np.ndarray) -> np.ndarray:
    """Each channel's minimum and maximum in equal stretches of time: (stretches, channels, 2)."""
    edges = np.linspace(0, len(x), min(len(x), OVERVIEW_COLUMNS) + 1).astype(int)
    overview = np.empty((len(edges) - 1, x.shape[1], 2), np.float32)
    step = max(BLOCK * len(overview) // max(len(x), 1), 1)  # columns that fit the cache together
    for first in range(0, len(overview), step):
        bounds = edges[first : first + step + 1]
        rows = np.ascontiguousarray(x[bounds[0] : bounds[-1]].T)
        for side, extreme in enumerate((np.minimum, np.maximum)):
            overview[first : first + step, :, side] = extreme.reduceat(rows, bounds[:-1] - bounds[0], 1).T
    return overview
