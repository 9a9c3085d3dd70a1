"""What is heard from `live`, beside `online-iva`: python -m tests.benchmarks.live DATA."""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.metrics.bss_eval import BssEval
from bssworkbench.mixing.system import MixingSystem
from tests.algorithms.trials import start
from tests.benchmarks.mixtures import (
    HALVES,
    SAMPLE_RATE,
    SENSOR_NOISE_DB,
    Mixture,
    Recipe,
    mixture,
    responses,
    speech,
)

SECONDS = 30
STILL = (
    Recipe("surrey", 2, "vv", SECONDS),
    Recipe("surrey", 2, "vv", SECONDS),
    Recipe("office", 2, "vv", SECONDS, 0.06),
    Recipe("office", 2, "vv", SECONDS, 0.30),
    Recipe("office", 3, "vv", SECONDS, 0.09),
    Recipe("office", 4, "vv", SECONDS, 0.06),
    Recipe("office", 3, "vvv", SECONDS, 0.09),
    Recipe("office", 4, "vvv", SECONDS, 0.12),
    Recipe("office", 4, "vvvv", SECONDS, 0.15),
)
MOVE = 14  # seconds
SEATS = [recipe for recipe in STILL if len(recipe.sources) < 4]  # half of the office has only four seats
TURNS = (STILL[0], STILL[5], STILL[6], STILL[8])
TURN_SECONDS = 600


def heard(name, case, **parameters):
    """The outputs as they are played, moved back by the stated latency."""
    algorithm = start(name, case.x, case.images.shape[1], case.sample_rate, **parameters)
    return algorithm.process(np.pad(case.x, ((0, algorithm.latency), (0, 0))))[algorithm.latency :]


def gains(case, outputs, first, last):
    """For each of `outputs`, the mean SDR over microphone 1's between two times, and each talker's output."""
    span = slice(first * case.sample_rate, last * case.sample_rate)
    evaluator = BssEval(case.images[span])
    before = evaluator.pairs(case.x[span, :1])[0][:, 0]
    scores = [evaluator.evaluate(y[span]) for y in outputs]
    return [np.mean(each.sdr - before) for each in scores], [tuple(each.estimate) for each in scores]


def row(name, values):
    print(f"{name:32}" + "".join(f"{value:8.1f}" for value in values), flush=True)
    return values


def still(data, half):
    print("SDR gain in dB: live at 128 and 32 ms, online-iva at 128 and 32 ms; 5 to 15 s, then 5 to 30 s")
    rows = []
    for number, recipe in enumerate(STILL):
        case = mixture(data, half, recipe, seed=100 + number)
        outputs = [heard("live", case, latency=latency) for latency in (128, 32)]
        outputs += [heard("online-iva", case, fft_size=size) for size in (2048, 512)]
        rows.append(row(case.name, [g for last in (15, SECONDS) for g in gains(case, outputs, 5, last)[0]]))
    row("mean", np.mean(rows, axis=0))


def room(data, half, recipe, seed, n_seats):
    """A generator, the half's voices in a random order, and the responses from some seats at equal gain."""
    side = HALVES.index(half)
    rng = np.random.default_rng([side, seed])
    voices = list(rng.permutation(sorted((data / "speech").glob("*.flac"))[side::2]))
    seats = Recipe(recipe.room, recipe.microphones, "v" * n_seats, 0, recipe.spacing)
    h = responses(data, side, seats, rng).astype(float)
    return rng, voices, h / np.linalg.norm(h[0], axis=1)[:, None]


def recorded(name, h, sources, rng):
    channel = MixingSystem(FirMatrix(h))
    x = channel.apply(sources)
    x += 10 ** (SENSOR_NOISE_DB / 20) * x.std() * rng.normal(size=x.shape)
    return Mixture(name, 0.05 * x, 0.05 * channel.images(sources, 0))


