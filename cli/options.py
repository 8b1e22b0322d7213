"""How a settings dataclass becomes flags, and MOODWIRE_* variables."""

from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, TypeVar

from cyclopts import Parameter

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

PREFIX = "MOODWIRE_"

T = TypeVar("T")

# A parameter of type `Flat[Settings]` makes each field of the dataclass a flag of its own.
Flat = Annotated[T, Parameter(name="*")]


def section(title: str) -> Parameter:
    """Flattens like `Flat`, and lists the flags under this title in the help."""
    return Parameter(name="*", group=title)


def variables(*settings: "DataclassInstance") -> dict[str, str]:
    """The settings as variables for a child process. Other users could see its arguments."""
    return {
        PREFIX + field.name.upper(): str(value)
        for group in settings
        for field in fields(group)
        if (value := getattr(group, field.name)) is not None
    }
