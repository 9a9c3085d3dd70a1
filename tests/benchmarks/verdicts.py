"""Blind verdicts against the true SDR gain: python -m tests.benchmarks.verdicts DATA. See docs/auto.md."""

import argparse
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.signal import fftconvolve

import bssworkbench
from bssworkbench.metrics.bss_eval import BssEval
from bssworkbench.metrics.verdict import judge
from bssworkbench.mixing.acoustics import talker_responses
from tests.benchmarks import mixtures
from tests.benchmarks.mixtures import HALVES, SAMPLE_RATE

APART = 20  # dB: tracks were already apart if every source had this SDR in one of them
FIRST = 1995  # the held-out mixtures before this one helped to set the verdict's weights
OUTCOMES = ("separated", "doubtful", "failed")
OTHER_ALGORITHMS = ("auxiva", "ilrma", "fdica", "fastica", "pca", "sobi")


@dataclass(frozen=True)
class Kind:
    """Each mixture draws one of the `sources` and `microphones`, and a value from each range."""

    sources: tuple[str, ...] = ("vv",)  # a letter each: voice, melody, drums, noise, ringing phone, tone
    microphones: tuple[int, ...] = (2, 2, 3)
    place: str = "array"  # or "own" microphones, "office", "surrey", "matrix", "apart"
    seconds: tuple[float, float] = (5, 9)
    rt60: tuple[float, float] = (0.15, 0.45)
    degrees: tuple[float, float] = (40, 75)  # between neighbouring sources
    snr: tuple[float, float] = (35, 60)  # dB, over noise from all directions
    walk: tuple[float, float] = (0, 0)  # degrees that every source moves
    drift: tuple[float, float] = (0, 0)  # ppm by which the last microphone's clock is off
    turns: bool = False  # the sources take turns
    algorithms: tuple[str, ...] = ("auto",)


KINDS = {
    "still": Kind(("vv", "vv", "vvv", "vm", "vd"), (3, 3, 4)),
    "office": Kind(("vv", "vm", "vn", "md"), place="office"),
    "dummy head": Kind(("vv", "vm", "vn", "vr"), (2,), "surrey"),
    "conversation": Kind(seconds=(8, 12), snr=(15, 45), turns=True),
    "restless conversation": Kind(
        ("vv", "vv", "vvv"), seconds=(9, 13), walk=(1, 12), turns=True, algorithms=("auto", "auto", "auxiva")
    ),
    "own microphones": Kind(("vv", "vm"), (2,), "own", snr=(20, 50)),
    "matrix": Kind(("vv", "vm", "vn", "vt", "nn", "mr", "vvv"), (2,), "matrix", snr=(10, 60)),
    "noise": Kind(snr=(-8, 12)),
    "reverberation": Kind(seconds=(3, 7), rt60=(0.8, 1.8)),
    "close talkers": Kind(rt60=(0.05, 0.5), degrees=(0, 4), snr=(15, 40)),
    "too few microphones": Kind(("vvv", "vvvv", "vvvvv", "vvm", "vmdn"), (2,), degrees=(20, 35)),
    "movement": Kind(walk=(15, 120)),
    "drifting clock": Kind(microphones=(2,), drift=(300, 2_000)),
    "steady": Kind(("nn", "nn", "tt", "ttt", "nt")),
    "music": Kind(("mm", "mn", "dd", "md")),
    "ringing phone": Kind(("mr",)),
    "already apart": Kind(("vv", "vm"), (2,), "apart"),
    "short": Kind(("vv", "vv", "vm"), seconds=(0.5, 2)),
    "one source": Kind(("v", "v", "m"), snr=(0, 40)),
    "other algorithms": Kind(("vv", "vv", "vm"), (2,), rt60=(0.1, 0.4), algorithms=OTHER_ALGORITHMS),
    "other algorithms, matrix": Kind(("vv", "vm", "vn"), (2,), "matrix", algorithms=OTHER_ALGORITHMS),
}


def ringing(rng, length):
    """A telephone: bursts of two alternating pitches."""
    t = np.arange(length) / SAMPLE_RATE
    pitch = rng.uniform(700, 1_400) * np.where(t * rng.uniform(8, 20) % 1 < 0.5, 1, 1.25)
    phase = 2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE
    return (np.sin(phase) + 0.2 * np.sin(3 * phase)) * (t / rng.uniform(1.5, 3) % 1 < rng.uniform(0.4, 0.8))


def tone(rng, length):
    """A generator's sine, or its first few harmonics."""
    k = np.arange(1, rng.choice([2, 2, 6]))[:, None]
    return np.sum(np.sin(2 * np.pi * rng.uniform(100, 1_200) * k * np.arange(length) / SAMPLE_RATE) / k, 0)


