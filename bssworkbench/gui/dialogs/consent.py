"""Shows the code that came with an experiment, and asks whether to run it."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFrame, QLabel, QWidget

from bssworkbench.algorithms.registry import Plugin
from bssworkbench.gui.editors.base import column
from bssworkbench.gui.editors.code_editor import CodeEditor
from bssworkbench.gui.editors.controls import configured, em

_QUESTION = (
    "This experiment comes with Python code, which has not been run. Code can do all that you can on this "
    "computer, so read it, and run it only if you trust it."
)


class ConsentDialog(QDialog):
    """Accepted only by a press of `agree`: Enter and Esc both decline."""

    def __init__(self, parent: QWidget, plugins: list[Plugin]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Run this experiment's code? – BSS Workbench")
        self.setModal(True)
        several = f" There are {len(plugins)} files or versions, one after another, and all would run."
        question = QLabel(_QUESTION + several * (len(plugins) > 1), wordWrap=True)
        self.code = CodeEditor()
        self.code.setReadOnly(True)
        self.code.setPlainText("\n\n".join(f"# ―― {each.file} ――\n{each.code}" for each in plugins))
        card = configured(QFrame(), objectName="card")
        column(card, self.code, margins=(4, 4, 4, 4))
        buttons = QDialogButtonBox()
        self.agree = buttons.addButton("Run the code and open", QDialogButtonBox.ButtonRole.AcceptRole)
        self.decline = buttons.addButton("Do not open", QDialogButtonBox.ButtonRole.RejectRole)
        self.agree.setAutoDefault(False)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        column(self, question, card, buttons, stretch=[card], margins=(12, 12, 12, 12), spacing=10)
        self.decline.setDefault(True)
        self.decline.setFocus(Qt.FocusReason.OtherFocusReason)
        self.resize(56 * em(self), 32 * em(self))
