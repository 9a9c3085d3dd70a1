"""Where the talkers and microphones of a room are at each moment.

Positions are (times, things, 3) in metres, with the talkers first and the microphones after them.
"""

from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_SECONDS
from bssworkbench.base.settings import Settings, setting
from bssworkbench.mixing.acoustics import Point

MAX_WAYPOINTS = 200
DRAG_SPEED = 1.4  # m/s, a brisk walk
_SHORTEST_DRAG_SECONDS = 0.25  # so that the small steps of a pointer join into one movement
_SWAY_HERTZ = np.array([[0.23, 0.41], [0.17, 0.53]])  # two sinusoids along x, and two along y
_SWAY_SHARES = np.array([0.7, 0.3]) / np.sqrt(2)  # which keep it within a circle of radius 1


class Walk(Settings):
    """How one talker moves: from their place through the points of `path`, swaying or not."""

    talker: int = Field(ge=1)
    path: tuple[tuple[float, float], ...] = Field(default=(), max_length=MAX_WAYPOINTS)  # x and y
    speed: float = setting(0.5, "How fast the talker walks along the path.", low=0.01, high=3, unit="m/s")
    start: float = setting(0.0, "When the talker sets off.", low=0, high=MAX_SECONDS, unit="s")
    then: Literal["turn-back", "stop", "go-round"] = setting(
        "turn-back",
        "At the end of the path: walk it back and forth, stay there, or go straight to its start and repeat.",
    )
    sway: float = setting(
        0.0, "How far the talker's head wanders, slowly and all the time.", low=0, high=0.3, unit="m"
    )

    @field_validator("path", mode="before")
    @classmethod
    def _on_the_floor(cls, path: Any) -> Any:
        for number, point in enumerate(path if isinstance(path, list | tuple) else (), 1):
            if isinstance(point, list | tuple) and len(point) != 2:
                raise InputError(f"point {number} should be [x, y]; a talker keeps their own height")
        return path

    @property
    def moves(self) -> bool:
        return bool(self.path or self.sway)

    def corners(self, place: Point) -> np.ndarray:
        """(corners, 3): all of the way, for a talker who starts at `place`."""
        back = [place] if self.then == "go-round" and self.path else []
        return np.array([place, *((x, y, place[2]) for x, y in self.path), *back])

    def length(self, place: Point) -> float:
        return float(np.linalg.norm(np.diff(self.corners(place), axis=0), axis=1).sum())

    def nearest(self, place: Point, point: Point) -> float:
        """The least distance from `point` at which the talker may pass."""
        corners = self.corners(place) - point
        starts, steps = corners[:, :2], np.diff(corners[:, :2], axis=0, append=corners[-1:, :2])
        shares = (-np.vecdot(starts, steps) / np.vecdot(steps, steps).clip(1e-18)).clip(0, 1)
        across = np.linalg.norm(starts + shares[:, None] * steps, axis=1).min()
        return float(np.hypot(max(across - self.sway, 0), corners[0, 2]))

    def displacement(self, place: Point, seconds: np.ndarray) -> np.ndarray:
        """(times, 3): how far from `place` the talker is."""
        corners, seconds = self.corners(place) - place, seconds.clip(0)
        marks = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())  # metres to each
        covered, length = self.speed * (seconds - self.start).clip(0), marks[-1]
        if length and self.then == "turn-back":
            covered = length - np.abs(length - covered % (2 * length))
        elif length and self.then == "go-round":
            covered %= length
        shift = np.stack([np.interp(covered, marks, axis) for axis in corners.T], axis=1)
        if self.sway:
            hertz = _SWAY_HERTZ * (1 + 0.11 * (self.talker - 1))  # no two talkers sway in step
            shift[:, :2] += self.sway * np.sin(2 * np.pi * hertz * seconds[:, None, None]) @ _SWAY_SHARES
        return shift


@dataclass(frozen=True)
class Routes:
    """The movement that a room's settings describe."""

    talkers: tuple[Point, ...]
    microphones: tuple[Point, ...]
    walks: tuple[Walk, ...]
    carried: bool  # each talker carries a microphone

    def at(self, seconds: np.ndarray) -> np.ndarray:
        positions = np.tile(self.talkers + self.microphones, (len(seconds), 1, 1))
        for walk in self.walks:
            index = walk.talker - 1
            things = [index, len(self.talkers) + index] if self.carried else [index]
            positions[:, things] += walk.displacement(self.talkers[index], seconds)[:, None]
        return positions


@dataclass(frozen=True, eq=False)
class _Leg:
    """From `start` on, each thing leaves its origin and joins its route, which takes its own duration."""

    routes: Routes
    start: float = -np.inf
    origins: np.ndarray | None = None  # (things, 3)
    durations: np.ndarray | None = None  # (things,); 0 for those that are on their route already

    def at(self, seconds: np.ndarray) -> np.ndarray:
        planned = self.routes.at(seconds)
        if self.origins is None or self.durations is None:
            return planned
        left = (1 - (seconds[:, None] - self.start + 1e-12) / self.durations.clip(1e-12)).clip(0)
        return planned + left[..., None] * (self.origins - planned)  # between the two, so inside the room


@dataclass(frozen=True, eq=False)
class Motion:
    """The routes, and the walks that join one set of them to the next when they are edited mid-run."""

    legs: tuple[_Leg, ...]  # in order of time; each ends when the next starts

    @classmethod
    def along(cls, routes: Routes) -> Self:
        return cls((_Leg(routes),))

    @property
    def is_redirected(self) -> bool:
        return len(self.legs) > 1

    @property
    def redirected_until(self) -> float:
        """The time from which everything is on its latest route."""
        last = self.legs[-1]
        return last.start if last.durations is None else last.start + float(last.durations.max())

    def _leg_at(self, second: float) -> int:
        return bisect_right(self.legs, second, key=lambda leg: leg.start) - 1

    def at(self, seconds: np.ndarray) -> np.ndarray:
        """The positions at these times, which are in order."""
        legs = self.legs[self._leg_at(seconds[0]) : self._leg_at(seconds[-1]) + 1]
        spans = np.split(seconds, np.searchsorted(seconds, [leg.start for leg in legs[1:]]))
        return np.concatenate([leg.at(span) for leg, span in zip(legs, spans, strict=True)])

    def redirected(self, routes: Routes, start: float) -> Self:
        """With everything walking from wherever it is at `start` to its place on new routes."""
        when = np.array([start])
        origins = self.at(when)[0]
        distances = np.linalg.norm(routes.at(when)[0] - origins, axis=1)
        durations = np.where(distances > 1e-9, (distances / DRAG_SPEED).clip(_SHORTEST_DRAG_SECONDS), 0)
        return type(self)((*self.legs[: self._leg_at(start) + 1], _Leg(routes, start, origins, durations)))

    def after(self, seconds: float) -> Self:
        """What is left of it once so long has passed, timed from then. The routes begin again."""
        first, *rest = (replace(leg, start=leg.start - seconds) for leg in self.legs[self._leg_at(seconds) :])
        return type(self)((_Leg(first.routes), *([first] if first.origins is not None else []), *rest))
