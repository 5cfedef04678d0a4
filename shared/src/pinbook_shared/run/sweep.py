"""Many ordinary runs from one process: each combination of settings, seed and fold."""

import itertools
import json
import math
import multiprocessing
import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..console import note, stdout
from ..devices import VISIBLE_CARDS, card_count, wanted_device
from ..errors import InputError, RunFailed, printable
from ..manifest import Manifest
from ..orphans import end_with_parent
from ..plot.painter import painter
from .active import Run
from .claims import print_results
from .identity import usable_cores
from .record import RECORD_FILE, RunRecord, read_record
from .request import Request, complete_request
from .settings import settings_values
from .standing import find_runs

if TYPE_CHECKING:
    from .recipe import Recipe

MOST_RUNS = 10_000
CORES_OF_A_THREADED_RUN = 4
LOGS_FOLDER = "logs"


def plan_sweep(
    manifest: Manifest,
    tries: Mapping[str, Sequence[str]],
    seeds: int,
    folds: int | None,
    **options: Any,
) -> list[Request]:
    """Each setting has its first run before any has its second."""
    if options["out"] is None:
        raise InputError("a sweep needs --out, the folder for its runs")
    if options["nnodes"] > 1 or (folds and options["fold"]):
        raise InputError("a sweep runs on one host, and takes --folds or --fold, not both")
    if twice := tries.keys() & options["overrides"].keys():
        raise InputError(f"{min(twice)} is given to both --try and --set")
    if (total := math.prod(map(len, tries.values())) * seeds * (folds or 1)) > MOST_RUNS:
        raise InputError(f"that is {total:,} runs, and a sweep may have {MOST_RUNS:,}")
    first = options["seed"] or 0
    held_out = [(n + 1, folds) for n in range(folds)] if folds else [options["fold"]]
    requests = []
    for seed, fold, *values in itertools.product(
        range(first, first + seeds), held_out, *tries.values()
    ):
        overrides = {**options["overrides"], **dict(zip(tries, values, strict=True))}
        own = {"seed": seed, "fold": fold, "overrides": overrides, "resume": False}
        requests.append(complete_request(manifest, **options | own))
    return requests


def sweep(
    recipe: "Recipe[Any]", requests: list[Request], tried: Sequence[str], jobs: int | None
) -> bool:
    """Do the runs that the folder lacks. True if all have finished, with no claim failed."""
    out, planned, missing = _take_stock(recipe, requests, tried)
    places = _places(recipe, [planned[x] for x in missing] or requests, jobs)
    note(f"{len(planned)} runs: {len(missing)} to do, {len(places)} at a time.")
    if missing and recipe.forks and not card_count():
        recipe.module("training")
    (out / LOGS_FOLDER).mkdir(parents=True, exist_ok=True)
    logs = {folder: out / LOGS_FOLDER / f"{folder.name}.txt" for folder in missing}
    work = {folder: partial(_train, recipe, planned[folder], logs[folder]) for folder in missing}
    statuses = {}
    for done, (folder, status) in enumerate(_in_children(work, places), 1):
        statuses[folder] = status
        outcome = _cause(logs[folder], status) if status else "finished"
        note(printable(f"[{done}/{len(missing)}] {folder.name}: {outcome}"))
    if len(statuses) == len(planned) and set(statuses.values()) == {2}:
        raise InputError("every run was refused")
    finished = [folder for folder in planned if not statuses.get(folder)]
    if unmet := [folder.name for folder in finished if read_record(folder).claim_failed]:
        note(printable(f"A claim failed in: {'; '.join(unmet)}"))
    return len(finished) == len(planned) and not unmet


def queue_sweep(recipe: "Recipe[Any]", requests: list[Request], tried: Sequence[str]) -> list[Path]:
    """Record the runs that the folder lacks. Returns the unfinished ones, relative to it."""
    out, planned, missing = _take_stock(recipe, requests, tried)
    note(f"{len(planned)} runs: {len(missing)} to do.")
    for folder in missing:
        recipe.queue(planned[folder])
    return [folder.relative_to(out) for folder in missing]


