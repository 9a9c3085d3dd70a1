"""The sound of a room in which talkers move.

Cross-fading the responses at places along a path would comb-filter the sound, since their delays differ.
Instead every wave of the room's model (the direct sound, each image source and each late plane wave) has
a delay and a gain that change continuously:

    x(t) = sum over waves k of g_k(t) s(t - d_k(t))

The delay is from where the talker was when the sound left, so each wave has its own Doppler shift. Delays
and gains are found once a frame and are linear in between. Wherever nothing has moved for as long as the
room reverberates, the fixed response is used, which is quicker.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench._jit.simd import VECTOR_SIZE, as_real
from bssworkbench._jit.unaligned import load
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.kernel import inline_kernel, kernel
from bssworkbench.mixing import acoustics
from bssworkbench.mixing.acoustics import LATENCY, SPEED_OF_SOUND, Point, talker_responses
from bssworkbench.mixing.system import MixingSystem
from bssworkbench.mixing.walks import Motion

_FRAME_SECONDS = 0.016
_STEP = 2 * VECTOR_SIZE  # samples that share one expansion of each delay; a frame is a whole number of steps
_PHASES = 4  # points in each sample at which the source and its derivatives are tabulated
_MOVING_FRAMES, _STILL_FRAMES = 48, 2_048  # the most in one piece of work
_NEAREST = 0.05  # metres: a talker who passes closer to a microphone gets no louder


@dataclass(frozen=True, eq=False)
class MovingSystem(MixingSystem):
    """A simulated room whose responses follow a `Motion`."""

    size: Point
    rt60: float
    sample_rate: int
    motion: Motion

    @classmethod
    def of(cls, size: Point, rt60: float, sample_rate: int, motion: Motion) -> Self:
        routes = motion.legs[0].routes
        filters = acoustics.room_filters(size, rt60, routes.talkers, routes.microphones, sample_rate)
        return cls(filters, size, rt60, sample_rate, motion)

    @property
    def _hop(self) -> int:
        """Samples in a frame."""
        return _STEP * max(1, round(_FRAME_SECONDS * self.sample_rate / _STEP))

    @property
    def _memory(self) -> int:
        """Frames for which a sound lingers."""
        return self.filters.n_taps // self._hop + 2

    @property
    def settles_at(self) -> float:
        """The sample from which the sound is that of the latest routes alone."""
        return self.motion.redirected_until * self.sample_rate + (self._memory + 2) * self._hop

    def positions_at(self, sample: int) -> tuple[np.ndarray, np.ndarray]:
        """Of the talkers and of the microphones, each (n, 3)."""
        positions = self.motion.at(np.array([sample / self.sample_rate]))[0]
        return positions[: self.filters.n_inputs], positions[self.filters.n_inputs :]

    def filters_at(self, sample: int) -> FirMatrix:
        """The taps that give this one sample of the mixture."""
        taps = np.empty_like(self.filters.taps)
        for j in range(self.filters.n_inputs):
            talker, microphones = self._tracks(j, sample, 0)
            if self._is_still(talker, microphones)[0]:
                taps[:, j] = self._fixed_responses(talker, microphones)
                continue
            for m in range(len(taps)):
                (delays,), (gains,) = self._waves(talker, microphones[:, m])
                taps[m, j] = acoustics.pulses(delays[gains != 0], gains[gains != 0], taps.shape[2])
        return FirMatrix(taps)

    def apply(self, sources: np.ndarray) -> np.ndarray:
        return self.stretch(sources, 0, len(sources))

    def stretch(self, sources: np.ndarray, start: int, stop: int) -> np.ndarray:
        """Samples `start` to `stop` of the mixture: (samples, microphones)."""
        x = np.zeros((stop - start, self.filters.n_outputs))
        for j, source in enumerate(sources.T):
            self._add_image(source, j, slice(None), start, x)
        return x

    def images(self, sources: np.ndarray, microphone: int) -> np.ndarray:
        return self.images_at(sources, microphone, np.arange(len(sources)))

    def images_at(self, sources: np.ndarray, microphone: int, samples: np.ndarray) -> np.ndarray:
        start = int(samples.min())
        images = np.zeros((samples.max() + 1 - start, sources.shape[1]))
        for j, source in enumerate(sources.T):
            self._add_image(source, j, slice(microphone, microphone + 1), start, images[:, j : j + 1])
        return images[samples - start]

    def _tracks(self, j: int, start: int, n_frames: int) -> tuple[np.ndarray, np.ndarray]:
        """Where talker j and the microphones are at the edges of some frames.

        They begin `_memory` frames before sample `start`, and go one frame past the last edge.
        """
        edges = start + self._hop * np.arange(-self._memory, n_frames + 2)
        positions = self.motion.at(edges / self.sample_rate)
        return positions[:, j], positions[:, self.filters.n_inputs :]

    def _is_still(self, talker: np.ndarray, microphones: np.ndarray) -> np.ndarray:
        """For each edge: whether the fixed response holds in the frames on both sides of it."""
        moved = np.diff(talker, axis=0).any(axis=1) | np.diff(microphones, axis=0).any(axis=(1, 2))
        moves = np.append(0, moved.cumsum())
        return moves[self._memory + 1 :] == moves[: -self._memory - 1]

    def _fixed_responses(self, talker: np.ndarray, microphones: np.ndarray) -> np.ndarray:
        place, places = tuple(talker[-2].tolist()), tuple(map(tuple, microphones[-2].tolist()))
        return talker_responses(self.size, self.rt60, place, places, self.sample_rate)

    def _add_image(self, source: np.ndarray, j: int, rows: slice, start: int, out: np.ndarray) -> None:
        """Add talker j, as some microphones hear them from sample `start` on, to `out`."""
        hop, memory = self._hop, self._memory
        origin = start - start % hop  # frames are on one grid, whichever stretch is asked for
        n_frames = -(-(start + len(out) - origin) // hop)
        talker, microphones = self._tracks(j, origin, n_frames)
        still = self._is_still(talker, microphones)

        def render(edges: range) -> tuple[int, np.ndarray]:
            """The sound at some edges, which fades in and out over the frames next to them."""
            first, last = max(edges[0] - 1, 0), min(edges[-1] + 1, n_frames)
            begin, length = origin + first * hop, (last - first) * hop
            dry = _padded(source, begin - memory * hop, begin + length + LATENCY)
            if still[edges[0]]:
                here = slice(edges[0], edges[0] + memory + 2)
                responses = self._fixed_responses(talker[here], microphones[here])[rows]
                sound = FirMatrix(responses[:, None]).apply(dry[:, None])[memory * hop :][:length]
            else:
                here = slice(first, last + memory + 2)
                sound = self._moving_sound(dry, talker[here], microphones[here, rows])
            corners = hop * (np.array([edges[0] - 1, edges[0], edges[-1], edges[-1] + 1]) - first)
            return begin - start, sound * np.interp(np.arange(length), corners, [0, 1, 1, 0])[:, None]

        for offset, sound in parallel_map(render, _pieces(still)):
            target = out[max(offset, 0) : max(offset + len(sound), 0)]
            target += sound[max(-offset, 0) :][: len(target)]

    def _moving_sound(self, dry: np.ndarray, talker: np.ndarray, microphones: np.ndarray) -> np.ndarray:
        """(samples, microphones), from a source that begins when the tracks do."""
        table, heard = _between_samples(dry), []
        for microphone in microphones.transpose(1, 0, 2):
            delays, gains = self._waves(talker, microphone)
            heard.append(_sum_waves(table, self._memory * self._hop, self._hop, delays, gains))
        return np.stack(heard, axis=1)

    def _waves(self, talker: np.ndarray, microphone: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The delay in samples and the gain of every wave, at each edge of some tracks: (edges, waves)."""
        size, rt60, rate = self.size, self.rt60, self.sample_rate
        frames_per_second, handover = rate / self._hop, acoustics.handover_seconds(size)
        # Every response is late by LATENCY, as if the microphones' signals went through a delay.
        now = np.arange(self._memory, len(talker) - 1) - LATENCY / self._hop
        heard_at = np.stack([np.interp(now, np.arange(len(talker)), axis) for axis in microphone.T], axis=1)
        tracks = (np.ascontiguousarray(talker), heard_at, now, frames_per_second)

        mirrors, shifts, strengths = acoustics.image_sources(size, rt60)
        travel = np.linalg.norm(np.ptp(talker, axis=0)) + np.linalg.norm(np.ptp(heard_at, axis=0))
        distances = np.linalg.norm(mirrors * talker[-1] + shifts - heard_at[0], axis=1)
        near = distances < SPEED_OF_SOUND * (handover + acoustics.HANDOVER_FADE) + travel
        seconds = _image_delays(*tracks, mirrors[near], shifts[near])
        gains = strengths[near] * acoustics.early_share(size, seconds)
        gains /= (SPEED_OF_SOUND * seconds).clip(_NEAREST)
        if rt60 > handover:
            times, signs, directions = acoustics.plane_waves(size, rt60)
            spread = math.hypot(*size) / SPEED_OF_SOUND
            near = (times > handover - spread) & (times < rt60 + spread)
            late = _plane_wave_delays(*tracks, times[near], directions[near], np.array(size) / 2)
            seconds = np.hstack([seconds, late])
            gains = np.hstack([gains, signs[near] * acoustics.late_gains(size, rt60, late)])
        # Waves outside the response are silent, and must only stay within the source's table.
        return (seconds * rate + LATENCY).clip(LATENCY, self.filters.n_taps), gains


