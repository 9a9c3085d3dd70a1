"""What users wait for on the command line and in Python."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import soundfile

import bssworkbench
from bssworkbench.algorithms.base import OnlineAlgorithm
from bssworkbench.evaluation.measures import curve_values
from bssworkbench.experiment.run.group import finish
from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run_config import RunConfig
from bssworkbench.experiment.scene import build_scene
from tests.benchmarks.harness import Row, timed
from tests.benchmarks.scenes import experiment, write_meeting

WATCHED = [
    ("natural-gradient", 4, "matrix", 9),
    ("natural-gradient", 4, "matrix", 120),
    ("fastica", 4, "matrix", 120),
    ("feedback", 2, "fir", 9),
    ("feedforward", 2, "fir", 9),
    ("mdp", 4, "room", 15),
    ("online-iva", 2, "room", 30),
    ("auxiva", 2, "room", 15),
    ("auxiva", 4, "room", 30),
    ("ilrma", 4, "room", 15),
    ("auto", 2, "room", 15),
]
# Linux counts a parent's memory towards its child's peak, so a small process stands between.
_PEAK = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, capture_output=True); "
_PEAK += "u = r.getrusage(r.RUSAGE_CHILDREN); print(u.ru_maxrss, u.ru_utime + u.ru_stime)"


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "bssworkbench", *arguments], check=True, capture_output=True)


def bare(spec):
    """The algorithm alone, signal in to signal out."""
    problem = build_scene(spec).problem
    algorithm = spec.algorithm.method.start(spec.algorithm.parameters, problem)
    if isinstance(algorithm, OnlineAlgorithm):
        for _ in range(round(algorithm.parameters.passes)):
            algorithm.process(problem.x)
    else:
        for _ in range(algorithm.n_steps):
            if algorithm.converged:
                break
            algorithm.step()
    return algorithm.result().apply(problem.x)


def watched(spec):
    """The same through the run loop, with its history and the SIR at every point of it."""
    state = finish(Run(RunConfig(spec), watched=True))
    curve_values(state, "sir")
    return state.outputs


def rows(data):
    for arguments in (["--help"], ["list", "algorithms"], ["list", "presets"]):
        yield Row(" ".join(arguments), timed(partial(command, *arguments))[0], target=0.4)
    yield Row("run der-2001/fig-14", timed(partial(command, "run", "der-2001/fig-14"))[0])
    yield Row("reproduce", timed(partial(command, "reproduce"), repeats=1)[0], target=120)
    for name, n, kind, seconds in WATCHED:
        spec = experiment(data, name, n, kind, seconds)
        alone, followed = (timed(partial(way, spec), repeats=5)[0] for way in (bare, watched))
        work = f"{name} with history and metrics, {n} voices, {seconds} s"
        yield Row(work, followed, alone, "the bare run", 0.8, f"{followed / alone - 1:+.0%}")
    with tempfile.TemporaryDirectory() as folder:
        yield from recordings(data, Path(folder))


def recordings(data, folder):
    for n, seconds in ((2, 10), (4, 10), (4, 30)):
        x, rate = soundfile.read(write_meeting(data, folder / "short.wav", n, seconds, 16_000))
        took, _ = timed(partial(bssworkbench.separate, x, rate), repeats=1)
        yield Row(f"auto in Python, {n} channels, {seconds} s", took, seconds, "real time", 4)
        took, _ = timed(
            partial(command, "separate", folder / "short.wav", "-o", folder, "--overwrite"), 1, False
        )
        yield Row(f"separate command, {n} channels, {seconds} s", took, seconds, "real time")
    if os.name == "posix":
        for minutes in (10, 60):
            yield from long_recording(data, folder, minutes)


def measured(*arguments):
    """A Python process's wall-clock seconds, its CPU seconds, and its peak resident memory in GB."""
    started = time.perf_counter()
    line = [sys.executable, "-c", _PEAK, sys.executable, *arguments]
    peak, cpu = map(float, subprocess.run(line, check=True, capture_output=True).stdout.split())
    return time.perf_counter() - started, cpu, peak / (2**30 if sys.platform == "darwin" else 2**20)


def long_recording(data, folder, minutes):
    """A meeting of 150 s, repeated: 4 channels at 48 kHz. An hour needs 15 GB of disk."""
    x, rate = soundfile.read(write_meeting(data, folder / "short.wav", 4, 150, 48_000), dtype="float32")
    path, first, out = folder / "long.wav", folder / "first", folder / "out"
    with soundfile.SoundFile(path, "w", rate, 4, "PCM_16", format="RF64") as file:
        for _ in range(minutes * 60 // 150):
            file.write(x)
    apply = ["apply", first / "demixer.npz", path, "-o", out]
    references = ["--references", first / "source-1.wav", first / "source-2.wav"]
    jobs = {
        "separate": ["separate", path, "-o", first],
        "apply": apply,
        "apply to the last 10 s": [*apply, "--start", str(minutes * 60 - 10)],
        "pca with scoring and --without": [
            "separate",
            path,
            "-o",
            out,
            "--algorithm",
            "pca",
            "--without",
            *references,
        ],
    }
    for job, arguments in jobs.items():
        took, cpu, peak = measured("-m", "bssworkbench", *arguments)
        work = f"{job}, {minutes} minutes of 4 channels at 48 kHz"
        if "--start" in arguments:
            yield Row(work, took, target=3)
        else:
            yield Row(work, took, minutes * 60, "real time", 20, f"{cpu:.0f} s of CPU")
        yield Row(f"{work}: peak GB", peak, target=1)
        shutil.rmtree(out, ignore_errors=True)
    shutil.rmtree(first)
