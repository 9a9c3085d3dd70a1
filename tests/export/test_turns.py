from pathlib import Path

import numpy as np
import pytest

from bssworkbench.export.folder import write_folder
from bssworkbench.export.turns import turn_files
from bssworkbench.preprocessing.recording import Recording
from tests.evaluation.test_activity import RATE, TURNS, conversation


@pytest.mark.parametrize(
    ("stem", "field"), [("Zoë's talk 1", "Zoë_s_talk_1"), ("-a\n$(b);\u00a0=c", "_a___b____c")]
)
def test_both_formats_hold_the_turns_in_the_recordings_time(tmp_path, stem, field):
    recording = Recording(files=(Path(f"{stem}.wav"),), start=10)
    write_folder(tmp_path, turn_files(conversation(), RATE, recording), False, ())
    labels = [line.split("\t") for line in (tmp_path / "who-speaks-when.txt").read_text().splitlines()]
    rttm = [line.split() for line in (tmp_path / "who-speaks-when.rttm").read_text("utf-8").splitlines()]
    for (start, end, source), label, fields in zip(TURNS, labels, rttm, strict=True):
        assert np.array(label[:2], float) == pytest.approx([10 + start, 10 + end], abs=0.07)
        assert label[2] == f"source-{source + 1}"
        assert float(fields.pop(4)) == pytest.approx(end - start, abs=0.14)
        assert fields == ["SPEAKER", field, "1", label[0], "<NA>", "<NA>", label[2], "<NA>", "<NA>"]
