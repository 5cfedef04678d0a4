"""The subcommands, grouped by who needs them. Each imports its machinery on use."""

import click

from pinbook_shared.manifest import DEFAULT_VARIANT
from pinbook_shared.options import stack

environment_options = stack(
    click.option(
        "--variant",
        type=click.Choice(["cpu", "cuda", "ascend"]),
        default=DEFAULT_VARIANT,
        show_default=True,
        help="The hardware to run on.",
    ),
    click.option(
        "--runtime",
        type=click.Choice(["auto", "docker", "venv"]),
        default="auto",
        show_default=True,
        help="auto takes Docker where an engine answers, else the same lock in a venv.",
    ),
)
