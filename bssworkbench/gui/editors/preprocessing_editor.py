"""The settings of the preprocessing stages, one form for each."""

from functools import partial

from bssworkbench.gui.editors.base import Editor
from bssworkbench.gui.editors.settings_form import SettingsForm
from bssworkbench.preprocessing.pipeline import Preprocessing
from bssworkbench.preprocessing.stage import Stage


class PreprocessingEditor(Editor):
    def __init__(self) -> None:
        super().__init__()
        self.forms = {key: SettingsForm() for key in Preprocessing.model_fields}
        for key, form in self.forms.items():
            self._layout.addWidget(form)
            form.edited.connect(partial(self._change_stage, key))
            form.rejected.connect(self.rejected)

    def show_value(self, stages: Preprocessing) -> None:
        self._show(stages)

    def _display(self) -> None:
        for key, stage in self.value:
            self.forms[key].show_value(stage)

    def _change_stage(self, key: str, stage: Stage) -> None:
        self._change(**{key: stage})
