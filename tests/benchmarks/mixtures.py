"""Seeded room mixtures for the quality benchmark, in two halves that share no voice or talker position.

The data folder holds speech/*.flac (16 kHz) and two measured rooms, each `h[microphone, source, tap]`:
rooms/surrey_Room_A_binaural.npz and rooms/polimi_office_linear32.npz.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.mixing.system import MixingSystem

SAMPLE_RATE = 16_000
HALVES = ("tuning", "held-out")
SENSOR_NOISE_DB = -60


@dataclass(frozen=True)
class Recipe:
    room: str  # "surrey", "office" or "simulated"
    microphones: int
    sources: str  # a letter each: voice, melody, drums, noise
    seconds: int
    spacing: float = 0.0  # metres; Surrey's dummy head has its own
    rt60: float = 0.0  # seconds; measured rooms have their own

    @property
    def name(self):
        details = [f"{self.spacing * 100:.0f}cm"] * bool(self.spacing) + [f"rt{self.rt60}"] * bool(self.rt60)
        return "-".join([self.room, f"{self.microphones}mic", self.sources, f"{self.seconds}s", *details])


# Each half draws its own voices, positions and room sizes for every recipe.
RECIPES = (
    Recipe("surrey", 2, "vv", 14),
    Recipe("surrey", 2, "vv", 8),
    Recipe("surrey", 2, "vm", 12),
    Recipe("office", 2, "vv", 10, 0.03),
    Recipe("office", 2, "vv", 14, 0.30),
    Recipe("office", 2, "md", 12, 0.12),
    Recipe("office", 3, "vvv", 14, 0.09),
    Recipe("office", 4, "vvvv", 14, 0.15),
    Recipe("office", 4, "vv", 10, 0.06),
    Recipe("simulated", 2, "vv", 8, 0.05, 0.15),
    Recipe("simulated", 2, "vn", 12, 0.10, 0.3),
    Recipe("simulated", 2, "vv", 14, 0.20, 0.5),
    Recipe("simulated", 2, "vv", 30, 0.15, 0.8),
    Recipe("simulated", 3, "vvm", 12, 0.08, 0.25),
    Recipe("simulated", 4, "vvvv", 12, 0.06, 0.3),
    Recipe("simulated", 4, "vv", 10, 0.10, 0.6),
    Recipe("simulated", 8, "vvvvvvvv", 14, 0.10, 0.2),
)


@dataclass(frozen=True, eq=False)
class Mixture:
    name: str
    x: np.ndarray  # (samples, microphones)
    images: np.ndarray  # (samples, sources): each source alone at microphone 1
    sample_rate: int = SAMPLE_RATE


def mixtures(data, half):
    for number, recipe in enumerate(RECIPES):
        yield mixture(Path(data), half, recipe, seed=number)


def mixture(data, half, recipe, seed):
    side = HALVES.index(half)
    rng = np.random.default_rng([side, seed])
    length = recipe.seconds * SAMPLE_RATE
    voices = list(rng.permutation(sorted((data / "speech").glob("*.flac"))[side::2]))
    players = {"v": lambda rng, length: speech(voices, length), "m": melody, "d": drums, "n": noise}
    sources = np.column_stack([players[letter](rng, length) for letter in recipe.sources])
    channel = MixingSystem(FirMatrix(responses(data, side, recipe, rng).astype(float)))
    sources *= 10 ** (rng.uniform(-2.5, 2.5, len(recipe.sources)) / 20) / channel.images(sources, 0).std(0)
    x = channel.apply(sources)
    x += 10 ** (SENSOR_NOISE_DB / 20) * x.std() * rng.normal(size=x.shape)
    return Mixture(recipe.name, 0.05 * x, 0.05 * channel.images(sources, 0))


def responses(data, side, recipe, rng):
    n = len(recipe.sources)
    if recipe.room == "surrey":
        h = np.load(data / "rooms/surrey_Room_A_binaural.npz")["h"][:, side::2]
        return h[:, rng.permutation(spread(rng, n, 0, h.shape[1] - 1, gap=3).round().astype(int))]
    if recipe.room == "office":
        h = np.load(data / "rooms/polimi_office_linear32.npz")["h"][:, side::2]
        offsets = round(recipe.spacing / 0.03) * np.arange(recipe.microphones)
        chosen = rng.integers(len(h) - offsets[-1]) + offsets
        return h[chosen][:, rng.choice(h.shape[1], n, replace=False)]
    return simulated_room(recipe, rng)


def spread(rng, n, low, high, gap):
    """n random values between `low` and `high`, at least `gap` apart."""
    return np.sort(rng.uniform(low, high - gap * (n - 1), n)) + gap * np.arange(n)


def simulated_room(recipe, rng):
    """A line array near the middle of a shoebox, with talkers 1 to 1.8 m in front of it."""
    import pyroomacoustics as pra

    n = len(recipe.sources)
    size = rng.uniform([5, 4.6, 2.6], [7, 5.5, 3.2])
    absorption, order = pra.inverse_sabine(recipe.rt60, size)
    room = pra.ShoeBox(size, fs=SAMPLE_RATE, materials=pra.Material(absorption), max_order=order)
    centre = np.array([*(size[:2] / 2 + rng.uniform(-0.3, 0.3, 2)), 1.3])
    along = recipe.spacing * (np.arange(recipe.microphones) - (recipe.microphones - 1) / 2)
    room.add_microphone_array(centre[:, None] + np.outer([1, 0, 0], along))
    for angle in np.radians(spread(rng, n, 10, 170, gap=min(30, 120 / n))):
        room.add_source(centre + rng.uniform(1, 1.8) * np.array([np.cos(angle), np.sin(angle), 0.1]))
    room.compute_rir()
    length = min(len(response) for row in room.rir for response in row)
    return np.array([[response[:length] for response in row] for row in room.rir])


def speech(voices, length):
    """Takes from `voices` as many passages as fill the length."""
    signal = np.zeros(0)
    while len(signal) < length:
        passage, _ = soundfile.read(voices.pop())
        signal = np.concatenate([signal, passage / passage.std()])
    return signal[:length]


def melody(rng, length):
    """A bass, a middle and a top line of struck, slightly inharmonic notes."""
    signal = np.zeros(length + SAMPLE_RATE)
    t = np.arange(SAMPLE_RATE) / SAMPLE_RATE
    beat = rng.uniform(0.2, 0.3) * SAMPLE_RATE
    for root in (82.4, 196.0, 392.0):
        start = 0
        while start < length:
            pitch = root * 2 ** (rng.choice([0, 2, 4, 5, 7, 9, 11, 12]) / 12 + rng.normal(0, 0.002))
            k = np.arange(1, min(24, int(7_000 / pitch)))[:, None]
            partials = np.sin(2 * np.pi * (pitch * k * (1 + 1e-4 * k**2) * t + rng.random(k.shape)))
            note = np.sum(partials * rng.uniform(0.3, 1, k.shape) / k * np.exp(-(3 + 0.4 * k) * t), axis=0)
            note += 0.1 * rng.normal(size=len(t)) * np.exp(-40 * t)
            signal[start : start + len(t)] += rng.uniform(0.4, 1) * note * np.minimum(200 * t, 1) * (1 - t)
            start += int(beat * rng.choice([1, 2, 4]))
    return signal[:length]


def drums(rng, length):
    """Kick, snare and hi-hat on a grid."""
    signal = np.zeros(length + SAMPLE_RATE)
    t = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    for start in range(0, length, int(rng.uniform(0.12, 0.18) * SAMPLE_RATE)):
        hiss = rng.normal(size=len(t))
        kick = np.sin(2 * np.pi * (55 * t + 3 * (1 - np.exp(-30 * t)))) * np.exp(-14 * t)
        snare = (0.5 * hiss + np.sin(2 * np.pi * 190 * t)) * np.exp(-22 * t)
        hat = 0.2 * np.diff(hiss, prepend=0) * np.exp(-50 * t)
        struck = (rng.random(3) < [0.3, 0.25, 0.8]) * rng.uniform(0.5, 1, 3)
        signal[start : start + len(t)] += struck @ [kick, snare, hat]
    return signal[:length]


def noise(rng, length):
    """Steady pink noise, like a fan."""
    frequencies = np.fft.rfftfreq(length, 1 / SAMPLE_RATE)
    return np.fft.irfft(np.fft.rfft(rng.normal(size=length)) / np.sqrt(frequencies + 100), length)
