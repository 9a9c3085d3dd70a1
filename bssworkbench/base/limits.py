"""Limits on input, each above real use. Past one, work is refused before anything is allocated."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from bssworkbench.base.errors import InputError

MAX_SOURCES = 8
MAX_CHANNELS = 32
MIN_SAMPLE_RATE = 1_000
MAX_SAMPLE_RATE = 384_000
MAX_SECONDS = 7_200
MAX_TAPS = 65_536
MAX_FFT_SIZE = 262_144
MAX_OVERLAP = 32  # windows over each sample; time and memory grow with it, and 2 to 8 are usual
MAX_RUNS = 2_000
MAX_HOURS_OF_WORK = 1_000  # of sound, over all of an experiment's runs and passes
MAX_AUDIO_FILE_BYTES = 8 * 2**30
MAX_TEXT_BYTES = 8 * 2**20

_SMALL_BYTES = 2**26  # not worth the tenth of a millisecond that asking takes
_filling = threading.RLock()


def require_memory(n_bytes: float, job: str) -> None:
    """Refuse a job that would not fit in the memory that is free now."""
    if n_bytes < _SMALL_BYTES:
        return
    import psutil

    free = psutil.virtual_memory().available
    if n_bytes > free:
        raise InputError(
            f"{job} needs about {n_bytes / 2**30:.1f} GB of memory and {free / 2**30:.1f} GB is free; "
            "use a shorter stretch, fewer channels or a lower sample rate"
        )


@contextmanager
def filling_memory(n_bytes: float, job: str) -> Iterator[None]:
    """For allocating and filling a large array. Runs take turns, or each would count the same free memory."""
    with nullcontext() if n_bytes < _SMALL_BYTES else _filling:
        require_memory(n_bytes, job)
        yield