def turn_gates(rng, n_talkers, length):
    """(talkers, samples): turns of 1.5 to 4 s, from a second of overlap to a second's pause between them."""
    gates, start, talker = np.zeros((n_talkers, length)), 0, 0
    while start < length:
        stop = start + int(rng.uniform(1.5, 4) * SAMPLE_RATE)
        gates[talker, start:stop] = 1
        start, talker = stop + int(rng.uniform(-1, 1) * SAMPLE_RATE), (talker + 1) % n_talkers
    return fftconvolve(gates, np.hanning(400)[None] / 200, "same", axes=1)


def dry_sources(data, side, kind, rng):
    """(sources, samples)."""
    length = round(4 * rng.uniform(*kind.seconds)) * SAMPLE_RATE // 4
    voices = list(rng.permutation(sorted((data / "speech").glob("*.flac"))[side::2]))

    def voice(rng, length):
        return mixtures.speech(voices, length + 3 * SAMPLE_RATE)[rng.integers(3 * SAMPLE_RATE) :][:length]

    players = {
        "v": voice,
        "m": mixtures.melody,
        "d": mixtures.drums,
        "n": mixtures.noise,
        "r": ringing,
        "t": tone,
    }
    dry = np.array([players[letter](rng, length) for letter in rng.choice(kind.sources)])
    return dry * turn_gates(rng, *dry.shape) if kind.turns else dry


def paths(data, side, kind, n, rng):
    """(sources, points on its way, microphones, taps), and the microphones' distances from the first."""
    m, spacing = rng.choice(kind.microphones), 0.03 * rng.integers(1, 7)
    along = spacing * np.arange(m)
    if kind.place == "matrix":
        return rng.uniform(0.3, 1, (n, 1, m, 1)) * rng.choice([-1, 1, 1], (n, 1, m, 1)), 100 * along
    if kind.place == "apart":
        return (np.eye(n) + 10 ** rng.uniform(-4, -1.5, (n, n)))[:, None, :, None], np.arange(n)
    if kind.place in ("office", "surrey"):
        h = mixtures.responses(data, side, mixtures.Recipe(kind.place, m, "v" * n, 0, spacing), rng)
        return h.swapaxes(0, 1)[:, None], along
    size, rt60 = rng.uniform([5, 4.6, 2.6], [7, 5.5, 3.2]), rng.uniform(*kind.rt60)
    centre = np.array([*(size[:2] / 2 + rng.uniform(-0.3, 0.3, 2)), 1.3])
    angles = rng.uniform(15, 35) + rng.uniform(*kind.degrees) * np.arange(n)
    radius, walk = rng.uniform(1, 1.8), rng.uniform(*kind.walk)

    def at(degrees, radius):
        return tuple(
            centre + radius * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), 0.1])
        )

    microphones = tuple(tuple(centre + np.array([each, 0, 0])) for each in along)
    if kind.place == "own":
        microphones, along = (
            tuple(at(angle, radius - rng.uniform(0.2, 0.6)) for angle in angles),
            np.arange(n),
        )
    ways = angles[:, None] + np.linspace(0, walk, 12 if walk else 1)
    h = [
        [talker_responses(tuple(size), rt60, at(a, radius), microphones, SAMPLE_RATE) for a in way]
        for way in ways
    ]
    return np.array(h), along


def diffuse_noise(along, length, rng):
    """(samples, microphones) of pink noise with the coherence of a diffuse field, at unit power."""
    f = np.fft.rfftfreq(length, 1 / SAMPLE_RATE)
    values, vectors = np.linalg.eigh(np.sinc(2 * f[:, None, None] * (along[:, None] - along) / 343))
    pink = np.fft.rfft([mixtures.noise(rng, length) for _ in along]).T[..., None]
    noise = np.fft.irfft((vectors * np.sqrt(values.clip(0))[:, None] @ vectors.mT @ pink)[..., 0], length, 0)
    return noise / noise.std()


