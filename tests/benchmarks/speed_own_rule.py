"""CPU time of a typed rule beside the built-in natural gradient: python -m tests.benchmarks.speed_own_rule"""

import time

import numpy as np

import bssworkbench
from tests.algorithms.own.rules import EASI
from tests.algorithms.trials import start

SAMPLES, REPEATS, BLOCK = 160_000, 15, 8_192


def nanoseconds(algorithm):
    x, began = algorithm.problem.x, time.process_time()
    for first in range(0, len(x), BLOCK):
        algorithm.process(x[first : first + BLOCK])
    return 1e9 * (time.process_time() - began) / len(x)


def main():
    bssworkbench.load_plugin("easi.py", code=EASI)
    print("Sources  Starting (s)  ns a sample: easi  natural-gradient  with tanh  Ratio to the first")
    for n in (2, 3, 4, 6, 8):
        random = np.random.default_rng(n)
        x = random.laplace(size=(SAMPLES, n)) @ (np.eye(n) + 0.3 * random.random((n, n)))
        began = time.process_time()
        typed = start("easi", x)
        starting = time.process_time() - began
        rivals = typed, start("natural-gradient", x), start("natural-gradient", x, score="tanh")
        own, usual, tanh = np.median([[nanoseconds(each) for each in rivals] for _ in range(REPEATS)], axis=0)
        print(f"{n:7}  {starting:12.1f}  {own:17.0f}  {usual:16.0f}  {tanh:9.0f}  {own / usual:18.2f}")


if __name__ == "__main__":
    main()
