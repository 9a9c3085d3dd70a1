from bssworkbench.gui.editors.mixing_editor import MixingEditor
from bssworkbench.mixing.matrix import MatrixMixing
from bssworkbench.mixing.measured import MeasuredMixing

TYPED = MatrixMixing(values=((1, 0.2, 0), (0, 1, 0), (0, 0, 1)))


def test_each_kind_suits_the_sources_and_the_typed_matrix_comes_back(host):
    editor, user = host(MixingEditor, TYPED, 3, 16_000, 0)
    for text in ("Gains and delays", "FIR filters", "Simulated room", "Matrix (instantaneous)"):
        user.pick(editor.kind, text)
        assert [kind for kind, part in editor.parts.items() if part.isVisible()] == [user.edits[-1].kind]
    assert [edit.n_sources for edit in user.edits] == [3] * 4 and user.edits[-1] == TYPED


def test_measured_responses_need_a_file(host, answer, tmp_path):
    editor, user = host(MixingEditor, TYPED, 3, 16_000, 0)
    answer()
    user.pick(editor.kind, "Measured room…")
    assert not user.edits and editor.kind.currentData() == "matrix"
    answer(tmp_path / "room.npz")
    user.pick(editor.kind, "Measured room…")
    part = editor.parts["measured"]
    user.type(part.microphones, "1, 5 9")
    user.type(part.positions, "2;4")
    user.type(part.positions, "2;4;6")
    assert user.edits[-1] == MeasuredMixing(
        files=(tmp_path / "room.npz",), microphones=(1, 5, 9), sources=(2, 4, 6)
    )
    assert user.rejections == ["give 3 positions, one for each source"]


def test_half_typed_text_does_not_leak_into_a_newly_shown_mixing(host):
    editor, user = host(MixingEditor, TYPED, 3, 16_000, 0)
    editor.parts["matrix"].grid.setFocus()
    user.keys("5")
    editor.show_value(MeasuredMixing(files=("room.npz",)), 2, 16_000, 0)
    assert not user.edits and editor.kind.currentData() == "measured"