def _take_stock(
    recipe: "Recipe[Any]", requests: list[Request], tried: Sequence[str]
) -> tuple[Path, dict[Path, Request], list[Path]]:
    """The sweep's folder, each run by its own, and those that have not finished."""
    out = requests[0].out
    assert out is not None
    if (out / RECORD_FILE).exists():
        raise InputError(f"{out} is one run's folder. Choose another --out")
    earlier = {
        folder: read_record(folder)
        for folder in find_runs([out])
        if (folder / RECORD_FILE).exists()
    }
    _require_same_data(recipe, earlier, requests[0])
    planned = dict(_place(recipe, requests, tried, earlier))
    missing = [x for x in planned if x not in earlier or earlier[x].status != "finished"]
    source = recipe.new_record(requests[0]).source
    if older := [x for x in planned if x not in missing and earlier[x].source != source]:
        note(
            f"The code has changed since {len(older)} of the runs. To repeat them, use a new --out"
        )
    return out, planned, missing


def _place(
    recipe: "Recipe[Any]",
    requests: list[Request],
    tried: Sequence[str],
    earlier: Mapping[Path, RunRecord],
) -> Iterator[tuple[Path, Request]]:
    """Find each run's folder by what it holds, since another sweep may have named it otherwise."""

    def key(profile: str, settings: Mapping[str, Any], *rest: Any) -> str:
        complete = settings_values(recipe.settings(profile, **settings))
        return json.dumps([profile, complete, *rest], sort_keys=True)

    model = recipe.model_source()
    folders = {
        key(run.profile, run.settings, run.seed, run.fold, run.ranks): folder
        for folder, run in earlier.items()
        if run.model_source in (None, model)
    }
    # Some file systems do not tell capitals from small letters.
    taken = {folder.name.lower() for folder in earlier}
    for request in requests:
        assert request.out is not None
        settings = settings_values(recipe.settings(request.profile, **request.overrides))
        wanted = key(request.profile, settings, request.seed, request.fold, request.layout.size)
        if wanted not in folders:
            parts = [f"{name}={str(settings[name])[-40:]}" for name in tried]
            parts += [
                f"seed={request.seed}",
                *([f"fold={request.fold[0]}"] if request.fold else []),
            ]
            name = stem = re.sub(r"[^\w.=,+-]", "_", ",".join(parts))[-80:].lstrip(".")
            attempts = itertools.count(2)
            while name.lower() in taken:
                name = f"{stem}-{next(attempts)}"
            taken.add(name.lower())
            folders[wanted] = request.out / name
        folder = folders[wanted]
        # A resumed run takes no setting from its profile, so it is given them all.
        yield folder, replace(request, out=folder, overrides=settings, resume=folder in earlier)


def _require_same_data(
    recipe: "Recipe[Any]", earlier: Mapping[Path, RunRecord], request: Request
) -> None:
    """Or the sweep would take runs on yesterday's file for today's."""
    others = [at for at, run in earlier.items() if run.recipe != recipe.manifest.name]
    # A run that has not yet read its data is known only by the path.
    given = request.data and str(request.data)
    others += [at for at, x in earlier.items() if x.status == "queued" and x.data["path"] != given]
    finished = [(at, run) for at, run in earlier.items() if run.status == "finished"]
    for folder, record in [] if others else finished[-1:]:
        same = bool(record.data.get("path")) == bool(request.data)
        # A wrapped script has data of its own.
        if same and "fingerprint" in record.data and (request.data or recipe.manifest.script):
            # In a child, because reading may start threads, which would not survive a fork.
            check = {folder: partial(_exit_once_identified, recipe, record, request.data)}
            same = dict(_in_children(check, [lambda: None])) == {folder: 0}
        if not same:
            others.append(folder)
    if others:
        raise InputError(
            f"{others[0]} is a run of another recipe, or on other data. Choose another --out"
        )


