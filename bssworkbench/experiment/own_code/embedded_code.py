"""The copies of plug-ins that a saved experiment holds as [[plugins]]. Nothing here runs them.

An experiment names a plug-in's algorithm with the `version` of its code, so that a rule that was edited
mid-run replays as it was.
"""

from collections.abc import Callable, Mapping
from typing import Any

import tomli_w
from pydantic import Field

from bssworkbench.algorithms.registry import ALGORITHMS, PLUGINS, Plugin, method
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings
from bssworkbench.experiment.changes import spelt_out
from bssworkbench.experiment.schema import Experiment

_MOST_PLUGINS = 1_000


class Copy(Settings):
    """One of an experiment's [[plugins]]."""

    file: str = Field(default="rule.py", pattern=r"^[^/\\\x00-\x1f]{1,255}$")
    version: str = ""  # as the rest of the file calls it; the code may have been edited since
    algorithms: tuple[str, ...] = ()
    code: str

    @property
    def plugin(self) -> Plugin:
        return Plugin.of(self.file, self.code)


class _Copies(Settings):
    plugins: tuple[Copy, ...] = Field(default=(), max_length=_MOST_PLUGINS)


class CodeNotLoaded(InputError):
    """An experiment holds code that the user has not chosen to run."""

    def __init__(self, copies: list[Copy]) -> None:
        files = ", ".join(dict.fromkeys(copy.file for copy in copies))
        super().__init__(
            f"it holds Python code ({files:.100}), which opening it never runs. Read it, at the end of "
            "the file; if you trust it, give the same file to --plugin too, or to bssworkbench.load_plugin"
        )
        self.copies = copies


def copies_in(table: Mapping[str, Any]) -> tuple[Copy, ...]:
    return _Copies.parse({"plugins": table.get("plugins", ())}).plugins


def without_code(table: dict[str, Any]) -> dict[str, Any]:
    """A file's table, naming the loaded plug-ins in place of its copies. CodeNotLoaded if one is not."""
    copies = copies_in(table)
    if unloaded := [copy for copy in copies if copy.plugin.version not in PLUGINS]:
        raise CodeNotLoaded(unloaded)
    by_label = {copy.version: _loaded(copy.plugin.version).version for copy in copies}
    by_name = {name: by_label[copy.version] for copy in copies for name in PLUGINS[copy.plugin.version]}
    rest = {key: value for key, value in table.items() if key != "plugins"}
    if not copies:
        return rest
    return _versioned(
        rest, lambda name, label: by_label.get(label, label) if label else by_name.get(name, "")
    )


def with_versions(table: dict[str, Any]) -> dict[str, Any]:
    """A table for saving, in which no plug-in's algorithm is named without its version."""
    return _versioned(table, lambda name, version: version or _latest(name))


def with_version(changes: Mapping[str, Any]) -> Mapping[str, Any]:
    """Changes that choose a plug-in's algorithm, with the version that its name stands for now."""
    version = _latest(changes.get("algorithm.name", ""))
    return {**changes, "algorithm.version": changes.get("algorithm.version", version)} if version else changes


def _latest(name: str) -> str:
    plugin = getattr(ALGORITHMS.get(name, (None,))[0], "plugin", None)
    return plugin.version if plugin else ""


def _versioned(table: dict[str, Any], choose: Callable[[str, str], str]) -> dict[str, Any]:
    """With `choose(name, version)` as the version wherever an algorithm is chosen. It may be invalid."""
    if not isinstance(own := table.get("algorithm"), dict):
        return table

    def chosen(part: dict[str, Any], prefix: str, follows: object = None) -> dict[str, Any]:
        name, key = part.get(f"{prefix}name", ""), f"{prefix}version"
        version = choose("" if name == follows else str(name), str(part.get(key, "")))
        return {**part, key: version} if version else part

    def changed(entry: Any) -> Any:
        if not (isinstance(entry, dict) and isinstance(entry.get("set"), dict)):
            return entry
        return {**entry, "set": chosen(spelt_out(entry["set"]), "algorithm.", follows=own.get("name"))}

    def within(part: Any) -> Any:
        """The experiment, or one of its steps, with each of its lists of changes done."""
        if not isinstance(part, dict):
            return part
        lists = [key for key in ("runs", "edits", "steps") if isinstance(part.get(key), list)]
        return part | {key: [within(changed(entry)) for entry in part[key]] for key in lists}

    return {**within(table), "algorithm": chosen(own, "")}


def plugins_of(experiment: Experiment) -> list[Plugin]:
    """The code of all its algorithms that are plug-ins', in order of use."""
    own, sweep = experiment.algorithm, experiment.sweep
    choices = [variant.set for variant in experiment.runs] + [edit.set for edit in experiment.edits]
    choices += [spelt_out({key: value}) for key, values in sweep.axes for value in values]
    for step in experiment.steps:
        choices += [step.set, *(run.set for run in step.runs or ()), *(edit.set for edit in step.edits or ())]
    versions = [own.version] + [
        each.get("algorithm.version") or (name != own.name and _latest(name))
        for each in choices
        for name in [str(each.get("algorithm.name", own.name))]
    ]
    return [_loaded(version) for version in dict.fromkeys(versions) if version]


def _loaded(version: str) -> Plugin:
    plugin = method(next(iter(PLUGINS[version])), version).plugin
    assert plugin
    return plugin


def code_text(experiment: Experiment) -> str:
    """Its [[plugins]], as TOML in which the code can be read."""
    tables = (
        {
            "file": each.file,
            "version": each.version,
            "algorithms": [*PLUGINS[each.version]],
            "code": each.code,
        }
        for each in plugins_of(experiment)
    )
    return "".join(f"\n[[plugins]]\n{tomli_w.dumps(table, multiline_strings=True)}" for table in tables)
