"""Exported sources against the last demixer's, in still mixtures and when the mixing changes half way.

python -m tests.benchmarks.hindsight DATA [tuning|held-out] [ALGORITHM...]

DATA is as for `mixtures`. The halves share no voice. Each figure is the mean SDR of the worse half, in dB.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile

import bssworkbench
from bssworkbench.algorithms.registry import ALGORITHMS, method
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.metrics.bss_eval import bss_eval
from tests.benchmarks.mixtures import HALVES, SAMPLE_RATE

HALF = 10 * SAMPLE_RATE
TRIALS = 6
ONLINE = {name: {} for name in ALGORITHMS if method(name).online}
ONLINE["mdp"] = {"form": "per-sample", "l1": 16, "l2": 48, "passes": 2}


def mixings(room, rng):
    """Two matrices whose cross terms differ in sign; or a measured room, in which talker 2 changes seat."""
    if room is None:
        return [
            FirMatrix.from_matrix(np.eye(2) + sign * np.fliplr(np.diag(rng.uniform(0.3, 0.8, 2))))
            for sign in (1, -1)
        ]
    step = room.shape[1] // 4
    seats = (rng.integers(room.shape[1]) + step * np.arange(3)) % room.shape[1]
    return [FirMatrix(room[:, pair].astype(float)) for pair in (seats[[0, 1]], seats[[0, 2]])]


def trial(name, talkers, filters):
    """The SDR of the last demixer and of the export, whether a talker changed output, and the pieces."""
    x = np.concatenate([each.apply(talkers)[k * HALF :][:HALF] for k, each in enumerate(filters)])
    run = bssworkbench.separate(x, SAMPLE_RATE, name, microphone=1, **ONLINE[name]).state
    last, found = run.result.project_back(0).apply(run.scene.x), []
    for k, each in enumerate(filters):
        images = FirMatrix(np.eye(2)[:, :, None] * each.taps[0]).apply(talkers)[k * HALF :][:HALF]
        found.append([bss_eval(images, y[k * HALF :][:HALF]) for y in (last, run.outputs)])
    sdr = np.min([[metrics.sdr.mean() for metrics in half] for half in found], axis=0)
    return *sdr, found[0][1].estimate[0] != found[1][1].estimate[0], len(run.demixer.stretches(len(x)))


def main(data, half="held-out", *names):
    number = HALVES.index(half)
    voices = sorted((Path(data) / "speech").glob("*.flac"))[number::2]
    measured = np.load(Path(data) / "rooms/surrey_Room_A_binaural.npz")["h"]
    for name in names or ONLINE:
        for room in [None, measured] if name in ("online-iva", "live") else [None]:
            rows = {"still": [], "changed": []}
            for seed in range(TRIALS):
                rng = np.random.default_rng([number, seed])
                chosen = rng.choice(voices, 2, replace=False)
                talkers = np.column_stack([np.resize(soundfile.read(path)[0], 2 * HALF) for path in chosen])
                talkers *= 0.035 / talkers.std(axis=0)
                first, second = mixings(room, rng)
                rows["still"].append(trial(name, talkers, [first, first]))
                rows["changed"].append(trial(name, talkers, [first, second]))
            for kind, found in rows.items():
                last, exported, swapped, pieces = np.transpose(found)
                print(
                    f"{name:17}{'matrix' if room is None else 'room':7}{kind:8} last {np.median(last):5.1f}, "
                    f"exported {np.median(exported):5.1f} (worst {exported.min():5.1f}, least gain "
                    f"{(exported - last).min():5.1f}), swaps {swapped.sum():.0f}, "
                    f"pieces {pieces.astype(int)}",
                    flush=True,
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
