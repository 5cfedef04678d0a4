"""Train a GIN on graphs from .mat files."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch_geometric.data import InMemoryDataset

from pinbook_shared.errors import InputError
from pinbook_shared.run import Run

from .comparison import compare_loaders
from .drawing import draw_graphs
from .inference import save_model, score
from .loader import GraphLoader
from .model import GIN, node_inputs
from .settings import Settings
from .sources import digit_files, open_graphs
from .splitting import split_graphs

STATE_FILE = "state.pt"


def train(settings: Settings, run: Run) -> dict[str, float]:
    torch.set_num_threads(settings.threads)
    source = run.data() or digit_files()
    graphs = open_graphs(source, settings)
    training, validation, test, fingerprint = split_graphs(
        graphs.dataset, settings.split_seed, source
    )
    sizes = {"train": len(training), "validation": len(validation), "test": len(test)}
    classes = graphs.dataset.y.unique()
    run.identify_data(fingerprint, classes=classes.tolist(), **sizes)
    run.identify_device(str(torch.get_default_device()))
    draw_graphs(training, run.folder / "graphs.png")

    fit = Fit(training, validation, classes, settings, run.seed)
    if checkpoint := run.checkpoints.latest():
        fit.load_state_dict(torch.load(checkpoint.folder / STATE_FILE, weights_only=True))
    with run.progress(settings.epochs, done=fit.epoch) as advance:
        for metrics in fit.epochs():
            run.log(fit.epoch, **metrics)
            with run.checkpoints.write(fit.epoch) as folder:
                torch.save(fit.state_dict(), folder / STATE_FILE)
            advance(1)

    # The test graphs are scored once, after validation has chosen the epoch.
    model = fit.best_model()
    with run.write_model() as folder:
        save_model(model, graphs, folder)
    if settings.compare_loaders:
        compare_loaders(graphs.dataset, settings.batch_size, run.folder / "loaders.md")
    return {
        **{f"test_{name}": value for name, value in score(model, test, settings).items()},
        "validation_accuracy": fit.best["accuracy"],
        "best_epoch": fit.best["epoch"],
    }


class Fit:
    """The training loop, and all that it needs to go on after an interruption."""

    def __init__(
        self,
        training: InMemoryDataset,
        validation: InMemoryDataset,
        classes: torch.Tensor,
        settings: Settings,
        seed: int,
    ) -> None:
        self.settings, self.seed, self.validation = settings, seed, validation
        self.epoch = 0
        self.best: dict[str, Any] = {"accuracy": -1.0}
        self._reseed()
        low, high = _input_range(training, settings.batch_size)
        self.model = GIN(len(low), classes, settings)
        self.model.scale_inputs(low, high)
        self.optimiser = torch.optim.Adam(self.model.parameters(), fused=True)
        self.loader = GraphLoader(training, settings.batch_size, shuffle=True)

    def epochs(self) -> Iterator[dict[str, float]]:
        """Run the epochs that are left, and yield the metrics of each."""
        while self.epoch < self.settings.epochs:
            decay = (1 + math.cos(math.pi * self.epoch / self.settings.epochs)) / 2
            self.optimiser.param_groups[0]["lr"] = self.settings.learning_rate * decay
            self.epoch += 1
            self._reseed()
            loss = train_epoch(self.model, self.optimiser, self.loader)
            if not math.isfinite(loss):
                raise InputError(f"the loss is {loss} in epoch {self.epoch}: lower learning_rate")
            found = score(self.model, self.validation, self.settings)
            if found["accuracy"] >= self.best["accuracy"]:
                weights = copy.deepcopy(self.model.state_dict())
                self.best = {"accuracy": found["accuracy"], "epoch": self.epoch, "weights": weights}
            yield {"train_loss": loss, **{f"validation_{name}": x for name, x in found.items()}}

    def best_model(self) -> GIN:
        self.model.load_state_dict(self.best["weights"])
        return self.model

    def state_dict(self) -> dict[str, Any]:
        parts = {"model": self.model.state_dict(), "optimiser": self.optimiser.state_dict()}
        return {**parts, "epoch": self.epoch, "best": self.best}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.epoch, self.best = state["epoch"], state["best"]

    def _reseed(self) -> None:
        # Order and dropout follow from the seed and the epoch, so no random state needs saving.
        torch.manual_seed(np.random.SeedSequence([self.seed, self.epoch]).generate_state(1).item())


def train_epoch(model: GIN, optimiser: torch.optim.Optimizer, loader: GraphLoader) -> float:
    """One pass over the loader. Returns the mean loss."""
    model.train()
    total = 0.0
    for batch in loader:
        optimiser.zero_grad()
        loss = cross_entropy(model(batch), model.targets(batch))
        loss.backward()
        optimiser.step()
        total += loss.item() * batch.num_graphs
    return total / len(loader.dataset)


def _input_range(graphs: InMemoryDataset, batch_size: int) -> tuple[torch.Tensor, torch.Tensor]:
    inputs = map(node_inputs, GraphLoader(graphs, batch_size))
    extremes = torch.cat([torch.stack(nodes.aminmax(dim=0)) for nodes in inputs if len(nodes)])
    return extremes.aminmax(dim=0)
