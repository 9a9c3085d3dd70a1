"""Changes to settings, as dotted keys. `--set`, a preset's runs, sweeps and live edits all use them."""

import tomllib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator

from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings

FILE_KEYS = {"path", "files", "references"}
_OF_THE_WHOLE = {"runs", "sweep", "edits", "claims", "claim_controls", "steps"}


def spelt_out(changes: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as dotted keys, and `algorithm = NAME` as `algorithm.name`.

    A table that states its `kind` stays whole, and replaces the old one.
    """
    flat = {}
    for key, value in changes.items():
        if isinstance(value, Mapping) and "kind" not in value:
            flat.update(spelt_out(value, f"{prefix}{key}."))
        else:
            flat["algorithm.name" if prefix + key == "algorithm" else prefix + key] = value
    return flat


def names_a_file(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(
            key.rpartition(".")[2] in FILE_KEYS or names_a_file(item)
            for key, item in value.items()
            if "walks" not in key.split(".")  # whose paths are across a floor
        )
    return isinstance(value, list | tuple) and any(map(names_a_file, value))


def storable(changes: dict[str, Any]) -> dict[str, Any]:
    """Changes that a run, a sweep or an edit may hold, as the plain data that a file gives back."""
    changes = {
        key: value.model_dump(mode="json", exclude_none=True) if isinstance(value, Settings) else value
        for key, value in changes.items()
    }
    if names_a_file(changes):
        raise InputError(
            "cannot name a file; files belong in the experiment's own sources, mixing or recording"
        )
    for part in (key.partition(".")[0] for key in changes):
        if part in _OF_THE_WHOLE:
            raise InputError(f"cannot change '{part}', which belongs to the whole experiment")
    return spelt_out(changes)


Changes = Annotated[dict[str, Any], AfterValidator(storable)]


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """KEY=VALUE texts, where a value is TOML (1e-3, true, [[1, 0.5], [0.5, 1]]) or else plain text."""
    changes = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"'{assignment}' should be KEY=VALUE, such as step_size=0.001")
        try:
            changes[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            changes[key.strip()] = text.strip()
    return changes


def assigned(node: Any, path: list[str], value: Any) -> Any:
    """`node` as plain data with the value at `path` replaced. Lists count from 1."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(node, list | tuple):
        if not (key.isdecimal() and 1 <= int(key) <= len(node)):
            raise InputError(f"'{key}' should be a position from 1 to {len(node)}")
        items = list(node)
        items[int(key) - 1] = assigned(items[int(key) - 1], rest, value)
        return items
    if not isinstance(node, Settings | Mapping | None):
        raise InputError(f"{node!r} is a single value, and has no '{key}'")
    table = dict(node or {})
    if key == "kind" and table.get(key) != value:
        return {key: value}
    return {**table, key: assigned(table.get(key), rest, value)}


def differences(old: Settings, new: Settings, prefix: str = "") -> dict[str, Any]:
    """The changes that turn one flat group of settings into another."""
    before = dict(old)
    return {
        prefix + key: "auto" if value is None else value
        for key, value in new
        if before.get(key, ...) != value
    }


def displaces(key: str, other: str) -> bool:
    """Whether setting `key` sets `other` too. Choosing an algorithm resets all its parameters."""
    whole = "algorithm" if key == "algorithm.name" else key.removesuffix(".kind")
    return f"{other}.".startswith(f"{whole}.")
