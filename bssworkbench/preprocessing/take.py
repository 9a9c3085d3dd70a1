"""A take: multichannel audio that has been checked and made ready to separate."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from bssworkbench.base import limits
from bssworkbench.base.errors import InputError
from bssworkbench.io.audio import in_blocks, peak
from bssworkbench.io.decoding import BLOCK, check_duration, check_finite, check_sample_rate
from bssworkbench.preprocessing.channels import ChannelReport, inspect_channels

MIN_SECONDS = 0.1
MIN_SAMPLES = 256
OVERVIEW_COLUMNS = 2_000


@dataclass(frozen=True, eq=False)
class Take:
    x: np.ndarray  # (samples, used channels) of the chosen region, without DC
    sample_rate: int
    used: tuple[int, ...]  # channel numbers, from 1
    channels: tuple[ChannelReport, ...]  # all of them, used or not, measured over the region
    duration: float  # of the whole recording, in seconds
    # (columns, all channels, 2): minimum and maximum over whole files; an array has no columns
    overview: np.ndarray
    references: np.ndarray | None  # (samples, sources), aligned with x
    notes: tuple[str, ...]
    reference_names: tuple[str, ...] = ()


def take_from_array(x: Any, sample_rate: int, channels: tuple[int, ...] | None = None) -> Take:
    """A take from (samples, channels) numbers of any real type, at their own scale. `x` is left alone."""
    x, rate = checked_array(x, sample_rate)
    dtype = np.dtype(np.float64 if x.dtype.kind == "f" and x.itemsize >= 8 else np.float32)
    limits.require_memory(dtype.itemsize * x.size, "copying x")
    for k, block in enumerate(in_blocks(x)):
        check_finite(block, "x", k * BLOCK / rate, rate)
    names = [f"channel {k + 1}" for k in range(x.shape[1])]
    copy = np.array(x, dtype, order="C")
    return make_take(copy, rate, "x", names, [False] * len(names), channels, slice(0, len(x)), outlined=False)


def checked_array(x: Any, sample_rate: Any) -> tuple[np.ndarray, int]:
    """A user's array as real (samples, channels) within the limits, and their sample rate as an int."""
    try:
        x = np.asarray(x)
    except ValueError:
        raise InputError("x: its rows must all have the same length") from None
    if not isinstance(sample_rate, Real) or not float(sample_rate).is_integer():
        raise InputError(f"sample_rate: must be a whole number of hertz, not {sample_rate!r:.40}")
    rate = int(float(sample_rate))
    check_sample_rate(rate, "sample_rate")
    if x.dtype.kind not in "iuf":
        raise InputError(f"x: must be an array of real numbers, not of {x.dtype.name}")
    if x.ndim not in (1, 2) or x.size == 0:
        raise InputError(f"x: must have the shape (samples, channels), not {x.shape}")
    x = x.reshape(len(x), -1)
    if x.shape[1] > limits.MAX_CHANNELS:
        if len(x) < x.shape[1]:
            raise InputError(f"x: the shape {x.shape} is transposed; pass x.T, which is (samples, channels)")
        raise InputError(f"x: {x.shape[1]} channels; the limit is {limits.MAX_CHANNELS}")
    check_duration(len(x), rate, "x")
    return x, rate


