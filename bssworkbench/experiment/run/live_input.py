"""A live input: whether its channels can be separated at all, and the scene that a run on it starts from."""

import time
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from bssworkbench.algorithms.base import Problem
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError, WorkbenchError
from bssworkbench.dsp.stft import Stft, fft_size_near
from bssworkbench.experiment.scene import Scene
from bssworkbench.playback.microphone import Microphone
from bssworkbench.preprocessing.channels import inspect_channels

CALIBRATION_SECONDS = 2
KEPT_SECONDS = 4 * CALIBRATION_SECONDS  # the length of the ring
CHECKED_SECONDS = 4  # that `check_input` is given, if there are so many
_WINDOW = 0.064  # seconds
_BAND = (200, 4_000)  # Hz
_ALIKE = 1e-3  # the share of a channel's power that another leaves unexplained, if they are one signal
_FAINT = 1e-3  # a peak below −60 dB of full scale is not a voice
_CLIPPED = 1e-3  # the share of samples at full scale that is more than a knock
_ONE_SIGNAL = (
    "Many laptops and headsets give one processed signal twice. Turn off the input's enhancements, such as "
    "noise suppression, in the system's sound settings, or use a stereo USB microphone or an audio interface."
)


@dataclass(frozen=True)
class InputCheck:
    outcome: Literal["good", "doubtful", "unusable"]
    finding: str
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.finding} {self.advice}".strip()


def check_input(x: np.ndarray, sample_rate: int) -> InputCheck:
    """Whether a few seconds of (samples, channels) come from microphones that really differ."""
    n = x.shape[1]
    reports = inspect_channels(x, sample_rate, [""] * n, [False] * n)
    if all(report.dead for report in reports):
        advice = "Check that it is not muted, and that the system lets this program use the microphone."
        return InputCheck("unusable", "The input is silent.", advice)
    for number, report in enumerate(reports, 1):
        if report.dead:
            advice = "Plug a microphone into it and turn up its gain, or use fewer channels."
            return InputCheck("unusable", f"Channel {number} is dead.", advice)
        if report.copy_of:
            finding = f"Channel {number} is a duplicate of channel {report.copy_of}."
            return InputCheck("unusable", finding, "Use fewer channels." if number > 2 else _ONE_SIGNAL)
    if max(report.peak for report in reports) < _FAINT:
        return InputCheck("doubtful", "The input is very quiet.", "Say something, or turn up the gain.")
    if (clipped := np.mean(np.abs(x) > 0.99, axis=0)).max() > _CLIPPED:
        finding = f"Channel {clipped.argmax() + 1} is clipping."
        return InputCheck("doubtful", finding, "Turn down the gain, or stand further back.")
    for (i, j), share in _unexplained(x, sample_rate).items():
        if share < _ALIKE:
            finding = f"Channels {i + 1} and {j + 1} are nearly one signal."
            return InputCheck("doubtful", finding, f"Let both talkers speak. If this stays: {_ONE_SIGNAL}")
    return InputCheck("good", "The channels differ." if n > 1 else "The level is good.")


def _unexplained(x: np.ndarray, sample_rate: int) -> dict[tuple[int, int], float]:
    """For each pair of channels, 1 − coherence in the band of speech: what a filter of one cannot give.

    It is the upper quartile over the bins, since close microphones are alike at low frequencies.
    """
    size = fft_size_near(_WINDOW * sample_rate)
    low, high = (np.minimum(_BAND, (0.05 * sample_rate, 0.45 * sample_rate)) * size / sample_rate).astype(int)
    frames = np.lib.stride_tricks.sliding_window_view(x, size, axis=0)[::size]
    spectra = Stft(size, size // 2).transform(frames)[..., low:high].T.astype(complex)
    cross = np.abs(spectra @ spectra.conj().mT)  # (bins, channels, channels)
    return {
        (i, j): float(np.quantile(1 - cross[:, i, j] ** 2 / (cross[:, i, i] * cross[:, j, j] + 1e-300), 0.75))
        for i, j in combinations(range(x.shape[1]), 2)
    }


def listen_for_scene(microphone: Microphone, n_sources: int) -> Scene:
    """Record CALIBRATION_SECONDS for algorithms to calibrate on, and repeat it to fill their ring buffer."""
    blocks: list[np.ndarray] = []
    sample_rate = microphone.sample_rate
    wanted = CALIBRATION_SECONDS * sample_rate
    while sum(map(len, blocks)) < wanted:
        check_cancelled()
        if microphone.failure:
            raise WorkbenchError(microphone.failure)
        time.sleep(0.02)
        blocks.append(microphone.read())
    x = np.concatenate(blocks)[:wanted]
    if (check := check_input(x, sample_rate)).outcome == "unusable":
        raise InputError(str(check))
    ring = np.tile(x.astype(float), (KEPT_SECONDS // CALIBRATION_SECONDS, 1))
    return Scene(Problem(ring, sample_rate, n_sources), live=True)
