"""What can be set with `--set KEY=VALUE`. The defaults are the quick profile."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from pinbook_shared.run import NeedsLabels, Neutral, TrainingOnly

Positive = Annotated[int, Meta(gt=0)]
Name = Annotated[str, Meta(min_length=1), Neutral]


@dataclass(frozen=True)
class Settings:
    task: Literal["auto", "classes", "number"] = "auto"
    """Whether the labels name classes, or are a number to predict. auto tells by their values."""
    epochs: Positive = 15
    """Passes over the training graphs. The one with the best validation score is kept."""
    batch_size: Positive = 32
    """Graphs in a batch, on each rank."""
    learning_rate: Annotated[float, Meta(gt=0)] = 0.005
    """Adam's first rate. It falls to zero along a cosine."""
    layers: Positive = 2
    """Rounds of message passing."""
    hidden: Positive = 64
    """Width of each layer."""
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.2
    """Dropout in the classifier."""
    split_seed: Annotated[int, Meta(ge=0)] = 0
    """Seed of the 80/10/10 split. `--seed` leaves the split alone, so that runs compare."""
    threads: Annotated[Positive | None, Neutral] = None
    """By default torch has one, and the GIN's kernels up to 8, which give the same weights."""
    compare_loaders: Annotated[bool | None, Neutral, TrainingOnly] = None
    """Time the tutorial's two data sets beside ours. By default, not on your own data."""

    feature: Annotated[str, Neutral] = "feature"
    """Name of the .mat variable with each node's row of features, if any. Empty leaves them out."""
    edges: Name = "edges"
    """Name of the variable with the edges."""
    pseudo: Annotated[str, Neutral] = "pseudo"
    """Name of the variable with each node's coordinates, if any. Empty leaves them out."""
    label: Annotated[Name, NeedsLabels] = "label"
    """Name of the variable with the graph's class or number."""
    label_column: Annotated[Positive | None, Neutral, NeedsLabels] = None
    """Which number to learn, counted from 1, where each graph has several."""
    node_label: Annotated[str, Neutral] = "node_label"
    """Name of the variable with each node's category, if any. Empty leaves them out."""
    graph_ind: Annotated[str, Neutral] = "graph_ind"
    """Name of the variable with each node's graph, where all graphs share one matrix."""
    index_base: Annotated[Literal[0, 1] | None, Neutral] = None
    """What edges count nodes from. By default the files must show it."""
    edge_layout: Annotated[Literal["2xE", "Ex2", "adjacency"] | None, Neutral] = None
    """How to read edges that are 2×2. By default the other graphs must show it."""
    full_pseudo: bool = False
    """Keep all three columns of `pseudo`, where the tutorial drops the first."""
    encoding: Annotated[str | None, Neutral] = None
    """Of a TU data set that is not UTF-8, such as gbk. By default it is detected."""

    batch_norm: bool = True
    """Normalise by each batch's statistics. With several ranks, each has its own."""
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    """Of the dense layers in training. Weights, sums over nodes and all scoring stay float32."""
    deterministic: Annotated[bool, Neutral] = True
    """Make a run on a card repeat bit for bit. False is faster."""
    resident: Annotated[bool | None, Neutral] = None
    """Keep the graphs on the card, and batch them there. By default, on a GPU that has room."""
    fixed_shapes: Annotated[bool | None, Neutral] = None
    """Pad the batches to a few sizes, so that few kernels are compiled. By default, on Ascend."""
