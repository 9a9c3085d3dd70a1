"""Putting a user's pictures into an experiment."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.experiment.schema import Experiment
from bssworkbench.mixing.matrix import MatrixMixing
from bssworkbench.mixing.sources import PictureFileSource, PictureSource, Source

_ALGORITHM = {"name": "natural-gradient", "start": "identity"}  # so that the outputs begin as the mixtures
_MIXING = MatrixMixing(values=((1, 0.8), (0.7, 1)))


def with_files(sources: Sequence[Source], paths: Sequence[Path]) -> tuple[Source, ...]:
    """Several pictures replace the sources. One takes a bundled picture's place, or else joins them."""
    new: list[Source] = [PictureFileSource(path=path) for path in paths]
    if len(new) == 1:
        at = next((k for k, each in enumerate(sources) if each.kind == "picture"), len(sources))
        new = [*sources[:at], *new, *sources[at + 1 :]]
    if len(new) > MAX_SOURCES:
        raise InputError(f"at most {MAX_SOURCES} pictures can be mixed, not {len(new)}")
    return tuple(new)


def mixing_files(paths: Sequence[Path]) -> Experiment:
    """A new experiment, with these pictures as its sources."""
    sources = with_files([PictureSource(name="cat"), PictureSource(name="coffee")], paths)
    mixing = _MIXING.resized(len(sources))
    return Experiment.parse(
        {"title": "Your pictures", "sources": sources, "mixing": mixing, "algorithm": _ALGORITHM}
    )


def changes_for_pictures(of_sound: Experiment, n_sources: int) -> dict[str, Any]:
    """What else must change when an experiment's sources become pictures."""
    changes: dict[str, Any] = {"dereverberate": False, "microphone": None}
    if not isinstance(of_sound.mixing, MatrixMixing):
        changes["mixing"] = _MIXING.resized(n_sources).model_dump(mode="json", exclude_none=True)
    if not of_sound.algorithm.method.takes_data:
        changes |= {f"algorithm.{key}": value for key, value in _ALGORITHM.items()}
    return changes
