"""Editing a simulated room."""

import re

from PySide6.QtWidgets import QGridLayout, QSizePolicy, QWidget

from bssworkbench.base.limits import MAX_CHANNELS
from bssworkbench.gui.editors.base import SPACING, Editor, row, stack
from bssworkbench.gui.editors.controls import Button, CheckBox, DropDown, Fold, Label
from bssworkbench.gui.editors.fields import NumberField, NumberSlider, TextField
from bssworkbench.gui.editors.floor_plan import FloorPlan
from bssworkbench.gui.editors.room_items import RoomItem, moved, position, room_items
from bssworkbench.gui.editors.walk_editor import WalkEditor
from bssworkbench.mixing.acoustics import shortest_rt60
from bssworkbench.mixing.room import MAX_RECORDERS, Recorder, RoomMixing

_RT60_STOPS = [hundredths / 100 for hundredths in (*range(50), *range(50, 151, 5))]
_USUAL_DISTANCE, _USUAL_NOISE_DB = 0.2, -10.0


class OptionalNumber(Editor):
    """A tick box for a setting of the room that can be off, with its number beside it while it is on."""

    def __init__(self, name: str, usual: float, step: float) -> None:
        super().__init__()
        declared = next(each for each in RoomMixing.declarations() if each.name == name)
        self._last = usual  # what ticking the box gives
        self.box = CheckBox(declared.label, declared.help)
        self.box.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.field = NumberField(f"{declared.label} ({declared.unit})", declared.help, step)
        self._unit = Label(declared.unit)
        self._layout.addLayout(row(self.box, self.field, self._unit, stretch=[self.box]))
        self.box.clicked.connect(lambda on: self._accept(self._last if on else None))
        self.field.entered.connect(self._accept)
        self.field.rejected.connect(self._reject)
        self._display()

    def _display(self) -> None:
        self.box.setChecked(self.value is not None)
        self.field.show_number(self.value)
        for widget in (self.field, self._unit):
            widget.setVisible(self.value is not None)

    def show_number(self, number: float | None) -> None:
        self._last = self._last if number is None else number
        self.show_value(number)


