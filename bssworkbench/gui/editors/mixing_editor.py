"""Choosing the kind of mixing, above the editor for that kind."""

from collections.abc import Callable, Sequence
from typing import Any

from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.gui.editors.base import Editor
from bssworkbench.gui.editors.controls import DropDown
from bssworkbench.gui.editors.fir_editor import FirEditor
from bssworkbench.gui.editors.matrix_editor import DelaysEditor, MatrixEditor
from bssworkbench.gui.editors.measured_editor import MeasuredEditor, ask_for_responses
from bssworkbench.gui.editors.room_editor import RoomEditor
from bssworkbench.mixing.kinds import Mixing, default_mixing

_KINDS: dict[str, tuple[str, Callable[[], Editor]]] = {
    "matrix": ("Matrix (instantaneous)", MatrixEditor),
    "delays": ("Gains and delays", DelaysEditor),
    "fir": ("FIR filters", FirEditor),
    "room": ("Simulated room", RoomEditor),
    "measured": ("Measured room…", MeasuredEditor),
}


class MixingEditor(Editor):
    def __init__(self) -> None:
        super().__init__()
        names = [(kind, name) for kind, (name, _) in _KINDS.items()]
        self.kind = DropDown("Kind of mixing", "How the sources reach the microphones.", names)
        self.kind.activated.connect(self._choose_kind)
        self._layout.addWidget(self.kind)
        self.parts: dict[str, Any] = {}  # each kind's editor, made when first needed
        self._last: dict[str, Mixing] = {}  # so that trying another kind loses nothing

    def show_value(self, mixing: Mixing, n_sources: int, sample_rate: int, seed: int) -> None:
        self._show(mixing, n_sources, sample_rate, seed)

    def show_demixer(
        self, demixer: FirMatrix | None, sample_rate: int, colour_indices: Sequence[int | None]
    ) -> None:
        """Overlay the outputs' directivity, if the mixing is a simulated room."""
        if self.value and self.value.kind == "room":
            self.parts["room"].show_demixer(demixer, sample_rate, colour_indices)

    def _display(self) -> None:
        kind, (n_sources, sample_rate, seed) = self.value.kind, self._context
        self._last[kind] = self.value
        self.kind.show_key(kind)
        if kind not in self.parts:
            self.parts[kind] = part = _KINDS[kind][1]()
            part.edited.connect(self._take)
            part.rejected.connect(self.rejected)
            self._layout.addWidget(part)
            self._reorder_tabs()
        context = {"matrix": (n_sources, seed), "delays": (sample_rate,), "measured": (n_sources,)}
        self.parts[kind].show_value(self.value, *context.get(kind, ()))
        for other, part in self.parts.items():
            part.setVisible(other == kind)

    def _take(self, mixing: Mixing) -> None:
        # A part that is being hidden loses the focus, and so delivers any half-typed text.
        if mixing.kind == self.value.kind:
            self._accept(mixing)

    def _choose_kind(self) -> None:
        kind, n_sources = self.kind.currentData(), self._context[0]

        def make() -> Mixing:
            if kind == self.value.kind:
                return self.value
            if kind == "measured":
                return ask_for_responses(self) or self.value
            return (
                self._last[kind].resized(n_sources) if kind in self._last else default_mixing(kind, n_sources)
            )

        self._propose(make)
