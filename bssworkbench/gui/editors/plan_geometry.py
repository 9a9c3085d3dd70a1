"""Where the things in a room fall on a floor plan."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from bssworkbench.mixing.room import WALL_CLEARANCE, RoomMixing

_KEEP_OFF_WALLS = 10 * WALL_CLEARANCE


class Thing(NamedTuple):
    """Something that can be moved. The array is all the microphones together."""

    role: Literal["talker", "microphone", "array"]
    number: int = 0  # from 0

    @property
    def label(self) -> str:
        return "All microphones" if self.role == "array" else f"{self.role.capitalize()} {self.number + 1}"


def things(room: RoomMixing) -> list[Thing]:
    talkers = [Thing("talker", index) for index in range(len(room.talkers))]
    return [*talkers, Thing("array"), *(Thing("microphone", index) for index in range(len(room.microphones)))]


def _points(room: RoomMixing, thing: Thing) -> np.ndarray:
    points = np.array(room.talkers if thing.role == "talker" else room.microphones)
    return points if thing.role == "array" else points[[thing.number]]


def position(room: RoomMixing, thing: Thing) -> np.ndarray:
    return _points(room, thing).mean(axis=0)


def moved(room: RoomMixing, thing: Thing, to: np.ndarray) -> RoomMixing:
    """The room with `thing` at a new position. Raises InputError if it cannot be there."""
    field = "talkers" if thing.role == "talker" else "microphones"
    points = np.array(getattr(room, field))
    rows = slice(None) if thing.role == "array" else [thing.number]
    points[rows] = (points[rows] + to - position(room, thing)).round(6)
    return room.changed(**{field: points.tolist()})


def slid(room: RoomMixing, thing: Thing, shift: np.ndarray) -> RoomMixing:
    """The room with `thing` shifted over the floor, as far as the walls allow."""
    points = _points(room, thing)[:, :2]
    least = np.minimum(_KEEP_OFF_WALLS - points.min(axis=0), 0)
    most = np.maximum(np.array(room.size[:2]) - _KEEP_OFF_WALLS - points.max(axis=0), 0)
    return moved(room, thing, position(room, thing) + np.append(np.clip(shift, least, most), 0))


@dataclass(frozen=True, eq=False)
class Projection:
    """Metres to pixels, with y upwards.

    Microphones a few centimetres apart would be one dot, so they are seen through a lens: distances from
    their centre are magnified nearby, and true again further out.
    """

    origin: np.ndarray  # the pixel at (0, 0)
    scale: float  # pixels in a metre
    centre: np.ndarray  # of the microphones, in metres
    magnification: float
    reach: float  # the radius within which the magnification is constant, in metres

    @classmethod
    def fitting(cls, room: RoomMixing, width: float, height: float, unit: float) -> "Projection":
        """The room centred in so many pixels. `unit` is the size of a symbol."""
        size = np.array(room.size[:2])
        available = np.array([width, height])
        scale = max(1.0, float(((available - 4) / size).min()))
        origin = available / 2 + size * scale * (-0.5, 0.5)
        microphones = np.array(room.microphones)[:, :2]
        centre = microphones.mean(axis=0)
        reach = max(1e-3, float(np.linalg.norm(microphones - centre, axis=1).max()))
        gaps = np.linalg.norm(microphones[:, None] - microphones, axis=2)
        gap = gaps[gaps > 0].min(initial=np.inf)
        magnification = max(1.0, min(0.8 * unit / gap, 1.5 * unit / reach) / scale)
        return cls(origin, scale, centre, magnification, reach)

    def pixel(self, point: np.ndarray, lens: bool = False) -> np.ndarray:
        place = self._warped(point[:2], *self._radii()) if lens else point[:2]
        return self.origin + self.scale * place * (1, -1)

    def metres(self, pixel: np.ndarray, lens: bool = False) -> np.ndarray:
        place = (pixel - self.origin) * (1, -1) / self.scale
        return self._warped(place, *self._radii()[::-1]) if lens else place

    def _radii(self) -> tuple[list[float], list[float]]:
        """True distances from the centre, and those at which they are drawn."""
        edge = self.reach * self.magnification
        return [0, self.reach, 3 * edge, 1e6], [0, edge, 3 * edge, 1e6]

    def _warped(self, place: np.ndarray, radii: list[float], new_radii: list[float]) -> np.ndarray:
        radius = float(np.linalg.norm(place - self.centre))
        return self.centre + (place - self.centre) * np.interp(radius, radii, new_radii) / (radius or 1)
