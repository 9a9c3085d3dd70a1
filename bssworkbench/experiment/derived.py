"""Settings that are not stored, because they follow from others. Changing one rewrites those others."""

import numpy as np

from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Declaration, Settings, setting
from bssworkbench.mixing.base import MAX_CONDITION, as_rows
from bssworkbench.mixing.kinds import Mixing


class _Derived(Settings):
    condition: float = setting(
        10.0,
        "The mixing matrix's largest singular value over its smallest. Its singular vectors are kept.",
        low=1,
        high=MAX_CONDITION / 2,
        log=True,
        label="Condition number",
    )
    spacing: float = setting(
        0.1,
        "The distance between the two nearest microphones. The array is scaled about its centre.",
        low=0.005,
        high=10,
        log=True,
        unit="m",
        label="Microphone spacing",
    )


DERIVED = {f"mixing.{each.name}": each for each in _Derived.declarations()}
_NEEDS = {"mixing.condition": "a mixing matrix", "mixing.spacing": "a room with an array of microphones"}


def derived_settings(mixing: Mixing | None) -> dict[str, Declaration]:
    """Those that this mixing has, by dotted key."""
    has_array = mixing and mixing.kind == "room" and not mixing.close_distance
    key = "mixing.spacing" if has_array else "mixing.condition" if mixing and mixing.kind == "matrix" else ""
    return {key: DERIVED[key]} if key else {}


def with_derived(mixing: Mixing | None, key: str, value: float, n_sources: int, seed: int) -> Mixing:
    """The mixing in which a derived setting has this value."""
    if mixing is None or key not in derived_settings(mixing):
        raise InputError(f"{key}: is for {_NEEDS[key]}")
    wanted = _Derived.parse({DERIVED[key].name: value})
    if mixing.kind == "matrix":
        u, singular, vt = np.linalg.svd(mixing.matrix(n_sources, seed))
        singular = np.geomspace(singular[0], singular[0] / wanted.condition, len(singular))
        return mixing.changed(values=as_rows(u * singular @ vt))
    assert mixing.kind == "room"
    points = np.array(mixing.microphones)
    centre, distances = points.mean(axis=0), np.linalg.norm(points[:, None] - points, axis=2)
    scale = wanted.spacing / distances[distances > 0].min()
    return mixing.changed(microphones=(centre + scale * (points - centre)).round(6).tolist())
