"""The stage that measures each channel, and leaves out those that are dead or duplicates of another."""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from bssworkbench.base import storage
from bssworkbench.base.errors import InputError, MonoError
from bssworkbench.base.settings import setting
from bssworkbench.io.audio import in_blocks
from bssworkbench.io.decoding import BLOCK
from bssworkbench.preprocessing.rank import numerical_rank
from bssworkbench.preprocessing.stage import MIN_SAMPLES, LoadedRecording, Stage

DEAD = "dead"
_STEPS = (1.0, 2.0**-7, 2.0**-15, 2.0**-23)  # of integers, and of 8, 16 and 24 bits scaled to full scale 1
_FRAME_SECONDS = 0.064
_MOST_FRAMES = 256
_EXCERPT = 4_096  # samples, in which the step of data's rounding is sought
_TINY = 1e-200

Moments = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class ChannelReport:
    name: str
    level: float  # RMS without DC, where full scale is 1
    peak: float
    offset: float  # DC
    copy_of: int | None  # a channel number, from 1
    dead: bool

    @property
    def problem(self) -> str:
        return DEAD if self.dead else f"duplicate of {self.copy_of}" if self.copy_of else ""


@dataclass(frozen=True)
class ChannelFindings:
    reports: tuple[ChannelReport, ...]  # of every channel, measured over the region
    covariance: np.ndarray = field(compare=False, repr=False)  # (channels, channels)


class ChannelCheck(Stage[ChannelFindings]):
    needs_whole = takes_data = True
    enabled: bool = setting(
        True,
        "Leave out dead and duplicated channels, unless they were chosen.",
        label="Leave out faulty channels",
    )
    cut_to_shortest: bool = setting(
        False, "Drop the ends of files that are longer than the shortest.", label="Cut files to the shortest"
    )

    def examine(self, recording: LoadedRecording) -> ChannelFindings:
        check_channels(recording.chosen or (), len(recording.channels), recording.name)
        x, infos = recording.x[recording.region], recording.channels
        if not recording.is_sound:
            return _inspect_data(x if len(x) else recording.x, [info.name for info in infos])
        uneven = any(
            len(infos[number - 1].rows) < len(recording.x) for number in recording.chosen or recording.used
        )
        if uneven or len(x) < MIN_SAMPLES:  # where the region lies in each file is not known yet
            x = recording.x
        lengths = np.array([min(len(info.rows), len(x)) if uneven else len(x) for info in infos])
        moments = _moments(x, np.maximum(lengths, 1))
        reports = inspect_channels(
            x, recording.sample_rate, [i.name for i in infos], [i.lossy for i in infos], lengths, moments
        )
        return ChannelFindings(reports, moments[2])

    def correct(self, recording: LoadedRecording, findings: ChannelFindings) -> LoadedRecording:
        chosen = recording.chosen if self.enabled else recording.chosen or recording.used
        if not recording.is_sound:
            return _select_data(recording, findings, chosen)
        used, notes = _select(findings.reports, chosen, recording.name, recording.fewest_channels)
        return recording.with_channels(used).noting(*notes)


def check_channels(channels: tuple[int, ...], n_channels: int, subject: str) -> None:
    for number in channels:
        if not 1 <= number <= n_channels:
            raise InputError(f"{subject}: there is no channel {number}; they are 1 to {n_channels}")
        if channels.count(number) > 1:
            raise InputError(f"channels: {number} is chosen twice")


def _select(
    reports: tuple[ChannelReport, ...], chosen: tuple[int, ...] | None, subject: str, fewest: int
) -> tuple[tuple[int, ...], list[str]]:
    """The channels to use, and a note on each faulty one. Under `fewest` distinct signals is an error."""
    offered = tuple(range(1, len(reports) + 1)) if chosen is None else chosen
    if len(offered) < fewest:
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
    if len(first_with) < fewest:
        causes = ", ".join(f"channel {fault}" for fault in faults.values())
        raise MonoError(f"{subject}: in effect mono ({causes}); separation needs two different microphones")
    if chosen is not None and reports[chosen[0] - 1].dead:
        raise InputError(
            f"{subject}: channel {chosen[0]} is dead, and sources come out as the first channel in use "
            "hears them; leave it out"
        )
    if chosen is not None:
        return chosen, [f"Channel {fault}, but was chosen and is used." for fault in faults.values()]
    return tuple(first_with.values()), [f"Channel {fault} and is left out." for fault in faults.values()]