def make_take(
    x: np.ndarray,
    sample_rate: int,
    subject: str,
    names: list[str],
    lossy: list[bool],
    channels: tuple[int, ...] | None,
    region: slice,
    outlined: bool = True,
) -> Take:
    """Choose from `x`, whose memory becomes the take's. Messages call the recording `subject`."""
    if x.shape[1] == 1:
        raise InputError(f"{subject}: mono; separation needs at least two microphones")
    n_samples, needed = region.stop - region.start, max(round(MIN_SECONDS * sample_rate), MIN_SAMPLES)
    if n_samples < needed:
        raise InputError(
            f"{subject}: too short: {n_samples} samples, and at least {needed} "
            f"({needed / sample_rate:.2g} s) are needed"
        )
    if peak(x) > 1e15:
        raise InputError(f"{subject}: samples as large as {peak(x):.0e} cannot be audio")
    reports = inspect_channels(x[region], sample_rate, names, lossy)
    used, notes = _choose(reports, channels, subject)
    if shifted := [str(k) for k in used if abs(reports[k - 1].offset) > 0.1 * reports[k - 1].level]:
        notes.append(f"A DC offset was removed from channel{'s' * (len(shifted) > 1)} {', '.join(shifted)}.")
    duration, overview = len(x) / sample_rate, _overview(x) if outlined else np.zeros((0, x.shape[1], 2))
    _keep(x, region, used, [reports[k - 1].offset for k in used])
    return Take(x, sample_rate, used, reports, duration, overview, None, tuple(notes))


def check_channels(channels: tuple[int, ...], n_channels: int, subject: str) -> None:
    for number in channels:
        if not 1 <= number <= n_channels:
            raise InputError(f"{subject}: there is no channel {number}; they are 1 to {n_channels}")
        if channels.count(number) > 1:
            raise InputError(f"channels: {number} is chosen twice")


def _choose(
    reports: tuple[ChannelReport, ...], chosen: tuple[int, ...] | None, subject: str
) -> tuple[tuple[int, ...], list[str]]:
    offered = tuple(range(1, len(reports) + 1)) if chosen is None else chosen
    check_channels(offered, len(reports), subject)
    if len(offered) < 2:
        raise InputError("channels: choose at least two")
    first_with: dict[int, int] = {}  # each distinct signal, and the first offered channel that carries it
    faults = {}
    for number in offered:
        report = reports[number - 1]
        if report.dead:
            faults[number] = f"{number} is dead"
        elif (first := first_with.setdefault(report.copy_of or number, number)) != number:
            faults[number] = f"{number} is a duplicate of channel {first}"
    if not first_with:
        raise InputError(f"{subject}: silent in every channel{'' if chosen is None else ' chosen'}")
    if len(first_with) == 1:
        causes = ", ".join(f"channel {fault}" for fault in faults.values())
        raise InputError(f"{subject}: in effect mono ({causes}); separation needs two different microphones")
    if chosen is not None and reports[chosen[0] - 1].dead:
        raise InputError(
            f"{subject}: channel {chosen[0]} is dead, and sources come out as the first channel in use "
            "hears them; leave it out"
        )
    if chosen is not None:
        return chosen, [f"Channel {fault}, but was chosen and is used." for fault in faults.values()]
    return tuple(first_with.values()), [f"Channel {fault} and is left out." for fault in faults.values()]


def _overview(x: np.ndarray) -> np.ndarray:
    edges = np.linspace(0, len(x), min(len(x), OVERVIEW_COLUMNS) + 1).astype(int)
    overview = np.empty((len(edges) - 1, x.shape[1], 2), np.float32)
    step = max(BLOCK * len(overview) // len(x), 1)  # columns that fit the cache together
    for first in range(0, len(overview), step):
        bounds = edges[first : first + step + 1]
        rows = np.ascontiguousarray(x[bounds[0] : bounds[-1]].T)
        for side, extreme in enumerate((np.minimum, np.maximum)):
            overview[first : first + step, :, side] = extreme.reduceat(rows, bounds[:-1] - bounds[0], 1).T
    return overview


def _keep(x: np.ndarray, region: slice, channels: tuple[int, ...], offsets: list[float]) -> None:
    """Shrink `x` in place to a region and some channels, less their offsets. No view of it may be in use."""
    flat, end = x.reshape(-1), 0
    for block in in_blocks(x[region]):
        kept = np.empty((len(block), len(channels)), x.dtype)
        for column, number, offset in zip(kept.T, channels, offsets, strict=True):
            np.subtract(block[:, number - 1], offset, out=column)
        start, end = end, end + kept.size
        flat[start:end] = kept.reshape(-1)
    x.resize((end // len(channels), len(channels)), refcheck=False)
