"""The list of stages, and the one way through it for files, arrays and saved demixers."""

from dataclasses import replace
from typing import Self

from pydantic import Field

from bssworkbench.base.settings import Settings
from bssworkbench.preprocessing.channels import ChannelCheck
from bssworkbench.preprocessing.clipping import Declipping
from bssworkbench.preprocessing.clocks import ClockAlignment
from bssworkbench.preprocessing.derived import DerivedChannels
from bssworkbench.preprocessing.dropouts import DropoutFilling
from bssworkbench.preprocessing.filters import DcRemoval
from bssworkbench.preprocessing.stage import LoadedRecording

# Experiments and demixers of format 1 were made with these settings. A stage added since is off here.
FORMAT_1 = {
    "channels": {"enabled": True, "cut_to_shortest": True},
    "derived": {"enabled": False},
    "clipping": {"enabled": False},
    "dc": {"enabled": True},
    "clocks": {"enabled": False},
    "dropouts": {"enabled": False},
}


class Preprocessing(Settings):
    """The stages, in the order in which they run. A field's name is the stage's key in files and `--set`."""

    channels: ChannelCheck = Field(default_factory=ChannelCheck)
    derived: DerivedChannels = Field(default_factory=DerivedChannels)
    clipping: Declipping = Field(default_factory=Declipping)
    dc: DcRemoval = Field(default_factory=DcRemoval)
    clocks: ClockAlignment = Field(default_factory=ClockAlignment)
    dropouts: DropoutFilling = Field(default_factory=DropoutFilling)

    def run(self, recording: LoadedRecording) -> LoadedRecording:
        """The recording's region, ready to separate. The memory of `recording.x` is reused."""
        for _, stage in self:
            if not stage.needs_whole:
                recording = recording.cut_to_region()
            findings = stage.examine(recording)
            recording = stage.correct(replace(recording, findings=(*recording.findings, findings)), findings)
        return recording

    def for_demixer(self, recording: LoadedRecording) -> Self:
        """What to save with a demixer that was learnt from `recording`, which these stages prepared."""
        return self.changed(**{key: stage.for_demixer(recording) for key, stage in self})
