"""The error of who speaks when, on conversations: python -m tests.benchmarks.turns DATA."""

import argparse
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_closing, maximum_filter1d, minimum_filter1d
from scipy.optimize import linear_sum_assignment

import bssworkbench
from bssworkbench.evaluation.activity import find_turns
from tests.benchmarks.mixtures import HALVES, SAMPLE_RATE
from tests.benchmarks.verdicts import Kind, mixture

STEP = 0.01  # seconds
COLLAR = 0.25  # seconds on each side of a true start or end that are not scored, as in NIST's evaluations
TALK = {"seconds": (18, 22), "turns": True}
KINDS = {
    "array": Kind(("vv", "vvv"), (3, 4), **TALK),
    "own microphones": Kind(("vv", "vvv"), place="own", snr=(25, 50), **TALK),
    "noise": Kind(snr=(5, 15), **TALK),
    "reverberation": Kind(rt60=(0.6, 1.0), **TALK),
    "three talkers, two microphones": Kind(("vvv",), (2,), **TALK),
}


def speaking(dry):
    """(talkers, steps): within 30 dB of the talker's loudest 5%, with pauses of up to 0.5 s bridged."""
    size = round(STEP * SAMPLE_RATE)
    powers = np.add.reduceat(dry**2, np.arange(0, dry.shape[1], size), axis=1)
    loud = np.pad(powers > 1e-3 * np.quantile(powers, 0.95, axis=1, keepdims=True), ((0, 0), (50, 50)))
    return binary_closing(loud, np.ones((1, 51)))[:, 50:-50]


def errors(truth, y, collar):
    """Missed, false and confused speech, and all speech, in steps. Overlap counts for each talker."""
    found = np.zeros((y.shape[1], truth.shape[1]), bool)
    for turn in find_turns(y, SAMPLE_RATE):
        found[turn.source, round(turn.start / STEP) : round(turn.end / STEP)] = True
    width = 2 * round(collar / STEP) + 1
    scored = (maximum_filter1d(truth, width) == minimum_filter1d(truth, width)).all(axis=0)
    truth, found = truth[:, scored].astype(int), found[:, scored].astype(int)
    shared = truth @ found.T
    right, n_true, n_found = shared[linear_sum_assignment(-shared)].sum(), truth.sum(0), found.sum(0)
    missed, false = np.maximum(n_true - n_found, 0).sum(), np.maximum(n_found - n_true, 0).sum()
    return np.array([missed, false, np.minimum(n_true, n_found).sum() - right, n_true.sum()])


def conversation(data, half, name, number, cache):
    """The truth and `auto`'s outputs."""
    kept = cache and cache / f"{half} {name} {number}.npz"
    if kept and kept.exists():
        return tuple(np.load(kept).values())
    side = HALVES.index(half)
    x, _, dry = mixture(
        data, side, KINDS[name], np.random.default_rng([side, list(KINDS).index(name), number])
    )
    made = speaking(dry), bssworkbench.separate(x, SAMPLE_RATE).sources
    if kept:
        np.savez(kept, *made)
    return made


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds speech/")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--count", type=int, default=4, help="conversations of each kind")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the outputs between runs")
    arguments = parser.parse_args()

    print(f"{'% of speech':32} missed   false  confused     DER  DER with no collar")
    for name in KINDS:
        made = [
            conversation(arguments.data, arguments.half, name, k, arguments.cache)
            for k in range(arguments.count)
        ]
        totals = np.array([sum(errors(*each, collar) for each in made) for collar in (COLLAR, 0)])
        scored, strict = 100 * totals[:, :3] / totals[:, 3:]
        print(f"{name:30}", *(f"{each:8.1f}" for each in (*scored, scored.sum(), strict.sum())), flush=True)


if __name__ == "__main__":
    main()