def _pieces(still: np.ndarray) -> list[range]:
    """The edges, in runs that are all still or all moving, and are of a convenient length."""
    pieces = []
    for run in np.split(np.arange(len(still)), np.flatnonzero(np.diff(still)) + 1):
        most = _STILL_FRAMES if still[run[0]] else _MOVING_FRAMES
        pieces += [range(first, min(first + most, run[-1] + 1)) for first in run[::most]]
    return pieces


def _padded(signal: np.ndarray, start: int, stop: int) -> np.ndarray:
    """signal[start:stop], with zeros beyond its ends."""
    piece = np.zeros(stop - start)
    inside = signal[max(start, 0) : max(stop, 0)]
    piece[max(-start, 0) :][: len(inside)] = inside
    return piece


@cache
def _interpolators() -> np.ndarray:
    """(phases, 3, taps): a Hann-windowed sinc and two derivatives, for each fraction of a sample ahead."""

    def pulse(lags: np.ndarray) -> np.ndarray:
        return np.sinc(lags) * np.cos(np.pi / 2 * (lags / LATENCY).clip(-1, 1)) ** 2

    lags = np.arange(-LATENCY, LATENCY + 1) + np.arange(_PHASES)[:, None] / _PHASES
    before, at, after = (pulse(lags + shift) for shift in (-1e-3, 0, 1e-3))
    return np.stack([at, (after - before) / 2e-3, (after - 2 * at + before) / 1e-6], axis=1).astype("f4")


