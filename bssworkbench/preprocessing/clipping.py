"""The stage that finds clipped samples and restores them.

As in Janssen, Veldhuis and Vries (1986), the missing samples are those that make a frame most likely under a
Gaussian model, which is then fitted again. Here the model is a covariance of two channels at each frequency,
so what is restored also comes from the right direction.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from bssworkbench.base import limits
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.stft import fft_size_near
from bssworkbench.io.audio import in_blocks
from bssworkbench.preprocessing.stage import LoadedRecording, Stage, channel_list
from bssworkbench.preprocessing.synchronisation import MAX_OFFSET, MIN_SAMPLE_RATE

_FLAT = 1e-3  # of the peak: the ripple that dither leaves on a clipped top
_BELOW = 0.05  # of the peak: the band under the top, which holds more samples than it unless they are clipped
_FEWEST = 8  # clipped samples
_MOST_SHARE = 0.2  # of the samples; more is beyond repair
_WINDOW = 0.064  # seconds
_BLOCK_FRAMES = 128
_PASSES = 4
_SOLVED_TOGETHER = 160  # samples
_TINY = 1e-20


class ClipLevels(Settings):
    """The values at which a channel is clipped, where full scale is 1; None for a side that is not."""

    channel: int = Field(ge=1, le=limits.MAX_CHANNELS)
    low: float | None = setting(None, "Samples at or below this value are clipped.")
    high: float | None = setting(None, "Samples at or above this value are clipped.")

    @model_validator(mode="after")
    def _check_signs(self) -> Self:
        if (self.low is not None and self.low >= 0) or (self.high is not None and self.high <= 0):
            raise InputError("low must be below 0, and high above it")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low or -np.inf, self.high or np.inf


@dataclass(frozen=True)
class ClippingFindings:
    levels: tuple[ClipLevels, ...]  # of the channels that are clipped
    shares: tuple[float, ...]  # of the samples of each of them


class Declipping(Stage[ClippingFindings]):
    needs_whole = True  # resampling would blur the flat tops
    enabled: bool = setting(
        True, "Restore the peaks that an overloaded recorder cut off.", label="Repair clipping"
    )
    known: tuple[ClipLevels, ...] = Field(
        default=(), max_length=limits.MAX_CHANNELS
    )  # these replace the estimates

    def examine(self, recording: LoadedRecording) -> ClippingFindings:
        x, levels, shares = recording.x, [], []
        if not self.enabled:
            return ClippingFindings((), ())
        stated = {each.channel: each for each in self.known}
        for k, number in enumerate(recording.used):
            signal = x[: recording.channels[number - 1].rows.stop, k]
            found = stated.get(number) or _clip_levels(signal, number, recording.sample_rate)
            if found.low or found.high:
                count = sum(
                    np.count_nonzero(_is_clipped(block, *found.bounds)) for block in in_blocks(signal)
                )
                levels.append(found)
                shares.append(count / len(signal))
        return ClippingFindings(tuple(levels), tuple(shares))

    def correct(self, recording: LoadedRecording, findings: ClippingFindings) -> LoadedRecording:
        rate, region, n = recording.sample_rate, recording.region, len(recording.used)
        x = recording.x[
            max(region.start - MAX_OFFSET * rate, 0) : region.stop and region.stop + MAX_OFFSET * rate
        ]
        bounds = np.tile([-np.inf, np.inf], (n, 1))
        shares = {each.channel: share for each, share in zip(findings.levels, findings.shares, strict=True)}
        repaired = [number for number, share in shares.items() if share <= _MOST_SHARE]
        for each in findings.levels:
            if each.channel in repaired:
                bounds[recording.used.index(each.channel)] = each.bounds
        for k in range(0, n, 2):
            pair = slice(min(k, n - 2), k + 2)
            if np.isfinite(bounds[pair]).any():
                _restore(x[:, pair], bounds[pair, 0], bounds[pair, 1], fft_size_near(_WINDOW * rate))
                bounds[pair] = -np.inf, np.inf
        for numbers, outcome in (
            (repaired, "was repaired"),
            (sorted(shares.keys() - repaired), "is beyond repair"),
        ):
            if numbers:
                extent = f"{'up to ' * (len(numbers) > 1)}{100 * max(map(shares.__getitem__, numbers)):.2g}%"
                recording = recording.noting(
                    f"Clipping {outcome} in {channel_list(numbers)}: {extent} of the samples."
                )
        return recording


def _is_clipped(x: np.ndarray, low: float | np.ndarray, high: float | np.ndarray) -> np.ndarray:
    return (x <= low) | (x >= high)


def _clip_levels(signal: np.ndarray, number: int, rate: int) -> ClipLevels:
    """A side is clipped if samples pile up at its extreme, in flat runs, above a band that is not empty."""
    blocks = list(in_blocks(signal)) if rate >= MIN_SAMPLE_RATE else []
    extremes = np.array([(-(copy := block.copy()).min(), copy.max()) for block in blocks]).reshape(-1, 2)

    def level(sign: int, peaks: np.ndarray) -> float | None:
        top = float(peaks.max(initial=0))
        at_top = below = in_runs = 0
        for k in np.flatnonzero(peaks > (1 - _BELOW) * top):
            block = sign * blocks[k]
            flat = block >= (1 - _FLAT) * top
            at_top += int(flat.sum())
            in_runs += int(np.sum(flat[1:] & flat[:-1]))
            below += int(np.sum(~flat & (block > (1 - _BELOW) * top)))
        piled = at_top >= _FEWEST and below < at_top < 200 * (below + 1)
        return sign * (1 - _FLAT) * top if piled and in_runs > 0.1 * at_top else None

    return ClipLevels(channel=number, low=level(-1, extremes[:, 0]), high=level(1, extremes[:, 1]))


def _restore(x: np.ndarray, low: np.ndarray, high: np.ndarray, size: int) -> None:
    """Restore the clipped samples of (samples, 2) in place, a few seconds at a time."""
    step = _BLOCK_FRAMES * size // 2
    for start in range(0, len(x), step):
        own = x[start : start + step]
        if (clipped := _is_clipped(own, low, high)).any():
            first = max(start - size, 0)
            block = np.zeros((step + 2 * size, 2))
            around = x[first : start + step + size]
            block[first - start + size :][: len(around)] = around
            own[clipped] = _restored(block, low, high, size)[size : size + len(own)][clipped]


def _restored(x: np.ndarray, low: np.ndarray, high: np.ndarray, size: int) -> np.ndarray:
    from scipy.fft import irfft, rfft

    scale, clipped = x.std(axis=0) + _TINY, _is_clipped(x, low, high).T
    y = np.ascontiguousarray((x / scale).T)
    least, most = np.where(x >= high, high / scale, -np.inf).T, np.where(x <= low, low / scale, np.inf).T
    window = np.sin(np.pi * (np.arange(size) + 0.5) / size)  # its squares add up to 1

    def framed(signal: np.ndarray) -> np.ndarray:
        return np.lib.stride_tricks.sliding_window_view(signal, size, axis=1)[:, :: size // 2]

    def covariances(spectra: np.ndarray) -> np.ndarray:
        """Elements 11, 22 and 12: (3, frames, bins)."""
        return spectra[[0, 1, 0]] * spectra[[0, 1, 1]].conj()

    everywhere = covariances(rfft(framed(y) * window))
    usual = np.mean(everywhere / (everywhere[0] + everywhere[1] + _TINY).real, axis=1, keepdims=True)
    frames = np.flatnonzero(framed(clipped).any(axis=(0, 2)))
    for _ in range(_PASSES):
        check_cancelled()
        spectra = rfft(framed(y)[:, frames] * window)
        # The model: the frame's own covariance, smoothed over 5 bins, and twice as much of the usual one.
        r = covariances(spectra)
        for _ in range(2):
            r[..., 1:-1] = (r[..., :-2] + 2 * r[..., 1:-1] + r[..., 2:]) / 4
        power = (r[0] + r[1]).real
        r += 2 * power * usual
        r[:2] += 1e-3 * power + 1e-7 * power.mean(axis=1, keepdims=True) + _TINY
        precision = np.array([[r[1], -r[2]], [-r[2].conj(), r[0]]]) / (r[0] * r[1] - np.abs(r[2]) ** 2).real
        gradients, responses = irfft((precision * spectra).sum(axis=1)), irfft(precision)
        for k, first in enumerate(frames * (size // 2)):
            times, channels = np.nonzero(clipped[:, first : first + size].T)
            steps = _newton_step(responses[:, :, k], gradients[channels, k, times], times, channels)
            y[channels, first + times] += window[times] * steps
        np.clip(y, least, most, out=y)
    return y.T * scale


def _newton_step(
    responses: np.ndarray, gradient: np.ndarray, times: np.ndarray, channels: np.ndarray
) -> np.ndarray:
    """Solve H u = -gradient, where H[i, j] = responses[channel i, channel j, time i - time j].

    Many unknowns are solved in overlapping groups, each given those before it, to bound the time.
    """
    size, half, u = responses.shape[2], _SOLVED_TOGETHER // 2, np.zeros(len(times))
    table = np.tile(responses, 2).ravel()  # twice over, so that a negative lag needs no wrapping
    rows, columns = 4 * size * channels + times + size, 2 * size * channels - times
    for first in range(0, max(len(u) - half, 1), half):
        group = slice(first, first + _SOLVED_TOGETHER)
        hessian = table.take(rows[group, None] + columns[: group.stop])
        u[group] = np.linalg.solve(hessian[:, first:], -gradient[group] - hessian[:, :first] @ u[:first])
    return u
