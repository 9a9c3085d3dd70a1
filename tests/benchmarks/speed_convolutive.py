"""The time-domain convolutive algorithms against real time, at their papers' sizes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bssworkbench.api import load_experiment
from bssworkbench.io.audio import resample
from bssworkbench.metrics.bss_eval import BssEval
from bssworkbench.metrics.separation import sir
from tests.algorithms.trials import RATE, finish, own_mixing, read_sources, sir_gain, start
from tests.benchmarks.harness import Row, timed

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


def _mean_sir(overall, sources):
    n_fft = 2**14
    frames = sources[: len(sources) // n_fft * n_fft].reshape(-1, n_fft, sources.shape[1])
    spectra = np.sum(np.abs(np.fft.rfft(frames, axis=1)) ** 2, axis=0)
    return sir(np.einsum("fij,fj->ij", np.abs(overall.response(n_fft)) ** 2, spectra)[None]).mean()
