"""A course is a folder of lessons. Packed, it is one ZIP file that holds them and every file that they read.

Lessons are handled here as TOML tables, not as experiments, so that one with code in it can be packed and
unpacked without that code being loaded.
"""

import hashlib
import os
import re
import tempfile
import tomllib
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import tomli_w

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError, MissingFileError, unknown
from bssworkbench.base.limits import MAX_COURSE_BYTES, MAX_COURSE_FILES, MAX_LESSONS, MAX_TEXT_BYTES
from bssworkbench.base.locations import by_name
from bssworkbench.base.saving import replacing, writing
from bssworkbench.experiment.changes import FILE_KEYS
from bssworkbench.experiment.files import FORMAT, from_toml, parsed_toml, read_toml
from bssworkbench.experiment.lessons.steps import check_steps
from bssworkbench.experiment.own_code.embedded_code import CodeNotLoaded
from bssworkbench.experiment.presets import COLLECTIONS, Preset, listed, preset_paths

COURSE_SUFFIX = ".bsscourse"
# What some system does not allow in a name, or reads as more than a name: Windows' devices among them.
_UNPORTABLE = re.compile(
    r'[\x00-\x1f<>:"\\|?*]|[. ]$|^(?:con|prn|aux|nul|com\d|lpt\d)(?=\.|$)', re.IGNORECASE
)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)


@dataclass(frozen=True)
class Course:
    title: str
    lessons: tuple[Path, ...]  # in order, each for `load_experiment`
    packed_as: Path | None = None  # the file that they were unpacked from

    def next_to(self, file: Path | None, direction: int) -> int:
        """The index of the lesson after (+1) or before (-1) a file, which may have been deleted."""
        if file is None:
            return 0
        if file in self.lessons:
            return self.lessons.index(file) + direction
        return by_name([*self.lessons, file]).index(file) - (direction < 0)


def bundled_course(collection: str = "") -> Course:
    """One collection of presets, or all of them."""
    paths = [path for name, path in preset_paths().items() if collection in ("", name.partition("/")[0])]
    return Course(COLLECTIONS.get(collection, "Presets"), tuple(paths))


def course_in(folder: Path) -> Course:
    """The experiments in a folder, in the order of their names."""
    files = by_name(path for path in folder.absolute().glob("[!.]*.[tT][oO][mM][lL]") if path.is_file())
    if len(files) > MAX_LESSONS:
        raise InputError(f"{folder}: {len(files):,} lessons are more than the limit of {MAX_LESSONS}")
    if not (lessons := tuple(filter(_is_experiment, files))):
        raise InputError(f"{folder} has no lessons; a course is a folder of saved experiments (.toml)")
    return Course(folder.resolve().name, lessons)


def _is_experiment(path: Path) -> bool:
    """False for another program's TOML. A file that cannot be read counts, so that its fault is reported."""
    with suppress(InputError, tomllib.TOMLDecodeError, RecursionError):
        return bool({"format", "algorithm"} & tomllib.loads(read_toml(path)[0]).keys())
    return True


def list_lessons(course: Course) -> list[Preset]:
    """Each by its file's name. One that cannot be read is listed too, and says why when it is opened."""
    tables: dict[Path, dict[str, Any]] = {path: {} for path in course.lessons}
    for path in tables:
        with suppress(InputError):
            tables[path] = _table(path)
    return [listed(path.name, table) for path, table in tables.items()]


@contextmanager
def open_course(target: str | Path) -> Iterator[Course]:
    """A folder, a packed course or a collection of presets; or one experiment or preset, as a course of one.

    A packed course's files last until the block ends.
    """
    name, path = str(target), Path(target)
    if path.is_dir():
        yield course_in(path)
    elif name in COLLECTIONS:
        yield bundled_course(name)
    elif path.suffix.lower() == COURSE_SUFFIX:
        with tempfile.TemporaryDirectory() as scratch:
            yield unpack(path, Path(scratch))
    else:
        path = preset_paths().get(name, path)
        if not path.is_file():
            known = [*COLLECTIONS, *preset_paths()]
            raise MissingFileError(path) if path.suffix else unknown("course or lesson", name, known)
        yield Course(str(_table(path).get("title") or path.stem), (path.absolute(),))


def _table(path: Path) -> dict[str, Any]:
    try:
        return parsed_toml(read_toml(path)[0])
    except InputError as error:
        raise error.within(path.name) from None


def _with_files(node: Any, rename: Callable[[str], str], key: str = "") -> Any:
    """A lesson's table, with `rename` applied to the name of every file that it reads."""
    if isinstance(node, dict):
        return {name: _with_files(value, rename, name) for name, value in node.items()}
    if isinstance(node, list):
        return [_with_files(item, rename, key) for item in node]
    return rename(node) if key in FILE_KEYS and isinstance(node, str) else node


