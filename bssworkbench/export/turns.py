"""Who speaks when, as Audacity's labels and as RTTM, the format that diarisation tools read."""

import re

import numpy as np

from bssworkbench.evaluation.activity import find_turns
from bssworkbench.export.folder import Files, text_writer
from bssworkbench.preprocessing.recording import Recording


def turn_files(sources: np.ndarray, sample_rate: int, recording: Recording | None) -> Files:
    """For (samples, sources) of `recording`, or of an array. A speaker has its WAV file's name."""
    turns = find_turns(sources, sample_rate, recording.start if recording else 0)
    # RTTM's fields are split at white space, and scripts paste this one into commands.
    name = re.sub(r"[^\w.-]|^[.-]", "_", recording.files[0].stem) if recording else "recording"
    labels = [f"{turn.start:.3f}\t{turn.end:.3f}\tsource-{turn.source + 1}\n" for turn in turns]
    rttm = [
        f"SPEAKER {name} 1 {turn.start:.3f} {turn.end - turn.start:.3f} "
        f"<NA> <NA> source-{turn.source + 1} <NA> <NA>\n"
        for turn in turns
    ]
    return {
        "who-speaks-when.txt": text_writer("".join(labels)),
        "who-speaks-when.rttm": text_writer("".join(rttm)),
    }
