"""The ranks that torchrun has started, and what they tell each other. One rank tells nothing."""

import io
from typing import Any

import numpy as np
import torch
from torch import distributed, nn

from pinbook_shared.run import Ranks
from pinbook_shared.team import ALONE, Team

BACKENDS = {"cpu": "gloo", "cuda": "nccl", "npu": "hccl"}


def join(ranks: Ranks, device: torch.device) -> Team:
    """For the life of the process, which the supervisor ends.

    A group that is destroyed waits for its threads with Python's lock held, and one of those may
    need the lock to free a tensor.
    """
    if ranks.size == 1:
        return ALONE
    if not distributed.is_initialized():
        distributed.init_process_group(
            BACKENDS[device.type], rank=ranks.rank, world_size=ranks.size
        )

    def add(values: np.ndarray) -> np.ndarray:
        totals = torch.tensor(values, device=device)
        distributed.all_reduce(totals)
        return totals.cpu().numpy()

    return Team(ranks.rank, ranks.size, add)


def share_buffers(team: Team, model: nn.Module) -> None:
    """Batch norm's running statistics become rank 0's, so that all score the same model."""
    if team.size > 1:
        for buffer in model.buffers():
            distributed.broadcast(buffer, src=0)


def state_from_first(team: Team, state: Any) -> Any:
    """Rank 0's tensors and plain values. torch's `broadcast_object_list` would unpickle."""
    if team.size == 1:
        return state
    file = io.BytesIO()
    torch.save(state, file)
    length = int(team.from_first(np.array(file.tell())))
    content = np.resize(np.frombuffer(file.getbuffer(), np.uint8), length + length % 2)
    received = team.from_first(content)[:length]
    return torch.load(io.BytesIO(received.tobytes()), weights_only=True)
