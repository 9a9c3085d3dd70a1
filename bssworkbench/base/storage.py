"""Long signals, kept in temporary files so that memory does not grow with a recording's length.

Such a signal is an ordinary array, mapped from a file that the system deletes when the array is dropped or
the process ends. Reading or writing it brings pages into memory, and a thread hands them back to the system.
So code may pass over a long signal freely. What it must not do is make a whole new one by arithmetic or by
copying: `zeros` and `by_blocks` are for that.
"""

import ctypes
import errno
import math
import mmap
import os
import shutil
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from functools import cache
from typing import IO

import numpy as np
import psutil
from numpy.typing import DTypeLike

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError

LONG_BYTES = 48 * 2**20  # a larger signal is kept in a file
_BLOCK_BYTES = 2**21
_RESIDENT_BYTES = 32 * 2**20  # by which the process may grow before the files' pages are released
_ROWS_AT_ONCE = 32
_INTERVAL = 0.005  # seconds between looks at its size

_maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
_process = cache(psutil.Process)
_lock = threading.Lock()
_releaser: threading.Thread | None = None  # runs while there are maps
_least_resident = 0  # bytes, since the last release


def zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Like `np.zeros`, but in a temporary file if it is long."""
    n_bytes = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    if n_bytes <= LONG_BYTES:
        return np.zeros(shape, dtype)
    return np.ndarray(shape, dtype, _mapped_file(n_bytes))


def row_blocks(x: np.ndarray) -> Iterator[slice]:
    """Slices that cover the rows of `x`, a few megabytes at a time, checking for cancellation."""
    step = max(_BLOCK_BYTES // max(x[:1].nbytes, 1), 1)
    for start in range(0, len(x), step):
        check_cancelled()
        release_if_grown()
        yield slice(start, start + step)


def by_blocks(function: Callable[..., np.ndarray], *signals: np.ndarray) -> np.ndarray:
    """`function(*signals)`, for one that treats each row on its own, without a long result in memory."""
    if sum(signal.nbytes for signal in signals) <= LONG_BYTES / 4:
        return function(*signals)
    row = function(*(signal[:1] for signal in signals))
    result = zeros((len(signals[0]), *row.shape[1:]), row.dtype)
    for rows in row_blocks(max(result, *signals, key=lambda each: each.nbytes)):
        result[rows] = function(*(signal[rows] for signal in signals))
    return result


def side_by_side(signals: list[np.ndarray]) -> np.ndarray:
    """Equally long signals as the columns of one."""
    return by_blocks(lambda *blocks: np.column_stack(blocks), *signals)


def gather(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`x[rows]`, for rows spread over a signal. Each brings megabytes into memory, too fast to release."""
    if x.nbytes <= LONG_BYTES or not _maps:
        return x[rows]
    parts = []
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        parts.append(x[rows[first : first + _ROWS_AT_ONCE]])
        _release()
    return np.concatenate(parts)


def _folder() -> str:
    """Linux often keeps /tmp in memory, and has /var/tmp for large files."""
    if sys.platform == "linux" and "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK):
        return "/var/tmp"
    return tempfile.gettempdir()


def _mapped_file(n_bytes: int) -> mmap.mmap:
    global _releaser
    folder = _folder()
    try:
        if n_bytes > shutil.disk_usage(folder).free:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        with tempfile.TemporaryFile(prefix="bssworkbench-", dir=folder) as file:
            _reserve(file, n_bytes)
            mapped = mmap.mmap(file.fileno(), n_bytes)  # which holds the file open
    except OSError as error:
        raise InputError(
            f"a recording this long needs another {n_bytes / 2**30:.2f} GB of temporary files in {folder}: "
            f"{error.strerror}; free some space, set TMPDIR to a folder on another disk, or use a shorter "
            "stretch"
        ) from None
    with _lock:
        _maps.add(mapped)
        if not (_releaser and _releaser.is_alive()):
            _releaser = threading.Thread(target=_keep_releasing, name="bssworkbench-storage", daemon=True)
            _releaser.start()
    return mapped


def _reserve(file: IO[bytes], n_bytes: int) -> None:
    """Take the disk space now: a mapped page that finds the disk full would kill the process."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, n_bytes)
        return
    for start in range(0, n_bytes, _BLOCK_BYTES):
        check_cancelled()
        file.write(bytes(min(_BLOCK_BYTES, n_bytes - start)))
    file.flush()


def _keep_releasing() -> None:
    global _releaser
    while True:
        time.sleep(_INTERVAL)
        with _lock:
            if not _maps:
                _releaser = None
                return
        release_if_grown()


def release_if_grown() -> None:
    """Quick passes call this themselves, since on a busy machine the thread may come late."""
    global _least_resident
    if _maps:
        process = _process(os.getpid())
        _least_resident = min(_least_resident, resident := process.memory_info().rss)
        if resident > _least_resident + _RESIDENT_BYTES:
            _release()
            _least_resident = process.memory_info().rss


def _release() -> None:
    """Take the files' pages out of this process's memory. Their contents stay."""
    with _lock:
        maps = list(_maps)
    for mapped in maps:
        if sys.platform == "win32":  # unlocking pages that are not locked takes them from the working set
            address = ctypes.c_void_p(np.frombuffer(mapped, np.uint8).ctypes.data)
            ctypes.windll.kernel32.VirtualUnlock(address, ctypes.c_size_t(len(mapped)))
        else:
            mapped.madvise(mmap.MADV_DONTNEED)
