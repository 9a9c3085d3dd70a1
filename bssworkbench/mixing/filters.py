"""Convolutive mixing by filters that are written out: one delayed gain for each path, or sparse taps."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Discriminator, Field, Tag, field_validator, model_validator

from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_SOURCES, MAX_TAPS
from bssworkbench.base.settings import Settings
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.mixing.base import (
    Gain,
    MixingSettings,
    Rows,
    as_rows,
    overlaid,
    require_separable,
    require_square,
)
from bssworkbench.mixing.system import MixingSystem

# In radians per sample. No whole delay is a whole number of cycles at any of them.
_PROBE_FREQUENCIES = np.linspace(0.1, 3.0, 8)


def _causal(delay: int) -> int:
    if delay < 0:
        raise InputError(f"a delay cannot be negative ({delay}): sound would arrive before it was made")
    return delay


Delay = Annotated[int, Field(lt=MAX_TAPS), AfterValidator(_causal)]  # in samples


class Filter(Settings):
    """The path from one source to one microphone: the sum of gain z^-lag."""

    microphone: int = Field(ge=1, le=MAX_SOURCES)
    source: int = Field(ge=1, le=MAX_SOURCES)
    lags: tuple[Delay, ...] = Field(max_length=MAX_TAPS)
    gains: tuple[Gain, ...]

    @model_validator(mode="after")
    def _one_gain_for_each_lag(self) -> Self:
        if len(self.lags) != len(self.gains):
            raise InputError(f"there are {len(self.lags)} lags but {len(self.gains)} gains")
        if len(set(self.lags)) < len(self.lags):
            raise InputError("two taps have the same lag")
        return self


# (microphone, source), counted from 1, to {lag: gain}
Paths = dict[tuple[int, int], dict[int, float]]

# Der (2001), section 3.3.
SETS: dict[str, Paths] = {
    "set-1": {
        (1, 1): {0: 1.0, 25: -0.4, 45: 0.2},
        (1, 2): {20: 0.4, 28: -0.2, 36: 0.1},
        (2, 1): {10: 0.5, 22: 0.3, 34: 0.1},
        (2, 2): {0: 1.0, 20: -0.3, 38: 0.2},
    },
    "set-2": {
        (1, 1): dict(enumerate((1.0, 0.8, 0.7, 0.4, 0.3, 0.25, 0.2, 0.15))),
        (1, 2): dict(enumerate((0.6, 0.5, 0.5, 0.4, 0.3, 0.2, 0.25, 0.1))),
        (2, 1): dict(enumerate((0.5, 0.5, 0.4, 0.35, 0.3, 0.3, 0.2, 0.1))),
        (2, 2): dict(enumerate((1.0, 0.9, 0.8, 0.6, 0.4, 0.35, 0.3, 0.15))),
    },
}


class DelayMixing(MixingSettings):
    """x_i(t) = sum over j of gains[i][j] s_j(t - delays[i][j]). The default is Der's, section 3.2."""

    kind: Literal["delays"] = "delays"
    gains: Rows = ((1.0, 0.4), (0.8, 1.0))
    delays: tuple[tuple[Delay, ...], ...] = ((0, 10), (20, 0))

    _square = field_validator("gains", "delays")(require_square)

    @model_validator(mode="after")
    def _separable(self) -> Self:
        if len(self.gains) != len(self.delays):
            raise InputError(f"delays has {len(self.delays)} rows, but gains has {len(self.gains)}")
        require_separable(_probe(self.paths(), self.n_sources))
        return self

    @property
    def n_sources(self) -> int:
        return len(self.gains)

    def paths(self) -> Paths:
        indices = np.ndindex(self.n_sources, self.n_sources)
        return {(i + 1, j + 1): {self.delays[i][j]: self.gains[i][j]} for i, j in indices}

    def resized(self, n_sources: int) -> Self:
        gains, delays = _fresh_paths(n_sources)
        try:
            return self.changed(
                gains=as_rows(overlaid(gains, self.gains)), delays=as_rows(overlaid(delays, self.delays))
            )
        except InputError:  # what is left of it is singular
            return self.changed(gains=as_rows(gains), delays=as_rows(delays))

    def _system(self, n_sources: int, sample_rate: int, seed: int) -> MixingSystem:
        return _system_of(self.paths(), n_sources)


class FirMixing(MixingSettings):
    """A matrix of FIR filters, by name or listed. A path that is not listed carries nothing."""

    kind: Literal["fir"] = "fir"
    filters: Annotated[
        Annotated[Literal["set-1", "set-2"], Tag("name")] | Annotated[tuple[Filter, ...], Tag("entry")],
        Discriminator(lambda value: "name" if isinstance(value, str) else "entry"),
    ] = "set-1"

    @model_validator(mode="after")
    def _separable(self) -> Self:
        paths = self.paths()
        if isinstance(self.filters, tuple) and len(paths) < len(self.filters):
            raise InputError("two filters join the same source and microphone")
        require_separable(_probe(paths, self.n_sources))
        return self

    @classmethod
    def from_paths(cls, paths: Paths) -> Self:
        filters = [
            {"microphone": i, "source": j, "lags": sorted(taps), "gains": [taps[lag] for lag in sorted(taps)]}
            for (i, j), taps in sorted(paths.items())
        ]
        return cls.parse({"filters": filters})

    @property
    def n_sources(self) -> int:
        return max([2, *map(max, self.paths())])

    def paths(self) -> Paths:
        if isinstance(self.filters, str):
            return {ends: dict(taps) for ends, taps in SETS[self.filters].items()}
        return {(f.microphone, f.source): dict(zip(f.lags, f.gains, strict=True)) for f in self.filters}

    def resized(self, n_sources: int) -> Self:
        if n_sources == self.n_sources:
            return self
        gains, delays = _fresh_paths(n_sources)
        fresh = DelayMixing.parse({"gains": as_rows(gains), "delays": as_rows(delays)}).paths()
        own = self.paths()
        kept = {ends: own.get(ends, {}) for ends in fresh if max(ends) <= self.n_sources}
        try:
            return self.from_paths(fresh | kept)
        except InputError:  # what is left of it is singular
            return self.from_paths(fresh)

    def _system(self, n_sources: int, sample_rate: int, seed: int) -> MixingSystem:
        return _system_of(self.paths(), n_sources)


def _fresh_paths(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Gains and delays for added sources: each has its own microphone, and leaks later into the others."""
    microphone, source = np.indices((size, size))
    direct = microphone == source
    return np.where(direct, 1.0, round(0.8 / size, 2)), np.where(direct, 0, 4 + 5 * microphone + 3 * source)


def _system_of(paths: Paths, size: int) -> MixingSystem:
    taps = np.zeros((size, size, 1 + max(lag for path in paths.values() for lag in path)))
    for (i, j), path in paths.items():
        taps[i - 1, j - 1, list(path)] = list(path.values())
    return MixingSystem(FirMatrix(taps))


def _probe(paths: Paths, size: int) -> np.ndarray:
    """The response at a few frequencies, at a cost that does not grow with the delays."""
    response = np.zeros((len(_PROBE_FREQUENCIES), size, size), complex)
    for (i, j), path in paths.items():
        response[:, i - 1, j - 1] = np.exp(-1j * np.outer(_PROBE_FREQUENCIES, list(path))) @ list(
            path.values()
        )
    return response
