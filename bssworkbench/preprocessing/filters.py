"""Stages that filter every channel alike."""

from dataclasses import dataclass

from bssworkbench.base.settings import setting
from bssworkbench.io.audio import in_blocks
from bssworkbench.io.decoding import BLOCK
from bssworkbench.preprocessing.channels import ChannelFindings
from bssworkbench.preprocessing.stage import LoadedRecording, Stage, channel_list


@dataclass(frozen=True)
class DcFindings:
    offsets: tuple[float, ...]  # the mean of each channel in use, where full scale is 1
    notable: tuple[int, ...]  # the channels whose mean is over a tenth of their RMS


class DcRemoval(Stage[DcFindings]):
    needs_whole = True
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
        if findings.notable:
            return recording.noting(f"A DC offset was removed from {channel_list(findings.notable)}.")
        return recording
