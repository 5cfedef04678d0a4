"""Save a trained GIN, and use it on other graphs."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data

from pinbook_shared.errors import InputError
from pinbook_shared.files import cache_dir
from pinbook_shared.run import SavedRun

from .data import class_labels, identities
from .hardware import Feed, Hardware, on_cpu, read_numbers, use_hardware
from .model import GIN
from .settings import Settings
from .sources import Graphs, open_graphs

WEIGHTS_FILE = "weights.safetensors"
INPUTS_FILE = "inputs.json"
BATCHES_READ_AT_ONCE = 64
"""Reading a result makes the host wait for the card."""


def predict(saved: SavedRun[Settings], source: Path) -> Iterator[dict[str, Any]]:
    """For each graph: where it is, the likeliest of the training labels, and its probability."""
    model, inputs = _load(saved)
    labels = inputs.get("label_names") or model.classes.tolist()
    with (
        _open_like_training(saved, inputs, source, labelled=False) as graphs,
        use_hardware(saved.settings) as hardware,
    ):
        dataset = graphs.dataset
        hardware.place(model, dataset)
        answers = _classify(model, hardware.feed(dataset, model.classes), hardware)
        for index, (best, probability) in enumerate(answers):
            file, place = (source.name, index + 1) if graphs.converted else dataset.origin(index)
            origin = {"file": file} if place is None else {"file": file, "graph": place}
            yield {**origin, "label": labels[best], "probability": round(probability, 6)}


def _classify(model: GIN, feed: Feed, hardware: Hardware) -> Iterator[tuple[int, float]]:
    """Each graph's likeliest class, and its probability."""
    batches = iter(feed)
    while True:
        found = []
        for batch, share in islice(batches, BATCHES_READ_AT_ONCE):
            with torch.inference_mode(), hardware.computing(batch):
                found.append(model(batch).softmax(dim=1)[: share.graphs])
        if not found:
            return
        probabilities, best = torch.cat(found).cpu().max(dim=1)
        yield from zip(best.tolist(), probabilities.tolist(), strict=True)


def evaluate(saved: SavedRun[Settings], data: Path) -> dict[str, float]:
    """Of the test part if there is one, and only of graphs that the model has not seen."""
    model, inputs = _load(saved)
    with (
        _open_like_training(saved, inputs, data, labelled=True) as graphs,
        use_hardware(saved.settings) as hardware,
    ):
        dataset, labels, classes = graphs.dataset, class_labels(graphs), model.classes.tolist()
        rows = np.array(graphs.parts.get("test", graphs.parts.get("validation", dataset.indices())))
        unknown = np.setdiff1d(labels[rows], classes).tolist()
        if not inputs.get("label_names") and (unknown := dataset.label_names or unknown):
            raise InputError(
                f"{data} has the label {unknown[0]!r}, but the run knows only {classes}"
            )
        unseen = dataset[rows[saved.unseen(identities(dataset[rows]))]]
        hardware.place(model, unseen)
        found = score(model, hardware.feed(unseen, model.classes), hardware)
        return {f"test_{name}": value for name, value in found.items()}


@torch.inference_mode()
def score(model: GIN, feed: Feed, hardware: Hardware) -> dict[str, float]:
    """Each rank scores its share of the graphs, and all get the result for the whole."""
    model.eval()
    losses, hits = [], []
    for batch, share in feed:
        if share.graphs:
            with hardware.computing(batch):
                logits = model(batch)
            losses.append(cross_entropy(logits, batch.y, reduction="sum"))
            hits.append((logits.argmax(dim=1) == batch.y).sum())
    loss, right = (hardware.team.sum(sum(read_numbers(own))) for own in (losses, hits))
    return {"accuracy": right / len(feed.graphs), "loss": loss / len(feed.graphs)}


def save_model(model: GIN, graphs: Graphs, folder: Path) -> None:
    dataset = graphs.dataset
    inputs = {
        "widths": _widths(dataset[0]),
        "node_categories": dataset.node_categories,
        # One file seldom settles these, and is likely to come from where the training files did.
        "usual_index_base": None if graphs.converted else dataset.index_base,
        "usual_edge_layout": None if graphs.converted else dataset.edge_layout,
    }
    if dataset.label_names:
        inputs["label_names"] = dataset.label_names
    (folder / INPUTS_FILE).write_text(json.dumps(inputs, indent=1))
    (folder / WEIGHTS_FILE).write_bytes(safetensors.torch.save(on_cpu(model.state_dict())))


def load_weights(model: GIN, weights: dict[str, torch.Tensor]) -> None:
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(
            f"the run's weights do not fit model.py. Undo the edit, or train anew. {error}"
        ) from error


def _load(saved: SavedRun[Settings]) -> tuple[GIN, dict[str, Any]]:
    weights = safetensors.torch.load((saved.model / WEIGHTS_FILE).read_bytes())
    model = GIN(len(weights["low"]), weights["classes"], saved.settings)
    load_weights(model, weights)
    return model.eval(), json.loads((saved.model / INPUTS_FILE).read_bytes())


@contextmanager
def _open_like_training(
    saved: SavedRun[Settings], inputs: dict[str, Any], path: Path, labelled: bool
) -> Iterator[Graphs]:
    expected = inputs["widths"]
    options = {key: inputs[key] for key in ("usual_index_base", "usual_edge_layout")}
    options["node_categories"] = inputs["node_categories"]
    options["text_labels"] = "label_names" in inputs
    if labelled:
        options["label_names"] = inputs.get("label_names")
    if not inputs["node_categories"]:
        options["node_label"] = None
    if not expected["positions"]:
        options["pseudo"] = None
    # On disk, because a container's /tmp is memory.
    scratch = cache_dir("derived", "pyg-inmemory")
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        graphs = open_graphs(path, saved.settings, labelled, processed_dir=folder, **options)
        graphs.refuse_unused(saved.settings, Settings(**saved.record.settings))
        for kind, width in _widths(graphs.dataset[0]).items():
            if width != expected[kind]:
                raise InputError(
                    f"{path}: its nodes have {width} columns of {kind}, "
                    f"but the run was trained on {expected[kind]}"
                )
        yield graphs


def _widths(graph: Data) -> dict[str, int]:
    return {"features": graph.x.size(1), "positions": graph.pos.size(1) if "pos" in graph else 0}
