import numpy as np
import pytest
import soundfile
from PySide6.QtCore import QPointF

from bssworkbench.gui.editors.recording_editor import RecordingEditor
from bssworkbench.preprocessing.recording import Recording, load_recording


@pytest.fixture
def scene(host, tmp_path):
    x = np.random.default_rng(0).normal(0, 0.1, (32_000, 3))
    soundfile.write(tmp_path / "a.wav", np.c_[x, x[:, 0], np.zeros(len(x))], 8000)
    recording = Recording(files=(tmp_path / "a.wav",))
    return host(RecordingEditor, recording, load_recording(recording))


def test_bad_channels_are_named_and_unticked_and_two_must_remain(scene):
    editor, user = scene
    assert [meter.text for meter in editor.meters] == ["−20 dB"] * 3 + ["Duplicate of 1", "Dead"]
    user.click(editor.ticks[1])
    user.click(editor.ticks[0])
    assert [edit.channels for edit in user.edits] == [(1, 3)] and "two channels" in user.rejections[0]
    assert [tick.isChecked() for tick in editor.ticks] == [True, False, True, False, False]


def test_the_region_is_drawn_moved_trimmed_and_cleared(scene):
    editor, user = scene
    for start, end in [(2, 1), (1.5, 2.5), (3, 9)]:
        user.drag(editor.region, *(QPointF(editor.region.x_of(seconds), 20) for seconds in (start, end)))
    user.press("Right", editor.region)
    user.double_click(editor.region, QPointF(100, 20))
    regions = [(edit.start, edit.end or np.inf) for edit in user.edits]
    np.testing.assert_allclose(regions, [(1, 2), (2, 3), (2, np.inf), (2.08, np.inf), (0, np.inf)], atol=0.03)


def test_fields_and_references(scene, answer, tmp_path):
    editor, user = scene
    user.type(editor.form.rows["end"].control, "2")
    answer(tmp_path / "one.wav", tmp_path / "two.wav")
    user.click(editor.choose)
    assert editor.references.text() == "2 references" and user.edits[-1].end == 2
    user.click(editor.clear)
    assert user.edits[-1] == user.edits[0]
    editor.show_value(user.edits[-1], None)
    assert not editor.ticks[0].isVisible() and not editor.region.isVisible()
