"""How `auto` separates talkers who walk: python -m tests.benchmarks.walking DATA --cache DIR."""

import argparse
import time
from pathlib import Path

import numpy as np
import soundfile

import bssworkbench
from bssworkbench.mixing.room import RoomMixing
from bssworkbench.mixing.system import add_noise
from tests.benchmarks.mixtures import HALVES
from tests.benchmarks.recordings import RATE, ROOM, Session, best_sdr, gains

SECONDS = 12
KINDS = {  # talkers, of whom so many walk, and microphones
    "One of two walks, 2 microphones": (2, 1, 2),
    "Both walk, 2 microphones": (2, 2, 2),
    "One of two walks, 4 microphones": (2, 1, 4),
    "Both walk, 4 microphones": (2, 2, 4),
    "One of three walks, 4 microphones": (3, 1, 4),
    "A lone walker, 2 microphones": (1, 1, 2),
}


def simulated(paths, seed, n_talkers, n_walkers, n_microphones):
    """Walkers go back and forth on an arc of 45 to 110 degrees, and may pass the others."""
    s = Session(paths, seed)
    span = 0.5 if n_microphones == 2 else 1  # two microphones cannot tell front from back
    middles = span * s.rng.permutation(
        (np.arange(n_talkers) + s.rng.uniform(0.3, 0.7, n_talkers)) / n_talkers
    )
    arcs = s.rng.uniform(0.125, 0.3, n_talkers) * s.rng.choice([-1, 1], n_talkers)
    arcs[n_walkers:] = 0
    ways = [
        [s.place(middle + arc * share, radius, 1.5) for share in np.linspace(-0.5, 0.5, 5)]
        for middle, arc, radius in zip(middles, arcs, s.rng.uniform(1, 1.9, n_talkers), strict=True)
    ]
    microphones = s.array(n_microphones, s.rng.uniform(0.04, 0.1))
    room = RoomMixing(
        size=ROOM, rt60=s.rt60 - 0.05, talkers=[way[0] for way in ways], microphones=microphones
    )
    for k, way in enumerate(ways[:n_walkers]):
        room = room.with_walk(k, path=[point[:2] for point in way[1:]], speed=s.rng.uniform(0.2, 1))
    system, voices = room.build(n_talkers, RATE, 0), s.speech(n_talkers, SECONDS).T
    images = system.images(voices, 0)
    levels = images.std(axis=0)
    return add_noise(system.apply(voices / levels), -40, 0), (images / levels).T[..., None]


def simulations(data, half, cache, n_each=4):
    """The title, the channels and the images [talker, sample, 1]. The halves share no voice."""
    side = HALVES.index(half)
    paths = sorted((data / "speech").glob("*.flac"))[side::2]
    for number, (title, kind) in enumerate(KINDS.items()):
        for seed in range(n_each):
            file = cache / f"walking-{half}-{number}-{seed}.npz"
            if not file.exists():
                np.savez(file, *simulated(paths, [side, number, seed], *kind))
            yield title, *np.load(file).values()


def published(data, half):
    """Fujimura and Scheibler's examples; those numbered 1 belong to the tuning half."""
    for folder in sorted((data / "moving").glob(f"*-example-{HALVES.index(half) + 1}")):
        images = [soundfile.read(path)[0][:, :1] for path in sorted(folder.glob("source_track*.wav"))]
        yield folder.name, soundfile.read(folder / "mix.wav")[0], np.array(images)


def measured(x, images, **options):
    """The talkers' SDR gains at microphone 1, whether they were counted rightly, and the speed."""
    start = time.process_time()
    y = bssworkbench.separate(x, RATE, microphone=1, **options).sources
    speed = len(x) / RATE / (time.process_time() - start)
    before = best_sdr(images, x[:, :1], unscored=0)[:, 0]
    return gains(images, y, before, unscored=0), y.shape[1] == len(images), speed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds speech/ and, if you have it, moving/")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for the simulated mixtures")
    parser.add_argument("--half", choices=HALVES, default=HALVES[1])
    arguments = parser.parse_args()
    data, half, rows = arguments.data, arguments.half, {}
    arguments.cache.mkdir(parents=True, exist_ok=True)
    for title, x, images in (*published(data, half), *simulations(data, half, arguments.cache)):
        still = measured(x, images, movement="still")[0]
        rows.setdefault(title, []).append((*measured(x, images), still))
    print("| Case | `auto` | Worst mixture | Worst source | Counted rightly | Still | Times real time |")
    for title, results in rows.items():
        each, right, speeds, still = map(np.array, zip(*results, strict=True))
        print(
            f"| {title} | {each.mean():.1f} | {each.mean(axis=1).min():.1f} | {each.min():.1f} "
            f"| {right.sum()} of {len(right)} | {still.mean():.1f} | {np.median(speeds):.0f} |"
        )


if __name__ == "__main__":
    main()
