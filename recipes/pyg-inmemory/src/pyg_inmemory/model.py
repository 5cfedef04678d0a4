"""A Graph Isomorphism Network (Xu et al., ICLR 2019)."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import BatchNorm, GINConv, global_add_pool

from .settings import Settings


def node_inputs(graph: Data) -> Tensor:
    """A node's features, then its position if it has one."""
    return torch.cat([graph.x, graph.pos], dim=1) if "pos" in graph else graph.x


class GIN(nn.Module):
    """Each layer adds up a node's neighbours. The classifier sees every layer's sum over nodes."""

    def __init__(self, inputs: int, classes: Tensor, settings: Settings) -> None:
        super().__init__()
        hidden = settings.hidden
        # Buffers are saved with the weights: the files' labels, and the range of each input.
        self.register_buffer("classes", classes)
        self.register_buffer("low", torch.zeros(inputs))
        self.register_buffer("span", torch.ones(inputs))
        widths = [inputs] + [hidden] * (settings.layers - 1)
        self.layers = nn.ModuleList(
            GINConv(nn.Sequential(*_dense(width, settings), nn.Linear(hidden, hidden), nn.ReLU()))
            for width in widths
        )
        self.classifier = nn.Sequential(
            *_dense(hidden * settings.layers, settings),
            nn.Dropout(settings.dropout),
            nn.Linear(hidden, len(classes)),
        )

    def scale_inputs(self, low: Tensor, high: Tensor) -> None:
        """Map each input's range to [0, 1], which leaves one-hot codes as they are."""
        self.low.copy_(low)
        self.span.copy_(torch.where(high > low, high - low, 1))

    def forward(self, batch: Batch) -> Tensor:
        nodes = (node_inputs(batch) - self.low) / self.span
        sums = []
        for layer in self.layers:
            nodes = layer(nodes, batch.edge_index)
            nodes = nodes.to(self.low.dtype)  # In 16 bits, a sum over many nodes stops growing.
            sums.append(global_add_pool(nodes, batch.batch, size=batch.num_graphs))
        return self.classifier(torch.cat(sums, dim=1))


def _dense(inputs: int, settings: Settings) -> list[nn.Module]:
    hidden = settings.hidden
    norm = BatchNorm(hidden, allow_single_element=True) if settings.batch_norm else nn.Identity()
    return [nn.Linear(inputs, hidden), norm, nn.ReLU()]
