"""Instantaneous mixing, x = A s, by a matrix that may drift."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Discriminator, Tag, field_validator, model_validator

from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import setting
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.mixing.base import (
    MAX_CONDITION,
    MixingSettings,
    Rows,
    as_rows,
    overlaid,
    require_separable,
    require_square,
)
from bssworkbench.mixing.system import DriftingSystem, MixingSystem

Values = Annotated[
    Annotated[Literal["random", "identity"], Tag("name")] | Annotated[Rows, Tag("row")],
    Discriminator(lambda value: "name" if isinstance(value, str) else "row"),
]


def random_matrix(size: int, seed: int | None, limit: float = MAX_CONDITION) -> np.ndarray:
    """Entries uniform on [0, 1], drawn again until the condition number is within `limit`."""
    generator = np.random.default_rng(seed)
    while True:
        matrix = generator.random((size, size))
        if np.linalg.cond(matrix) <= limit:
            return matrix


class MatrixMixing(MixingSettings):
    kind: Literal["matrix"] = "matrix"
    values: Values = "random"
    drift: Rows | None = None  # change of each entry per second
    floor: float = setting(0.0, "A drifting entry that falls to this value stays there.", low=-1e6, high=1e6)

    _square = field_validator("values", "drift")(require_square)

    @model_validator(mode="after")
    def _separable_at_the_start(self) -> Self:
        if isinstance(self.values, tuple):
            require_separable(np.array([self.values]))
            if self.drift and len(self.drift) != len(self.values):
                raise InputError(f"drift has {len(self.drift)} rows, but values has {len(self.values)}")
        return self

    @property
    def n_sources(self) -> int | None:
        rows = self.values if isinstance(self.values, tuple) else self.drift
        return len(rows) if rows else None

    def matrix(self, n_sources: int, seed: int) -> np.ndarray:
        """A at time 0."""
        if self.values == "random":
            return random_matrix(n_sources, seed)
        return np.eye(n_sources) if self.values == "identity" else np.array(self.values)

    def resized(self, n_sources: int) -> Self:
        drift = self.drift and as_rows(overlaid(np.zeros((n_sources, n_sources)), self.drift))
        if isinstance(self.values, str):
            return self.changed(drift=drift)
        fresh = (np.eye(n_sources) + random_matrix(n_sources, 0)).clip(max=1).round(2)
        kept = overlaid(fresh, self.values)
        usable = np.linalg.cond(kept) <= MAX_CONDITION
        return self.changed(values=as_rows(kept if usable else fresh), drift=drift)

    def _system(self, n_sources: int, sample_rate: int, seed: int) -> MixingSystem:
        filters = FirMatrix.from_matrix(self.matrix(n_sources, seed))
        if self.drift is None:
            return MixingSystem(filters)
        return DriftingSystem(filters, np.array(self.drift) / sample_rate, self.floor)
