"""Build and compare a recipe's settings dataclass."""

import math
from collections.abc import Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from ..errors import InputError, unknown

S = TypeVar("S")


class Neutral:
    """Marks a setting that no claim depends on: `workers: Annotated[int, Neutral] = 2`."""


class TrainingOnly:
    """Marks a neutral setting that `predict` and `evaluate` do not use, and so refuse."""


class NeedsLabels:
    """Marks a neutral setting that `evaluate` uses, and `predict` refuses."""


class Sensitive:
    """Marks a setting that can name files or options: a replay never takes it from run.json."""


def marked(kind: type, marker: type) -> list[str]:
    hints = get_type_hints(kind, include_extras=True)
    return [name for name, hint in hints.items() if marker in getattr(hint, "__metadata__", ())]


def build_settings(kind: type[S], values: Mapping[str, Any]) -> S:
    """Check `values`, which may be text from a command line, and fill in the defaults."""
    hints, bare_hints = get_type_hints(kind, include_extras=True), get_type_hints(kind)
    checked = {}
    for name, value in values.items():
        if name not in hints:
            raise unknown("setting", name, hints)
        if choices := _choices(bare_hints[name], value):
            raise unknown(name, str(value), choices)
        # Where text is allowed too, msgspec would take the word as text.
        is_unset = value == "null" and type(None) in get_args(bare_hints[name])
        try:
            checked[name] = None if is_unset else _convert(value, hints[name])
        except msgspec.ValidationError as error:
            raise InputError(f"setting {name}={value}: {error}") from error
    return kind(**checked)


def _choices(hint: Any, value: Any) -> list[str]:
    """What a `Literal` setting allows, if `value` is not among that."""
    allowed = [str(choice) for choice in get_args(hint)] if get_origin(hint) is Literal else []
    return [] if str(value) in allowed else allowed


def _convert(value: Any, hint: Any) -> Any:
    try:
        converted = msgspec.convert(value, hint, strict=False)
    except msgspec.ValidationError as error:
        # msgspec reads numbers as JSON does, which leaves out ".5", "1." and "10_000".
        try:
            converted = msgspec.convert(float(value), hint, strict=False)
        except (TypeError, ValueError, msgspec.ValidationError):
            raise error from None
    if isinstance(converted, float) and not math.isfinite(converted):
        raise msgspec.ValidationError("Expected a finite number")
    return converted


def settings_values(settings: Any) -> dict[str, Any]:
    return msgspec.to_builtins(settings)


def changes_that_matter(settings: Any, reference: Any) -> list[str]:
    """Names of the settings that differ from `reference`, leaving out the neutral ones."""
    neutral = marked(type(settings), Neutral)
    return [
        name
        for name in get_type_hints(type(settings))
        if name not in neutral and getattr(settings, name) != getattr(reference, name)
    ]
