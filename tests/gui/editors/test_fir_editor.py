import pytest
from PySide6.QtCore import Qt

from bssworkbench.gui.editors.fir_editor import FirEditor
from bssworkbench.mixing.filters import FirMixing


def test_a_tap_is_dragged_past_its_neighbour(host):
    editor, user = host(FirEditor, FirMixing())
    user.click(editor.filters, editor.filters.cell_rect((1, 0)).center())
    plot = editor.plot
    user.drag(plot, plot.place(10, 0.5), plot.place(30, -0.8), midway=lambda: user.qtbot.wait(80))
    paths = user.edits[-1].paths()
    assert paths[2, 1] == {22: 0.3, 30: pytest.approx(-0.8, abs=0.04), 34: 0.1}
    assert paths[1, 1] == FirMixing().paths()[1, 1] and not user.rejections


def test_taps_are_added_typed_and_removed(host):
    editor, user = host(FirEditor, FirMixing())
    user.double_click(editor.plot, editor.plot.place(12, 0.5))
    user.type(editor.gain, "0,7")
    user.type(editor.lag, "300")
    user.click(editor.plot, editor.plot.place(25, -0.4), Qt.MouseButton.RightButton)
    user.click(editor.add)
    assert user.edits[-1].paths()[1, 1] == {0: 1, 45: 0.2, 300: 0.7, 305: 0.2}
    for text, message in [("45", "already"), ("-1", "negative"), ("1.5", "integer")]:
        user.type(editor.lag, text)
        assert message in user.rejections[-1] and editor.lag.text() == "305"


def test_keys_edit_taps_until_a_microphone_would_be_deaf(host):
    editor, user = host(FirEditor, FirMixing.from_paths({(1, 1): {0: 1, 9: 0.5}, (2, 2): {0: 1}}))
    for key in ("Delete", "Right", "Down", "Delete"):
        user.press(key, editor.plot)
    assert user.edits[-1].paths()[1, 1] == {10: 0.45} and "all zero" in user.rejections[0]


def test_the_reports_sets(host):
    editor, user = host(FirEditor, FirMixing())
    user.click(editor.set_2)
    user.click(editor.set_2)
    assert user.edits == [FirMixing(filters="set-2")]
    assert editor.set_2.isChecked() and not editor.set_1.isChecked()
