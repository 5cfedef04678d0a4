"""How far two CPU ranks end from one rank at twice the batch, on the quick profile's digits.

    python benchmarks/two_ranks.py

Dropout and batch norm are off, and the last step is uneven. In float64 the rounding is too small
to grow, so any difference there would be a fault.
"""

import tempfile
from pathlib import Path

import torch

from pinbook_shared.bench import print_table
from pinbook_shared.run import Ranks
from pyg_inmemory import recipe
from pyg_inmemory.hardware import use_hardware
from pyg_inmemory.sources import digit_files, open_graphs
from pyg_inmemory.training import Fit

STEP = recipe.settings().batch_size


def trained_weights(ranks: Ranks) -> torch.Tensor:
    settings = recipe.settings(dropout=0, batch_norm=False, batch_size=STEP // ranks.size)
    digits = open_graphs(digit_files(), settings).dataset
    with use_hardware(settings, ranks) as hardware:
        fit = Fit(digits[:1437], digits[1437:], digits.y.unique(), settings, 0, hardware)
        for _ in fit.epochs():
            pass
    return torch.nn.utils.parameters_to_vector(fit.model.parameters()).detach()


def compare(rank: int, meeting: Path) -> None:
    torch.distributed.init_process_group("gloo", meeting.as_uri(), rank=rank, world_size=2)
    rows = []
    for dtype in (torch.float32, torch.float64):
        torch.set_default_dtype(dtype)
        difference = trained_weights(Ranks(rank, size=2)) - trained_weights(Ranks())
        rows.append((dtype, f"{difference.abs().max():.1e}"))
    torch.distributed.destroy_process_group()
    if rank == 0:
        print_table("Two ranks against one", ["type", "largest difference of a weight"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(compare, (Path(folder, "meeting"),), nprocs=2)
