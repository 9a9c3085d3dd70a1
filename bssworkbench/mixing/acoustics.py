"""The sound of a box-shaped room: its impulse responses, and diffuse noise.

A response has image sources for the early sound, and a diffuse field after it.

The number of image sources grows as the cube of the reverberation time, and their decay is slower than
the one asked for. So pyroomacoustics gives the first 50 ms or more, and the rest is a sum of plane waves
from random directions that decays at exactly the RT60. Its cost is linear in RT60, it has a diffuse
field's coherence between microphones, and it changes smoothly as a talker or microphone moves.
"""

import math
from functools import cache, lru_cache

import numpy as np

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.dsp.fir import FirMatrix, power_of_two

Point = tuple[float, float, float]  # metres from a corner of the floor: across, along and up

SPEED_OF_SOUND = 343.0  # m/s
LATENCY = 40  # samples by which pyroomacoustics' interpolation filter delays every response
HANDOVER_FADE = 0.004  # seconds over which the image sources die away
_EARLY_SECONDS = 0.05
_WAVES_PER_SECOND = 6_000
_MAX_ABSORPTION = 0.9
_PULSE_TAPS, _PULSE_PHASES = 16, 512
_PINK_FROM = 100  # Hz; the noise's spectrum is flat below this
_NOISE_STREAM = 3  # keeps it independent of other noises that have the same seed


def warm_up() -> None:
    """Import the simulator, which takes most of a second. Call it from an idle background thread."""
    import pyroomacoustics  # noqa: F401


def _sabine_seconds(size: Point) -> float:
    """24 ln(10) V / (c S), in which Eyring's formula is RT60 = this / -ln(1 - absorption)."""
    x, y, z = size
    return 24 * math.log(10) * x * y * z / (SPEED_OF_SOUND * 2 * (x * y + y * z + z * x))


def shortest_rt60(size: Point) -> float:
    """The RT60 with the most absorbent walls that can be built, rounded up to 10 ms."""
    return math.ceil(100 * _sabine_seconds(size) / -math.log(1 - _MAX_ABSORPTION)) / 100


def response_length(size: Point, rt60: float, sample_rate: int) -> int:
    """Taps enough for sound to cross the room and to decay by 60 dB."""
    return math.ceil(max(rt60, math.hypot(*size) / SPEED_OF_SOUND) * sample_rate) + 2 * LATENCY + 1


def handover_seconds(size: Point) -> float:
    """When the image sources give way to the diffuse field."""
    return max(_EARLY_SECONDS, math.hypot(*size) / SPEED_OF_SOUND + 0.01)


def early_share(size: Point, seconds: np.ndarray) -> np.ndarray:
    """How much is kept of the image sources that arrive at these times."""
    return np.clip((handover_seconds(size) - seconds) / HANDOVER_FADE + 0.5, 0, 1)


def _absorption(size: Point, rt60: float) -> float:
    return 1 - math.exp(-_sabine_seconds(size) / rt60) if rt60 else 1.0


def room_filters(
    size: Point, rt60: float, talkers: tuple[Point, ...], microphones: tuple[Point, ...], sample_rate: int
) -> FirMatrix:
    """From every talker to every microphone, while all are still."""
    responses = [talker_responses(size, rt60, talker, microphones, sample_rate) for talker in talkers]
    return FirMatrix(np.stack(responses, axis=1))


@lru_cache(maxsize=24)
def talker_responses(
    size: Point, rt60: float, talker: Point, microphones: tuple[Point, ...], sample_rate: int
) -> np.ndarray:
    """(microphones, taps), with a gain of 1 at one metre. An `rt60` of 0 leaves only the direct sound."""
    responses = np.zeros((len(microphones), response_length(size, rt60, sample_rate)))
    handover = handover_seconds(size)
    fade = early_share(size, (np.arange(responses.shape[1]) - LATENCY) / sample_rate)
    heard = _early_sound(size, rt60, talker, microphones, sample_rate, handover)
    for response, microphone, whole in zip(responses, microphones, heard, strict=True):
        check_cancelled()
        early = whole[: len(response)]
        response[: len(early)] = early * fade[: len(early)]
        if rt60 > handover:
            arrivals, gains = _late_waves(size, rt60, talker, microphone)
            response += pulses(arrivals * sample_rate + LATENCY, gains, len(response))
    responses.flags.writeable = False
    return responses


def _early_sound(
    size: Point, rt60: float, talker: Point, microphones: tuple[Point, ...], sample_rate: int, until: float
) -> list[np.ndarray]:
    import pyroomacoustics

    pyroomacoustics.constants.set("num_threads", 1)  # or its rounding would depend on the machine
    # Images up to order n fill an octahedron; this order holds the sphere that sound crosses in the time.
    order = math.ceil(SPEED_OF_SOUND * until * math.hypot(*(1 / side for side in size))) + 1
    walls = pyroomacoustics.Material(_absorption(size, rt60))
    room = pyroomacoustics.ShoeBox(size, fs=sample_rate, materials=walls, max_order=order if rt60 else 0)
    room.add_source(talker)
    room.add_microphone_array(np.transpose(microphones))
    room.compute_rir()
    return [responses[0] for responses in room.rir]


