"""The things on a floor plan, and what moving them or drawing a path does to the room."""

from typing import Literal, NamedTuple

import numpy as np

from bssworkbench.mixing.room import WALL_CLEARANCE, RoomMixing

_KEEP_OFF_WALLS = 10 * WALL_CLEARANCE


class RoomItem(NamedTuple):
    """Something that can be moved. The array is all the microphones together."""

    role: Literal["talker", "waypoint", "microphone", "array"]
    number: int = 0  # from 0; a waypoint has its talker's
    point: int = 0  # a waypoint's place in the path, from 0

    @property
    def label(self) -> str:
        if self.role == "waypoint":
            return f"Point {self.point + 1} of talker {self.number + 1}"
        return "All microphones" if self.role == "array" else f"{self.role.capitalize()} {self.number + 1}"


def waypoints(room: RoomMixing, talker: int) -> list[RoomItem]:
    return [RoomItem("waypoint", talker, point) for point in range(len(room.walk_of(talker).path))]


def room_items(room: RoomMixing) -> list[RoomItem]:
    talkers = [
        item
        for index in range(len(room.talkers))
        for item in (RoomItem("talker", index), *waypoints(room, index))
    ]
    if room.close_distance:  # their microphones go with them
        return talkers
    return [
        *talkers,
        RoomItem("array"),
        *(RoomItem("microphone", index) for index in range(len(room.microphones))),
    ]


def _points(room: RoomMixing, item: RoomItem) -> np.ndarray:
    if item.role == "waypoint":
        return np.array([(*room.walk_of(item.number).path[item.point], room.talkers[item.number][2])])
    points = np.array(room.talkers if item.role == "talker" else room.microphones)
    return points if item.role == "array" else points[[item.number]]


def position(room: RoomMixing, item: RoomItem) -> np.ndarray:
    return _points(room, item).mean(axis=0)


def moved(room: RoomMixing, item: RoomItem, to: np.ndarray) -> RoomMixing:
    """The room with `item` at a new position. Raises InputError if it cannot be there."""
    if item.role == "waypoint":
        path = list(room.walk_of(item.number).path)
        path[item.point] = to[:2].round(6).tolist()
        return room.with_walk(item.number, path=path)
    field = "talkers" if item.role == "talker" else "microphones"
    points = np.array(getattr(room, field))
    rows = slice(None) if item.role == "array" else [item.number]
    points[rows] = (points[rows] + to - position(room, item)).round(6)
    return room.changed(**{field: points.tolist()})


def slid(room: RoomMixing, item: RoomItem, shift: np.ndarray) -> RoomMixing:
    """The room with `item` shifted over the floor, as far as the walls allow."""
    points = _points(room, item)[:, :2]
    walks = item.role in ("talker", "waypoint") and room.walk_of(item.number).moves
    margin = max(_KEEP_OFF_WALLS, room.margin(item.number) if walks else 0)
    least = np.minimum(margin - points.min(axis=0), 0)
    most = np.maximum(np.array(room.size[:2]) - margin - points.max(axis=0), 0)
    return moved(room, item, position(room, item) + np.append(np.clip(shift, least, most), 0))


def without_waypoint(room: RoomMixing, item: RoomItem) -> RoomMixing:
    path = room.walk_of(item.number).path
    return room.with_walk(item.number, path=path[: item.point] + path[item.point + 1 :])


def with_stroke(
    room: RoomMixing, talker: int, stroke: np.ndarray, anew: bool, tolerance: float
) -> RoomMixing:
    """With (points, 2) that were drawn as a talker's new path, or as more of it, and kept off the walls."""
    margin = max(_KEEP_OFF_WALLS, room.margin(talker))
    path = [] if anew else list(room.walk_of(talker).path)
    points = np.vstack(
        [
            path[-1] if path else room.talkers[talker][:2],
            stroke.clip(margin, np.array(room.size[:2]) - margin),
        ]
    )
    if np.linalg.norm(points - points[0], axis=1).max() < tolerance:  # as the second click of a double click
        return room
    return room.with_walk(talker, path=path + np.round(_corners(points, tolerance), 2).tolist())


def _corners(points: np.ndarray, tolerance: float) -> list[np.ndarray]:
    """The few points after the first that keep a line's shape (Douglas and Peucker, 1973)."""
    offsets = points - points[0]
    shares = (offsets @ offsets[-1] / max(offsets[-1] @ offsets[-1], 1e-12)).clip(0, 1)
    distances = np.linalg.norm(offsets - shares[:, None] * offsets[-1], axis=1)
    if distances[farthest := int(distances.argmax())] <= tolerance:
        return [points[-1]]
    return _corners(points[: farthest + 1], tolerance) + _corners(points[farthest:], tolerance)
