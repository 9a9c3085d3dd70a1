"""The tables of an experiment that describe it, repeat it and judge it."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_RUNS
from bssworkbench.base.settings import Settings
from bssworkbench.experiment.changes import Changes, storable


class Notes(Settings):
    question: str = ""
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


class Variant(Settings):
    """One of several runs that are drawn together."""

    label: str
    set: Changes = Field(default_factory=dict)


class Sweep(Settings):
    """Repeats each run for every value of one setting, and for several seeds."""

    key: str = ""
    values: tuple[Any, ...] = Field(default=(), max_length=MAX_RUNS)
    seeds: int = Field(default=1, ge=1, le=MAX_RUNS)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if bool(self.key) != bool(self.values):
            raise InputError("needs both a key and its values")
        for value in self.values:
            storable({self.key: value})
        return self


class Edit(Settings):
    """A change made mid-run."""

    at: int = Field(ge=0)  # samples for an online algorithm, iterations for a batch one
    set: Changes
    only: str = ""  # the label of the one run that it applies to


class Claim(Settings):
    """What a paper says, and how the runs are reduced to the one number that tests it."""

    paper: str
    what: str = ""  # our number, in words
    measure: str
    unit: str | None = None
    source: int | None = Field(default=None, ge=1)
    over_sources: Literal["mean", "min", "max"] = "mean"
    over_time: Literal["final", "first", "mean", "min", "max", "time-below", "time-above"] = "final"
    after: float | None = None
    before: float | None = None
    threshold: float | None = None
    runs: tuple[str, ...] = ()
    over_runs: Literal["median", "mean", "min", "max", "max/min", "share-below", "share-above"] = "median"
    ratio_to: tuple[str, ...] = ()
    minus: tuple[str, ...] = ()
    at_least: float | None = None
    at_most: float | None = None
    does_not_reproduce: str = ""  # the reason, for a claim that is known to miss

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise InputError("needs at_least or at_most")
        if self.threshold is None and (
            self.over_time.startswith("time") or self.over_runs.startswith("share")
        ):
            raise InputError("needs a threshold")
        for low, high in (("at_least", "at_most"), ("after", "before")):
            first, last = getattr(self, low), getattr(self, high)
            if first is not None and last is not None and first > last:
                raise InputError(f"{low} ({first:g}) is greater than {high} ({last:g})")
        return self
