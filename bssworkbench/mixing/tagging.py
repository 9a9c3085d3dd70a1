"""Plain words for a table whose `kind` is missing or misspelt."""

from collections.abc import Mapping
from typing import Any

from pydantic import BeforeValidator

from bssworkbench.base.errors import InputError, unknown


def known_kind(*kinds: str) -> BeforeValidator:
    def check(data: Any) -> Any:
        if isinstance(data, Mapping):
            if "kind" not in data:
                raise InputError(f"kind is required; choose from {', '.join(kinds)}")
            if data["kind"] not in kinds:
                raise unknown("kind", str(data["kind"]), kinds)
        return data

    return BeforeValidator(check)
