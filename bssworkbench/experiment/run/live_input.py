"""A scene that microphones fill as the run goes."""

import time
from dataclasses import replace

import numpy as np

from bssworkbench.algorithms.base import Problem
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError, WorkbenchError
from bssworkbench.experiment.scene import Scene
from bssworkbench.playback.microphone import Microphone
from bssworkbench.preprocessing.channels import inspect_channels

CALIBRATION_SECONDS = 2
_RING_LENGTHS = 4


def last_heard(scene: Scene, position: int) -> Scene:
    """A copy of what the ring holds once `position` samples have arrived, oldest first."""
    x = scene.x[np.arange(max(0, position - len(scene.x)), position) % len(scene.x)]
    return replace(scene, problem=replace(scene.problem, x=x))


def listen_for_scene(microphone: Microphone) -> Scene:
    """Listen for a moment, so that algorithms can calibrate, and make of it the ring that they will read."""
    blocks: list[np.ndarray] = []
    sample_rate, n_sources = microphone.sample_rate, microphone.channels
    wanted = CALIBRATION_SECONDS * sample_rate
    while sum(map(len, blocks)) < wanted:
        check_cancelled()
        if microphone.failure:
            raise WorkbenchError(microphone.failure)
        time.sleep(0.02)
        blocks.append(microphone.read())
    x = np.concatenate(blocks)[:wanted]
    reports = inspect_channels(x, sample_rate, [""] * n_sources, [False] * n_sources)
    for number, report in enumerate(reports, 1):
        if report.problem:
            raise InputError(
                f"channel {number} of the live input is {report.problem}; each needs its own microphone"
            )
    return Scene(Problem(np.tile(x.astype(float), (_RING_LENGTHS, 1)), sample_rate, n_sources), live=True)
