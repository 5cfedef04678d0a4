"""Begin a run on its device, alone or as one of the ranks that msrun starts."""

from collections.abc import Callable, Iterable

import mindspore as ms
from mindspore import communication, ops

from ..run import Run
from ..team import ALONE, Team
from .device import device_name, is_deterministic, make_deterministic, use_device


def join(run: Run, deterministic: bool, prepare: Callable[[], None] = lambda: None) -> Team:
    """Take this rank's card, record it, and meet the other ranks.

    `prepare` is called once the device is chosen, and before the first operation.
    """
    ranks = run.ranks
    use_device(ranks.local_rank if ranks.size > 1 else None)
    if deterministic:  # Before the ranks meet, so that it holds for their sums too.
        make_deterministic()
    prepare()
    run.identify_device(device_name(), deterministic=is_deterministic())
    if ranks.size == 1:
        return ALONE
    communication.init()
    all_reduce = ops.AllReduce()
    return Team(ranks.rank, ranks.size, lambda values: all_reduce(ms.Tensor(values)).asnumpy())


def schedule() -> None:
    """All that msrun's extra process does: it introduces the ranks, and waits for their end."""
    ms.set_device("CPU")
    communication.init()


def follow_first(team: Team, parameters: Iterable[ms.Parameter]) -> None:
    """Give every rank the first one's values."""
    for each in parameters if team.size > 1 else ():
        ops.assign(each, ms.Tensor(team.from_first(each.asnumpy())))


def average(team: Team, parameters: Iterable[ms.Parameter]) -> None:
    for each in parameters if team.size > 1 else ():
        ops.assign(each, ms.Tensor(team.total(each.asnumpy()) / team.size))
