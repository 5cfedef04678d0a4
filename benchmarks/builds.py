"""Time a cold build and a rebuild after an edit, and weigh the image, beside a plain Dockerfile.

The plain one installs the same releases with pip, and then copies the source. Both are built from
a copy of the checkout, under names of their own, and are removed again.
"""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click

from install import read_header
from pinbook import engine, images
from pinbook.project import ROOT, Environment, find_recipe
from pinbook_shared.bench import print_table

TAG = "pinbook-benchmark"
RECIPES = sorted(path.parent.name for path in ROOT.glob("recipes/*/recipe.toml"))
PLAIN = """
FROM {base}
ENV PIP_BREAK_SYSTEM_PACKAGES=1
COPY {recipe}/locks/cpu.txt /requirements.txt
RUN --mount=from=wheels,target=/wheels --mount=type=secret,id=cert --mount=type=secret,id=index \\
    [ -s /run/secrets/cert ] && export PIP_CERT=/run/secrets/cert; \\
    [ -s /run/secrets/index ] && export PIP_INDEX_URL=$(cat /run/secrets/index); \\
    python -m pip install --quiet --no-cache-dir --no-deps {links} -r /requirements.txt
COPY shared/src /app
COPY {recipe}/src /app
"""


def build_ours(environment: Environment, folder: Path, *options: str) -> None:
    images.bake(environment, folder, [f"--set=*.tags={TAG}", "--progress=quiet", *options])


def build_plain(environment: Environment, folder: Path, *options: str) -> None:
    wheels = os.environ.get("PIP_FIND_LINKS")
    links = ["/wheels"] if wheels else read_header(environment.lock).get("wheel_pages", {}).values()
    text = PLAIN.format(
        base=images.base_of(environment),
        recipe=f"recipes/{environment.recipe.name}",
        links=" ".join(f"--find-links {link}" for link in links),
    )
    command = ["docker", "buildx", "build", "--progress=quiet", "--load", "-t", TAG, *options]
    command += [f"--network={engine.network()}", f"--build-context=wheels={wheels or 'images'}"]
    command += [f"--secret=id=cert,src={x}" for x in [os.environ.get("SSL_CERT_FILE")] if x]
    command += ["--secret=id=index,env=PIP_INDEX_URL"] * ("PIP_INDEX_URL" in os.environ)
    subprocess.run([*command, "--file=-", "."], cwd=folder, input=text.encode(), check=True)


def measure(build: Callable[..., None], edited: Path) -> tuple[float, float, int]:
    """Seconds for each build, and the bytes of the files in the image."""
    started = time.perf_counter()
    build("--no-cache")
    cold = time.perf_counter() - started
    edited.write_text(f"{edited.read_text()}# An edit.\n")
    started = time.perf_counter()
    build()
    again = time.perf_counter() - started
    weigh = ["docker", "run", "--rm", "--network=none", "--entrypoint=du", TAG, "-sxb", "/"]
    size = int(subprocess.check_output(weigh).split()[0])
    engine.ask("rmi", TAG)
    return cold, again, size


@click.command(help=__doc__)
@click.argument("recipes", nargs=-1, type=click.Choice(RECIPES))
def main(recipes: Sequence[str]) -> None:
    rows = []
    for name in recipes or RECIPES:
        environment = find_recipe(name).environment("cpu")
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "pinbook")
            shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".git", ".tox", "runs"))
            edited = next(folder.glob(f"recipes/{name}/src/*/model.py"))
            builds = (partial(each, environment, folder) for each in (build_ours, build_plain))
            cold, again, size = zip(*(measure(each, edited) for each in builds), strict=True)
        times = [f"{seconds:.1f} s" for seconds in (*cold, *again)]
        rows.append([name, *times, *(f"{each / 1e9:.2f} GB" for each in size)])
    header = ["recipe", "cold", "plain", "after an edit", "plain", "size", "plain"]
    print_table("Images", header, rows)


if __name__ == "__main__":
    main()