def _between_samples(signal: np.ndarray) -> np.ndarray:
    """(phases, 3, samples): the signal, its slope and its curvature at each sample plus each fraction."""
    from scipy.signal import oaconvolve

    table = oaconvolve(signal.astype(np.float32)[None, None], _interpolators(), axes=2)
    return np.ascontiguousarray(table[..., LATENCY:-LATENCY], np.float32)


@inline_kernel
def _place(track: np.ndarray, frame: float) -> tuple[float, float, float]:
    """A position between two frames of a track."""
    frame = min(max(frame, 0.0), len(track) - 1.001)
    i = int(frame)
    share = frame - i
    return (
        track[i, 0] + share * (track[i + 1, 0] - track[i, 0]),
        track[i, 1] + share * (track[i + 1, 1] - track[i, 1]),
        track[i, 2] + share * (track[i + 1, 2] - track[i, 2]),
    )


# A wave's delay d depends on where the talker was d ago. Each round of d <- delay(now - d) shrinks the error
# by v / c, a hundredth or less, and the last edge's delay is a good first guess at the next.


@kernel
def _image_delays(
    talker: np.ndarray,
    heard_at: np.ndarray,
    now: np.ndarray,
    frames_per_second: float,
    mirrors: np.ndarray,
    shifts: np.ndarray,
) -> np.ndarray:
    """(edges, images), in seconds."""
    delays, latest = np.empty((len(now), len(shifts))), np.zeros(len(shifts))
    for edge in range(len(now)):
        for _ in range(2 if edge else 4):
            for k in range(len(shifts)):
                x, y, z = _place(talker, now[edge] - latest[k] * frames_per_second)
                x = mirrors[k, 0] * x + shifts[k, 0] - heard_at[edge, 0]
                y = mirrors[k, 1] * y + shifts[k, 1] - heard_at[edge, 1]
                z = mirrors[k, 2] * z + shifts[k, 2] - heard_at[edge, 2]
                delays[edge, k] = latest[k] = math.sqrt(x * x + y * y + z * z) / SPEED_OF_SOUND
    return delays


