"""The experiment: all that a preset or a saved file holds, as one frozen value made of tables."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from bssworkbench.algorithms.base import BatchAlgorithm, Method, OnlineAlgorithm, Problem
from bssworkbench.algorithms.dereverberation.chain import after_wpe
from bssworkbench.algorithms.reduction import on_data
from bssworkbench.algorithms.registry import method
from bssworkbench.base import limits
from bssworkbench.base.errors import InputError, unknown
from bssworkbench.base.limits import MAX_RUNS
from bssworkbench.base.settings import Settings, setting
from bssworkbench.experiment.changes import Changes, assigned, spelt_out, storable
from bssworkbench.experiment.derived import DERIVED, with_derived
from bssworkbench.mixing.kinds import Mixing
from bssworkbench.mixing.pictures import LearnFrom
from bssworkbench.mixing.sources import Source
from bssworkbench.preprocessing.pipeline import Preprocessing
from bssworkbench.preprocessing.recording import Recording


@dataclass(frozen=True)
class AlgorithmConfig:
    """A registered algorithm's name, with a value for each of its parameters."""

    name: str
    parameters: Settings
    version: str = ""  # of its code, if that is a plug-in's

    @classmethod
    def of(cls, name: str, /, version: str = "", **parameters: Any) -> "AlgorithmConfig":
        chosen = method(name, str(version))
        declared = chosen.parameters
        if parameters and not declared.model_fields:
            raise InputError(
                f"{name} has no parameters; to set '{next(iter(parameters))}', name another algorithm"
            )
        return cls(name, declared.parse(parameters), chosen.plugin.version if chosen.plugin else "")

    def carried_to(self, version: str) -> dict[str, Any]:
        """The table for other code of this name. A parameter that is declared as before keeps its value."""
        same = [
            each
            for each in method(self.name, version).parameters.declarations()
            if each in self.parameters.declarations()
        ]
        return {
            "name": self.name,
            "version": version,
            **{each.name: getattr(self.parameters, each.name) for each in same},
        }

    @property
    def method(self) -> Method:
        return method(self.name, self.version)

    @property
    def online(self) -> bool:
        decide = self.method.online_with
        return decide(self.parameters) if decide else self.method.online

    def start(
        self, problem: Problem, dereverberate: bool = False
    ) -> OnlineAlgorithm[Any] | BatchAlgorithm[Any]:
        try:
            if not problem.is_sound:
                if dereverberate:
                    raise InputError("dereverberation is for sound, and this is other data")
                return on_data(self.method, self.parameters, problem)
            if dereverberate and self.method.separates:
                return after_wpe(self.method, self.parameters, problem, self.online)
            return self.method.start(self.parameters, problem)
        except InputError as error:
            raise error.within(self.name) from error.__cause__

    def table(self) -> dict[str, Any]:
        """Every parameter is spelt out, so that a saved experiment outlives a change of defaults."""
        code = {"version": self.version} if self.version else {}
        return {"name": self.name, **code, **self.parameters.model_dump(mode="json", exclude_none=True)}

    def continues(self, other: "AlgorithmConfig") -> bool:
        """Whether an algorithm that was started as `other` can carry on as this."""
        return (self.name, self.version) == (other.name, other.version) and all(
            declared.live
            or getattr(self.parameters, declared.name) == getattr(other.parameters, declared.name)
            for declared in self.parameters.declarations()
        )


def _from_table(value: Any) -> AlgorithmConfig:
    if isinstance(value, AlgorithmConfig):
        if type(value.parameters) is value.method.parameters:
            return value
        value = value.carried_to(value.version)  # it has been registered again, as by a notebook's cell
    if not isinstance(value, Mapping) or not isinstance(value.get("name"), str):
        raise InputError('should be a table with a name, such as name = "auxiva"')
    return AlgorithmConfig.of(value["name"], **{key: item for key, item in value.items() if key != "name"})


AlgorithmField = Annotated[
    AlgorithmConfig, PlainValidator(_from_table), PlainSerializer(AlgorithmConfig.table)
]


class Notes(Settings):
    markdown: bool = True  # with maths between dollar signs; the notes of format 1 are plain text
    question: str = ""
    text: str = ""  # shown with no heading
    shows: str = ""
    to_try: str = ""
    to_notice: str = ""
    departures: str = ""


