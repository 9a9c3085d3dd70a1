"""What the window can open, each as the first version of a document. These read files, and so are slow."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bssworkbench.api import load_experiment
from bssworkbench.base.errors import InputError
from bssworkbench.experiment.lessons.courses import COURSE_SUFFIX, Course, course_in, unpack
from bssworkbench.experiment.pictures import mixing_files
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.experiment.schema import AlgorithmConfig, Experiment
from bssworkbench.gui.model.document import Version
from bssworkbench.gui.preferences import home
from bssworkbench.io.pictures import are_pictures
from bssworkbench.preprocessing.recording import Recording


def read_preset(name: str) -> Version:
    return Version.as_opened(load_experiment(name), preset=name)


def read_files(paths: Sequence[Path], mixed: bool = False) -> Version:
    """A saved experiment; a course, at its first lesson; a recording; or pictures, to mix unless `mixed`."""
    if are_pictures(paths) and not mixed:
        return Version.as_opened(mixing_files(paths))
    suffixes = {path.suffix.lower() for path in paths}
    if ".npz" in suffixes:
        raise InputError("to use a saved demixer, choose File > Apply; for a room, choose Measured room")
    if len(paths) > 1 and (suffixes & {".toml", COURSE_SUFFIX} or any(path.is_dir() for path in paths)):
        raise InputError("open one experiment, or the files of one recording, at a time")
    if paths[0].is_dir():
        return lesson_of(course_in(paths[0]), 0)
    if COURSE_SUFFIX in suffixes:
        # Not in a temporary folder: an experiment that is saved from a lesson goes on reading its audio.
        return lesson_of(unpack(paths[0], home() / "courses"), 0)
    if ".toml" in suffixes:
        return Version.as_opened(load_experiment(paths[0]), path=paths[0].absolute())
    title, recording = ", ".join(path.name for path in paths), Recording.parse({"files": paths})
    return Version.as_opened(
        Experiment(title=title, recording=recording, algorithm=AlgorithmConfig.of("auto"))
    )


def lesson_of(course: Course, index: int, at_end: bool = False, unasked: bool = False) -> Version:
    """Only a lesson in the user's own folder can be saved over."""
    path = course.lessons[index]
    if name := {file: name for name, file in preset_paths().items()}.get(path):
        version = read_preset(name)
    elif course.packed_as:
        version = replace(Version.as_opened(load_experiment(path)), course=course, unpacked=path)
    else:
        version = read_files([path])
    if at_end and version.lesson:
        version = version.at_step(len(version.lesson.steps))
    return replace(version, unasked=unasked)
