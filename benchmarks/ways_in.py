"""Time each feature through each way in, with the peak memory of its largest process.

It needs Linux and a local Docker engine, and works in a scratch folder under the current one.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from pinbook.project import ROOT, find_recipe
from pinbook_shared.bench import print_table
from pinbook_shared.console import note
from pinbook_shared.files import cache_dir, remove

PINBOOK = str(ROOT / "pinbook")
LIBRARY, VENV, DOCKER, BARE = "library", "venv", "docker", "docker run"
COLUMNS = {
    "`pinbook` in a venv, cold": VENV,
    "in a venv": VENV,
    "library": LIBRARY,
    "`pinbook` in Docker, cold": DOCKER,
    "in Docker": DOCKER,
    "`docker run`": BARE,
}
USUAL = {
    "trax-sentiment": ("reviews", 5000, ".csv"),
    "paddle-liveplot": ("rows", 10_000, ".csv"),
    "mindspore-augment": ("photos", 400, ""),
    "pyg-inmemory": ("graphs", 1000, ""),
    "mindnlp-gpt": ("reviews", 1000, ".csv"),
}
LIBRARY_CALLS = {
    "run": "{0}.run(workdir='{1}')",
    "predict": "for _ in {0}.predict('{1}', '{2}'): pass",
    "evaluate": "{0}.evaluate('{1}', '{2}')",
}
Row = Sequence[object]


def python_processes() -> dict[str, int]:
    """Each one's peak so far, in kB. A container's are not our children, so all are looked at."""
    peaks = {}
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError, IndexError):
            text = status.read_text()
            if text.startswith("Name:\tpython"):
                peaks[status.parent.name] = int(text.split("VmHWM:")[1].split()[0])
    return peaks


def timed(command: Sequence[str], variables: dict[str, str] | None = None) -> str:
    earlier, peak, ended = python_processes(), 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not ended.wait(0.1):
            peak = max(
                [peak, *(kb for pid, kb in python_processes().items() if pid not in earlier)]
            )

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    ran = subprocess.run(command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    seconds = time.perf_counter() - started
    ended.set()
    if ran.returncode:
        raise click.ClickException(f"{' '.join(command)}\n{ran.stderr.decode()}")
    result = f"{seconds:.2f} s" if seconds < 1 else f"{seconds:.1f} s, {peak / 1e6:.2f} GB"
    note(f"{result}: {' '.join(command[-5:])}")
    return result


def activated(recipe: str) -> dict[str, str]:
    listing = subprocess.check_output(
        [PINBOOK, "exec", recipe, "--runtime=venv", "--", "env", "-0"]
    )
    return dict(entry.split("=", 1) for entry in os.fsdecode(listing).split("\0") if entry)


def through(way: str, recipe: str, action: str, *paths: str) -> str:
    arguments = [action, "--out", *paths] if action == "run" else [action, *paths]
    if way == LIBRARY:
        package = find_recipe(recipe).manifest.package
        call = f"import {package}\n{LIBRARY_CALLS[action].format(package, *paths)}"
        return timed(["python", "-c", call], activated(recipe))
    if way == BARE:
        mounts = ["-v", f"{Path.cwd()}:/out", "-v", f"{cache_dir('derived')}:/cache/derived"]
        docker = ["docker", "run", "--rm", "--pull=never", "--network=none", *mounts]
        return timed([*docker, f"pinbook/{recipe}:cpu", *arguments])
    if action == "run":
        arguments.append(recipe)
    return timed([PINBOOK, *arguments, f"--runtime={way}"])


def generate(recipe: str, count: int) -> str:
    kind, _, suffix = USUAL[recipe]
    path = f"{recipe}-{count}{suffix}"
    script = ["python", "inputs.py", kind, str(count), path]
    subprocess.run([PINBOOK, "exec", recipe, "--runtime=venv", "--", *script], check=True)
    return path


def new_folder() -> str:
    return f"runs/{uuid.uuid4().hex}"


def by_size(recipe: str) -> Iterator[Row]:
    kind, usual, _ = USUAL[recipe]
    for count in (usual // 5, usual, 10 * usual):
        data, out = generate(recipe, count), f"runs/{recipe}-{count}"
        times = [through(VENV, recipe, "run", out, "--profile=quick", "--data", data)]
        times += [through(VENV, recipe, action, out, data) for action in ("predict", "evaluate")]
        if count >= usual:  # The first only compiles the kernels.
            yield recipe, f"{count:,} {kind}", *times


def by_way(recipe: str) -> Iterator[Row]:
    """Cold is with no compiled kernel, unpacked archive or processed data in the cache."""
    subprocess.run([PINBOOK, "exec", recipe, "--runtime=docker", "--", "true"], check=True)
    _, usual, suffix = USUAL[recipe]
    saved = [f"runs/{recipe}-{usual}", f"{recipe}-{usual}{suffix}"]
    for action, name in (("run", recipe), ("predict", "")):
        times = []
        for title, way in COLUMNS.items():
            if title.endswith("cold"):
                remove(cache_dir("derived"))
            paths = [new_folder()] if action == "run" else saved
            times.append(through(way, recipe, action, *paths))
        yield name, f"`{action}`", *times


def commands() -> Iterator[Row]:
    recipe, run = "paddle-liveplot", new_folder()
    through(VENV, recipe, "run", run)
    for arguments in [
        "list",
        f"exec {recipe} --runtime venv -- true",
        f"exec {recipe} --runtime docker -- true",
        "clean",
        "lock --check",
        f"replay {run}",
        f"bundle {recipe} -o bundle.tar",
        "bundle --load bundle.tar",
    ]:
        yield f"`{arguments.replace(run, 'RUN_DIR')}`", timed([PINBOOK, *arguments.split()])
    remove(Path("bundle.tar"))


@click.command(help=__doc__)
@click.argument("recipes", nargs=-1, type=click.Choice(list(USUAL)))
def main(recipes: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as scratch:
        os.chdir(scratch)
        shutil.copy(ROOT / "benchmarks" / "inputs.py", ".")
        # A cache of its own, which may be emptied, with the environments of the user's.
        Path("cache").mkdir()
        for kept in ("venvs", "images"):
            cache_dir(kept).mkdir(parents=True, exist_ok=True)
            Path("cache", kept).symlink_to(cache_dir(kept))
        os.environ["PINBOOK_CACHE"] = str(Path("cache").resolve())
        sizes = [row for recipe in recipes or USUAL for row in by_size(recipe)]
        print_table("By size", ["recipe", "data", "`run`", "`predict`", "`evaluate`"], sizes)
        ways = [row for recipe in recipes or USUAL for row in by_way(recipe)]
        print_table("By way in", ["recipe", "job", *COLUMNS], ways)
        if not recipes:
            print_table("Other commands", ["`pinbook`", "time"], commands())


if __name__ == "__main__":
    main()
