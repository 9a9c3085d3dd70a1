"""The SIR that every algorithm gains with its defaults, on its own kind of mixture of unfamiliar voices.

python -m tests.benchmarks.defaults DATA, where DATA/speech holds 16 kHz FLAC files of one speaker each.
"""

import argparse
from pathlib import Path

import numpy as np

from bssworkbench.algorithms.registry import ALGORITHMS
from bssworkbench.metrics.bss_eval import BssEval
from tests.algorithms.trials import (
    NEED_NOT_SEPARATE,
    RATE,
    own_mixing,
    read_sources,
    separate,
    sir_gain,
    with_silence,
)

TARGET_DB = 10
# (peak level, whether two seconds of digital silence interrupt the mixture)
CONDITIONS = ((0.5, False), (1e-4, False), (32768, False), (0.5, True))


def gains(name, sources):
    x = own_mixing(name).build(2, RATE, 0).apply(sources)
    evaluators = {False: BssEval(sources), True: BssEval(with_silence(sources))}
    for peak, gap in CONDITIONS:
        heard = ((with_silence(x) if gap else x) * (peak / np.abs(x).max())).astype(np.float32)
        yield sir_gain(evaluators[gap], heard, separate(name, heard))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("algorithms", nargs="*", default=list(ALGORITHMS))
    arguments = parser.parse_args()
    paths = np.random.default_rng(0).permutation(sorted((arguments.data / "speech").glob("*.flac")))
    pairs = [read_sources(pair, 10 * RATE) for pair in zip(paths[::2], paths[1::2], strict=False)]

    print(f"SIR gain in dB over {len(pairs)} pairs of voices: median (worst)")
    print(f"{'':24}" + "".join(f"{'silence' if gap else f'peak {peak:g}':>14}" for peak, gap in CONDITIONS))
    missed = []
    for name in arguments.algorithms:
        table = np.array([list(gains(name, pair)) for pair in pairs])
        print(f"{name:24}" + "".join(f"{np.median(c):7.1f} ({c.min():4.1f})" for c in table.T), flush=True)
        if name not in NEED_NOT_SEPARATE and not table.min() >= TARGET_DB:
            missed.append(name)
    if missed:
        raise SystemExit(f"Below {TARGET_DB} dB: {', '.join(missed)}")


if __name__ == "__main__":
    main()
