"""The experiment: all that a preset or a saved file holds, as one frozen value."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from bssworkbench.base import limits
from bssworkbench.base.errors import InputError, unknown
from bssworkbench.base.settings import Settings, setting
from bssworkbench.experiment.changes import assigned, spelt_out
from bssworkbench.experiment.choice import ChoiceField
from bssworkbench.experiment.parts import Claim, Display, Edit, Notes, Sweep, Variant
from bssworkbench.mixing.kinds import Mixing
from bssworkbench.mixing.sources import Source
from bssworkbench.preprocessing.pipeline import Preprocessing
from bssworkbench.preprocessing.recording import Recording

MAX_EDITS = 20_000
LIVE_KEYS = ("mixing", "noise", "noise_db", "algorithm", "frozen")
OF_SOURCES = ("sample_rate", "duration", "level", "noise", "noise_db")  # which a recording brings with it


class Experiment(Settings):
    """Its signal is `sources` through `mixing`, or a `recording`, or, with neither, given by the caller."""

    title: str = ""
    sample_rate: int = setting(
        16_000, "Samples per second.", low=limits.MIN_SAMPLE_RATE, high=limits.MAX_SAMPLE_RATE, unit="Hz",
        advanced=True,
    )  # fmt: skip
    duration: float = setting(
        10.0, "Length of the sources. Shorter ones are looped.", low=0.1, high=limits.MAX_SECONDS, unit="s"
    )
    level: float = setting(0.035, "RMS of each source; full scale is 1.", low=1e-6, high=1e6, advanced=True)
    seed: int = setting(0, "Draws the random matrices and noises.", low=0, high=2**31 - 1, advanced=True)
    shuffle: bool = setting(False, "Start each source at a point drawn from the seed.", advanced=True)
    noise: bool = setting(False, "Add white noise at each microphone.", label="Sensor noise", live=True)
    noise_db: float = setting(
        -40.0,
        "Noise power relative to the mixture.",
        low=-150,
        high=20,
        unit="dB",
        label="Noise level",
        live=True,
    )
    outputs: Literal["first-microphone", "raw"] = setting(
        "first-microphone",
        "Scale each output as the first microphone hears its source, or leave it as the algorithm made it.",
        advanced=True,
    )
    frozen: bool = False  # adaptation is stopped; live edits set this
    extra_passes: int = Field(default=0, ge=0, le=1_000_000)  # added by looping
    notes: Notes = Field(default_factory=Notes)
    sources: tuple[Source, ...] = Field(default=(), max_length=limits.MAX_SOURCES)
    mixing: Mixing | None = None
    recording: Recording | None = None
    preprocessing: Preprocessing = Field(default_factory=Preprocessing)
    algorithm: ChoiceField
    display: Display = Field(default_factory=Display)
    runs: tuple[Variant, ...] = ()
    sweep: Sweep = Field(default_factory=Sweep)
    edits: tuple[Edit, ...] = Field(default=(), max_length=MAX_EDITS)
    claims: tuple[Claim, ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.recording and (self.sources or self.mixing):
            raise InputError("give either a recording, or sources and their mixing, not both")
        for key in OF_SOURCES if self.recording else ():
            if getattr(self, key) != type(self).model_fields[key].default:
                raise InputError(f"{key}: is for sources that are mixed here; a recording is used as it is")
        if self.sources or self.mixing:
            if len(self.sources) < 2:
                raise InputError(f"sources: at least 2 are needed, not {len(self.sources)}")
            if self.mixing is None:
                raise InputError("mixing: is required with sources")
            self.mixing.check(len(self.sources))
            if self.preprocessing != Preprocessing():
                raise InputError("preprocessing: is for a recording; sources that are mixed here need none")
        n_runs = max(1, len(self.runs)) * max(1, len(self.sweep.values)) * self.sweep.seeds
        if n_runs > limits.MAX_RUNS:
            raise InputError(f"sweep: {n_runs} runs are more than the limit of {limits.MAX_RUNS}")
        labels = [variant.label for variant in self.runs]
        if len(set(labels)) < len(labels):
            raise InputError("runs: two have the same label")
        if any(a.at > b.at for a, b in zip(self.edits, self.edits[1:], strict=False)):
            raise InputError("edits: should be in order of 'at'")
        return self

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that it reads."""
        listed = (path for part in (self.mixing, self.recording) for path in getattr(part, "files", ()))
        references = self.recording.references if self.recording else ()
        return (*(source.path for source in self.sources if source.kind == "file"), *listed, *references)

    @classmethod
    def full_key(cls, key: str) -> str:
        """A key that is not the experiment's own is the algorithm's: step_size is algorithm.step_size."""
        return key if "." in key or key in cls.model_fields else f"algorithm.{key}"

    @classmethod
    def _parts_changed(cls, changes: Mapping[str, Any]) -> set[str]:
        return {cls.full_key(key).partition(".")[0] for key in changes}

    @classmethod
    def remixes(cls, changes: Mapping[str, Any]) -> bool:
        """Whether the changes alter the signal, and not only what is done with it."""
        return not cls._parts_changed(changes) <= {"algorithm", "frozen"}

    @classmethod
    def require_live(cls, changes: Mapping[str, Any]) -> None:
        if not cls._parts_changed(changes) <= set(LIVE_KEYS):
            raise InputError(f"only {', '.join(LIVE_KEYS)} can change mid-run")

    def edited_mid_run(self, changes: Mapping[str, Any]) -> Self:
        """The settings after a live edit. InputError if the run would have to start again for it."""
        self.require_live(changes)
        edited = self.with_changes(changes)
        old, new = self.algorithm, edited.algorithm
        if not old.online and (self.remixes(changes) or not new.continues(old)):
            raise InputError(f"{old.name} is a batch algorithm, and would have to start again for this")
        if old.online and not new.online:
            raise InputError(f"{new.name} is a batch algorithm, and cannot take over mid-run")
        return self.with_changes(self.keeping_length(changes)) if new.name != old.name else edited

    def keeping_length(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """An algorithm that takes over gets the rest of the run, which its own default might have ended."""
        passes = dict(self.algorithm.parameters).get("passes")
        takes_over = "algorithm.name" in changes and self.algorithm.online
        return {"algorithm.passes": passes, **changes} if takes_over else dict(changes)

    def with_changes(self, changes: Mapping[str, Any]) -> Self:
        """A validated copy with dotted keys changed. Choosing another algorithm starts from its defaults."""
        algorithm = self.algorithm.table()
        flat = spelt_out(changes)
        if "noise_db" in flat:  # a level for the noise means that there is some
            flat.setdefault("noise", True)
        if flat.get("algorithm.name", algorithm["name"]) != algorithm["name"]:
            algorithm = {}
        data: dict[str, Any] = {**dict(self), "algorithm": algorithm}
        for key in sorted(flat, key=lambda key: not key.endswith(".kind")):
            bare = [*type(self).model_fields, *type(self.algorithm.parameters).model_fields]
            if algorithm and "." not in key and key not in bare:
                raise unknown("setting", key, bare)
            try:
                data = assigned(data, self.full_key(key).split("."), flat[key])
            except InputError as error:
                raise InputError(f"{key}: {error}") from None
        return self.parse(data)