class Display(Settings):
    views: tuple[str, ...] = Field(default=(), max_length=6)  # none: chosen to suit the run
    time_unit: Literal["seconds", "samples", "updates"] = "seconds"
    pace: float | None = Field(default=None, ge=0.01, le=100_000)  # none: one that the eye can follow
    loop: bool = False
    controls: tuple[str, ...] = ()  # what presentation mode keeps: "mixing", "algorithm.step_size", ...
    comparison: bool = False  # opens in the comparison view
    template: str = ""  # opens the rule editor on this template, which is not run
    microphones: bool = False  # the window offers a live input, for which the experiment's signal stands in


class Variant(Settings):
    """Labelled changes: one of several runs that are drawn together, or a control for claims."""

    label: str
    set: Changes = Field(default_factory=dict)


class Sweep(Settings):
    """Repeats each run for every value of one or two settings, and for several seeds."""

    key: str = ""
    values: tuple[Any, ...] = Field(default=(), max_length=MAX_RUNS)
    second_key: str = ""
    second_values: tuple[Any, ...] = Field(default=(), max_length=MAX_RUNS)
    seeds: int = Field(default=1, ge=1, le=MAX_RUNS)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if bool(self.key) != bool(self.values) or bool(self.second_key) != bool(self.second_values):
            raise InputError("needs both a key and its values")
        if self.second_key and self.key in ("", self.second_key):
            raise InputError("second_key needs a first key, and another one")
        for key, values in self.axes:
            for value in values:
                storable({key: value})
        return self

    @classmethod
    def of(cls, axes: Iterable[tuple[str, Iterable[Any]]], seeds: int) -> Self:
        """The inverse of `axes`."""
        fields = ("key", "values", "second_key", "second_values")
        return cls.parse(dict(zip(fields, chain(*axes), strict=False), seeds=seeds))

    @property
    def axes(self) -> list[tuple[str, tuple[Any, ...]]]:
        """The key and values of each swept setting."""
        return [axis for axis in ((self.key, self.values), (self.second_key, self.second_values)) if axis[0]]


class Edit(Settings):
    """A change made mid-run."""

    at: int = Field(ge=0)  # samples for an online algorithm, iterations for a batch one
    set: Changes
    only: str = ""  # the label of the one run that it applies to
    walk: bool = False  # whatever it moves in a room walks there, rather than jumping


class Claim(Settings):
    """What a paper says, and how the runs are reduced to the one number that tests it."""

    paper: str
    what: str = ""  # our number, in words
    measure: str
    unit: str | None = None
    source: int | None = Field(default=None, ge=1)
    over_sources: Literal["mean", "min", "max"] = "mean"
    over_time: Literal[
        "final", "first", "mean", "median", "min", "max", "first/final", "relapse",
        "time-of-max", "time-below", "time-above",
    ] = "final"  # fmt: skip
    after: float | None = None
    before: float | None = None
    threshold: float | None = None
    runs: tuple[str, ...] = ()
    over_runs: Literal["median", "mean", "min", "max", "max/min", "share-below", "share-above"] = "median"
    ratio_to: tuple[str, ...] = ()
    minus: tuple[str, ...] = ()
    at_least: float | None = None
    at_most: float | None = None
    given: tuple[Annotated[int, Field(ge=1)], ...] = ()  # earlier claims, from 1, without which it is empty
    control: str = ""  # the label of the claim control under which it must miss
    does_not_reproduce: str = ""  # the reason, for a claim that is known to miss

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise InputError("needs at_least or at_most")
        if self.threshold is None and (
            self.over_time in ("relapse", "time-below", "time-above") or self.over_runs.startswith("share")
        ):
            raise InputError("needs a threshold")
        for low, high in (("at_least", "at_most"), ("after", "before")):
            first, last = getattr(self, low), getattr(self, high)
            if first is not None and last is not None and first > last:
                raise InputError(f"{low} ({first:g}) is greater than {high} ({last:g})")
        return self


MAX_EDITS = 20_000
MAX_STEPS = 100


