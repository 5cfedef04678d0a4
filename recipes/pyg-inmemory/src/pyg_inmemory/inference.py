"""Save a trained GIN, and use it on other graphs."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data, InMemoryDataset

from pinbook_shared.errors import InputError
from pinbook_shared.files import cache_dir
from pinbook_shared.run import SavedRun

from .loader import GraphLoader
from .model import GIN
from .settings import Settings
from .sources import Graphs, open_graphs
from .splitting import class_labels

WEIGHTS_FILE = "weights.safetensors"
INPUTS_FILE = "inputs.json"


def predict(saved: SavedRun[Settings], source: Path) -> Iterator[dict[str, Any]]:
    """For each graph: where it is, the likeliest of the training labels, and its probability."""
    model = _load_model(saved)
    with _open_like_training(saved, source, labelled=False) as (dataset, converted):
        index = 0
        for batch in GraphLoader(dataset, saved.settings.batch_size):
            with torch.inference_mode():
                probabilities, best = model(batch).softmax(dim=1).max(dim=1)
            labels = model.classes[best].tolist()
            for label, probability in zip(labels, probabilities.tolist(), strict=True):
                file, place = (source.name, index + 1) if converted else dataset.origin(index)
                origin = {"file": file} if place is None else {"file": file, "graph": place}
                yield {**origin, "label": label, "probability": round(probability, 6)}
                index += 1


def evaluate(saved: SavedRun[Settings], data: Path) -> dict[str, float]:
    model = _load_model(saved)
    with _open_like_training(saved, data, labelled=True) as (dataset, _):
        labels = class_labels(dataset, data)
        if len(unknown := labels[~torch.isin(labels, model.classes)]):
            raise InputError(
                f"{data} has the label {int(unknown[0])}, "
                f"but the run knows only {model.classes.tolist()}"
            )
        return {f"test_{name}": x for name, x in score(model, dataset, saved.settings).items()}


@torch.inference_mode()
def score(model: GIN, graphs: InMemoryDataset, settings: Settings) -> dict[str, float]:
    model.eval()
    loss = right = 0.0
    for batch in GraphLoader(graphs, settings.batch_size):
        logits, targets = model(batch), model.targets(batch)
        loss += cross_entropy(logits, targets, reduction="sum").item()
        right += (logits.argmax(dim=1) == targets).sum().item()
    return {"accuracy": right / len(graphs), "loss": loss / len(graphs)}


def save_model(model: GIN, graphs: Graphs, folder: Path) -> None:
    dataset = graphs.dataset
    inputs = {
        "widths": _widths(dataset[0]),
        "node_categories": dataset.node_categories,
        # One file seldom settles these, and is likely to come from where the training files did.
        "usual_index_base": None if graphs.converted else dataset.index_base,
        "usual_edge_layout": None if graphs.converted else dataset.edge_layout,
    }
    (folder / INPUTS_FILE).write_text(json.dumps(inputs, indent=1))
    (folder / WEIGHTS_FILE).write_bytes(safetensors.torch.save(model.state_dict()))


def _load_model(saved: SavedRun[Settings]) -> GIN:
    torch.set_num_threads(saved.settings.threads)
    weights = safetensors.torch.load((saved.model / WEIGHTS_FILE).read_bytes())
    model = GIN(len(weights["low"]), weights["classes"], saved.settings)
    model.load_state_dict(weights)
    return model.eval()


@contextmanager
def _open_like_training(saved: SavedRun[Settings], path: Path, labelled: bool) -> Iterator[Graphs]:
    inputs = json.loads((saved.model / INPUTS_FILE).read_bytes())
    expected = inputs["widths"]
    options = {key: inputs[key] for key in ("usual_index_base", "usual_edge_layout")}
    options |= {"node_categories": inputs["node_categories"]}
    if not inputs["node_categories"]:
        options["node_label"] = None
    if not expected["positions"]:
        options["pseudo"] = None
    # On disk, because a container's /tmp is memory.
    scratch = cache_dir("derived", "pyg-inmemory")
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        graphs = open_graphs(path, saved.settings, labelled, processed_dir=folder, **options)
        for kind, width in _widths(graphs.dataset[0]).items():
            if width != expected[kind]:
                raise InputError(
                    f"{path}: its nodes have {width} columns of {kind}, "
                    f"but the run was trained on {expected[kind]}"
                )
        yield graphs


def _widths(graph: Data) -> dict[str, int]:
    return {"features": graph.x.size(1), "positions": graph.pos.size(1) if "pos" in graph else 0}
