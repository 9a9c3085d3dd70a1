"""Every kind of mixing, as one type."""

from typing import Annotated

from pydantic import Field

from bssworkbench.base.errors import InputError, unknown
from bssworkbench.mixing.base import known_kind
from bssworkbench.mixing.filters import DelayMixing, FirMixing
from bssworkbench.mixing.matrix import MatrixMixing
from bssworkbench.mixing.measured import MeasuredMixing
from bssworkbench.mixing.room import RoomMixing

Mixing = Annotated[
    MatrixMixing | DelayMixing | FirMixing | RoomMixing | MeasuredMixing,
    Field(discriminator="kind"),
    known_kind("matrix", "delays", "fir", "room", "measured"),
]


def default_mixing(kind: str, n_sources: int) -> Mixing:
    """A starting point of any kind but `measured`, which needs a file."""
    if kind == "measured":
        raise InputError("measured mixing needs a file of impulse responses")
    defaults: dict[str, Mixing] = {
        mixing.kind: mixing for mixing in (MatrixMixing(), DelayMixing(), FirMixing(), RoomMixing())
    }
    if kind not in defaults:
        raise unknown("kind of mixing", kind, defaults)
    return defaults[kind].resized(n_sources)
