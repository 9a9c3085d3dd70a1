"""What every kind of mixing offers, and the checks and the cache key that they share."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field

from bssworkbench.base.errors import InputError, MissingFileError, unknown
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.base.settings import Settings
from bssworkbench.mixing.system import MixingSystem

# Past this, the weakest direction of the mixture lies 80 dB below the strongest.
MAX_CONDITION = 1e4
MAX_GAIN = 1e6

Gain = Annotated[float, Field(ge=-MAX_GAIN, le=MAX_GAIN)]
Rows = tuple[tuple[Gain, ...], ...]  # [microphone][source]


class MixingSettings(Settings):
    """The settings of a mixing system. Whatever is wrong with it alone is refused when it is made."""

    @property
    @abstractmethod
    def n_sources(self) -> int | None:
        """How many sources it is for, or None if it suits any number."""

    @property
    def fewest_sources(self) -> int:
        return 2

    @abstractmethod
    def resized(self, n_sources: int) -> Self:
        """The nearest mixing of this kind for another number of sources."""

    @abstractmethod
    def _system(self, n_sources: int, sample_rate: int, seed: int) -> MixingSystem: ...

    def with_ambient_noise(self, x: np.ndarray, sample_rate: int, seed: int) -> np.ndarray:
        """(samples, microphones) mixtures, with whatever the microphones hear besides the sources."""
        return x

    def check(self, n_sources: int) -> None:
        """Raise InputError unless it suits this many sources. Reads no file."""
        if self.n_sources not in (None, n_sources):
            raise InputError(f"the mixing is for {self.n_sources} sources, but there are {n_sources}")

    def build(self, n_sources: int, sample_rate: int, seed: int) -> MixingSystem:
        self.check(n_sources)
        return self._system(n_sources, sample_rate, seed)


def require_square(rows: Any) -> Any:
    """Check and return a matrix's rows. A name or None in their place passes."""
    if not isinstance(rows, tuple):
        return rows
    if not 2 <= len(rows) <= MAX_SOURCES:
        raise InputError(f"the matrix needs 2 to {MAX_SOURCES} rows, not {len(rows)}")
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows):
            raise InputError(
                f"the matrix is not square: it has {len(rows)} rows, and row {number} has length {len(row)}"
            )
    return rows


def require_connected(response: np.ndarray) -> None:
    """Refuse a (frequencies, microphones, sources) response with a row or a column of zeros."""
    heard = np.abs(response).max(axis=0) > 0
    for source in np.flatnonzero(~heard.any(axis=0)):
        raise InputError(
            f"source {source + 1} reaches no microphone: its gains are all zero (singular mixing)"
        )
    for microphone in np.flatnonzero(~heard.any(axis=1)):
        raise InputError(
            f"microphone {microphone + 1} hears nothing: its gains are all zero (singular mixing)"
        )


def require_separable(response: np.ndarray) -> None:
    """Refuse a (frequencies, microphones, sources) response that is nearly singular at every frequency."""
    require_connected(response)
    if np.abs(response).max() < 1 / MAX_GAIN:
        raise InputError(f"the mixture would be silent: every gain is below {1 / MAX_GAIN:g}")
    condition = np.linalg.cond(response).min()
    if condition > MAX_CONDITION:
        state = "singular" if condition > 1e14 else f"nearly singular (condition number {condition:.2g})"
        raise InputError(
            f"the mixing is {state}: the microphones hear the same blend, so nothing could separate it; "
            f"keep the condition number under {MAX_CONDITION:,.0f}"
        )


def as_rows(matrix: np.ndarray) -> tuple[tuple, ...]:
    return tuple(map(tuple, matrix.tolist()))


def overlaid(background: np.ndarray, rows: Rows) -> np.ndarray:
    """A square `background` with as much of `rows` as fits in its top left corner."""
    kept = min(len(background), len(rows))
    result = background.copy()
    result[:kept, :kept] = np.array(rows)[:kept, :kept]
    return result


def known_kind(*kinds: str) -> BeforeValidator:
    """A validator that gives a plain error for a table whose `kind` is missing or misspelt."""

    def check(data: Any) -> Any:
        if isinstance(data, Mapping):
            if "kind" not in data:
                raise InputError(f"kind is required; choose from {', '.join(kinds)}")
            if data["kind"] not in kinds:
                raise unknown("kind", str(data["kind"]), kinds)
        return data

    return BeforeValidator(check)


class FileVersion(NamedTuple):
    """A key under which to cache what was read from a file, so that an edited file is read again."""

    path: Path
    modified: int
    size: int


def version(path: Path) -> FileVersion:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise MissingFileError(path) from None
    except (OSError, ValueError) as error:
        if getattr(error, "winerror", None) == 123:  # ERROR_INVALID_NAME: a wildcard that matched nothing
            raise MissingFileError(path) from None
        raise InputError(f"{path}: cannot be read ({error})") from None
    return FileVersion(path, status.st_mtime_ns, status.st_size)
