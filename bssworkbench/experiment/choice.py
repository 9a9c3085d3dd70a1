"""An algorithm with its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from bssworkbench.algorithms.base import Method
from bssworkbench.algorithms.registry import method
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings


@dataclass(frozen=True)
class Choice:
    name: str
    parameters: Settings

    @classmethod
    def of(cls, name: str, /, **parameters: Any) -> "Choice":
        declared = method(name).parameters
        if parameters and not declared.model_fields:
            raise InputError(
                f"{name} has no parameters; to set '{next(iter(parameters))}', name another algorithm"
            )
        return cls(name, declared.parse(parameters))

    @property
    def method(self) -> Method:
        return method(self.name)

    @property
    def online(self) -> bool:
        decide = self.method.online_with
        return decide(self.parameters) if decide else self.method.online

    def table(self) -> dict[str, Any]:
        """Every parameter is spelt out, so that a saved experiment outlives a change of defaults."""
        return {"name": self.name, **self.parameters.model_dump(mode="json", exclude_none=True)}

    def continues(self, other: "Choice") -> bool:
        """Whether an algorithm that was started as `other` can carry on as this."""
        return self.name == other.name and all(
            declared.live
            or getattr(self.parameters, declared.name) == getattr(other.parameters, declared.name)
            for declared in self.parameters.declarations()
        )


def _from_table(value: Any) -> Choice:
    if isinstance(value, Choice):
        return value
    if not isinstance(value, Mapping) or not isinstance(value.get("name"), str):
        raise InputError('should be a table with a name, such as name = "auxiva"')
    return Choice.of(value["name"], **{key: item for key, item in value.items() if key != "name"})


ChoiceField = Annotated[Choice, PlainValidator(_from_table), PlainSerializer(Choice.table)]
