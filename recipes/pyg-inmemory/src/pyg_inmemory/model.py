"""A Graph Isomorphism Network (Xu et al., ICLR 2019)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch_geometric.data import Batch, Data
from torch_geometric.nn import BatchNorm, GINConv, SumAggregation

from .settings import Settings


def node_inputs(graph: Data) -> Tensor:
    """A node's features, then its position if it has one."""
    return torch.cat([graph.x, graph.pos], dim=1) if "pos" in graph else graph.x


class GIN(nn.Module):
    """Each layer adds up a node's neighbours. The classifier sees every layer's sum over nodes.

    With no classes, it has one output: a number.
    """

    def __init__(self, inputs: int, classes: Tensor, settings: Settings) -> None:
        super().__init__()
        hidden = settings.hidden
        # Buffers are saved with the weights: the files' labels, and the range of each input.
        self.register_buffer("classes", classes)
        self.register_buffer("low", torch.zeros(inputs))
        self.register_buffer("span", torch.ones(inputs))
        if not len(classes):
            self.register_buffer("mean", torch.zeros(1))
            self.register_buffer("deviation", torch.ones(1))
        widths = [inputs] + [hidden] * (settings.layers - 1)
        self.layers = nn.ModuleList(
            GINConv(nn.Sequential(*_dense(width, settings), nn.Linear(hidden, hidden), nn.ReLU()))
            for width in widths
        )
        self.pool = SumAggregation()
        self.classifier = nn.Sequential(
            *_dense(hidden * settings.layers, settings),
            nn.Dropout(settings.dropout),
            nn.Linear(hidden, len(classes) or 1),
        )

    def scale_inputs(self, low: Tensor, high: Tensor) -> None:
        """Map each input's range to [0, 1], which leaves one-hot codes as they are."""
        # Nodes that are all alike become 1, not 0, so that a sum over neighbours counts them.
        self.low.copy_(low - 1 if torch.equal(low, high) else low)
        self.span.copy_(torch.where(high > low, high - low, 1))

    def scale_output(self, numbers: Tensor) -> None:
        """The layers learn in standard deviations, so the labels' unit does not matter."""
        self.mean.fill_(numbers.double().mean())
        self.deviation.fill_(numbers.double().std())

    def forward(self, batch: Batch) -> Tensor:
        nodes = (node_inputs(batch) - self.low) / self.span
        sums = []
        for layer in self.layers:
            nodes = layer(nodes, batch.edge_index)
            nodes = nodes.to(self.low.dtype)  # In 16 bits, a sum over many nodes stops growing.
            sums.append(self.pool(nodes, batch.batch, dim_size=batch.num_graphs))
        outputs = self.classifier(torch.cat(sums, dim=1))
        return outputs if len(self.classes) else outputs[:, 0] * self.deviation + self.mean

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        """The mean over a batch: cross entropy for classes, the squared error for a number."""
        if len(self.classes):
            return cross_entropy(outputs, y)
        is_real = ~y.isnan()  # A batch may be padded.
        return (
            torch.where(is_real, outputs - y, 0) / self.deviation
        ).square().sum() / is_real.sum()


def _dense(inputs: int, settings: Settings) -> list[nn.Module]:
    hidden = settings.hidden
    norm = BatchNorm(hidden, allow_single_element=True) if settings.batch_norm else nn.Identity()
    return [nn.Linear(inputs, hidden), norm, nn.ReLU()]
