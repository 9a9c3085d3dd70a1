"""The experiment being worked on, where it came from, and how to undo it."""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from bssworkbench.experiment.lessons.courses import Course, course_in
from bssworkbench.experiment.lessons.steps import same_set_up, step_experiment, with_set_up
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.experiment.schema import Edit, Experiment

_MOST_UNDOS = 200
_GESTURE_SECONDS = 0.8


@dataclass(frozen=True, eq=False)
class Version:
    """One entry of the undo stack."""

    experiment: Experiment  # what runs: of a lesson, one step
    saved: Experiment | None  # as it was opened or last saved; None if it is nowhere on disk
    path: Path | None = None  # the user's own file
    preset: str = ""
    recovered_from: Path | None = None
    scripted: tuple[Edit, ...] = ()  # the edits that came with the file, which Reset keeps
    opening: object = field(default_factory=object)  # identifies one opening; edits keep it
    lesson: Experiment | None = None  # as it was written, if it has steps or its words have been edited
    step: int = 0  # the one that `experiment` began as
    course: Course | None = None  # the pack that it came from
    unpacked: Path | None = None  # and which of its lessons it is
    unasked: bool = False  # the version before it was left with no question about saving

    def __post_init__(self) -> None:
        if self.experiment.steps:  # a lesson opens at its introduction
            object.__setattr__(self, "lesson", self.experiment)
            object.__setattr__(self, "experiment", step_experiment(self.experiment, 0))

    @classmethod
    def as_opened(cls, experiment: Experiment, path: Path | None = None, preset: str = "") -> "Version":
        return cls(experiment, experiment, path, preset, scripted=experiment.edits)

    @cached_property
    def whole(self) -> Experiment:
        """What Save writes: the lesson, with the step on show as it now stands."""
        return with_set_up(self.lesson, self.step, self.experiment) if self.lesson else self.experiment

    def at_step(self, number: int, lesson: Experiment | None = None) -> "Version":
        """At a step of `lesson`, or else of the lesson as written, without what has been tried out since."""
        unasked = lesson is None and self._tried_out
        lesson = lesson or self.lesson or self.experiment
        experiment = step_experiment(lesson, number)
        return replace(
            self,
            experiment=experiment,
            scripted=experiment.edits,
            lesson=lesson,
            step=number,
            unasked=unasked,
        )

    @property
    def _tried_out(self) -> bool:
        return bool(self.lesson and not same_set_up(step_experiment(self.lesson, self.step), self.experiment))

    @property
    def rewritten(self) -> bool:
        """Whether there is more to lose than a change of settings."""
        return self.saved is None or self.lesson not in (None, self.saved)

    @cached_property
    def modified(self) -> bool:
        """Whether it differs from what is on disk. Passes added by looping do not count."""
        if self.saved is None or (self.lesson == self.saved and self._tried_out):  # quick, for a drag
            return True
        return dict(self.saved, extra_passes=0) != dict(self.whole, extra_passes=0)

    @property
    def file(self) -> Path | None:
        """Where it was read from or saved to."""
        return self.path or self.unpacked or preset_paths().get(self.preset)

    def own_course(self) -> Course | None:
        """The lessons that are now in its folder, or those of its pack."""
        return course_in(self.path.parent) if self.path else self.course

    @property
    def left_silently(self) -> bool:
        """A preset's or a pack's settings are left without a prompt. Undo brings them back; closing asks."""
        return bool(self.preset or self.course) and self.path is None and not self.rewritten

    @property
    def name(self) -> str:
        return (
            self.path.name
            if self.path
            else self.preset or (self.lesson or self.experiment).title or "Untitled"
        )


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
        """Changed presets and lessons that were left without a question, as they were left."""
        here = self._versions[: self._index + 1]
        return [
            a
            for a, b in pairwise(here)
            if (b.unasked or (a.opening is not b.opening and a.left_silently)) and a.modified
        ]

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
            replace(
                version,
                saved=experiment,
                path=path,
                lesson=experiment if version is origin and version.lesson else version.lesson,
            )
            if version.opening is origin.opening or version.path == path
            else version
            for version in self._versions
        ]

    def clear(self) -> None:
        self._versions, self._index = [], -1
