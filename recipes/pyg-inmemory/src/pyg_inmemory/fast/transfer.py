"""Copy batches to a card without making the host, or the card's own work, wait."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_map_only
from torch_geometric.data.data import BaseData


def is_card(device: torch.device) -> bool:
    return device.type not in ("cpu", "meta")


def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Only a copy from pinned memory runs in the background."""
    return (tensor.pin_memory() if is_card(device) else tensor).to(device, non_blocking=True)


def transferred(batches: Iterable[Any], device: torch.device) -> Iterator[Any]:
    """The host runs ahead of the card, so a batch travels while the one before is computed.

    PyG's PrefetchLoader does this for CUDA, but leaves the batches on the CPU for an NPU.
    """
    if not is_card(device):
        for batch in batches:
            yield tree_map_only((torch.Tensor, BaseData), lambda part: part.to(device), batch)
        return
    side = torch.get_device_module(device).Stream(device)
    move = partial(_move, device=device, side=side)
    for batch in batches:
        yield tree_map_only((torch.Tensor, BaseData), move, batch)


def _move(value: Any, device: torch.device, side: Any) -> Any:
    if isinstance(value, BaseData):
        return value.apply(partial(_move, device=device, side=side))
    if not (type(value) is torch.Tensor and value.is_cpu and value.layout == torch.strided):
        return value.to(device) if hasattr(value, "to") else value
    card = torch.get_device_module(device)
    with card.stream(side):
        moved = send(value, device)
    main = card.current_stream(device)
    main.wait_stream(side)
    # Or the side stream could reuse this memory while the model still reads it.
    moved.record_stream(main)
    return moved
