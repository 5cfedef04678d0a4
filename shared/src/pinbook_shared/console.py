"""The two consoles: progress goes to stderr and results to stdout.

Markup is off, so that a user's text prints as it is.
"""

from rich.console import Console

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False)
stdout = Console(markup=False, highlight=False, emoji=False)


def note(message: str) -> None:
    """Tell the user something, on one line, above any live display."""
    stderr.print(message, soft_wrap=True)
