"""The list of stages, and the one way through it for files, arrays and saved demixers."""

from dataclasses import replace
from typing import Self

from pydantic import Field

from bssworkbench.base.settings import Settings
from bssworkbench.preprocessing.channels import ChannelCheck
from bssworkbench.preprocessing.filters import DcRemoval
from bssworkbench.preprocessing.stage import LoadedRecording

# Experiments and demixers of format 1 were made with these settings. A stage added since is off here.
FORMAT_1 = {"channels": {"enabled": True}, "dc": {"enabled": True}}


class Preprocessing(Settings):
    """The stages, in the order in which they run. A field's name is the stage's key in files and `--set`."""

    channels: ChannelCheck = Field(default_factory=ChannelCheck)
    dc: DcRemoval = Field(default_factory=DcRemoval)

    def run(self, recording: LoadedRecording) -> LoadedRecording:
        """The recording's region, ready to separate. The memory of `recording.x` is reused."""
        for _, stage in self:
            findings = stage.examine(recording)
            recording = stage.correct(replace(recording, findings=(*recording.findings, findings)), findings)
        return recording.cut_to(recording.region, recording.used)

    def for_demixer(self, recording: LoadedRecording) -> Self:
        """What to save with a demixer that was learnt from `recording`, which these stages prepared."""
        stages = zip(self, recording.findings, strict=True)
        return self.changed(**{key: stage.for_demixer(findings) for (key, stage), findings in stages})