def pack(course: Course, path: Path) -> int:
    """Write the course as one file. Returns how many files it holds besides the lessons."""
    places: dict[Path, str] = {}

    def place(lesson: Path, name: str) -> str:
        """A folder each, since a source is called after its file, and two files may have one name."""
        file = Path(os.path.normpath(lesson.parent / name))
        if not file.is_file():
            raise MissingFileError(file).within(lesson.name)
        return places.setdefault(file, f"files/{len(places) + 1}/{_UNPORTABLE.sub('_', file.name)}")

    texts = {}
    for lesson in course.lessons:
        table = _table(lesson)
        try:
            with suppress(CodeNotLoaded):
                check_steps(from_toml(*read_toml(lesson)))
        except InputError as error:
            raise error.within(lesson.name) from None
        packed = {"format": FORMAT, **_with_files(table, partial(place, lesson))}
        texts[_UNPORTABLE.sub("_", lesson.name)] = tomli_w.dumps(packed).encode()
    if len({name.casefold() for name in texts}) < len(course.lessons):
        raise InputError("two lessons have names that some systems cannot tell apart; rename one")
    sizes = [*map(len, texts.values()), *(file.stat().st_size for file in places)]
    _require_within_limits(len(sizes), sum(sizes))
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in texts.items():
            archive.writestr(name, text)
        for file, name in places.items():
            with file.open("rb") as source, archive.open(name, "w", force_zip64=True) as member:
                _copy(source, member)
    return len(places)


def _copy(source: IO[bytes], target: IO[bytes]) -> None:
    while block := source.read(2**20):
        check_cancelled()
        target.write(block)


def _require_within_limits(n_files: int, n_bytes: int) -> None:
    if n_files > MAX_COURSE_FILES:
        raise InputError(f"{n_files:,} files are more than the limit of {MAX_COURSE_FILES:,} for a course")
    if n_bytes > MAX_COURSE_BYTES:
        raise InputError(
            f"{n_bytes / 2**30:,.1f} GB is more than the limit of {MAX_COURSE_BYTES // 2**30} GB for a course"
        )


def unpack(path: Path, store: Path) -> Course:
    """Check a packed course, and write it to a folder of its own in `store`. Nothing in it is run."""
    if not path.is_file():
        raise MissingFileError(path)
    try:
        _require_within_limits(1, path.stat().st_size)
        with zipfile.ZipFile(path) as archive:
            members = _checked_members(archive)
            contents = repr([(each.filename, each.file_size, each.CRC) for each in members])
            folder = store / hashlib.sha256(contents.encode()).hexdigest()[:16]
            _extract(archive, members, folder)
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, PermissionError):
            raise InputError(f"{path.name}: {error.strerror}") from None
        raise InputError(f"{path.name} is damaged, or is not a packed course; copy it again") from None
    except InputError as error:
        raise error.within(path.name) from None
    lessons = by_name(folder / each.filename for each in members if _is_lesson(each.filename))
    return Course(path.stem, tuple(lessons), path.absolute())


def _is_lesson(name: str) -> bool:
    return "/" not in name and name.lower().endswith(".toml") and not name.startswith(".")


def _checked_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Its lessons and the files that they read, if the pack is within the limits and needs nothing else."""
    members = {each.filename: each for each in archive.infolist() if not each.is_dir()}
    # The reader stops at the size that a member declares, so these bound what is written.
    _require_within_limits(len(members), sum(each.file_size for each in members.values()))
    for name, member in members.items():
        if any(not part or _UNPORTABLE.search(part) for part in name.split("/")):
            raise InputError(f"it names a path outside the course: {name!r:.80}")
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("it is encrypted, or compressed in an unusual way; pack the course again")
    lessons = list(filter(_is_lesson, members))
    if not 0 < len(lessons) <= MAX_LESSONS:
        raise InputError(f"it has {len(lessons):,} lessons; a course has from 1 to {MAX_LESSONS}")
    if sum(members[name].file_size for name in lessons) > 4 * MAX_TEXT_BYTES:
        raise InputError(f"its lessons' text is over the limit of {4 * MAX_TEXT_BYTES // 2**20} MB")
    needed = dict.fromkeys(lessons)

    def need(name: str) -> str:
        if (inside := str(PurePosixPath(name))) not in members:
            raise InputError(f"it reads a file outside the course: {name!r:.80}")
        needed[inside] = None
        return name

    for name in lessons:
        check_cancelled()
        with archive.open(name) as lesson:
            text = lesson.read(members[name].file_size).decode()
        try:
            _with_files(parsed_toml(text), need)
        except InputError as error:
            raise error.within(name) from None
    return [members[name] for name in needed]


def _extract(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo], folder: Path) -> None:
    """A file that an earlier opening wrote is kept. A lesson is written anew, since it was just checked."""
    for member in members:
        target = folder / member.filename
        with writing(target):
            is_there = target.is_file() and target.stat().st_size == member.file_size
        if _is_lesson(member.filename) or not is_there:
            with archive.open(member) as source, replacing(target) as scratch, scratch.open("wb") as file:
                _copy(source, file)
