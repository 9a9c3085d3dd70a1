"""How long videos take to write, and how large the page of all the lessons is.

python -m tests.benchmarks.publishing FOLDER [PRESET...]
"""

import sys
import time
from pathlib import Path

import av

from bssworkbench.api import load_experiment
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.export.page import write_page
from bssworkbench.export.video import write_video


def main(folder, *names):
    names = names or [name for name in preset_paths() if name.startswith("lessons/")]
    lessons = {name: load_experiment(name) for name in names}
    started = time.process_time()
    write_page("Lessons", list(lessons.values()), page := Path(folder, "lessons.html"))
    print(
        f"Page: {page.stat().st_size / 1e6:.2f} MB in {time.process_time() - started:.0f} s of CPU",
        flush=True,
    )
    for name, lesson in lessons.items():
        started, path = time.process_time(), Path(folder, f"{Path(name).name}.mp4")
        write_video(lesson, path)
        spent = time.process_time() - started
        with av.open(path) as video:
            seconds = video.duration / av.time_base
        print(f"{name}: {seconds:.1f} s of video in {spent:.1f} s of CPU: {spent / seconds:.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