@kernel
def _plane_wave_delays(
    talker: np.ndarray,
    heard_at: np.ndarray,
    now: np.ndarray,
    frames_per_second: float,
    times: np.ndarray,
    directions: np.ndarray,
    centre: np.ndarray,
) -> np.ndarray:
    """(edges, waves), in seconds."""
    delays, latest = np.empty((len(now), len(times))), times.copy()
    for edge in range(len(now)):
        for _ in range(2 if edge else 4):
            for k in range(len(times)):
                place, metres = _place(talker, now[edge] - latest[k] * frames_per_second), 0.0
                for axis in range(3):
                    metres += directions[k, 0, axis] * (place[axis] - centre[axis])
                    metres += directions[k, 1, axis] * (heard_at[edge, axis] - centre[axis])
                delays[edge, k] = latest[k] = times[k] + metres / SPEED_OF_SOUND
    return delays


@kernel
def _sum_waves(table: np.ndarray, start: int, hop: int, delays: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The sum over k of g_k(t) s(t - d_k(t)), from sample `start` of the source's table.

    Within one step a delay changes by a small part of a sample. So each term is a Taylor series about the
    nearest tabulated phase, and the sum is a + b r + c r^2, at r samples from the middle of the step.
    """
    n_frames, n_waves, length = len(delays) - 1, delays.shape[1], table.shape[2]
    x = np.empty((n_frames * hop // VECTOR_SIZE, VECTOR_SIZE), np.float32)
    vectors, middle = as_real(x), (_STEP - 1) / 2
    from_middle = (np.arange(_STEP) - middle).astype(np.float32)
    at, terms = np.empty(n_waves, np.int32), np.empty((7, n_waves), np.float32)
    for frame in range(n_frames):
        gain_rates = (gains[frame + 1] - gains[frame]) / hop
        drifts = (delays[frame] - delays[frame + 1]) / hop  # of the place in the source, per sample
        for step in range(0, hop, _STEP):
            t = frame * hop + step
            for k in range(n_waves):
                position = start + t - delays[frame, k] + drifts[k] * (step + middle)
                gain, drift = gains[frame, k] + gain_rates[k] * (step + middle), drifts[k]
                nearest = np.int32(position * _PHASES + 0.5)
                offset = position - nearest / _PHASES
                at[k] = nearest % _PHASES * 3 * length + nearest // _PHASES
                terms[0, k], terms[1, k], terms[2, k] = gain, gain * offset, gain * offset**2 / 2
                terms[3, k], terms[4, k], terms[5, k] = gain_rates[k], gain * drift, gain * drift * offset
                terms[6, k] = gain * drift**2 / 2
            for first in range(0, _STEP, VECTOR_SIZE):
                a = b = c = 0.0
                for k in range(n_waves):
                    value, slope = load(table, at[k] + first), load(table, at[k] + first + length)
                    curvature = load(table, at[k] + first + 2 * length)
                    a += terms[0, k] * value + terms[1, k] * slope + terms[2, k] * curvature
                    b += terms[3, k] * value + terms[4, k] * slope + terms[5, k] * curvature
                    c += terms[6, k] * curvature
                r = load(from_middle, first)
                vectors[(t + first) // VECTOR_SIZE] = a + r * (b + r * c)
    return x.ravel()