def _inspect_data(x: np.ndarray, names: list[str]) -> ChannelFindings:
    """Data has no full scale, so only a constant channel is dead. A duplicate just lowers the rank."""
    offsets, peaks, covariance = _moments(x, np.full(len(names), len(x)))
    measured = zip(
        names, np.sqrt(covariance.diagonal()).tolist(), peaks.tolist(), offsets.tolist(), strict=True
    )
    return ChannelFindings(tuple(ChannelReport(*each, None, not each[1]) for each in measured), covariance)


def _select_data(
    recording: LoadedRecording, findings: ChannelFindings, chosen: tuple[int, ...] | None
) -> LoadedRecording:
    """The chosen channels, or else all that are not constant, with their rank."""
    reports, rows = findings.reports, recording.region
    used = tuple(k for k in recording.used if not reports[k - 1].dead) if chosen is None else chosen
    columns = [number - 1 for number in used]
    x = recording.x[rows] if len(recording.x[rows]) else recording.x
    recording.require_length(len(x))
    rank = numerical_rank(
        x[:: len(x) // _EXCERPT + 1, columns], findings.covariance[np.ix_(columns, columns)]
    )
    if rank < 2:
        held = "one signal" if rank else "no signal"
        raise InputError(f"{recording.name}: the channels in use hold {held}; separation needs two or more")
    notes = []
    if constant := [each.name for each in reports if each.dead and chosen is None]:
        notes.append(f"Left out, as constant: {', '.join(constant)[:300]}.")
    if rank < len(used):
        notes.append(
            f"The {len(used)} channels hold {rank} independent signals, as after an average reference or "
            "with a copied channel, so there are no more components than that."
        )
    return replace(recording.with_channels(used), rank=rank).noting(*notes)


def inspect_channels(
    x: np.ndarray,
    sample_rate: int,
    names: list[str],
    lossy: list[bool],
    lengths: np.ndarray | None = None,
    moments: Moments | None = None,
) -> tuple[ChannelReport, ...]:
    """Judge each channel of `x`. `lossy` marks those that went through a lossy codec or a resampler."""
    lengths = np.full(x.shape[1], len(x)) if lengths is None else lengths
    offsets, peaks, covariance = moments or _moments(x, lengths)
    levels = np.sqrt(covariance.diagonal())
    loud = levels >= 0.03 * levels.max()
    # Most recordings give no cause to look this closely.
    frames = cache(lambda: _frames(x, sample_rate))
    step = cache(lambda i: _rounding_step(frames()[i]))
    spectra = cache(lambda: _spectra(frames()))

    def is_dead(i: int) -> bool:
        faint = peaks[i] <= 2.5 * 2.0**-15 and step(i) <= 2.0**-15 and peaks[i] <= 2.5 * step(i)
        if faint or levels[i] <= 1e-7 * abs(offsets[i]):
            return True
        if loud[i]:
            return False
        own = slice(max(spectra().shape[1] * lengths[i] // len(x), 1))  # the frames before its file ends
        return _is_idle_noise(spectra()[i, own], spectra()[loud, own])

    def is_copy(i: int, j: int) -> bool:
        gain = covariance[i, j] / covariance[j, j]
        difference = covariance[i, i] - gain * covariance[i, j]
        share = difference / covariance[i, i]
        if share >= 0.2:
            return False
        # However alike two lossless channels are, they are two unless rounding explains the difference.
        rounding = (step(i) ** 2 + (gain * step(j)) ** 2) / 2  # dither included
        float_rounding = 1e-12 * (covariance[i, i] + offsets[i] ** 2)
        if share < 0.01 and difference <= rounding + float_rounding:
            return True
        coded = lossy[i] or lossy[j]
        return coded and _is_coding_noise(gain * spectra()[j], spectra()[i] - gain * spectra()[j], share)

    reports, distinct = [], list[int]()
    for i, name in enumerate(names):
        dead = bool(is_dead(i))
        copy_of = None if dead else next((j + 1 for j in distinct if is_copy(i, j)), None)
        if not dead and copy_of is None:
            distinct.append(i)
        reports.append(
            ChannelReport(name, float(levels[i]), float(peaks[i]), float(offsets[i]), copy_of, dead)
        )
    return tuple(reports)


def _moments(x: np.ndarray, lengths: np.ndarray) -> Moments:
    """Each channel's mean and its peak about the mean, and the covariance matrix, summed in float64.

    A channel counts as its mean beyond its length, where `x` holds zeros.
    """
    first = x[0].astype(float)  # measuring from it makes a constant channel exactly zero
    total, low, high = np.zeros((3, x.shape[1]))
    products = np.zeros((x.shape[1], x.shape[1]))
    for k in np.flatnonzero(lengths < len(x)):
        first[k] = x[: lengths[k], k].mean(dtype=float)
    for n, block in enumerate(in_blocks(x)):
        rows = block.T.astype(float, order="C") - first[:, None]
        for k in np.flatnonzero(lengths < (n + 1) * BLOCK):
            rows[k, max(lengths[k] - n * BLOCK, 0) :] = 0
        total += rows.sum(axis=1)
        products += rows @ rows.T
        low, high = np.minimum(low, rows.min(axis=1)), np.maximum(high, rows.max(axis=1))
    mean = total / len(x)
    return first + mean, np.maximum(high - mean, mean - low), products / len(x) - np.outer(mean, mean)


def _frames(x: np.ndarray, sample_rate: int) -> np.ndarray:
    """Frames spread over the whole of `x`: (channels, frames, samples)."""
    size = min(round(_FRAME_SECONDS * sample_rate), len(x))
    starts = np.linspace(0, len(x) - size, min(len(x) // size, _MOST_FRAMES)).astype(int)
    return storage.gather(np.lib.stride_tricks.sliding_window_view(x, size, axis=0), starts).transpose(
        1, 0, 2
    )


def _spectra(frames: np.ndarray) -> np.ndarray:
    """From 125 Hz to 3.9 kHz, where codecs keep the waveform: (channels, frames, bins)."""
    window = np.hanning(frames.shape[2])
    return np.stack([np.fft.rfft(channel * window)[:, 8:248].copy() for channel in frames])


def _rounding_step(samples: np.ndarray) -> float:
    """The step of the integers that the samples once were, or 0."""
    if samples.any():
        for step in _STEPS:
            # One frame is usually enough to say no.
            parts = (samples[len(samples) // 2], samples)
            if all(np.array_equal(np.rint(part / step), part / step) for part in parts):
                return step
    return 0.0


def _is_idle_noise(channel: np.ndarray, others: np.ndarray) -> bool:
    """An input with nothing plugged in hisses steadily, and shares nothing with the live channels."""
    low, high = np.quantile(_power(channel), [0.05, 0.95])
    shared = np.abs(np.einsum("tf,ctf->cf", channel.conj(), others)) ** 2 / (_power(others) + _TINY)
    return bool(high < 3 * low and shared.sum(axis=1).max() < 0.1 * _power(channel).sum())


def _is_coding_noise(signal: np.ndarray, difference: np.ndarray, share: float) -> bool:
    """Whether a codec explains the difference between two channels, given as (frames, bins) spectra.

    A second talker, or a second position, leaves a difference with a voice's harmonics. A codec leaves
    next to nothing, or noise that is flat within each band, after a gain that varies from band to band.
    """
    n_bands = signal.shape[1] // 16
    frame_power = _power(signal)
    if n_bands == 0 or len(signal) < 16 or not frame_power.any():
        return False
    active = frame_power > 0.01 * frame_power.mean()
    usual_share = np.quantile(_power(difference)[active] / frame_power[active], 0.9)
    if share < 1e-2 and min(share, usual_share) < 5e-5:
        return True
    if _power(_after_gain(difference, signal)).sum() < 0.3 * _power(difference).sum():
        return False  # one gain per moment explains it: talkers taking turns
    signal, difference = (spectra[:, : 16 * n_bands].reshape(-1, 16) for spectra in (signal, difference))
    loudest = _power(signal) >= np.quantile(_power(signal), 0.9)
    signal, difference = signal[loudest], difference[loudest]
    harmonics = _peakiness(signal)
    if harmonics < 2 or share < 3e-4:  # noise cannot be told from noise, and no codec's is that faint
        return False
    return _peakiness(difference) < 0.45 * harmonics or (
        _peakiness(_after_gain(difference, signal)) < 0.12 * harmonics
    )


def _power(rows: np.ndarray) -> np.ndarray:
    return (np.abs(rows) ** 2).sum(axis=1)


def _after_gain(rows: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """Each row less the real multiple of the signal's row that fits it best."""
    gains = (rows * signal.conj()).real.sum(axis=1) / (_power(signal) + _TINY)
    return rows - gains[:, None] * signal


def _peakiness(bands: np.ndarray) -> float:
    """Arithmetic over geometric mean power within bands, in dB above the 2.4 dB of Gaussian noise."""
    power = np.abs(bands) ** 2 + _TINY
    return float(10 * np.mean(np.log10(power.mean(axis=1)) - np.log10(power).mean(axis=1)) - 2.4)
