"""Choosing what to publish: a web page, a video or figures."""

from typing import Any

from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLabel, QRadioButton, QVBoxLayout, QWidget

from bssworkbench.export.figure_files import FigureStyle
from bssworkbench.gui.editors.base import column, row, stack
from bssworkbench.gui.editors.controls import CheckBox, DropDown, Label, em
from bssworkbench.gui.editors.fields import finish_typing
from bssworkbench.gui.editors.settings_form import SettingsForm

_KINDS = {
    "page": ("A web &page", "One file with the notes, steps, figures and sound. It needs only a browser."),
    "video": ("A &video", "An MP4 of this run: its views moving, and its sound as it adapted."),
    "figures": ("&Figures", "The views as they now stand, and the waveforms, as a file each."),
}
_LIVE = "A live input is not kept. Record it, and open the recording."


class PublishDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, modal=True)
        self.setWindowTitle("Publish")
        self.whole_course = CheckBox("", "Every lesson that is in the same folder or pack as this one.")
        self.hear = DropDown("Sound", "The signal that the video plays.")
        self._hear_label = Label("Sound")
        self.form = SettingsForm()
        self.form.show_value(FigureStyle())
        self.every_view = CheckBox("Every view that applies", "Not only those that the window shows.")
        self._problem = Label()
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.publish = self.buttons.addButton("Publish…", QDialogButtonBox.ButtonRole.AcceptRole)
        options: dict[str, list[Any]] = {
            "page": [self.whole_course],
            "video": [row(self._hear_label, self.hear, stretch=[self._hear_label])],
            "figures": [self.form, self.every_view],
        }
        layout = QVBoxLayout(self)
        layout.setSizeConstraint(QVBoxLayout.SizeConstraint.SetFixedSize)
        self.kinds: dict[str, QRadioButton] = {}
        self._about: dict[str, QLabel] = {}
        indent = round(1.4 * em(self))
        for kind, (name, about) in _KINDS.items():
            button = self.kinds[kind] = QRadioButton(name)
            label = self._about[kind] = Label(about, dim=True)
            label.setContentsMargins(indent, 0, 0, 4)
            panel = QWidget()
            column(panel, *options[kind], margins=(indent, 0, 0, 6))
            stack(layout, button, label, panel)
            panel.hide()
            button.toggled.connect(panel.setVisible)
        stack(layout, self._problem, self.buttons)
        self.kinds["page"].setChecked(True)
        self.form.rejected.connect(self._problem.show_text)
        self.form.edited.connect(lambda _: self._problem.show_text(""))
        self.buttons.accepted.connect(finish_typing)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)

    @property
    def kind(self) -> str:
        return next(kind for kind, button in self.kinds.items() if button.isChecked())

    def offer(self, n_lessons: int, n_outputs: int, heard: int, live: bool) -> None:
        """`n_outputs` is 0 for data that is not sound. `heard` counts from 1, with 0 for the mixture."""
        self.whole_course.setText(f"The whole course: {n_lessons} lessons")
        self.whole_course.setVisible(n_lessons > 1)
        self.whole_course.setChecked(False)
        self.hear.clear()
        self.hear.addItems(["The mixture", *(f"Output {k}" for k in range(1, n_outputs + 1))])
        self.hear.setCurrentIndex(min(heard, n_outputs))
        for widget in (self.hear, self._hear_label):
            widget.setVisible(bool(n_outputs))
        for kind in ("page", "video"):
            self.kinds[kind].setEnabled(not live)
            self._about[kind].setText(_LIVE if live else _KINDS[kind][1])
        if live:
            self.kinds["figures"].setChecked(True)
        self._problem.show_text("")
        self.show()
