"""Cards and ranks: all that training and scoring need of them, kept out of their way."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn
from torch_geometric.data import Batch, InMemoryDataset

from pinbook_shared.console import note
from pinbook_shared.run import Ranks
from pinbook_shared.run.identity import usable_cores
from pinbook_shared.team import ALONE, Team

from ..fast.gin import train_quickly
from ..settings import Settings
from .devices import CPU, describe, find_device, grad_scaler, on_cpu, read_numbers, repeatably
from .feed import Feed, Share, as_targets
from .padding import SkipPadding, ignores_padding
from .ranks import join, share_buffers, state_from_first

__all__ = ["Feed", "Hardware", "Share", "as_targets", "on_cpu", "read_numbers", "use_hardware"]


class Hardware:
    """This process's device, and its place among the ranks. By default, one CPU."""

    def __init__(self, settings: Settings, device: torch.device = CPU, team: Team = ALONE) -> None:
        self.settings, self.device, self.team = settings, device, team
        self.name = describe(device)
        self.scaler = grad_scaler(settings.precision, device)
        self.deterministic = None if device.type == "cpu" else settings.deterministic
        self.padded = (
            device.type == "npu" if settings.fixed_shapes is None else settings.fixed_shapes
        )

    def place(self, model: nn.Module, graphs: InMemoryDataset) -> nn.Module:
        """Move `model` to the device. What comes back averages its gradients over the ranks."""
        if self.padded and not ignores_padding(model, graphs):
            note("Padding would change this model's results, so the batches keep their own shapes.")
            self.padded = False
        model.to(self.device)
        if self.device == CPU and not self.padded:
            train_quickly(model, self.settings.threads or usable_cores())
        return model if self.team.size == 1 else nn.parallel.DistributedDataParallel(model)

    def feed(self, graphs: InMemoryDataset, classes: torch.Tensor, shuffle: bool = False) -> Feed:
        """This rank's batches, on the device. Their `y` comes from `as_targets`."""
        return Feed(graphs, classes, self.settings, self.device, self.team, shuffle, self.padded)

    def alone(self) -> "Hardware":
        """For work that one rank does whole."""
        lone = copy.copy(self)
        lone.team = ALONE
        return lone

    @contextmanager
    def computing(self, batch: Batch) -> Iterator[None]:
        """For 16-bit training and padded batches. On a plain CPU it does nothing."""
        with ExitStack() as modes:
            if self.settings.precision != "float32" and torch.is_grad_enabled():
                dtype = getattr(torch, self.settings.precision)
                modes.enter_context(torch.autocast(self.device.type, dtype))
            if self.padded:
                modes.enter_context(SkipPadding(batch))
            yield

    def share_buffers(self, model: nn.Module) -> None:
        share_buffers(self.team, model)

    def from_first(self, state: Any) -> Any:
        return state_from_first(self.team, state)


@contextmanager
def use_hardware(settings: Settings, ranks: Ranks | None = None) -> Iterator[Hardware]:
    """Find the device that was asked for, and meet the other ranks."""
    ranks = ranks or Ranks()
    torch.set_num_threads(settings.threads or 1)
    device = find_device(ranks.local_rank)
    with repeatably(device, settings.deterministic):
        yield Hardware(settings, device, join(ranks, device))