class Step(Settings):
    """One step of a lesson. It starts from the lesson's settings, not from those of the step before."""

    title: str = ""
    text: str = ""  # this, the question and the answer are Markdown
    question: str = ""
    answer: str = ""
    run: Literal["with-answer", "at-once", "by-hand"] = "with-answer"  # when the window starts the run
    show_run: str = ""  # the label of the run that is seen and heard; by default the first
    views: tuple[str, ...] = Field(default=(), max_length=6)  # none: the lesson's
    controls: tuple[str, ...] = ()  # none: the lesson's
    set: Changes = Field(default_factory=dict)
    # What changes cannot express. Each replaces the lesson's own.
    sources: tuple[Source, ...] | None = Field(default=None, max_length=limits.MAX_SOURCES)
    mixing: Mixing | None = None
    recording: Recording | None = None
    runs: tuple[Variant, ...] | None = None
    sweep: Sweep | None = None
    edits: tuple[Edit, ...] | None = Field(default=None, max_length=MAX_EDITS)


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
        only_if="noise",
        live=True,
    )
    outputs: Literal["best-microphone", "all-microphones", "first-microphone", "raw"] = setting(
        "best-microphone",
        "Where each source is heard: at the microphone that hears it best; the same, but exported with a "
        "channel for every microphone; at the first microphone; or as the algorithm made it.",
        label="Heard at",
        advanced=True,
    )
    microphone: int | None = setting(
        None,
        "Hear every source at this microphone instead.",
        low=1,
        high=limits.MAX_DATA_CHANNELS,
        advanced=True,
    )
    dereverberate: bool = setting(
        False,
        "Remove the room's late reverberation by weighted prediction error (WPE) before separating.",
        label="Remove reverberation",
    )
    learn_from: LearnFrom = setting(
        "edges",
        "What the algorithm is given of pictures: the differences between neighbouring pixels, which are "
        "peaked and nearly independent, or the pixels themselves, which seldom are either.",
    )
    # The components, from 1, to take out of data that is not sound. They change nothing in the run.
    remove: tuple[Annotated[int, Field(ge=1)], ...] = Field(default=(), max_length=limits.MAX_DATA_CHANNELS)
    frozen: bool = False  # adaptation is stopped; live edits set this
    extra_passes: int = Field(default=0, ge=0, le=1_000_000)  # added by looping
    notes: Notes = Field(default_factory=Notes)
    sources: tuple[Source, ...] = Field(default=(), max_length=limits.MAX_SOURCES)
    mixing: Mixing | None = None
    recording: Recording | None = None
    preprocessing: Preprocessing = Field(default_factory=Preprocessing)
    algorithm: AlgorithmField
    display: Display = Field(default_factory=Display)
    runs: tuple[Variant, ...] = ()
    sweep: Sweep = Field(default_factory=Sweep)
    edits: tuple[Edit, ...] = Field(default=(), max_length=MAX_EDITS)
    claims: tuple[Claim, ...] = ()
    steps: tuple[Step, ...] = Field(default=(), max_length=MAX_STEPS)
    claim_controls: tuple[Variant, ...] = ()  # changes to every run, under which claims must miss

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.recording and (self.sources or self.mixing):
            raise InputError("give either a recording, or sources and their mixing, not both")
        for key in OF_SOURCES if self.recording else ():
            if getattr(self, key) != type(self).model_fields[key].default:
                raise InputError(f"{key}: is for sources that are mixed here; a recording is used as it is")
        if self.sources or self.mixing:
            if len(self.sources) < (self.mixing.fewest_sources if self.mixing else 2):
                raise InputError(f"sources: at least 2 are needed, or 1 in a room, not {len(self.sources)}")
            if self.mixing is None:
                raise InputError("mixing: is required with sources")
            self.mixing.check(len(self.sources))
            if self.mixing.kind != "room" and self.preprocessing != Preprocessing():
                raise InputError("preprocessing: is for a recording, or for a room with separate recorders")
        n_runs = (
            max(1, len(self.runs))
            * math.prod(len(values) for _, values in self.sweep.axes)
            * self.sweep.seeds
        )
        if n_runs > limits.MAX_RUNS:
            raise InputError(f"sweep: {n_runs} runs are more than the limit of {limits.MAX_RUNS}")
        labels = [variant.label for variant in self.runs]
        if len(set(labels)) < len(labels):
            raise InputError("runs: two have the same label")
        if any(a.at > b.at for a, b in zip(self.edits, self.edits[1:], strict=False)):
            raise InputError("edits: should be in order of 'at'")
        return self

    @model_validator(mode="after")
    def _pictures_alone(self) -> Self:
        if not self.has_pictures:
            return self
        if not all(source.picture for source in self.sources):
            raise InputError("sources: pictures cannot be mixed with sound")
        if self.mixing and self.mixing.kind != "matrix":
            raise InputError("mixing: pictures are mixed by a matrix")
        if self.remove or self.dereverberate or self.preprocessing != Preprocessing():
            raise InputError("remove, dereverberate and preprocessing do not apply to pictures")
        return self

    @property
    def has_pictures(self) -> bool:
        return self.recording.is_pictures if self.recording else any(each.picture for each in self.sources)

    @property
    def has_recorders(self) -> bool:
        """Whether it is mixed on separate recorders, and so is preprocessed as a recording is."""
        return bool(self.mixing and self.mixing.kind == "room" and self.mixing.recorders)

    @property
    def dereverberates(self) -> bool:
        return self.dereverberate or not self.algorithm.method.separates

    @property
    def may_reverberate(self) -> bool:
        """Whether reverberation is of interest, as it is not for a matrix or short filters."""
        return self.dereverberates or self.mixing is None or self.mixing.kind in ("room", "measured")

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that it reads."""
        listed = (path for part in (self.mixing, self.recording) for path in getattr(part, "files", ()))
        references = self.recording.references if self.recording else ()
        return (*(source.path for source in self.sources if hasattr(source, "path")), *listed, *references)

    @staticmethod
    def for_microphone(choice: int | str) -> dict[str, Any]:
        """The settings for a user's choice of "auto", "all" or a microphone's number."""
        named = {"auto": {}, "all": {"outputs": "all-microphones"}}
        if str(choice) in named:
            return named[str(choice)]
        if not str(choice).isdecimal():
            raise InputError(f"microphone: should be auto, all or a channel's number, not {choice!r:.40}")
        return {"microphone": int(choice)}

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
        if self.remixes(changes) and (self.has_recorders or edited.has_recorders):
            raise InputError("the sound of separate recorders cannot change mid-run")
        old, new = self.algorithm, edited.algorithm
        if not old.online and (self.remixes(changes) or not new.continues(old)):
            raise InputError(f"{old.name} is a batch algorithm, and would have to start again for this")
        if self.dereverberate and (self.remixes(changes) or not new.continues(old)):
            raise InputError("dereverberation learns from the whole mixture, and would have to start again")
        if old.online and not new.online:
            raise InputError(f"{new.name} is a batch algorithm, and cannot take over mid-run")
        return self.with_changes(self.keeping_length(changes)) if new.name != old.name else edited

    def keeping_length(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """An algorithm that takes over gets the rest of the run, which its own default might have ended."""
        if "algorithm.name" not in changes or not self.algorithm.online:
            return dict(changes)
        declared = method(
            changes["algorithm.name"], changes.get("algorithm.version", "")
        ).parameters.declared_as("passes")
        passes = self.algorithm.parameters.by_role("passes", 1)
        return {f"algorithm.{declared.name}": passes, **changes} if declared else dict(changes)

    def with_changes(self, changes: Mapping[str, Any]) -> Self:
        """A validated copy with dotted keys changed. Choosing another algorithm starts from its defaults."""
        algorithm = self.algorithm.table()
        flat = spelt_out(changes)
        if key := next((key for key in flat if key in DERIVED), None):
            value, rest = flat.pop(key), self.with_changes(flat)
            return rest.changed(mixing=with_derived(rest.mixing, key, value, len(rest.sources), rest.seed))
        if "noise_db" in flat:  # a level for the noise means that there is some
            flat.setdefault("noise", True)
        if flat.get("algorithm.name", algorithm["name"]) != algorithm["name"]:
            algorithm = {}
        elif "algorithm.version" in flat:
            algorithm = self.algorithm.carried_to(str(flat["algorithm.version"]))
        data: dict[str, Any] = {**dict(self), "algorithm": algorithm}
        for key in sorted(flat, key=lambda key: not key.endswith(".kind")):
            bare = [*type(self).model_fields, *type(self.algorithm.parameters).model_fields]
            if algorithm and "." not in key and key not in bare:
                raise unknown("setting", key, bare)
            try:
                data = assigned(data, self.full_key(key).split("."), flat[key])
            except InputError as error:
                raise InputError(f"{key}: {error}") from None
        mixing = data["mixing"]
        if (
            isinstance(mixing, Mapping)
            and mixing.get("kind") != "room"
            and "preprocessing" not in self._parts_changed(flat)
        ):
            del data["preprocessing"]  # which goes with a room that is replaced
        return self.parse(data)