class RecordersEditor(Editor):
    """A row for each recorder: its microphones, its start and its drift. Recorder A has what is left."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[tuple[Label, TextField, NumberField, NumberField, Button]] = []  # from recorder B on
        self._table, self._first = QWidget(), Label(dim=True)
        self._grid = QGridLayout(self._table)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(SPACING)
        for place, heading in enumerate(("Mics", "Start (s)", "Drift (ppm)"), 1):
            self._grid.addWidget(Label(heading), 0, place)
            self._grid.setColumnStretch(place, 1)
        self._grid.addWidget(Label("A"), 1, 0)
        self._grid.addWidget(self._first, 1, 1, 1, 4)
        self.add = Button("Add a recorder", "Put a microphone on a recorder with its own start and clock.")
        stack(self._layout, self._table, self.add)
        self.add.clicked.connect(lambda: self._propose(self.value.with_another_recorder))

    def _display(self) -> None:
        recorders = self.value.all_recorders
        first = _listed(recorders.pop("A"))
        self._first.show_text(
            f" {first}", f"Recorder A has microphones {first}. The others are timed against it."
        )
        for name in list(recorders)[len(self.rows) :]:
            self._add_row(name)
        for (_, microphones, start, drift, _), recorder in zip(self.rows, recorders.values(), strict=False):
            microphones.show_text(_listed(recorder))
            start.show_number(recorder.start)
            drift.show_number(recorder.drift)
        for index, widgets in enumerate(self.rows):
            for widget in widgets:
                widget.setVisible(index < len(recorders))
        self._table.setVisible(bool(recorders))
        self.add.setEnabled(len(recorders) + 1 < MAX_RECORDERS)

    def _add_row(self, name: str) -> None:
        index = len(self.rows)
        microphones = TextField(f"Microphones of recorder {name}", "Its microphones, such as 3, 4.")
        start, drift = (
            NumberField(f"{declared.label} of recorder {name}", declared.help, step)
            for declared, step in zip(Recorder.declarations(), (0.1, 10), strict=True)
        )
        remove = Button(
            "×", "Give its microphones back to recorder A.", f"Remove recorder {name}", small=True
        )
        self.rows.append((Label(name), microphones, start, drift, remove))
        for place, widget in enumerate(self.rows[-1]):
            self._grid.addWidget(widget, index + 2, place)
        microphones.typed.connect(lambda text: self._edit(index, microphones=re.findall(r"[^\s,;]+", text)))
        start.entered.connect(lambda seconds: self._edit(index, start=seconds))
        drift.entered.connect(lambda ppm: self._edit(index, drift=ppm))
        for field in (start, drift):
            field.rejected.connect(self._reject)
        remove.clicked.connect(
            lambda: self._change(recorders=[r for k, r in enumerate(self.value.recorders) if k != index])
        )
        self._reorder_tabs()

    def _edit(self, index: int, **changes: object) -> None:
        recorders = enumerate(self.value.recorders)
        self._change(recorders=[{**dict(each), **changes} if k == index else each for k, each in recorders])


def _listed(recorder: Recorder) -> str:
    return ", ".join(map(str, recorder.microphones))


class RoomEditor(Editor):
    def __init__(self) -> None:
        super().__init__()
        self.plan = FloorPlan()
        self.plan.canvas.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        tip = RoomMixing.declarations()[0].help
        self.rt60_slider = NumberSlider("RT60 slider", tip, _RT60_STOPS)
        self.rt60 = NumberField("RT60", tip, step=0.05)
        self._count = Label()
        self.fewer = Button(
            "−", "Remove the chosen microphone, or the last.", "Remove a microphone", small=True
        )
        self.more = Button("+", "Add a microphone to the end of the array.", "Add a microphone", small=True)
        self.walking = Fold("Walk and sway", "Draw a path for a talker, or let them sway.")
        self.walks = WalkEditor(self.plan.canvas)
        self._had_walks = False
        self.close_microphones = OptionalNumber("close_distance", _USUAL_DISTANCE, 0.05)
        self.noise_and_recorders = Fold(
            "Noise and recorders", "Diffuse noise, and recorders with clocks of their own."
        )
        self.noise = OptionalNumber("diffuse_noise_db", _USUAL_NOISE_DB, 5)
        self.recorders = RecordersEditor()
        self._had_either = False
        self.details = Fold("Size and positions", "Type the room's size and exact positions.")
        self.sides = [NumberField(name, f"{name}, in metres.", 0.5) for name in ("Width", "Depth", "Height")]
        self.item = DropDown("Item to place", "Whose position to show.")
        self.coordinates = [
            NumberField(axis, f"Metres from the {origin}.", 0.1)
            for axis, origin in (("x", "left wall"), ("y", "wall at the bottom of the plan"), ("z", "floor"))
        ]
        stack(
            self._layout,
            self.plan,
            row(caption := Label("RT60 (s)", tip), self.rt60, stretch=[caption]),
            self.rt60_slider,
            row(self._count, self.fewer, self.more, stretch=[self._count]),
            self.close_microphones,
            self.walking,
            self.noise_and_recorders,
            self.details,
        )
        stack(self.walking.body, self.walks)
        stack(self.noise_and_recorders.body, self.noise, self.recorders)
        stack(
            self.details.body,
            Label("Width, depth and height (m)"),
            row(*self.sides),
            row(Label("x, y and z (m) of"), self.item, stretch=[self.item]),
            row(*self.coordinates),
        )

        self._host(self.plan)
        self._host(self.walks)
        self._host(self.recorders)
        self._host(self.noise, lambda level: self._change(diffuse_noise_db=level))
        self._host(
            self.close_microphones,
            lambda metres: self._propose(lambda: self.value.with_close_distance(metres)),
        )
        self.plan.canvas.chosen.connect(self._display)
        self.rt60_slider.moved.connect(self._slide_rt60)
        self._bind(self.rt60, "rt60")
        self.fewer.clicked.connect(self._remove_microphone)
        self.more.clicked.connect(lambda: self._propose(self.value.with_another_microphone))
        self.item.activated.connect(lambda index: self.plan.canvas.choose(room_items(self.value)[index]))
        for field in self.sides:
            field.entered.connect(self._enter_side)
        for field in self.coordinates:
            field.entered.connect(self._enter_coordinate)
        for field in (*self.sides, *self.coordinates):
            field.rejected.connect(self._reject)

    def _display(self) -> None:
        room = self.value
        self.plan.show_value(room)
        had_walks, self._had_walks = self._had_walks, bool(room.walks)
        self.walks.show_value(room)
        if room.walks and not had_walks:
            self.walking.set_open(True)
            self.plan.canvas.choose(RoomItem("talker", room.walks[0].talker - 1))
        self.rt60_slider.show_number(room.rt60)
        self.rt60.show_number(room.rt60)
        self._count.show_text(f"{len(room.positions)} microphones")
        self.fewer.setEnabled(len(room.microphones) > 2 and not room.close_distance)
        self.more.setEnabled(len(room.microphones) < MAX_CHANNELS and not room.close_distance)
        self.close_microphones.show_number(room.close_distance)
        self.noise.show_number(room.diffuse_noise_db)
        self.recorders.show_value(room)
        has_either = bool(room.recorders) or room.diffuse_noise_db is not None
        if has_either and not self._had_either:
            self.noise_and_recorders.set_open(True)
        self._had_either = has_either
        labels, current = [item.label for item in room_items(room)], self.plan.canvas.current
        if labels != [self.item.itemText(index) for index in range(self.item.count())]:
            self.item.clear()
            self.item.addItems(labels)
        self.item.setCurrentText(current.label)
        numbers = (*room.size, *position(room, current).round(4))
        for field, number in zip((*self.sides, *self.coordinates), numbers, strict=True):
            field.show_number(number)
        self.coordinates[2].setEnabled(current.role != "waypoint")  # a path is at its talker's height

    def _slide_rt60(self, rt60: float) -> None:
        """Nothing between no reflections and the deadest walls is possible, so the slider jumps that gap."""
        if 0 < rt60 < (shortest := shortest_rt60(self.value.size)):
            rising = rt60 > shortest / 2 if self.rt60_slider.isSliderDown() else rt60 > self.value.rt60
            rt60 = shortest if rising else 0.0
        self._change(rt60=rt60)

    def _remove_microphone(self) -> None:
        current = self.plan.canvas.current
        index = current.number if current.role == "microphone" else len(self.value.microphones) - 1
        self._propose(lambda: self.value.without_microphone(index))

    def _enter_side(self, metres: float) -> None:
        size = [
            metres if f is self.sender() else old for f, old in zip(self.sides, self.value.size, strict=True)
        ]
        self._propose(lambda: self.value.with_size(tuple(size)))

    def _enter_coordinate(self, metres: float) -> None:
        item = self.plan.canvas.current
        place = position(self.value, item)
        place[[field is self.sender() for field in self.coordinates]] = metres
        self._propose(lambda: moved(self.value, item, place))
