"""Every kind of mixing, as one type."""

from typing import Annotated

from pydantic import Field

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
    kinds = {"matrix": MatrixMixing, "delays": DelayMixing, "fir": FirMixing, "room": RoomMixing}
    return kinds[kind]().resized(n_sources)
