"""One rank's part in a run."""

import importlib
import traceback
from importlib.util import find_spec
from pathlib import Path

import msgspec

from ..errors import InputError, is_full_disk, printable
from ..run.active import OtherData, Run
from ..run.ranks import Ranks
from .follower import Follower
from .links import FOLLOWERS_FOLDER, PLAN_FILE, Data, Ended, Link
from .plan import Plan

LONGEST_TEXT = 20_000


def work(link: Link, scratch: Path, rank: int | None) -> Ended:
    plan = msgspec.json.decode((scratch / PLAN_FILE).read_bytes(), type=Plan)
    try:
        if rank is not None:
            _train(plan, link, scratch, rank)
        # msrun starts a scheduler wherever it finds the master's address: on loopback, twice.
        elif plan.layout.node_rank == 0:
            _schedule(plan.package)
    except KeyboardInterrupt:
        return Ended("interrupted")
    except OtherData as error:
        return Ended("other_data", _text(error))
    except InputError as error:
        host = plan.layout.node_rank
        return Ended("bad_input", _text(f"on host {host}: {error}" if host else error))
    except BaseException as error:
        who = "the scheduler" if rank is None else f"rank {rank}"
        cause = f"{who} crashed: {type(error).__name__}: {error}"
        details = "" if is_full_disk(error) else traceback.format_exc()[-LONGEST_TEXT:]
        return Ended("crashed", _text(cause), _text(details))
    return Ended("finished")


def _schedule(package: str) -> None:
    """By the recipe's own `ranks` module, or else by that of MindSpore's helpers."""
    home = package if find_spec(f"{package}.ranks") else "pinbook_shared.on_mindspore"
    importlib.import_module(f"{home}.ranks").schedule()


def _train(plan: Plan, link: Link, scratch: Path, rank: int) -> None:
    def agree_on_data(fingerprint: str) -> None:
        if rank == 0:
            link.send(Data(fingerprint))
        elif link.receive() != Data(fingerprint):
            raise InputError(f"{plan.data or 'the data'} is not the data that rank 0 trains on")

    recipe = importlib.import_module(plan.package).recipe
    ranks = Ranks(rank, plan.layout.size, rank % plan.layout.nproc)
    kind: type[Run] = Run
    if ranks.is_first and plan.folder:
        folder = Path(plan.folder)
    else:
        kind, folder = Follower, scratch / FOLLOWERS_FOLDER / str(rank)
        folder.mkdir()
    recipe.train(
        kind(
            recipe.manifest,
            plan.record,
            folder,
            plan.own_data,
            expected_data=plan.expected_data,
            ranks=ranks,
            agree_on_data=agree_on_data,
        )
    )


def _text(thing: object) -> str:
    return printable(str(thing))[:LONGEST_TEXT]
