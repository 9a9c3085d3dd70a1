"""The experiment being worked on, where it came from, and how to undo it."""

import time
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from bssworkbench.experiment.schema import Edit, Experiment

_MOST_UNDOS = 200
_GESTURE_SECONDS = 0.8


@dataclass(frozen=True, eq=False)
class Version:
    """One entry of the undo stack."""

    experiment: Experiment
    saved: Experiment | None  # as it was opened or last saved; None if it is nowhere on disk
    path: Path | None = None  # the user's own file
    preset: str = ""
    recovered_from: Path | None = None
    scripted: tuple[Edit, ...] = ()  # the edits that came with the file, which Reset keeps
    opening: object = field(default_factory=object)  # identifies one opening; edits keep it

    @classmethod
    def as_opened(cls, experiment: Experiment, path: Path | None = None, preset: str = "") -> "Version":
        return cls(experiment, experiment, path, preset, scripted=experiment.edits)

    @property
    def modified(self) -> bool:
        """Whether it differs from what is on disk. Passes added by looping do not count."""
        return self.saved is None or dict(self.saved, extra_passes=0) != dict(self.experiment, extra_passes=0)

    @property
    def left_silently(self) -> bool:
        """True for a preset, whose changes are left without a prompt. Undo brings them back; closing asks."""
        return bool(self.preset) and self.path is None

    @property
    def name(self) -> str:
        return self.path.name if self.path else self.preset or self.experiment.title or "Untitled"


class Document:
    def __init__(self) -> None:
        self._versions: list[Version] = []
        self._index = -1
        self._gesture: tuple[frozenset[str], float] = (frozenset(), 0.0)

    @property
    def current(self) -> Version | None:
        return self.neighbour(0)

    def neighbour(self, step: int) -> Version | None:
        """The version that an undo (-1) or a redo (+1) leads to."""
        index = self._index + step
        return self._versions[index] if 0 <= index < len(self._versions) else None

    def left_unsaved(self) -> list[Version]:
        """Changed presets that were left without a question, as they were left."""
        here = self._versions[: self._index + 1]
        return [a for a, b in pairwise(here) if a.opening is not b.opening and a.modified and a.left_silently]

    def move(self, step: int) -> None:
        self._index += step
        self._gesture = (frozenset(), 0.0)

    def push(self, version: Version, keys: frozenset[str] = frozenset()) -> None:
        """Quick changes to the same `keys`, as a drag makes, undo as one."""
        now = time.monotonic()
        same_gesture = bool(keys) and keys == self._gesture[0] and now - self._gesture[1] < _GESTURE_SECONDS
        self._gesture = (keys, now)
        self._versions[self._index + 1 - same_gesture :] = [version]
        del self._versions[:-_MOST_UNDOS]
        self._index = len(self._versions) - 1

    def mark_saved(self, origin: Version, experiment: Experiment, path: Path) -> None:
        """Every version of the same work, or of that file, now compares itself with what was written."""
        self._versions = [
            replace(version, saved=experiment, path=path)
            if version.opening is origin.opening or version.path == path
            else version
            for version in self._versions
        ]

    def clear(self) -> None:
        self._versions, self._index = [], -1
