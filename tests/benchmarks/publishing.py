"""How long videos take to write, and how large the page of all the lessons is.

python -m tests.benchmarks.publishing page|videos FOLDER [PRESET...]
"""

import sys
import time
from pathlib import Path

import av

from bssworkbench.api import load_experiment
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.export.page import write_page
from bssworkbench.export.video import write_video


def page(folder, lessons):
    started, path = time.process_time(), Path(folder, "lessons.html")
    write_page("Lessons", list(lessons.values()), path)
    print(f"{path.stat().st_size / 1e6:.2f} MB in {time.process_time() - started:.0f} s of CPU")


def videos(folder, lessons):
    for name, lesson in lessons.items():
        started, path = time.process_time(), Path(folder, f"{Path(name).name}.mp4")
        write_video(lesson, path)
        spent = time.process_time() - started
        with av.open(path) as video:
            seconds = video.duration / av.time_base
        print(f"{name}: {seconds:.1f} s of video in {spent:.1f} s of CPU: {spent / seconds:.2f}", flush=True)


if __name__ == "__main__":
    kind, folder, *names = sys.argv[1:]
    names = names or [name for name in preset_paths() if name.startswith("lessons/")]
    {"page": page, "videos": videos}[kind](folder, {name: load_experiment(name) for name in names})
