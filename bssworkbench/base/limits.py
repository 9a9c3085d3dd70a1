"""Limits on input, each above real use. Past one, work is refused before anything is allocated."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from bssworkbench.base.errors import InputError

MAX_SOURCES = 8
MAX_CHANNELS = 32
MIN_SAMPLE_RATE = 1_000
MAX_SAMPLE_RATE = 384_000
MAX_SECONDS = 7_200  # of a simulated mixture
MAX_RECORDING_SECONDS = 43_200
MAX_STRETCH_SECONDS = 7_200  # of a recording, that are separated at once
MAX_DATA_CHANNELS = 512  # of data that is not sound, which may have as many components
DATA_SAMPLE_RATES = (1e-9, 1e12)
MAX_PIXELS = 64_000_000  # of a picture as it is decoded, which a JPEG is at a fraction of its size
MAX_TAPS = 65_536
MAX_FFT_SIZE = 262_144
MAX_OVERLAP = 32  # windows over each sample; time and memory grow with it, and 2 to 8 are usual
MAX_RUNS = 2_000
MAX_HOURS_OF_WORK = 1_000  # of sound, over all of an experiment's runs and passes
MAX_AUDIO_FILE_BYTES = 128 * 2**30
MAX_TEXT_BYTES = 8 * 2**20
MAX_LESSONS = 500  # in a course
MAX_COURSE_FILES = 5_000
MAX_COURSE_BYTES = 2 * 2**30  # packed or unpacked

_SMALL_BYTES = 2**26  # a smaller job is not worth the time that the check takes
_filling = threading.RLock()
_ROOT = Path("/")
# For Linux's control groups, versions 2 and 1, by the controller's name in /proc/self/cgroup: the files
# of the limit and the usage, and the prefix in memory.stat of the figures that include subgroups.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def free_memory() -> int:
    """Bytes that this process can still fill without swapping or being killed."""
    import psutil

    memory = psutil.virtual_memory()
    if psutil.MACOS:  # it compresses other programs' pages to make room; a ratio of 2 is assumed
        return memory.available + memory.active // 2
    return max(0, min([memory.available, *_free_in_cgroups()]))


def _free_in_cgroups() -> Iterator[int]:
    """Bytes left under each limit on this process's control group and its parents, as a container sets."""
    try:
        lines = (_ROOT / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controller, group in (line.split(":", 2) for line in lines):
        if controller not in _CGROUP_FILES:
            continue
        limit, usage, prefix = _CGROUP_FILES[controller]
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):
            folder = _ROOT / "sys/fs/cgroup" / controller / level
            with suppress(OSError, ValueError, KeyError):  # hidden from the container, or the limit is "max"
                left = int((folder / limit).read_text()) - int((folder / usage).read_text())
                stat = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                # The usage includes the page cache, which the kernel gives up on demand.
                yield left + int(stat[f"{prefix}active_file"]) + int(stat[f"{prefix}inactive_file"])


def require_memory(n_bytes: float, job: str) -> None:
    """Refuse a job that would not fit in the memory that is free now."""
    if n_bytes < _SMALL_BYTES:
        return
    free = free_memory()
    if n_bytes > free:
        raise InputError(
            f"{job} needs about {n_bytes / 2**30:.1f} GB of memory and {free / 2**30:.1f} GB is free; "
            "use a shorter stretch, fewer channels or a lower sample rate"
        )


@contextmanager
def filling_memory(n_bytes: float, job: str) -> Iterator[None]:
    """Check for memory, then fill it in the block. Threads take turns, or both would count on it."""
    with nullcontext() if n_bytes < _SMALL_BYTES else _filling:
        require_memory(n_bytes, job)
        yield
