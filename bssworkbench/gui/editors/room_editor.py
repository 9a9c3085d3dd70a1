"""Editing a simulated room."""

from PySide6.QtWidgets import QSizePolicy

from bssworkbench.base.limits import MAX_CHANNELS
from bssworkbench.gui.editors.base import Editor, row, stack
from bssworkbench.gui.editors.controls import Button, DropDown, Fold, Label
from bssworkbench.gui.editors.fields import NumberField, NumberSlider
from bssworkbench.gui.editors.floor_plan import FloorPlan, moved, position, room_items
from bssworkbench.mixing.acoustics import shortest_rt60
from bssworkbench.mixing.room import RoomMixing

_RT60_STOPS = [hundredths / 100 for hundredths in (*range(50), *range(50, 151, 5))]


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
            self.details,
        )
        stack(
            self.details.body,
            Label("Width, depth and height (m)"),
            row(*self.sides),
            row(Label("x, y and z (m) of"), self.item, stretch=[self.item]),
            row(*self.coordinates),
        )

        self._host(self.plan)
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
        self.rt60_slider.show_number(room.rt60)
        self.rt60.show_number(room.rt60)
        self._count.show_text(f"{len(room.microphones)} microphones")
        self.fewer.setEnabled(len(room.microphones) > 2)
        self.more.setEnabled(len(room.microphones) < MAX_CHANNELS)
        labels, current = [item.label for item in room_items(room)], self.plan.canvas.current
        if labels != [self.item.itemText(index) for index in range(self.item.count())]:
            self.item.clear()
            self.item.addItems(labels)
        self.item.setCurrentText(current.label)
        numbers = (*room.size, *position(room, current).round(4))
        for field, number in zip((*self.sides, *self.coordinates), numbers, strict=True):
            field.show_number(number)

    def _slide_rt60(self, rt60: float) -> None:
        """Nothing between no reflections and the deadest walls is possible, so the slider jumps that gap."""
        if 0 < rt60 < (shortest := shortest_rt60(self.value.size)):
            rising = rt60 > shortest / 2 if self.rt60_slider.isSliderDown() else rt60 > self.value.rt60
            rt60 = shortest if rising else 0.0
        self._change(rt60=rt60)

    def _remove_microphone(self) -> None:
        microphones, current = list(self.value.microphones), self.plan.canvas.current
        del microphones[current.number if current.role == "microphone" else -1]
        self._change(microphones=microphones)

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
