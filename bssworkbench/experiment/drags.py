"""A talker or microphone that is moved during a run walks to its new place.

The settings hold only the new place. The walk belongs to the run: its scene has the sound as it was heard
in this pass, and a truth that follows the walk. The walk is mixed a little at a time, just ahead of the run,
since a drag changes its goal twenty times a second. Past that point the scene has the settings' own sound.
"""

import math
from dataclasses import replace

import numpy as np

from bssworkbench.experiment.scene import Scene, Truth, build_scene
from bssworkbench.experiment.schema import Experiment
from bssworkbench.mixing.moving import MovingSystem
from bssworkbench.mixing.room import RoomMixing
from bssworkbench.mixing.walks import Motion

_REACTION_SECONDS = 0.1  # before a walk begins: enough frames that the sound up to the edit is as it was
_AHEAD_SECONDS = 0.2


def scene_after_drag(scene: Scene, old: Experiment, new: Experiment, position: int) -> Scene:
    """For a run at `position` of `scene`, whose settings change. In another room, everyone jumps."""
    settled, before, after = build_scene(new), old.mixing, new.mixing
    if not (isinstance(before, RoomMixing) and isinstance(after, RoomMixing)):
        return settled
    if before.size != after.size or scene.x.shape != settled.x.shape:
        return settled
    scene = carried_on(scene, old, position)
    motion = _motion(scene.truth) or Motion.along(before.routes)
    if after.routes != before.routes:
        now = position % len(scene.x) / scene.sample_rate
        motion = motion.redirected(after.routes, now + _REACTION_SECONDS)
    if not motion.is_redirected:
        return settled
    sounds_alike = all(getattr(old, key) == getattr(new, key) for key in ("noise", "noise_db")) and all(
        getattr(before, key) == getattr(after, key) for key in ("rt60", "diffuse_noise_db")
    )
    return _mixed_ahead(new, _truth(new, motion), position, scene if sounds_alike else None)


def carried_on(scene: Scene, settings: Experiment, position: int) -> Scene:
    """The scene in which a run can go on from `position`. As a rule it is the same one."""
    if position < scene.mixed_until:
        return scene
    motion = _motion(scene.truth)
    assert scene.truth and motion
    if position % len(scene.x):
        return _mixed_ahead(settings, scene.truth, position, scene)
    truth = _truth(settings, motion.after(len(scene.x) / scene.sample_rate))  # another pass begins
    return _mixed_ahead(settings, truth, position, None) if _settles_at(truth) > 0 else build_scene(settings)


def completed(scene: Scene, settings: Experiment) -> Scene:
    """With all of this pass mixed, to the same numbers as if the run had gone on."""
    while math.isfinite(scene.mixed_until) and scene.mixed_until % len(scene.x):
        scene = carried_on(scene, settings, int(scene.mixed_until))
    return scene


def scene_with(settings: Experiment, truth: Truth | None) -> Scene:
    """The scene of an earlier point of a run, from what the point keeps."""
    motion, settled = _motion(truth), build_scene(settings)
    if not (truth and motion and motion.is_redirected):
        return settled
    return _remixed(settings, truth, settled.x[:0], len(settled.x))


def _motion(truth: Truth | None) -> Motion | None:
    return truth.mixing.motion if truth and isinstance(truth.mixing, MovingSystem) else None


def _truth(settings: Experiment, motion: Motion) -> Truth:
    room, sources = settings.mixing, build_scene(settings).sources
    assert isinstance(room, RoomMixing) and sources
    return Truth(sources, MovingSystem.of(room.size, room.rt60, settings.sample_rate, motion))


def _settles_at(truth: Truth) -> float:
    assert isinstance(truth.mixing, MovingSystem)
    return truth.mixing.settles_at


def _mixed_ahead(settings: Experiment, truth: Truth, position: int, earlier: Scene | None) -> Scene:
    """Mixed to a little past `position`. The part before that is taken from `earlier`, if there is one."""
    settled = build_scene(settings)
    length, sample = len(settled.x), position % len(settled.x)
    stop = min(sample + round(_AHEAD_SECONDS * settings.sample_rate), length)
    scene = _remixed(settings, truth, earlier.x[:sample] if earlier else settled.x[:0], stop)
    return replace(scene, mixed_until=position - sample + (stop if stop < _settles_at(truth) else length))


def _remixed(settings: Experiment, truth: Truth, heard: np.ndarray, stop: int) -> Scene:
    """The settings' scene, which begins with `heard` and follows `truth` from there to `stop`."""
    settled, room, walking = build_scene(settings), settings.mixing, truth.mixing
    assert isinstance(room, RoomMixing) and isinstance(walking, MovingSystem)
    planned = replace(walking, motion=Motion.along(room.routes))
    start, sources = len(heard), truth.sources.samples
    x = np.concatenate([heard, settled.x[start:]])
    x[start:stop] += walking.stretch(sources, start, stop) - planned.stretch(
        sources, start, stop
    )  # noise stays
    return Scene(replace(settled.problem, x=x), truth)
