"""Stages that filter every channel alike."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from bssworkbench.base import storage
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import setting
from bssworkbench.io.audio import in_blocks
from bssworkbench.io.decoding import BLOCK
from bssworkbench.preprocessing.channels import ChannelFindings
from bssworkbench.preprocessing.stage import LoadedRecording, Stage, channel_list

_ORDER = 4  # of the Butterworth filters, each way
_NOTCH_WIDTH = 1 / 30  # of the fundamental, between the −3 dB points of one pass
_MOST_HARMONICS = 8


@dataclass(frozen=True)
class DcFindings:
    offsets: tuple[float, ...]  # the mean of each channel in use, where full scale is 1
    notable: tuple[int, ...]  # the channels whose mean is over a tenth of their RMS


class DcRemoval(Stage[DcFindings]):
    needs_whole = takes_data = True
    enabled: bool = setting(True, "Subtract each channel's mean.", label="Remove DC offsets")

    def examine(self, recording: LoadedRecording) -> DcFindings:
        reports = {k: recording.found(ChannelFindings).reports[k - 1] for k in recording.used}
        notable = tuple(k for k, report in reports.items() if abs(report.offset) > 0.1 * report.level)
        return DcFindings(tuple(report.offset for report in reports.values()), notable)

    def correct(self, recording: LoadedRecording, findings: DcFindings) -> LoadedRecording:
        if not self.enabled:
            return recording
        lengths = [len(recording.channels[number - 1].rows) for number in recording.used]
        for n, block in enumerate(in_blocks(recording.x)):
            for column, length, offset in zip(block.T, lengths, findings.offsets, strict=True):
                column[: max(length - n * BLOCK, 0)] -= offset
        if not recording.is_sound:
            return replace(recording, offsets=np.array(findings.offsets))
        if findings.notable:
            return recording.noting(f"A DC offset was removed from {channel_list(findings.notable)}.")
        return recording


def _frequency(label: str, help: str) -> Any:
    return setting(0.0, f"{help} 0 is off.", low=0, unit="Hz", label=label)


class Filters(Stage[None]):
    """Each filter runs forwards and then backwards, so that it delays nothing."""

    needs_whole = takes_data = True
    enabled: bool = setting(True, "Apply those of the filters below that are not 0.", label="Filter")
    highpass: float = _frequency("High-pass", "Remove drift below this frequency, such as 1 Hz for EEG.")
    lowpass: float = _frequency("Low-pass", "Remove noise above this frequency.")
    notch: float = _frequency("Notch", "Remove mains hum at this frequency, 50 or 60 Hz, and its harmonics.")

    @model_validator(mode="after")
    def _check_band(self) -> Self:
        if 0 < self.lowpass <= self.highpass:
            raise InputError(
                f"the low-pass ({self.lowpass:g} Hz) must be above the high-pass ({self.highpass:g} Hz)"
            )
        return self

    @property
    def descriptions(self) -> dict[str, str]:
        """The filters that are on, by key."""
        on = [each for each in self.declarations() if each.unit and self.enabled and getattr(self, each.name)]
        return {each.name: f"{each.label.lower()} at {getattr(self, each.name):g} Hz" for each in on}

    def examine(self, recording: LoadedRecording) -> None:
        rate = recording.exact_rate
        for key, words in self.descriptions.items():
            if not 1e-7 * rate <= getattr(self, key) < rate / 2:
                raise InputError(
                    f"preprocessing.filters: a {words} is out of range; at this sample rate it must be from "
                    f"{1e-7 * rate:.2g} Hz to below {rate / 2:g} Hz"
                )

    def correct(self, recording: LoadedRecording, findings: None) -> LoadedRecording:
        if not self.descriptions:
            return recording
        rate = recording.exact_rate
        sections = self._sections(rate)
        slowest = min(filter(None, [self.highpass, self.lowpass, _NOTCH_WIDTH * self.notch]))
        for column, number in zip(recording.x.T, recording.used, strict=True):
            check_cancelled()
            own = column[: len(recording.channels[number - 1].rows)]
            padding = min(round(2 * rate / slowest), len(own) - 1)  # for the filters to settle in
            _filter_both_ways(sections, own, padding)
        recording = replace(recording, offsets=0.0) if self.highpass else recording
        return recording.noting(f"Filtered: {', '.join(self.descriptions.values())}.")

    def _sections(self, rate: float) -> np.ndarray:
        """All of the filters, as second-order sections."""
        from scipy.signal import butter, iirnotch

        edges = {"highpass": self.highpass, "lowpass": self.lowpass}
        sections = [butter(_ORDER, edge, kind, output="sos", fs=rate) for kind, edge in edges.items() if edge]
        harmonics = [k for k in range(1, _MOST_HARMONICS + 1) if 0 < k * self.notch < rate / 2]
        sections += [np.concatenate(iirnotch(k * self.notch, k / _NOTCH_WIDTH, rate)) for k in harmonics]
        return np.vstack(sections)


def _filter_both_ways(sections: np.ndarray, signal: np.ndarray, padding: int) -> None:
    """scipy's `sosfiltfilt` with even padding, but in place and a block at a time."""
    from scipy.signal import sosfilt, sosfilt_zi

    padded = storage.zeros((len(signal) + 2 * padding,), float)
    inside = padded[padding:][: len(signal)]
    inside[:] = signal
    padded[:padding], padded[len(padded) - padding :] = signal[padding:0:-1], signal[::-1][1 : padding + 1]
    for direction in (padded, padded[::-1]):
        state = sosfilt_zi(sections) * direction[0]
        for block in in_blocks(direction):
            block[:], state = sosfilt(sections, block, zi=state)
    signal[:] = inside
