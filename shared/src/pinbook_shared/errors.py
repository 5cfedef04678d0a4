"""The error for input that the user can correct."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or usage. Commands print the message, without a traceback, and exit with 2."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """An error for a name that is not among `choices`, suggesting the nearest."""
    known = list(choices)
    nearest = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"unknown {kind} {name!r}.{hint} Choose from: {', '.join(known)}")
