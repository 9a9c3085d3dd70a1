"""The time-domain convolutive algorithms against real time, at their papers' sizes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyroomacoustics as pra

from bssworkbench.api import load_experiment
from bssworkbench.io.audio import resample
from bssworkbench.metrics.bss_eval import BssEval
from bssworkbench.metrics.separation import sir
from tests.algorithms.trials import RATE, finish, own_mixing, read_sources, separate, sir_gain, start
from tests.benchmarks.harness import Row, timed
from tests.benchmarks.mixtures import RECIPES, mixture

REPORT_SIZES = {
    "adaptive-delay": ("adaptive-delay", {}),
    "feedback, 100 taps": ("feedback", {}),
    "feedforward, 128 taps, block": ("feedforward", {"lp_order": 0}),
    "feedforward, 128 taps, block, LP residual": ("feedforward", {"lp_order": 4}),
    "feedforward, 128 taps, per sample": ("feedforward", {"form": "per-sample", "lp_order": 0}),
    "feedforward, 128 taps, per sample, LP residual": ("feedforward", {"form": "per-sample", "lp_order": 4}),
}


def rows(data: Path) -> Iterator[Row]:
    paths = sorted((data / "speech").glob("*.flac"))
    yield from _report_rows(read_sources(paths[::12][:2], 9 * RATE))
    yield from _mdp_rows(read_sources(paths[::3][:8], 30 * RATE))
    yield from room_rows(data)


def _report_rows(sources):
    """Signal in to signal out, set-up included, for the default number of passes."""
    judge = BssEval(sources)
    for work, (name, parameters) in REPORT_SIZES.items():
        x = own_mixing(name).build(2, RATE, 0).apply(sources)

        def run(name=name, x=x, parameters=parameters):
            algorithm = finish(start(name, x, **parameters))
            return algorithm.parameters.passes, algorithm.result().apply(x)

        seconds, (passes, y) = timed(run)
        quality = f"SIR gain {sir_gain(judge, x, y):.1f} dB after {passes:g} passes"
        yield Row(f"{work}, 2×2, a pass", seconds / passes, len(x) / RATE, "real time", 500, quality)


def _mdp_rows(sources):
    office = load_experiment("matsuoka/eight-voices")
    rate = office.sample_rate
    sources = resample(sources, RATE, rate)
    channel = office.mixing.build(8, rate, 0)
    x = channel.apply(sources)
    for form, passes, target in (("per-sample", 1, 10), ("block", 10, 300)):
        finish(start("mdp", x[:rate], sample_rate=rate, form=form, passes=1))

        def run(form=form, passes=passes):
            return finish(start("mdp", x, sample_rate=rate, form=form, passes=passes)).result()

        seconds, demixer = timed(run, repeats=2, warm=False)
        quality = f"SIR {_mean_sir(demixer.filters() @ channel.filters, sources):.1f} dB after {passes}"
        yield Row(
            f"mdp, 8×8, 801 taps, {form}, a pass",
            seconds / passes,
            len(x) / rate,
            "real time",
            target,
            quality,
        )


def room_rows(data):
    """Two voices at two microphones, in the held-out rooms."""
    recipes = [
        (recipe, seed)
        for seed, recipe in enumerate(RECIPES)
        if (recipe.microphones, recipe.sources) == (2, "vv")
    ]
    cases = [mixture(data, "held-out", *choice) for choice in recipes]
    duration = np.mean([len(case.x) / RATE for case in cases])

    def measure(run, repeats, first=0.0):
        """The mean seconds, and the mean SIR gain from the fraction `first` of each mixture on."""
        seconds, gains = [], []
        for case in cases:
            took, y = timed(partial(run, case.x), repeats, warm=repeats > 1)
            part = slice(round(first * len(y)), len(y))
            scorer = BssEval(case.images[part])
            gains.append(scorer.evaluate(y[part]).sir.mean() - scorer.pairs(case.x[part, :1])[0].mean())
            seconds.append(took)
        return np.mean(seconds), np.mean(gains)

    def heard(x, **parameters):
        algorithm = start("trinicon", x, **parameters)
        return algorithm.process(x)[algorithm.latency :]

    theirs, peer_gain = measure(lambda x: pra.bss.trinicon(x.T).T[512:], 1, 0.5)  # its lag 0 is tap 512
    peer_defaults = {"blocks": 8, "offline_iterations": 10, "step_size": 0.003}
    for work, parameters in (("our defaults", {}), ("the peer's defaults", peer_defaults)):
        seconds, gain = measure(partial(heard, **parameters), 3, 0.5)
        quality = f"SIR gain {gain:.1f} dB as heard in the second half; peer {peer_gain:.1f}"
        yield Row(f"trinicon, a pass, {work}", seconds, theirs, "pyroomacoustics", 20, quality)
    for name in ("parra-spence", "duet"):
        seconds, gain = measure(partial(separate, name), 3)
        yield Row(f"{name}, 2×2", seconds, duration, "real time", quality=f"SIR gain {gain:.1f} dB")


def _mean_sir(overall, sources):
    n_fft = 2**14
    frames = sources[: len(sources) // n_fft * n_fft].reshape(-1, n_fft, sources.shape[1])
    spectra = np.sum(np.abs(np.fft.rfft(frames, axis=1)) ** 2, axis=0)
    return sir(np.einsum("fij,fj->ij", np.abs(overall.response(n_fft)) ** 2, spectra)[None]).mean()
