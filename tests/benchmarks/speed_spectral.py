"""The frequency-domain algorithms beside their peers, on the held-out mixtures, at equal settings."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import bssworkbench
from bssworkbench.algorithms.base import Problem
from bssworkbench.algorithms.registry import method
from bssworkbench.metrics.bss_eval import BssEval
from tests.benchmarks.harness import Row, timed
from tests.benchmarks.mixtures import RECIPES, mixture
from tests.benchmarks.peers import OTHER_PEERS, PEERS

SETTINGS = {"fft_size": 4096, "hop": 2048, "iterations": 50}
# The peers neither look for faults in a recording nor choose a microphone.
_SEARCHES = ("derived", "clipping", "clocks", "dropouts")
PLAIN = {"microphone": 1, "preprocessing": {stage: {"enabled": False} for stage in _SEARCHES}}
# name and variant: (the settings that make it equal to its peers' defaults, the peers)
CONTESTS = {
    "auxiva": ({"model": "laplace"}, ("pyroomacoustics auxiva", "ssspy auxiva")),
    "ilrma": ({"bases": 2}, ("pyroomacoustics ilrma", "ssspy ilrma")),
    "fastmnmf": ({"bases": 8}, ("pyroomacoustics fastmnmf2",)),
    "auxiva ip2": ({"model": "laplace", "update": "ip2"}, ("ssspy auxiva-ip2",)),
    "auxiva iss": ({"model": "laplace", "update": "iss"}, ("ssspy auxiva-iss",)),
    "ilrma ip2": ({"bases": 2, "update": "ip2"}, ("ssspy ilrma-ip2",)),
    "ilrma iss": ({"bases": 2, "update": "iss"}, ("ssspy ilrma-iss",)),
    "cacgmm": ({}, ("ssspy cacgmm",)),
}
FEWEST_MIXTURES, MOST_MIXTURES = 3, 5  # of each size


def rows(data: Path) -> Iterator[Row]:
    for n_channels in (2, 3, 4, 8):
        cases = square_mixtures(data, n_channels)
        for name, (_, peers) in CONTESTS.items():
            if n_channels < 8 or peers[0] in PEERS:  # the others would take minutes
                yield contest(name, cases)
    yield online(square_mixtures(data, 4)[0])


def square_mixtures(data, n):
    chosen = [
        (recipe, seed)
        for seed, recipe in enumerate(RECIPES)
        if recipe.microphones == len(recipe.sources) == n
    ]
    # Where there are few recipes, other seeds give other voices and positions.
    chosen += [(chosen[0][0], 100 + extra) for extra in range(FEWEST_MIXTURES - len(chosen))]
    return [mixture(data, "held-out", *choice) for choice in chosen[:MOST_MIXTURES]]


def contest(name, cases):
    own, peers = CONTESTS[name]
    n, algorithm = cases[0].x.shape[1], name.split()[0]

    def ours(case):
        return bssworkbench.separate(
            case.x, case.sample_rate, algorithm, n, **SETTINGS, **PLAIN, **own
        ).sources

    seconds, gain = measure(ours, cases, repeats=3, warm=True)
    results = {
        peer: measure(
            lambda case, peer=peer: (PEERS | OTHER_PEERS)[peer](case.x, n, **SETTINGS),
            cases,
            repeats=1,
            warm=False,
        )
        for peer in peers
    }
    fastest = min(results, key=results.get)
    theirs = ", ".join(f"{peer.split()[0]} {gain:.1f}" for peer, (_, gain) in results.items())
    quality = f"SDR gain {gain:.1f} dB; {theirs}"
    return Row(f"{name}, {n} channels", seconds, results[fastest][0], fastest.split()[0], 20, quality)


def measure(separate, cases, repeats, warm):
    """The mean seconds and the mean SDR gain."""
    runs = [timed(partial(separate, case), repeats, warm) for case in cases]
    gains = [sdr_gain(case.images, case.x, y) for case, (_, y) in zip(cases, runs, strict=True)]
    return np.mean([seconds for seconds, _ in runs]), np.mean(gains)


def online(case):
    iva = method("online-iva")
    problem = Problem(case.x, case.sample_rate, case.images.shape[1])

    def listen():
        algorithm = iva.start(iva.parameters(), problem)
        return algorithm.process(case.x)[algorithm.latency :]

    seconds, heard = timed(listen)
    late = slice(len(heard) // 2, len(heard))
    gain = sdr_gain(case.images[late], case.x[late], heard[late])
    quality = f"SDR gain {gain:.1f} dB as heard in the second half"
    return Row("online-iva, 4 channels", seconds, len(case.x) / case.sample_rate, "real time", 100, quality)


def sdr_gain(images, x, y):
    scorer = BssEval(images)
    return scorer.evaluate(y).sdr.mean() - scorer.pairs(x[:, :1])[0].mean()
