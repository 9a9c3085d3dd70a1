"""Mixing in a simulated room."""

import itertools
import math
from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_CHANNELS, MAX_SOURCES, MAX_TAPS
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.mixing.acoustics import Point, response_length, shortest_rt60, talker_responses
from bssworkbench.mixing.base import MixingSettings
from bssworkbench.mixing.system import MixingSystem

# In metres.
MIN_SIDE, MAX_SIDE = 2.0, 40.0
WALL_CLEARANCE = 0.01
_TALKER_CLEARANCE = 0.05  # from a microphone or another talker
_MICROPHONE_CLEARANCE = 0.002  # from another microphone

Side = Annotated[float, Field(ge=MIN_SIDE, le=MAX_SIDE)]


class _Box(Settings):
    size: tuple[Side, Side, Side]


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
        default=((2.1, 2.9, 1.4), (4.0, 2.8, 1.4)), min_length=2, max_length=MAX_SOURCES
    )
    microphones: tuple[Point, ...] = Field(
        default=((2.95, 1.9, 1.2), (3.05, 1.9, 1.2)), min_length=2, max_length=MAX_CHANNELS
    )

    @model_validator(mode="after")
    def _possible(self) -> Self:
        room = " × ".join(f"{side:g}" for side in self.size) + " m room"
        if 0 < self.rt60 < (shortest := shortest_rt60(self.size)):
            raise InputError(
                f"rt60: {self.rt60:g} s is impossible in a {room}, as no wall absorbs enough; "
                f"use {shortest:g} s or more, or 0 for no reflections"
            )
        things = [
            (role, number, point)
            for role, points in (("talker", self.talkers), ("microphone", self.microphones))
            for number, point in enumerate(points, 1)
        ]
        for role, number, point in things:
            gap = min(*point, *(side - at for side, at in zip(self.size, point, strict=True)))
            if gap < WALL_CLEARANCE - 1e-9:
                where = "outside" if gap < 0 else "within 1 cm of a surface of"
                raise InputError(f"{role} {number}, at {list(point)}, is {where} the {room}")
        for (role, number, point), (other, other_number, other_point) in itertools.combinations(things, 2):
            clearance = _TALKER_CLEARANCE if role == "talker" else _MICROPHONE_CLEARANCE
            if math.dist(point, other_point) < clearance - 1e-9:
                raise InputError(
                    f"{role} {number} is on {other} {other_number}; keep them {100 * clearance:g} cm apart"
                )
        return self

    @property
    def n_sources(self) -> int:
        return len(self.talkers)

    def resized(self, n_sources: int) -> Self:
        """New talkers stand where there is most room; microphones are added so as not to be outnumbered."""
        room = self.changed(talkers=self.talkers[:n_sources])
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
        inside = np.array(size) - WALL_CLEARANCE

        def moved(points: tuple[Point, ...]) -> list:
            return np.clip(np.array(points) + shift, WALL_CLEARANCE, inside).round(4).tolist()

        rt60 = self.rt60 and max(self.rt60, shortest_rt60(size))
        return self.changed(
            size=size, rt60=rt60, talkers=moved(self.talkers), microphones=moved(self.microphones)
        )

    def _free_place(self, height: float) -> Point:
        taken = self.talkers + self.microphones
        return max(self._places(height), key=lambda place: min(math.dist(place, other) for other in taken))

    def _places(self, height: float) -> Iterator[Point]:
        """Points around the microphones, in front of them only: a line cannot tell front from back."""
        centre = np.mean(self.microphones, axis=0)[:2]
        for radius, angle in itertools.product((1.4, 0.9), np.radians(np.arange(10, 171, 10))):
            place = centre + radius * np.array([np.cos(angle), np.sin(angle)])
            x, y = np.clip(place, 0.2, np.array(self.size[:2]) - 0.2).round(2).tolist()
            yield x, y, float(height)

    def _system(self, n_sources: int, sample_rate: int, seed: int) -> MixingSystem:
        if (length := response_length(self.size, self.rt60, sample_rate)) > MAX_TAPS:
            raise InputError(
                f"rt60: {self.rt60:g} s at {sample_rate} Hz needs {length:,} taps, and the limit is "
                f"{MAX_TAPS:,}; shorten it or lower the sample rate"
            )
        responses = [
            talker_responses(self.size, self.rt60, talker, self.microphones, sample_rate)
            for talker in self.talkers
        ]
        return MixingSystem(FirMatrix(np.stack(responses, axis=1)))