@lru_cache(maxsize=2)
def image_sources(size: Point, rt60: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those that can be heard early, from anywhere in the room (Allen and Berkley, 1979).

    A talker at p has image k at mirrors[k] * p + shifts[k]; its reflections leave it strengths[k].
    """
    reach = SPEED_OF_SOUND * (handover_seconds(size) + HANDOVER_FADE)
    most = [math.ceil(reach / side) if rt60 else 0 for side in size]
    cells = np.stack(np.meshgrid(*(np.arange(-n, n + 1) for n in most)), axis=-1).reshape(-1, 3)
    cells = cells[np.linalg.norm((np.abs(cells) - 1).clip(0) * size, axis=1) < reach]
    mirrored = cells % 2
    strengths = math.sqrt(1 - _absorption(size, rt60)) ** np.abs(cells).sum(axis=1)
    return 1.0 - 2 * mirrored, (cells + mirrored) * np.array(size, float), strengths


@lru_cache(maxsize=2)
def plane_waves(size: Point, rt60: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each wave's time, its sign, and its directions (2, 3) on leaving and arriving. Always the same."""
    count = math.ceil((rt60 + handover_seconds(size)) * _WAVES_PER_SECOND)
    draws = np.random.default_rng(0).standard_normal((count, 8))
    times = (np.arange(count) + draws[:, 0]) / _WAVES_PER_SECOND
    directions = draws[:, 2:].reshape(count, 2, 3)
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    return times, np.sign(draws[:, 1]), directions


def _late_waves(size: Point, rt60: float, talker: Point, microphone: Point) -> tuple[np.ndarray, np.ndarray]:
    """Arrival times in seconds, and gains."""
    times, signs, directions = plane_waves(size, rt60)
    from_centre = np.array([talker, microphone]) - np.array(size) / 2
    arrivals = times + np.einsum("kpd,pd->k", directions, from_centre) / SPEED_OF_SOUND
    gains = signs * late_gains(size, rt60, arrivals)
    return arrivals[gains != 0], gains[gains != 0]


def late_gains(size: Point, rt60: float, arrivals: np.ndarray) -> np.ndarray:
    """Of plane waves that arrive at these times; 0 before the handover and after the RT60."""
    late = (arrivals >= handover_seconds(size)) & (arrivals < rt60)
    # Images arrive at 4 pi c^3 t^2 / V a second, each with energy 1 / (c t)^2 before the walls take theirs.
    gain = math.sqrt(4 * math.pi * SPEED_OF_SOUND / math.prod(size) / _WAVES_PER_SECOND)
    return gain * late * 10 ** (-3 * arrivals / rt60)


@cache
def _pulse_shapes() -> np.ndarray:
    """Hann-windowed sinc pulses, one for each fraction of a sample: (phases, taps)."""
    fractions = (np.arange(_PULSE_PHASES)[:, None] + 0.5) / _PULSE_PHASES
    lags = np.arange(_PULSE_TAPS) - (_PULSE_TAPS // 2 - 1) - fractions
    return np.sinc(lags) * np.cos(np.pi * lags / _PULSE_TAPS) ** 2


def pulses(positions: np.ndarray, gains: np.ndarray, length: int) -> np.ndarray:
    """The sum of band-limited pulses at fractional sample positions."""
    whole, phase = np.divmod((positions * _PULSE_PHASES).astype(int), _PULSE_PHASES)
    taps = whole[:, None] + np.arange(_PULSE_TAPS) - (_PULSE_TAPS // 2 - 1)
    return np.bincount(taps.ravel(), (_pulse_shapes()[phase] * gains[:, None]).ravel(), length)


@lru_cache(maxsize=1)
def diffuse_noise(microphones: tuple[Point, ...], n_samples: int, sample_rate: int, seed: int) -> np.ndarray:
    """Pink Gaussian noise that arrives equally from all directions: (samples, microphones), at unit power.

    Between microphones d apart, such a field has the coherence sinc(2 f d / c). Independent noises get it
    by passing through the square root of that matrix at each frequency.
    """
    n_fft = power_of_two(sample_rate // 8)
    frequencies = np.fft.rfftfreq(n_fft, 1 / sample_rate)[:, None, None]
    distances = np.linalg.norm(np.array(microphones)[:, None] - microphones, axis=2)
    values, vectors = np.linalg.eigh(np.sinc(2 * frequencies * distances / SPEED_OF_SOUND))
    root = vectors * np.sqrt(values.clip(0))[:, None] @ vectors.mT
    filters = FirMatrix.from_response(root / np.sqrt(frequencies.clip(_PINK_FROM)), n_fft // 2)
    white = np.random.default_rng([seed, _NOISE_STREAM]).normal(size=(n_samples + n_fft, len(microphones)))
    noise = filters.apply(white)[n_fft // 2 :][:n_samples]  # clear of the filters' rise and fall
    noise /= np.sqrt(np.mean(np.square(noise)))
    noise.flags.writeable = False
    return noise
