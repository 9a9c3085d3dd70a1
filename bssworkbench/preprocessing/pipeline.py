"""The list of stages, and the one way through it for files, arrays and saved demixers."""

from dataclasses import replace
from typing import Any, Self

from pydantic import Field

from bssworkbench.base.settings import Settings
from bssworkbench.preprocessing.channels import ChannelCheck
from bssworkbench.preprocessing.clipping import Declipping
from bssworkbench.preprocessing.clocks import ClockAlignment
from bssworkbench.preprocessing.derived import DerivedChannels
from bssworkbench.preprocessing.dropouts import DropoutFilling
from bssworkbench.preprocessing.filters import DcRemoval, Filters
from bssworkbench.preprocessing.stage import LoadedRecording, Stage

# Experiments and demixers of format 1 were made with these settings. A stage added since is off here.
FORMAT_1 = {
    "channels": {"enabled": True, "cut_to_shortest": True},
    "derived": {"enabled": False},
    "clipping": {"enabled": False},
    "dc": {"enabled": True},
    "filters": {"enabled": True, "highpass": 0, "lowpass": 0, "notch": 0},
    "clocks": {"enabled": False},
    "dropouts": {"enabled": False},
}


class Preprocessing(Settings):
    """The stages, in the order in which they run. A field's name is the stage's key in files and `--set`."""

    channels: ChannelCheck = Field(default_factory=ChannelCheck)
    derived: DerivedChannels = Field(default_factory=DerivedChannels)
    clipping: Declipping = Field(default_factory=Declipping)
    dc: DcRemoval = Field(default_factory=DcRemoval)
    filters: Filters = Field(default_factory=Filters)
    clocks: ClockAlignment = Field(default_factory=ClockAlignment)
    dropouts: DropoutFilling = Field(default_factory=DropoutFilling)

    def stages(self, is_sound: bool) -> dict[str, Stage[Any]]:
        """Those that apply, by key. Clocks, clipping, dropouts and mix tracks belong to sound."""
        return {key: stage for key, stage in self if is_sound or stage.takes_data}

    def run(self, recording: LoadedRecording) -> LoadedRecording:
        """The recording's region, ready to separate. The memory of `recording.x` is reused."""
        for stage in self.stages(recording.is_sound).values():
            if not stage.needs_whole:
                recording = recording.cut_to_region()
            findings = stage.examine(recording)
            recording = stage.correct(replace(recording, findings=(*recording.findings, findings)), findings)
        return recording if recording.is_sound else recording.cut_to_region()

    def for_demixer(self, recording: LoadedRecording) -> Self:
        """What to save with a demixer that was learnt from `recording`, which these stages prepared."""
        stages = self.stages(recording.is_sound)
        return self.changed(**{key: stage.for_demixer(recording) for key, stage in stages.items()})