def _exit_once_identified(recipe: "Recipe[Any]", record: RunRecord, data: Path | None) -> None:
    """Begin the run anew in a scratch folder. The status is 0 if it finds the same data."""
    os.environ["DISABLE_PLOT"] = "1"
    with tempfile.TemporaryDirectory() as scratch, suppress(InputError):
        recipe.train(
            Run(
                recipe.manifest,
                record,
                Path(scratch),
                data,
                expected_data=record.data["fingerprint"],
                agree_on_data=lambda _: sys.exit(0),
            )
        )
    sys.exit(1)


def _places(
    recipe: "Recipe[Any]", requests: list[Request], jobs: int | None
) -> list[Callable[[], None]]:
    """For each run at a time, a function that moves a process to its cards or cores."""
    ranks = requests[0].layout.nproc
    if count := card_count(recipe.manifest):
        variable = VISIBLE_CARDS[wanted_device()]
        cards = (
            os.environ[variable].split(",")
            if variable in os.environ
            else list(map(str, range(count)))
        )
        shares = [
            ",".join(cards[at : at + ranks]) for at in range(0, max(count - ranks, 0) + 1, ranks)
        ]
        return [
            partial(os.environ.update, {variable: x})
            for x in itertools.islice(itertools.cycle(shares), jobs or len(shares))
        ]
    threads = CORES_OF_A_THREADED_RUN
    if recipe.forks:
        settings = (recipe.settings(x.profile, **x.overrides) for x in requests)
        threads = max(getattr(each, "threads", None) or 1 for each in settings)
    at_once = min(jobs or max(usable_cores() // (ranks * threads), 1), len(requests))
    if recipe.forks or not hasattr(os, "sched_setaffinity"):
        return [lambda: None] * at_once
    cores = sorted(os.sched_getaffinity(0))
    return [partial(os.sched_setaffinity, 0, cores[at::at_once] or cores) for at in range(at_once)]


def _in_children(
    work: Mapping[Path, Callable[[], None]], places: list[Callable[[], None]]
) -> Iterator[tuple[Path, int]]:
    """Do each job in a process of its own, and yield its exit status as it ends."""
    waiting, free = list(work)[::-1], list(places)
    running: dict[Any, tuple[Any, Path, Callable[[], None]]] = {}
    tie = end_with_parent()

    def carry_out(place: Callable[[], None], job: Callable[[], None]) -> None:
        if tie:
            tie()
        place()
        job()

    try:
        while waiting or running:
            while waiting and free:
                folder, place = waiting.pop(), free.pop()
                child = multiprocessing.get_context("fork").Process(
                    target=carry_out, args=(place, work[folder])
                )
                child.start()
                running[child.sentinel] = child, folder, place
            for sentinel in wait(list(running)):
                child, folder, place = running.pop(sentinel)
                child.join()
                free.append(place)
                yield folder, child.exitcode
    finally:
        for child, *_ in running.values():
            os.kill(child.pid, signal.SIGTERM)
        for child, *_ in running.values():
            child.join()


def _train(recipe: "Recipe[Any]", request: Request, log: Path) -> None:
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    # What waited in a buffer would come last, and be taken for the cause of a failure.
    sys.stdout = sys.stderr
    try:
        print_results(recipe.carry_out(request)[1], stdout)
    except (InputError, RunFailed) as error:
        note(printable(str(error)))
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
    finally:
        painter.stop()  # A forked child runs no exit handlers.


def _cause(log: Path, status: int) -> str:
    lines = log.read_text(errors="replace").strip().splitlines() if status > 0 else []
    cause = lines[-1] if lines else "It was killed. If memory ran out, try --jobs 1"
    return f"failed: {cause} (see {log})"
