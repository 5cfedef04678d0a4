"""clean."""

import sys
from collections.abc import Sequence

import click

from install import InstallError
from pinbook_shared.console import note, stdout

KINDS = {
    "images": "built again on use, or loaded again from a bundle",
    "build-cache": "Docker's, for build steps that name pinbook",
    "venvs": "with their Pythons; installed again on use",
    "old-venvs": "of locks that have since changed",
    "downloads": "data sets, weights and Pythons; fetched again on use",
    "derived": "unpacked archives, processed data, compiled kernels",
}


@click.command()
@click.argument("kinds", nargs=-1, type=click.Choice([*KINDS, "all"]), metavar="[KIND]...")
def clean(kinds: Sequence[str]) -> None:
    """Show what images, venvs and caches take, and remove the KINDs named. Never a run."""
    from rich.filesize import decimal
    from rich.table import Table

    from ..cache_lock import take_cache
    from ..storage import stored_items

    if kinds:
        take_cache()
    items = stored_items()
    if not kinds:
        table = Table("kind", "items", "size", "")
        for kind, remark in KINDS.items():
            sizes = [item.size for item in items if item.kind == kind]
            table.add_row(kind, str(len(sizes)), decimal(sum(sizes)), remark)
        stdout.print(table)
        note("Nothing was removed. `pinbook clean KIND...` or `pinbook clean all` removes them.")
    wanted = set(KINDS if "all" in kinds else kinds)
    if "venvs" in wanted:
        wanted.add("old-venvs")
    chosen, status = [item for item in items if item.kind in wanted], 0
    if kinds and not chosen:
        note("There is nothing to remove.")
    for item in chosen:
        if not item.remove:
            note(f"Kept {item.kind}: {item.name}, which holds a run.")
            continue
        try:
            item.remove()
        except (InstallError, OSError) as error:
            note(f"Could not remove {item.kind}: {item.name}: {error}")
            status = 1
        else:
            click.echo(f"Removed {item.kind}: {item.name} ({decimal(item.size)})")
    sys.exit(status)
