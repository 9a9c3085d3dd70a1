"""SIR on pairs of pictures, by algorithm and by what is learnt from.

python -m tests.benchmarks.pictures FILE FILE...
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np

from bssworkbench.api import separation
from bssworkbench.evaluation.measures import measure
from bssworkbench.experiment.pictures import mixing_files

ALGORITHMS = {
    "natural-gradient": {},
    "natural-gradient, extended": {"algorithm.score": "extended"},
    **{name: {"algorithm.name": name} for name in ("auto", "fastica", "jade", "sobi")},
}


def sir(paths, changes):
    experiment = mixing_files(paths).with_changes(changes)
    return measure(separation(experiment).state, "sir").mean()


if __name__ == "__main__":
    pairs = list(combinations(map(Path, sys.argv[1:]), 2))
    print(f"{len(pairs)} pairs: the median and the least SIR, in dB")
    for name, changes in ALGORITHMS.items():
        for learn_from in ("edges", "pixels"):
            values = [sir(pair, changes | {"learn_from": learn_from}) for pair in pairs]
            print(f"{name:28}{learn_from:8}{np.median(values):6.1f}{np.min(values):6.1f}", flush=True)
