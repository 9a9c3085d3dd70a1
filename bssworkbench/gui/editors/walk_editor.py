"""Editing how one talker of a room moves."""

from bssworkbench.gui.editors.base import Editor, row, stack
from bssworkbench.gui.editors.controls import Button, DropDown, Label
from bssworkbench.gui.editors.floor_plan import PlanCanvas
from bssworkbench.gui.editors.room_items import RoomItem
from bssworkbench.gui.editors.settings_form import SettingsForm
from bssworkbench.mixing.walks import Walk


class WalkEditor(Editor):
    """Its value is the room. The talker is the one last chosen on the plan, where the path is drawn."""

    def __init__(self, canvas: PlanCanvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.talker = DropDown("Talker who moves", "Whose path and sway to show.")
        self.draw = Button(
            "Draw path",
            "Click points on the floor plan, or drag a line. Esc ends it. Holding Shift does the same.",
        )
        self.clear = Button("Clear", "Remove this talker's path.", "Clear the path")
        self.form = SettingsForm()
        self.summary = Label(dim=True)
        stack(self._layout, row(self.talker, self.draw, self.clear), self.form, self.summary)
        self._host(self.form, self._take)
        self.talker.activated.connect(lambda index: canvas.choose(RoomItem("talker", index)))
        self.draw.clicked.connect(self._toggle_drawing)
        self.clear.clicked.connect(
            lambda: self._propose(lambda: self.value.with_walk(canvas.talker, path=()))
        )
        canvas.drawing_changed.connect(lambda on: self.draw.setText("Done" if on else "Draw path"))
        canvas.chosen.connect(self._display)

    def _display(self) -> None:
        room, index = self.value, self._canvas.talker
        if self.talker.count() != len(room.talkers):
            self.talker.clear()
            self.talker.addItems([RoomItem("talker", k).label for k in range(len(room.talkers))])
        self.talker.setCurrentIndex(index)
        walk = room.walk_of(index)
        self.form.show_value(walk, ("speed", "start", "then", "sway") if walk.path else ("sway",))
        self.clear.setEnabled(bool(walk.path))
        metres = walk.length(room.talkers[index])
        self.summary.show_text(f"The path is {metres:.1f} m long, and takes {metres / walk.speed:.1f} s")
        self.summary.setVisible(bool(walk.path))

    def _toggle_drawing(self) -> None:
        self._canvas.setFocus()  # for Esc and Delete
        self._canvas.set_drawing(not self._canvas.drawing)

    def _take(self, walk: Walk) -> None:
        self._propose(lambda: self.value.with_walk(walk.talker - 1, **dict(walk)))
