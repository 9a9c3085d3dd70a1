"""Mixing in a simulated room."""

import itertools
import math
from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_CHANNELS, MAX_SOURCES, MAX_TAPS, require_memory
from bssworkbench.base.settings import Settings, setting
from bssworkbench.mixing.acoustics import (
    Point,
    diffuse_noise,
    response_length,
    room_filters,
    shortest_rt60,
)
from bssworkbench.mixing.base import MixingSettings
from bssworkbench.mixing.moving import MovingSystem
from bssworkbench.mixing.system import MixingSystem
from bssworkbench.mixing.walks import Motion, Routes, Walk

MAX_RECORDERS = 8

# In metres.
MIN_SIDE, MAX_SIDE = 2.0, 40.0
WALL_CLEARANCE = 0.01
_TALKER_CLEARANCE = 0.05  # from a microphone or another talker
_MICROPHONE_CLEARANCE = 0.002  # from another microphone

Side = Annotated[float, Field(ge=MIN_SIDE, le=MAX_SIDE)]


class _Box(Settings):
    size: tuple[Side, Side, Side]


class Recorder(Settings):
    """Microphones that are recorded apart from the first, and how their clock stands to its clock."""

    microphones: tuple[Annotated[int, Field(ge=1)], ...] = Field(min_length=1, max_length=MAX_CHANNELS)
    start: float = setting(
        0.0, "How long after recorder A it begins; negative if before.", low=-600, high=600, unit="s"
    )
    drift: float = setting(
        0.0, "How much faster than recorder A's its clock runs.", low=-1_000, high=1_000, unit="ppm"
    )


