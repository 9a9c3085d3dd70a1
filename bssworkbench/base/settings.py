"""Settings declared once. Forms, `--set`, preset validation and the reference page derive from them."""

import os
import types
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from bssworkbench.base.errors import InputError, unknown

# What a parameter means to the code around an algorithm: how long to run, what to reseed, what to advise.
Role = Literal["iterations", "passes", "seed", "step_size", "lp_order", "lp_window"]


@dataclass(frozen=True)
class Declaration:
    """All that is known about one scalar setting."""

    name: str
    label: str
    help: str
    kind: type  # bool, int, float or str
    default: Any  # None means "chosen automatically"
    choices: tuple[str, ...]
    low: float | None
    high: float | None
    unit: str
    log: bool
    linear: bool
    live: bool
    advanced: bool
    role: Role | None
    only_if: str


def setting(
    default: Any,
    help: str,
    *,
    low: float | None = None,
    high: float | None = None,
    unit: str = "",
    label: str | None = None,
    log: bool = False,
    linear: bool = False,
    live: bool = False,
    advanced: bool = False,
    role: Role | None = None,
    only_if: str = "",
) -> Any:
    """Declare a field of a `Settings` class: a bool, int, float or Literal.

    Parameters
    ----------
    default : bool, int, float, str or None
        None means "chosen automatically", which files and forms call "auto".
    help : str
        A sentence, for the tooltip and the manual.
    low, high : float, optional
        Inclusive bounds.
    unit : str, optional
        Such as "Hz" or "samples".
    label : str, optional
        Its name in forms. By default, the field's name in words.
    log, linear : bool
        Give it a slider with a logarithmic scale, or with an even one.
    live : bool
        It may change mid-run without restarting the algorithm.
    advanced : bool
        Fold it away in the form.
    role : Role, optional
        What it means to the run, such as "seed". A field that is named after a role has that role.
    only_if : str, optional
        Forms show it only while another setting is on, as in "noise", or has a value: "solver=gradient".

    Examples
    --------
    >>> class Parameters(Settings):
    ...     mu: float = setting(0.1, "How far each step moves.", low=0, high=1, role="step_size")
    >>> Parameters.declared_as("step_size").high
    1
    """
    extra = {"low": low, "high": high, "unit": unit, "log": log, "live": live, "advanced": advanced}
    more = {"linear": linear, "role": role, "only_if": only_if}
    return Field(default, title=label, description=help, ge=low, le=high, json_schema_extra={**extra, **more})


class Settings(BaseModel):
    """A frozen, validated group of values, each declared with `setting`.

    Examples
    --------
    >>> class Parameters(Settings):
    ...     taps: int = setting(64, "The length of each filter.", low=1, high=4096)
    >>> Parameters.parse({"taps": 128}).changed(taps=0)
    Traceback (most recent call last):
    bssworkbench.base.errors.InputError: taps: should be greater than or equal to 1, not 0
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        fields = cls.model_fields
        for key in data:
            if key not in fields:
                raise unknown("key", str(key), fields)
            if isinstance(data[key], bool) and fields[key].annotation is not bool:
                raise InputError(f"{key}: cannot be {str(data[key]).lower()}")
        # TOML has no null, so "auto" stands for it.
        return {
            key: None if fields[key].default is None and isinstance(value, str) and value == "auto" else value
            for key, value in data.items()
        }

    @classmethod
    def parse(cls, data: Mapping[str, Any], folder: Path | None = None) -> Self:
        """Validate `data`, reading relative paths from `folder`. Raises InputError naming the field."""
        try:
            return cls.model_validate(data, context={"folder": folder})
        except ValidationError as error:
            raise InputError(_first_problem(error, data)) from None

    def changed(self, **changes: Any) -> Self:
        """A validated copy (pydantic's own `model_copy` skips validation)."""
        return self.parse({**dict(self), **changes})

    @classmethod
    @cache
    def declared_as(cls, role: Role) -> Declaration | None:
        """The setting that has `role`, if there is one."""
        return next((declared for declared in cls.declarations() if declared.role == role), None)

    def by_role(self, role: Role, default: Any = None) -> Any:
        """The value of the setting that has `role`, or else `default`."""
        declared = self.declared_as(role)
        return getattr(self, declared.name) if declared else default

    @classmethod
    def declarations(cls) -> list[Declaration]:
        """The fields declared with `setting`, in order."""
        found = []
        for name, field in cls.model_fields.items():
            if not isinstance(field.json_schema_extra, dict):
                continue
            kind: Any = field.annotation
            if get_origin(kind) in (Union, types.UnionType):
                kind = get_args(kind)[0]
            choices = get_args(kind) if get_origin(kind) is Literal else ()
            extra: dict[str, Any] = field.json_schema_extra
            if name in get_args(Role):
                extra = {**extra, "role": extra["role"] or name}
            label = field.title or name.replace("_", " ").capitalize()
            kind = str if choices else kind
            found.append(
                Declaration(name, label, field.description or "", kind, field.default, choices, **extra)
            )
        return found


def _dotted(location: tuple[str | int, ...], node: Any) -> str:
    """The key as a user writes it: positions count from 1, and the tags of unions are left out."""
    parts, tag_seen = [], False
    for part in location:
        if isinstance(node, Mapping) and node.get("kind") == part and not tag_seen:
            tag_seen = True
        elif isinstance(node, Mapping):
            parts.append(str(part))
            node, tag_seen = node.get(part), False
        elif isinstance(part, int):
            parts.append(str(part + 1))
            node = node[part] if isinstance(node, list | tuple) and part < len(node) else None
    return ".".join(parts)


def _first_problem(error: ValidationError, data: Mapping[str, Any]) -> str:
    problem = error.errors(include_url=False)[0]
    field = _dotted(problem["loc"], data)
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = "is required"
    elif problem["type"] == "tuple_type":
        is_table = isinstance(problem["input"], Mapping)
        message = f"should be a list; write [[{field}]]" if is_table else "should be a list, in [brackets]"
    else:
        message = f"{problem['msg'].removeprefix('Input ')}, not {problem['input']!r:.60}"
    return f"{field}: {message}" if field else message


def _absolute(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder") or Path.cwd()
    return Path(os.path.normpath(folder.absolute() / path))


def _relative(path: Path, info: SerializationInfo) -> str:
    folder = (info.context or {}).get("folder")
    if folder is None or folder.absolute().drive != path.drive:
        return path.as_posix()
    return Path(os.path.relpath(path, folder)).as_posix()


# Absolute in memory; in a file, relative to that file, so that a folder of work can be moved whole.
FilePath = Annotated[Path, AfterValidator(_absolute), PlainSerializer(_relative, when_used="json")]
