"""exec, notebook and bench: work in a recipe's environment, in the current folder."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from pinbook_shared.console import note
from pinbook_shared.errors import InputError
from pinbook_shared.options import EXISTING_PATH
from pinbook_shared.run.request import absolute

from ..job import Job
from ..place import Place
from ..project import NOTEBOOK, PEERS, find_recipe
from . import environment_options


@click.command("exec")
@click.argument("recipe")
@click.argument("command", nargs=-1, required=True)
@click.option("--data", multiple=True, type=EXISTING_PATH, help="Also let it read this path.")
@click.option("--online", is_flag=True, help="Give the container a network.")
@environment_options
def execute(
    recipe: str, command: Sequence[str], data: list[Path], online: bool, place: Place
) -> None:
    """Run your own command in a recipe's environment: exec RECIPE -- COMMAND..."""
    from ..runtimes import enter

    reads = [absolute(path) for path in data]
    folder = find_recipe(recipe)
    if folder.manifest.script:  # Its packages are in the script's venv, not in the runner's.
        command = ["python", "-P", "-m", "pinbook_shared.script", *command]
    job = Job(command, Path.cwd(), reads=reads, online=online, interactive=True, test_helpers=True)
    sys.exit(enter(folder.environment(place.variant), place).run(job))


@click.command()
@click.argument("recipe")
@click.option("--port", type=click.IntRange(1, 65535), help="[default: any free port]")
@click.option("--data", multiple=True, type=EXISTING_PATH, help="Also let it read this path.")
@environment_options
def notebook(recipe: str, port: int | None, data: list[Path], place: Place) -> None:
    """Serve JupyterLab in a recipe's environment, on loopback, with a token."""
    import secrets
    import socket

    from ..runtimes import enter

    entered = enter(find_recipe(recipe).environment(place.variant, NOTEBOOK), place)
    try:
        with socket.create_server(("127.0.0.1", port or 0)) as probe:
            port = probe.getsockname()[1]
    except OSError as error:
        raise InputError(f"port {port} cannot be used: {error.strerror}") from error
    token = secrets.token_hex(24)
    command = [entered.addon_python, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += [f"--ip={entered.listen_address}", f"--port={port}", "--port-retries=0", "-y"]
    command += ["--log-level=WARN", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    note("JupyterLab starts at this address. Ctrl-C stops it.")
    click.echo(f"http://127.0.0.1:{port}/lab?token={token}")
    reads = [absolute(path) for path in data]
    job = Job(
        command, Path.cwd(), reads, variables={"JUPYTER_TOKEN": token}, online=True, port=port
    )
    sys.exit(entered.run(job))


@click.command()
@click.argument("recipe")
@click.argument("arguments", nargs=-1)
@click.option("--data", type=EXISTING_PATH, help="Measure on this data.")
@environment_options
def bench(recipe: str, arguments: Sequence[str], data: Path | None, place: Place) -> None:
    """Time a recipe beside its peers. ARGUMENTS, after --, go to its bench.py."""
    from ..runtimes import enter

    folder = find_recipe(recipe)
    addon = PEERS if PEERS in folder.addons else None
    entered = enter(folder.environment(place.variant, addon), place)
    reads = [absolute(data)] if data else []
    command: list[str | Path] = ["python", folder.path / "bench.py", *arguments]
    command += ["--data", *reads] if reads else []
    job = Job(command, Path.cwd(), [folder.path, *reads], online=True, test_helpers=True)
    sys.exit(entered.run(job))
