from bssworkbench.gui.editors.sources_editor import SourcesEditor
from bssworkbench.mixing.sources import FileSource, SignalSource, VoiceSource, load_sources

TWO = (VoiceSource(name="english"), VoiceSource(name="italian", gain_db=-3))


def test_there_are_always_two_to_eight(host):
    editor, user = host(SourcesEditor, TWO)
    user.click(editor.rows[0].remove)
    for _ in range(7):
        user.click(editor.add)
    assert [len(edit) for edit in user.edits] == [3, 4, 5, 6, 7, 8]
    eight = user.edits[-1]
    assert len({source.name for source in eight}) == 8
    user.click(editor.rows[1].remove)
    assert user.edits[-1] == (eight[0], *eight[2:]) and not editor.rows[7].isVisible()


def test_a_signal_keeps_the_gain_and_has_its_own_settings(host):
    editor, user = host(SourcesEditor, TWO)
    user.pick(editor.rows[1].choice, "Square wave")
    user.click(editor.rows[1].more)
    user.type(editor.rows[1].form.rows["frequency"].control, "100")
    assert user.edits[-1] == (TWO[0], SignalSource(name="square", frequency=100, gain_db=-3))


def test_choosing_the_same_thing_twice_still_gives_different_signals(host):
    editor, user = host(SourcesEditor, TWO)
    for row, text in [(1, "English"), (0, "Sine wave"), (1, "Sine wave")]:
        user.pick(editor.rows[row].choice, text)
        assert load_sources(user.edits[-1], 8000, 8000, 0.1, 0).shape == (8000, 2)
    assert len(user.edits) == 3


def test_a_file_is_chosen_or_the_choice_is_cancelled(host, answer, tmp_path):
    editor, user = host(SourcesEditor, TWO)
    choice = editor.rows[0].choice
    answer()
    user.pick(choice, "Audio file…")
    assert not user.edits and choice.currentText() == "English"
    answer(tmp_path / "<b>me.wav")
    user.pick(choice, "Audio file…")
    user.pick(choice, "<b>me")
    assert user.edits == [(FileSource(path=tmp_path / "<b>me.wav"), TWO[1])]
    assert "&lt;b&gt;me" in choice.toolTip()