def seat_change(data, half, recipe, seed):
    """Talker 1 goes to a spare seat at MOVE."""
    n = len(recipe.sources)
    rng, voices, h = room(data, half, recipe, seed, n + 1)
    sources = np.column_stack([speech(voices, (MOVE + 8) * SAMPLE_RATE) for _ in range(n)])
    moved = np.arange(len(sources)) >= MOVE * SAMPLE_RATE
    by_seat = np.column_stack([sources[:, 0] * ~moved, sources[:, 1:], sources[:, 0] * moved])
    case = recorded(recipe.name, h, by_seat, rng)
    case.images[:, 0] += case.images[:, n]
    return Mixture(case.name, case.x, case.images[:, :n])


def seats(data, half):
    print("SDR gain in dB: the 4 s before a change of seat, 0 to 4 s after, 4 to 8 s after; outputs kept")
    rows = []
    for number, recipe in enumerate(SEATS):
        case = seat_change(data, half, recipe, 200 + number)
        outputs = [heard("live", case)]
        spans = [gains(case, outputs, first, first + 4) for first in (MOVE - 4, MOVE, MOVE + 4)]
        rows.append(row(case.name, [*(span[0][0] for span in spans), spans[0][1] == spans[2][1]]))
    row("mean", np.mean(rows, axis=0))


def conversation(data, half, recipe, seed, seconds=TURN_SECONDS):
    """Turns of 2 to 40 s, with overlaps, gaps and the odd long silence, as (talker, samples)."""
    n = len(recipe.sources)
    rng, voices, h = room(data, half, recipe, seed, n)
    passages = [speech(voices, 14 * SAMPLE_RATE) for _ in range(n)]
    sources, turns, talker, now = np.zeros((seconds * SAMPLE_RATE, n)), [], 0, 0
    while (end := now + int(2 * 20 ** (rng.random() ** 2) * SAMPLE_RATE)) < len(sources):
        first = rng.integers(len(passages[talker]))
        sources[now:end, talker] = passages[talker].take(range(first, first + end - now), mode="wrap")
        turns.append((talker, slice(now, end)))
        talker = (talker + rng.integers(1, n)) % n
        now = end + int((20 if rng.random() < 0.05 else rng.uniform(-0.5, 1)) * SAMPLE_RATE)
    return recorded(recipe.name, h, sources, rng), turns


def changes_of_output(outputs, turns):
    """How often a talker's loudest output differs from that of their turn before, and how many are used."""
    last, changes = {}, 0
    for talker, span in turns:
        output = np.sum(outputs[span] ** 2, axis=0).argmax()
        changes += last.get(talker, output) != output
        last[talker] = output
    return changes, len(set(last.values()))


def turn_taking(data, half):
    print("Ten minutes: turns, changes of output, outputs in use, changes without each talker's first turn,")
    print("SDR gain in dB over the last two minutes")
    for number, recipe in enumerate(TURNS):
        case, turns = conversation(data, half, recipe, 300 + number)
        outputs = heard("live", case)
        gain = gains(case, [outputs], TURN_SECONDS - 120, TURN_SECONDS)[0]
        later = [turn for k, turn in enumerate(turns) if turn[0] in dict(turns[:k])]
        changes = *changes_of_output(outputs, turns), changes_of_output(outputs, later)[0]
        row(case.name, [len(turns), *changes, *gain])


def speed(data, half):
    print("At 48 kHz in blocks of 10 ms: per cent of a core, the longest block in ms of processor time")
    for recipe in (STILL[0], STILL[-1]):
        x = resample_poly(mixture(data, half, recipe, seed=400).x, 3, 1)
        start("live", x, sample_rate=48_000).process(x[:240_000])  # compiles the kernels
        for latency in (128, 32, 16):
            algorithm, times = start("live", x, sample_rate=48_000, latency=latency), []
            for block in x.reshape(-1, 480, x.shape[1]):
                started = time.process_time()
                algorithm.process(block)
                times.append(time.process_time() - started)
            busiest = np.convolve(times, np.ones(500), "valid").max() / 5  # over any 5 s
            row(f"{x.shape[1]} channels, {latency} ms", [100 * busiest, 1000 * max(times)])


def main():
    parts = {"still": still, "seats": seats, "turns": turn_taking, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds speech/ and rooms/")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.data, arguments.half)


if __name__ == "__main__":
    main()
