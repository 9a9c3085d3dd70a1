"""SDR gain of `auto` beside every peer setting: python -m tests.benchmarks.quality DATA."""

import argparse
import hashlib
from functools import partial
from pathlib import Path

import numpy as np

from bssworkbench.algorithms.base import Problem
from bssworkbench.algorithms.registry import method
from bssworkbench.base.saving import write_text
from bssworkbench.metrics.bss_eval import BssEval
from tests.benchmarks.mixtures import HALVES, mixtures
from tests.benchmarks.peers import PEERS

ITERATIONS = 50
SETTINGS = {
    f"{name} {fft_size}": partial(peer, fft_size=fft_size, hop=fft_size // 4, iterations=ITERATIONS)
    for name, peer in PEERS.items()
    for fft_size in (4096, 8192)
}


def auto(mixture):
    """Unlike the peers, it is not told the number of sources."""
    chosen = method("auto")
    problem = Problem(mixture.x, mixture.sample_rate, mixture.x.shape[1], sources_known=False)
    algorithm = chosen.start(chosen.parameters(), problem)
    for _ in range(algorithm.n_steps):
        if not algorithm.converged:
            algorithm.step()
    return algorithm.result().apply(mixture.x)


def gain(evaluator, mixture, outputs):
    """The mean over the sources of the SDR above that of microphone 1. One without an output gains 0."""
    gains = evaluator.evaluate(outputs).sdr - evaluator.pairs(mixture.x[:, :1])[0][:, 0]
    return float(np.mean(np.nan_to_num(gains)))


def peer_gain(evaluator, mixture, setting, cache):
    """NaN where the peer breaks down."""
    digest = hashlib.sha256(mixture.x[::997].round(6).tobytes()).hexdigest()[:12]
    kept = cache and cache / f"{mixture.name} {digest} {setting}.txt"
    if kept and kept.exists():
        return float(kept.read_text())
    try:
        outputs = SETTINGS[setting](mixture.x, mixture.images.shape[1])
        measured = gain(evaluator, mixture, outputs) if np.isfinite(outputs).all() else np.nan
    except np.linalg.LinAlgError:
        measured = np.nan
    if kept:
        write_text(kept, str(measured))
    return measured


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds speech/ and rooms/")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' results between runs")
    arguments = parser.parse_args()

    ours, theirs = [], []
    for mixture in mixtures(arguments.data, arguments.half):
        evaluator = BssEval(mixture.images)
        outputs = auto(mixture)
        ours.append(gain(evaluator, mixture, outputs))
        theirs.append([peer_gain(evaluator, mixture, setting, arguments.cache) for setting in SETTINGS])
        count = f"{outputs.shape[1]} of {mixture.images.shape[1]}"
        print(
            f"{mixture.name:44} auto {ours[-1]:5.1f} ({count})   best peer {np.nanmax(theirs[-1]):5.1f}",
            flush=True,
        )

    print("\nMean SDR gain in dB, over the mixtures that the peer finished")
    for setting, gains in zip(SETTINGS, np.transpose(theirs), strict=True):
        finished = np.isfinite(gains)
        peer, own = gains[finished].mean(), np.array(ours)[finished].mean()
        print(f"{setting:36} {peer:5.2f}   auto {own:5.2f} ({own - peer:+.2f})   {finished.sum()} mixtures")


if __name__ == "__main__":
    main()