def mixture(data, side, kind, rng):
    """The recording, the images (sources, samples, microphones) and the dry sources."""
    dry = dry_sources(data, side, kind, rng)
    h, along = paths(data, side, kind, len(dry), rng)
    length, n_points = dry.shape[1], h.shape[1]
    shares = np.maximum(0, 1 - abs(np.linspace(0, n_points - 1, length) - np.arange(n_points)[:, None]))
    images = np.array(
        [
            fftconvolve((s * shares)[:, None], way, axes=2).sum(0).T[:length]
            for s, way in zip(dry, h, strict=True)
        ]
    )
    images *= 10 ** (rng.uniform(-3, 3, (len(dry), 1, 1)) / 20) / images.std(axis=(1, 2), keepdims=True)
    if ppm := rng.uniform(*kind.drift):
        t = np.arange(length)
        images[..., -1] = [np.interp(t * (1 + ppm * 1e-6), t, image) for image in images[..., -1]]
    x = images.sum(axis=0)
    noise = 10 ** (-rng.uniform(*kind.snr) / 20) * diffuse_noise(along, length, rng)
    return x + x.std() * (noise + 1e-3 * rng.normal(size=x.shape)), images, dry


def sdr_gain(images, x, y):
    """The sources' mean SDR above that of their best input channel, and the lowest SDR of those channels.

    An output is compared with its source's image at whichever microphone suits it.
    """
    before, after = np.full(len(images), -np.inf), np.full((len(images), y.shape[1]), -np.inf)
    for k, image in enumerate(images):
        for m in range(x.shape[1]):
            sdr = BssEval(image[:, [m]]).pairs(np.c_[x[:, m], y])[0][0]
            before[k], after[k] = max(before[k], sdr[0]), np.fmax(after[k], sdr[1:])
    after = after.clip(-30)
    best = after.max(axis=1) if y.shape[1] < len(images) else after[linear_sum_assignment(-after)]
    return float(np.mean(best - before)), float(before.min())


def separated(data, half, number):
    """One mixture, with what an algorithm made of it before any fallback."""
    side = HALVES.index(half)
    rng = np.random.default_rng([side, number])
    name = list(KINDS)[number % len(KINDS)]
    x, images, _ = mixture(data, side, KINDS[name], rng)
    algorithm, started = rng.choice(KINDS[name].algorithms), time.process_time()
    told = len(images) if algorithm == "auto" and len(images) > 1 and rng.random() < 0.3 else None
    state = bssworkbench.separate(x, SAMPLE_RATE, algorithm, told).state
    seconds = time.process_time() - started
    state = state.rejected or state
    y = state.outputs
    gain, worst_input = sdr_gain(images, x, y)
    return {"kind": name, "algorithm": algorithm, "x": state.scene.x.astype("f4"), "y": y.astype("f4"),
            "gain": gain, "apart": worst_input, "seconds": seconds, "sources": len(images),
            "tracked": state.demixer.follows_walks}  # fmt: skip


def cases(data, half, numbers, cache):
    for number in numbers:
        kept = cache and cache / f"{half}-{number}.npz"
        if kept and kept.exists():
            yield dict(np.load(kept))
            continue
        case = separated(data, half, number)
        if kept:
            np.savez(kept, **case)
        yield case


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds speech/ and rooms/")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--count", type=int, default=12 * len(KINDS), help="how many mixtures")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the outputs between runs")
    arguments = parser.parse_args()

    counts, gains, seconds = Counter(), {outcome: [] for outcome in OUTCOMES}, np.zeros(2)
    numbers = range(FIRST, FIRST + arguments.count)
    for number, case in zip(
        numbers, cases(arguments.data, arguments.half, numbers, arguments.cache), strict=True
    ):
        started = time.process_time()
        verdict, gain = judge(case["x"], case["y"], SAMPLE_RATE, bool(case["tracked"])), case["gain"]
        band = "under 3 dB" if gain < 3 else "over 10 dB" if gain > 10 else "3 to 10 dB"
        band = "already apart" if case["apart"] > APART and case["sources"] > 1 else band
        counts[band, verdict.outcome] += 1
        if case["algorithm"] == "auto":
            seconds += time.process_time() - started, case["seconds"]
            gains[verdict.outcome] += [gain] * (band != "already apart")
        print(
            f"{number:3} {case['kind']!s:25}{case['algorithm']!s:8}{gain:6.1f} dB  {verdict.sentence}",
            flush=True,
        )

    print(f"\n{'Gain':15}", *(f"{outcome:>10}" for outcome in OUTCOMES))
    for band in ("under 3 dB", "3 to 10 dB", "over 10 dB", "already apart"):
        print(f"{band:15}", *(f"{counts[band, outcome]:10}" for outcome in OUTCOMES))
    print(f"{'auto: mean gain':15}", *(f"{np.mean(each):10.1f}" for each in gains.values()))
    print(f"{'auto: losses':15}", *(f"{np.sum(np.less(each, -0.5)):10}" for each in gains.values()))
    print(f"Judging took {seconds[0] / seconds[1]:.1%} of auto's processor time.")


if __name__ == "__main__":
    main()
