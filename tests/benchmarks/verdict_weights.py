"""Fit the verdict's estimate of the SDR gain: python -m tests.benchmarks.verdict_weights DATA."""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np

from bssworkbench.metrics import verdict
from tests.benchmarks.mixtures import SAMPLE_RATE
from tests.benchmarks.verdicts import APART, cases

GAINS = (0, 14)  # dB: how far a result lies outside these does not bear on its verdict
N_FOLDS = 5


def terms_and_gains(mixtures):
    """(mixtures, terms) and the true gains, of those that no other rule decides."""
    terms, gains = [], []
    for case in mixtures:
        with mock.patch.object(verdict, "_gain_terms", wraps=verdict._gain_terms) as spy:
            verdict.judge(case["x"], case["y"], SAMPLE_RATE)
        if spy.called and not (case["apart"] > APART and case["sources"] > 1):
            terms.append(verdict._gain_terms(*spy.call_args.args))
            gains.append(case["gain"])
    return np.array(terms), np.array(gains)


def fitted(terms, gains):
    return np.linalg.lstsq(terms, gains.clip(*GAINS))[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds speech/ and rooms/")
    parser.add_argument("--count", type=int, default=1785, help="how many mixtures")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the outputs between runs")
    arguments = parser.parse_args()

    terms, gains = terms_and_gains(cases(arguments.data, "held-out", range(arguments.count), arguments.cache))
    print(f"Weights, from {len(gains)} mixtures:", fitted(terms, gains).round(3))
    estimates = np.zeros(len(gains))
    for fold in np.array_split(np.arange(len(gains)), N_FOLDS):
        estimates[fold] = terms[fold] @ fitted(np.delete(terms, fold, 0), np.delete(gains, fold))
    print(f"Cross-validated error: {np.sqrt(np.mean((estimates - gains.clip(*GAINS)) ** 2)):.1f} dB RMS")
    for needed in np.arange(7, 8.6, 0.25):
        passed, doubted = np.sum(gains[estimates >= needed] < 3), np.sum(gains[estimates < needed] > 10)
        print(f"At {needed:.2f} dB, {passed} under 3 dB pass and {doubted} over 10 dB are doubted")


if __name__ == "__main__":
    main()
