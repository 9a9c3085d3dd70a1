"""SDR against the dry voice, beside nara-wpe at its best: python -m tests.benchmarks.dereverberation DATA.

nara-wpe's setting is searched on the tuning half, separately for each number of microphones. The search
uses the band below 2 kHz, which holds most of a voice's power and takes a quarter of the time.
"""

import argparse
import hashlib
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from nara_wpe.wpe import wpe_v8
from scipy.signal import ShortTimeFFT, fftconvolve, get_window, resample_poly

import bssworkbench
from bssworkbench.base.saving import write_text
from bssworkbench.metrics.bss_eval import BssEval
from tests.benchmarks.mixtures import HALVES, SAMPLE_RATE, Recipe, responses, speech

SECONDS = 10
MICROPHONES = (2, 4, 8)
ROOMS = (("simulated", 0.3), ("simulated", 0.6), ("simulated", 0.9), ("office", 0.0))
NARA_DEFAULT = {"fft_size": 512, "delay": 3, "taps": 10, "context": 0, "window": "blackman", "iterations": 3}
NARA_START = NARA_DEFAULT | {"fft_size": 768, "delay": 2, "context": 1, "iterations": 5}
NARA_START_TAPS = {2: 56, 4: 20, 8: 10}
NARA_CHOICES = {
    "fft_size": (256, 512, 768, 1024, 1536, 2048),
    "delay": (1, 2, 3, 4, 5, 6),
    "taps": (3, 5, 7, 10, 14, 20, 28, 40, 56, 80),
    "context": (0, 1, 2),
    "window": ("blackman", "hann"),
}
NARA_ITERATIONS = (1, 2, 3, 5, 8, 12)  # searched last, since more of them cost time and gain little


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    x: np.ndarray  # (samples, microphones)
    dry: np.ndarray  # (samples, talkers)
    decimation: int = 1

    def low_band(self):
        signals = (resample_poly(each, 1, 4) for each in (self.x, self.dry))
        return Case(self.name, *signals, decimation=4)

    @cached_property
    def evaluator(self):
        return BssEval(self.dry, 512 // self.decimation)

    def sdr(self, outputs):
        """The mean over the talkers, each at the output that has them best."""
        return float(self.evaluator.pairs(outputs)[0].max(axis=1).mean())


def cases(data, half, microphones, talkers="v"):
    """Each room with white noise 25 to 40 dB down. The halves share no voice or position."""
    side = HALVES.index(half)
    rooms = ROOMS + (("surrey", 0.0),) * (microphones == 2)
    for number, (room, rt60) in enumerate(rooms):
        rng = np.random.default_rng([side, microphones, len(talkers), number])
        recipe = Recipe(room, microphones, talkers, SECONDS, 0.06 * (room != "surrey"), rt60)
        voices = list(rng.permutation(sorted((data / "speech").glob("*.flac"))[side::2]))
        dry = np.column_stack([speech(voices, SECONDS * SAMPLE_RATE) for _ in talkers])
        images = fftconvolve(responses(data, side, recipe, rng), dry.T[None], axes=2)[..., : len(dry)].T
        images *= 0.05 / images[..., :1].std(axis=0)
        x = images.sum(axis=1)
        x += 10 ** (-rng.uniform(25, 40) / 20) * x.std() * rng.normal(size=x.shape)
        yield Case(recipe.name, x, dry)


def nara(x, fft_size, delay, taps, context, window, iterations):
    transform = ShortTimeFFT(get_window(window, fft_size), fft_size // 4, fs=1)
    spectra = wpe_v8(transform.stft(x.T).swapaxes(0, 1), taps, delay, iterations, context)
    return transform.istft(spectra.swapaxes(0, 1), k1=len(x)).T


def nara_sdr(case, setting, cache):
    digest = hashlib.sha256(case.x[::997].round(6).tobytes()).hexdigest()[:12]
    kept = cache and cache / f"{case.name} {digest} {' '.join(map(str, setting.values()))}.txt"
    if kept and kept.exists():
        return float(kept.read_text())
    measured = case.sdr(nara(case.x, **setting | {"fft_size": setting["fft_size"] // case.decimation})[:, :1])
    if kept:
        write_text(kept, str(measured))
    return measured


def best_nara(tuning, cache):
    """Climb from a good guess, one parameter at a time, until no neighbouring value gains 0.05 dB."""
    tuning, scores = [case.low_band() for case in tuning], {}

    def score(setting):
        if (key := tuple(setting.values())) not in scores:
            scores[key] = np.mean([nara_sdr(case, setting, cache) for case in tuning])
        return scores[key]

    def climb(best, name, values):
        for step in (1, -1):
            while 0 <= (k := values.index(best[name]) + step) < len(values):
                if score(best | {name: values[k]}) < score(best) + 0.05:
                    break
                best = best | {name: values[k]}
        return best

    best, before = NARA_START | {"taps": NARA_START_TAPS[tuning[0].x.shape[1]]}, None
    while best != before:
        before = best
        for name, values in NARA_CHOICES.items():
            best = climb(best, name, values)
    return climb(best, "iterations", NARA_ITERATIONS)


def ours(case, algorithm, dereverberate=False, n_sources=None):
    return bssworkbench.separate(
        case.x,
        SAMPLE_RATE,
        algorithm,
        n_sources,
        microphone="auto" if algorithm == "wpe" else 1,
        dereverberate=dereverberate,
    ).sources


def table(title, names, figures, some_cases):
    """Print each case's `figures`, and their means."""
    print(f"\n{title}\n{'':36}", *(f"{name:>16}" for name in names))
    rows = []
    for case in some_cases:
        rows.append(figures(case))
        print(f"{case.name:36}", *(f"{value:16.1f}" for value in rows[-1]), flush=True)
    print(f"{'mean':36}", *(f"{value:16.2f}" for value in np.mean(rows, axis=0)))


def one_talker(data, half, microphones, cache):
    best = best_nara(cases(data, "tuning", microphones), cache)

    def figures(case):
        theirs = [nara_sdr(case, setting, cache) for setting in (NARA_DEFAULT, best)]
        own = [case.sdr(y[:, :1]) for y in (ours(case, "wpe"), ours(case, "auto", dereverberate=True))]
        return [case.sdr(case.x[:, :1]), *theirs, *own]

    names = ("input", "nara default", "nara best", "wpe", "auto after wpe")
    table(f"One talker; nara-wpe's best is {best}", names, figures, cases(data, half, microphones))


def two_talkers(data, half, microphones):
    def figures(case):
        found = [case.evaluator.evaluate(ours(case, "auto", on, 2)) for on in (False, True)]
        return [
            case.sdr(case.x[:, :1]),
            *(each.sdr.mean() for each in found),
            *(each.sir.mean() for each in found),
        ]

    names = ("input SDR", "auto SDR", "after wpe SDR", "auto SIR", "after wpe SIR")
    table("Two talkers", names, figures, cases(data, half, microphones, "vv"))


def speed(data):
    """CPU time, signal in to signal out, at nara-wpe's default settings."""
    case = next(cases(data, "tuning", 4))
    same = {key: NARA_DEFAULT[key] for key in ("fft_size", "delay", "taps", "iterations")}
    contestants = (
        lambda: nara(case.x, **NARA_DEFAULT),
        lambda: bssworkbench.separate(case.x, SAMPLE_RATE, "wpe", **same).sources,
    )
    seconds = np.full(2, np.inf)
    for k in (0, 1) * 3:
        start = time.process_time()
        contestants[k]()
        seconds[k] = min(seconds[k], time.process_time() - start)
    print(f"\nCPU seconds on 4 microphones: nara-wpe {seconds[0]:.2f}, wpe {seconds[1]:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds speech/ and rooms/")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--cache", type=Path, help="a folder that keeps nara-wpe's results between runs")
    arguments = parser.parse_args()
    for microphones in MICROPHONES:
        one_talker(arguments.data, arguments.half, microphones, arguments.cache)
    for microphones in (2, 4):
        two_talkers(arguments.data, arguments.half, microphones)
    speed(arguments.data)


if __name__ == "__main__":
    main()