class RoomMixing(MixingSettings):
    kind: Literal["room"] = "room"
    size: tuple[Side, Side, Side] = (6.0, 5.0, 3.0)
    rt60: float = setting(
        0.2,
        "Reverberation time: how long sound takes to decay by 60 dB. At 0 there are no reflections.",
        low=0.0,
        high=3.0,
        unit="s",
        label="RT60",
    )
    talkers: tuple[Point, ...] = Field(
        default=((2.1, 2.9, 1.4), (4.0, 2.8, 1.4)), min_length=1, max_length=MAX_SOURCES
    )
    microphones: tuple[Point, ...] = Field(
        default=((2.95, 1.9, 1.2), (3.05, 1.9, 1.2)), min_length=2, max_length=MAX_CHANNELS
    )
    close_distance: float | None = setting(
        None,
        "In place of the array, give each talker a microphone at this distance, which moves with them.",
        low=_TALKER_CLEARANCE,
        high=0.9,
        unit="m",
        label="Close microphones",
    )
    diffuse_noise_db: float | None = setting(
        None,
        "Pink noise that comes from all directions, at this power relative to the talkers' mixture.",
        low=-60,
        high=20,
        unit="dB",
        label="Diffuse noise",
    )
    # B, C and so on. Recorder A has the first microphone, and any others that are not listed.
    recorders: tuple[Recorder, ...] = Field(default=(), max_length=MAX_RECORDERS - 1)
    walks: tuple[Walk, ...] = Field(default=(), max_length=MAX_SOURCES)  # of the talkers who move

    @field_validator("close_distance", "diffuse_noise_db", mode="before")
    @classmethod
    def _read_off(cls, value: Any) -> Any:
        return None if value == "off" else value

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if 0 < self.rt60 < (shortest := shortest_rt60(self.size)):
            raise InputError(
                f"rt60: {self.rt60:g} s is impossible in a {self._name}, as no wall absorbs enough; "
                f"use {shortest:g} s or more, or 0 for no reflections"
            )
        if len(self.positions) < 2:
            raise InputError("close microphones need two talkers, as separation needs two microphones")

        def things(microphones: tuple[Point, ...]) -> Iterator[tuple[str, int, Point]]:
            for role, points in (("talker", self.talkers), ("microphone", microphones)):
                yield from ((role, number, point) for number, point in enumerate(points, 1))

        for role, number, point in things(self.microphones):  # close ones are inside if their talkers are
            self._require_inside(f"{role} {number}, at {list(point)}, is", np.array(point))
        pairs = itertools.combinations(things(self.positions), 2)
        for (role, number, point), (other, other_number, other_point) in pairs:
            clearance = _TALKER_CLEARANCE if role == "talker" else _MICROPHONE_CLEARANCE
            if math.dist(point, other_point) < clearance - 1e-9:
                raise InputError(
                    f"{role} {number} is on {other} {other_number}; keep them {100 * clearance:g} cm apart"
                )
        return self

    @model_validator(mode="after")
    def _walks_possible(self) -> Self:
        """Talkers may pass through each other, which the sound does not notice."""
        numbers = [walk.talker for walk in self.walks]
        for walk in self.walks:
            who = f"talker {walk.talker}"
            if walk.talker > len(self.talkers):
                raise InputError(f"walks: there is no {who}; they are 1 to {len(self.talkers)}")
            if numbers.count(walk.talker) > 1:
                raise InputError(f"walks: {who} is listed twice")
            corners = walk.corners(self.talkers[walk.talker - 1])
            for k, corner in enumerate(corners):
                where = f"point {k} of their path" if k else "their place"
                where = f"at {where}, {corner[:2].round(4).tolist()},"
                self._require_inside(f"walks: {who}, {where} would be", corner)
                swaying = f"walks: {who}, swaying by {walk.sway:g} m {where} would be"
                self._require_inside(swaying, corner, walk.sway)
                if self.close_distance:
                    carried = corner + self.positions[walk.talker - 1] - corners[0]
                    self._require_inside(f"walks: {who}'s microphone, {where} would be", carried, walk.sway)
            for number, microphone in enumerate(() if self.close_distance else self.microphones, 1):
                if walk.nearest(corners[0], microphone) < _TALKER_CLEARANCE - 1e-9:
                    raise InputError(f"walks: {who} would run into microphone {number}; keep them 5 cm apart")
        return self

    @property
    def _name(self) -> str:
        return " × ".join(f"{side:g}" for side in self.size) + " m room"

    def _require_inside(self, subject: str, point: np.ndarray, sway: float = 0) -> None:
        gap = (np.minimum(point, self.size - point) - (sway, sway, 0)).min()
        if gap < WALL_CLEARANCE - 1e-9:
            where = "outside" if gap < 0 else "within 1 cm of a surface of"
            raise InputError(f"{subject} {where} the {self._name}")

    @model_validator(mode="after")
    def _each_microphone_on_one_recorder(self) -> Self:
        listed, count = [k for each in self.recorders for k in each.microphones], len(self.positions)
        for number in listed:
            if number == 1:
                raise InputError(
                    "recorders: microphone 1 is on recorder A, which the others are timed against"
                )
            if number > count:
                raise InputError(f"recorders: there is no microphone {number}; they are 1 to {count}")
            if listed.count(number) > 1:
                raise InputError(f"recorders: microphone {number} is listed twice")
        return self

    @property
    def n_sources(self) -> int:
        return len(self.talkers)

    @property
    def fewest_sources(self) -> int:
        """A lone talker can be separated from noise and echoes."""
        return 2 if self.close_distance else 1

    @property
    def positions(self) -> tuple[Point, ...]:
        """Of the microphones in use: the array's, or else the talkers' own."""
        return tuple(map(self._close_to, self.talkers)) if self.close_distance else self.microphones

    def _close_to(self, talker: Point) -> Point:
        """At the talker's height, towards the middle of the room."""
        x, y, z = talker
        angle, distance = math.atan2(self.size[1] / 2 - y, self.size[0] / 2 - x), self.close_distance or 0
        return x + distance * math.cos(angle), y + distance * math.sin(angle), z

    @property
    def routes(self) -> Routes:
        return Routes(self.talkers, self.positions, self.walks, carried=bool(self.close_distance))

    def walk_of(self, index: int) -> Walk:
        """Of a talker, counted from 0. It goes nowhere if they are not listed."""
        return next((walk for walk in self.walks if walk.talker == index + 1), Walk(talker=index + 1))

    def with_walk(self, index: int, **changes: Any) -> Self:
        """With one talker's walk changed. A talker who no longer moves is not listed."""
        changed = self.walk_of(index).changed(**changes)
        walks = [walk for walk in self.walks if walk.talker != changed.talker] + [changed] * changed.moves
        return self.changed(walks=sorted(walks, key=lambda walk: walk.talker))

    def margin(self, index: int) -> float:
        """How far from the walls a talker's path must keep, whichever way they sway or hold a microphone."""
        return WALL_CLEARANCE + self.walk_of(index).sway + (self.close_distance or 0)

    @property
    def has_directivity(self) -> bool:
        """Whether the microphones form one array, whose delays tell the directions of sounds."""
        return not (self.close_distance or self.recorders)

    @property
    def all_recorders(self) -> dict[str, Recorder]:
        """By letter, recorder A included."""
        listed = {k for each in self.recorders for k in each.microphones}
        first = Recorder(microphones=tuple(k + 1 for k in range(len(self.positions)) if k + 1 not in listed))
        return dict(zip(ascii_uppercase, (first, *self.recorders), strict=False))

    def recorder_of(self, microphone: int) -> str:
        """The letter of a microphone's recorder. Microphones count from 1."""
        return next(name for name, each in self.all_recorders.items() if microphone in each.microphones)

    def with_another_recorder(self) -> Self:
        """A phone's usual errors, for the last microphone of recorder A or, if it has but one, a new one."""
        room = self
        if len(self.all_recorders["A"].microphones) == 1:
            if self.close_distance:
                raise InputError("every microphone is on a recorder of its own already")
            room = self.with_another_microphone()
        count = len(room.recorders) + 1
        last = room.all_recorders["A"].microphones[-1:]
        new = Recorder(microphones=last, start=count / 5, drift=-50 * (-1) ** count)
        return room.changed(recorders=(*room.recorders, new))

    def without_microphone(self, index: int) -> Self:
        """The array less one microphone, counted from 0."""
        kept = [k for k in range(len(self.microphones)) if k != index]
        return self.changed(microphones=[self.microphones[k] for k in kept], recorders=self._renumbered(kept))

    def with_close_distance(self, distance: float | None) -> Self:
        """Recorders let go of any microphones that the change leaves out."""
        count = len(self.talkers if distance else self.microphones)
        return self.changed(close_distance=distance, recorders=self._renumbered(range(count)))

    def _renumbered(self, kept: Sequence[int]) -> list[Recorder]:
        """The recorders when only the microphones at these indices remain. The first goes to recorder A."""
        numbers = {old + 1: new + 1 for new, old in enumerate(kept) if new}
        left = ((each, [numbers[k] for k in each.microphones if k in numbers]) for each in self.recorders)
        return [each.changed(microphones=microphones) for each, microphones in left if microphones]

    def resized(self, n_sources: int) -> Self:
        """New talkers stand where there is most room; microphones are added so as not to be outnumbered."""
        recorders = self._renumbered(range(n_sources)) if self.close_distance else self.recorders
        walks = [walk for walk in self.walks if walk.talker <= n_sources]
        room = self.changed(talkers=self.talkers[:n_sources], recorders=recorders, walks=walks)
        while room.n_sources < n_sources:
            room = room.changed(talkers=(*room.talkers, room._free_place(self.talkers[0][2])))
            if len(room.microphones) < room.n_sources:
                room = room.with_another_microphone()
        return room

    def with_another_microphone(self) -> Self:
        """Continue the array at its last spacing if there is room, or else use a free place."""
        before, last = np.array(self.microphones[-2:])
        try:
            return self.changed(microphones=(*self.microphones, (2 * last - before).round(3).tolist()))
        except InputError:
            return self.changed(microphones=(*self.microphones, self._free_place(last[2])))

    def with_size(self, size: Point) -> Self:
        """Another room, in which the same arrangement keeps its place relative to the centre of the floor."""
        size = _Box.parse({"size": size}).size
        shift = (np.array(size) - self.size) * (0.5, 0.5, 0)

        def moved(points: Any, margin: float = WALL_CLEARANCE) -> np.ndarray:
            least = np.array([margin, margin, WALL_CLEARANCE])
            return np.clip(np.array(points) + shift, least, size - least).round(4)

        talkers, walks = moved(self.talkers), []
        for walk in self.walks:
            index = walk.talker - 1
            corners = moved(walk.corners(self.talkers[index]), self.margin(index))
            talkers[index] = corners[0]
            walks.append(walk.changed(path=corners[1 : 1 + len(walk.path), :2].tolist()))
        return self.changed(
            size=size,
            rt60=self.rt60 and max(self.rt60, shortest_rt60(size)),
            talkers=talkers.tolist(),
            microphones=moved(self.microphones).tolist(),
            walks=walks,
        )

    def _free_place(self, height: float) -> Point:
        taken = self.talkers + self.microphones + self.positions
        return max(self._places(height), key=lambda place: min(math.dist(place, other) for other in taken))

    def _places(self, height: float) -> Iterator[Point]:
        """Points around the microphones, in front of them only: a line cannot tell front from back."""
        centre = np.mean(self.microphones, axis=0)[:2]
        for radius, angle in itertools.product((1.4, 0.9), np.radians(np.arange(10, 171, 10))):
            place = centre + radius * np.array([np.cos(angle), np.sin(angle)])
            x, y = np.clip(place, 0.2, np.array(self.size[:2]) - 0.2).round(2).tolist()
            yield x, y, float(height)

    def with_ambient_noise(self, x: np.ndarray, sample_rate: int, seed: int) -> np.ndarray:
        if self.diffuse_noise_db is None:
            return x
        require_memory(4 * x.nbytes, "the diffuse noise")
        rms = np.sqrt(np.mean(np.square(x))) * 10 ** (self.diffuse_noise_db / 20)
        return x + rms * diffuse_noise(self.positions, len(x), sample_rate, seed)

    def _system(self, n_sources: int, sample_rate: int, seed: int) -> MixingSystem:
        if (length := response_length(self.size, self.rt60, sample_rate)) > MAX_TAPS:
            raise InputError(
                f"rt60: {self.rt60:g} s at {sample_rate} Hz needs {length:,} taps, and the limit is "
                f"{MAX_TAPS:,}; shorten it or lower the sample rate"
            )
        if any(walk.moves for walk in self.walks):
            return MovingSystem.of(self.size, self.rt60, sample_rate, Motion.along(self.routes))
        return MixingSystem(room_filters(self.size, self.rt60, self.talkers, self.positions, sample_rate))
