import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QGuiApplication

from bssworkbench.gui.editors.matrix_editor import DelaysEditor, MatrixEditor
from bssworkbench.mixing.filters import DelayMixing
from bssworkbench.mixing.matrix import MatrixMixing

TYPED = MatrixMixing(values=((1, 0.5), (0.5, 1)))


def centre(grid, *cell):
    return grid.cell_rect(cell).center()


def test_cells_are_typed_with_tab_between_them(host):
    editor, user = host(MatrixEditor, TYPED, 2, 0)
    assert editor.condition.text() == "Condition number 3.0"
    user.click(editor.grid, centre(editor.grid, 0, 1))
    user.keys("0,25")
    user.press("Tab")
    user.keys("-1e-3")
    user.press("Return")
    user.press("Right")
    user.keys("2")
    user.press("Return")
    assert user.edits[-1].values == ((1, 0.25), (-0.001, 2)) and len(user.edits) == 3


def test_clicking_elsewhere_keeps_the_typing_in_its_own_cell_and_escape_drops_it(host):
    editor, user = host(MatrixEditor, TYPED, 2, 0)
    user.click(editor.grid, centre(editor.grid, 0, 0))
    user.keys("3")
    user.click(editor.grid, centre(editor.grid, 1, 1))
    user.keys("9")
    user.press("Escape")
    assert [edit.values for edit in user.edits] == [((3, 0.5), (0.5, 1))]


def test_a_singular_matrix_is_rejected(host):
    editor, user = host(MatrixEditor, TYPED, 2, 0)
    user.press("Return", editor.grid)
    user.keys("0.25")
    user.press("Return")
    assert not user.edits and editor.value == TYPED
    assert len(user.rejections) == 1 and "singular" in user.rejections[0]


def test_a_drag_passes_through_a_singular_matrix(host):
    editor, user = host(MatrixEditor, TYPED, 2, 0)
    start = centre(editor.grid, 0, 0)
    user.drag(editor.grid, start, start + QPointF(0, 300), midway=lambda: user.qtbot.wait(80))
    assert len(user.edits) > 1 and not user.rejections
    assert user.edits[-1].values == ((-0.5, 0.5), (0.5, 1))


def test_editing_a_random_matrix_keeps_its_other_entries(host):
    editor, user = host(MatrixEditor, MatrixMixing(), 8, 5)
    user.press("Up", editor.grid, Qt.KeyboardModifier.ShiftModifier)
    expected = MatrixMixing().matrix(8, 5)
    expected[0, 0] += 0.05
    np.testing.assert_allclose(user.edits[0].values, expected, atol=1e-9)


def test_randomise_identity_copy_and_paste(host):
    editor, user = host(MatrixEditor, MatrixMixing(), 3, 0)
    user.click(editor.randomise)
    user.click(editor.copy)
    user.click(editor.identity)
    user.press("V", editor.grid, Qt.KeyboardModifier.ControlModifier)
    assert [edit.values for edit in user.edits[1:]] == ["identity", user.edits[0].values]
    for text, message in [("[1 0; 0 1]", "for 2 sources, but there are 3"), ("hello", "no numbers")]:
        QGuiApplication.clipboard().setText(text)
        user.click(editor.paste)
        assert message in user.rejections[-1]


def test_import(host, answer, tmp_path):
    editor, user = host(MatrixEditor, TYPED, 2, 0)
    answer(tmp_path / "a.csv")
    with user.qtbot.waitSignal(editor.rejected):
        user.click(editor.load)
    (tmp_path / "a.csv").write_text("2;0,5\n0;1")
    with user.qtbot.waitSignal(editor.edited):
        user.click(editor.load)
    assert "a.csv: no such file" in user.rejections[0] and user.edits[0].values == ((2, 0.5), (0, 1))


def test_drift_is_switched_on_edited_and_switched_off(host):
    editor, user = host(MatrixEditor, TYPED, 2, 0)
    user.click(editor.drifts)
    user.click(editor.drift_grid, centre(editor.drift_grid, 1, 1))
    user.keys("0.2")
    user.press("Return")
    user.click(editor.drifts)
    assert user.edits[1].drift == ((-0.1, 0), (-0.05, 0.2)) and user.edits[2] == TYPED


def test_delays_are_whole_and_never_negative(host):
    editor, user = host(DelaysEditor, DelayMixing(), 16_000)
    start = centre(editor.delays, 0, 1)
    user.drag(editor.delays, start, start + QPointF(0, 100))
    assert user.edits[-1].delays == ((0, 0), (20, 0))
    for text in ("-4", "2.5"):
        user.click(editor.delays, start)
        user.keys(text)
        user.press("Return")
    assert "negative" in user.rejections[0] and "integer" in user.rejections[1]
