"""Open the graphs, and split them into training, validation and test parts."""

from .fast import huge_pages  # noqa: F401 (before torch)

# isort: split
import hashlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from pinbook_shared.console import note
from pinbook_shared.data import split_groups
from pinbook_shared.errors import InputError
from pinbook_shared.run import Run

from .dataset import MatGraphDataset
from .labels import deciles, find_task
from .settings import Settings
from .sources import Graphs, digit_files, open_graphs


class Split(NamedTuple):
    graphs: Graphs
    training: MatGraphDataset
    validation: MatGraphDataset
    test: MatGraphDataset
    classes: torch.Tensor
    """The values of `y`, such as -1 and 1, in the outputs' order. A number has none."""


def load(settings: Settings, run: Run) -> Split:
    # A run that is resumed or replayed must read the data as it did before.
    earlier = run.awaited_data or run.record.data.get("fingerprint")
    known = run.record.data.get("classes")
    text_labels = isinstance(known[0], str) if known else None
    graphs = open_graphs(run.data() or digit_files(), settings, text_labels=text_labels)
    task, reason = find_task(graphs, "classes" if known else settings.task)
    if not earlier:
        graphs.refuse_unused(settings, Settings())
    if not earlier and run.data() and settings.task == "auto":
        taken = "classes" if task == "classes" else "a number"
        note(f"The labels are taken as {taken} (task={task}): {reason}.")
    dataset = graphs.dataset
    labels = dataset.y.numpy().astype("<i8" if task == "classes" else "<f8")
    strata = labels if task == "classes" else deciles(labels)
    digests = np.array(list(identities(dataset)), dtype="S16")

    def split(rows: np.ndarray, *shares: float) -> list[np.ndarray]:
        """Each class is divided in these shares. Copies of a graph stay together."""
        parts = split_groups(strata[rows], digests[rows], shares, settings.split_seed, run.fold)
        return [rows[part] for part in parts]

    order = np.lexsort((labels, digests))  # The files' order does not count.
    content = hashlib.sha256(digests[order].tobytes() + labels[order].tobytes())
    if "train" in graphs.parts and len(graphs.parts) > 1 and content.hexdigest() != earlier:
        parts = _own_parts(graphs, order, digests)
        if len(parts) == 2:
            parts[:1] = split(parts[0], 0.9, 0.1)
        content.update(b"".join(digests[graphs.parts[p]].tobytes() for p in sorted(graphs.parts)))
    else:
        parts = split(order, 0.8, 0.1, 0.1)
        if not earlier and (different := len(np.unique(digests))) < 0.95 * len(digests):
            note(
                f"Only {different:,} of the {len(digests):,} graphs are different. Copies stay in "
                f"one part, so the parts have {', '.join(f'{len(x):,}' for x in parts)} graphs."
            )
    _require_enough(graphs, parts, labels, task)

    training, validation, test = (dataset[rows] for rows in parts)
    classes = dataset.y.unique() if task == "classes" else torch.empty(0, dtype=torch.long)
    names = dataset.label_names or classes.tolist()
    sizes = {"train": len(training), "validation": len(validation), "test": len(test)}
    facts = {"classes": names} if names else {"task": task}
    run.identify_data(content.hexdigest(), **facts, **sizes)
    run.mark_seen(digest.tobytes() for digest in digests.view("V16")[np.concatenate(parts[:2])])
    return Split(graphs, training, validation, test, classes)


def show(data: Split, position: int) -> str:
    """Where a test graph is, for a report."""
    origin = data.graphs.origin(data.test, position)
    return f"{origin['file']}, graph {origin['graph']}" if "graph" in origin else origin["file"]


def identities(dataset: MatGraphDataset) -> Iterator[bytes]:
    """For each graph, a checksum of all that the model sees. The edges' order does not count."""
    for graph in dataset:
        sources, targets = graph.edge_index.numpy()
        edges = np.sort(sources * len(graph.x) + targets)
        hasher = hashlib.blake2b(f"{list(graph.x.shape)} {len(edges)}".encode(), digest_size=16)
        for values in (graph.x.numpy(), edges, *([graph.pos.numpy()] if "pos" in graph else [])):
            hasher.update(values.tobytes())
        yield hasher.digest()


def _own_parts(graphs: Graphs, order: np.ndarray, digests: np.ndarray) -> list[np.ndarray]:
    """The user's split. The test part stays whole, and the others lose their copies of it."""
    parts: list[np.ndarray] = []
    left = order
    for name in ("test", "validation", "train"):
        if name in graphs.parts:
            parts.insert(0, left[np.isin(left, graphs.parts[name])])
            left = left[~np.isin(digests[left], digests[parts[0]])]
    return parts


def _require_enough(graphs: Graphs, parts: list[np.ndarray], labels: np.ndarray, task: str) -> None:
    names = graphs.dataset.label_names
    classes, counts = np.unique(labels, return_counts=True)
    shown = [repr(name) for name in names or classes.tolist()]
    if len(classes) < 2:
        raise InputError(
            f"{graphs.path}: every graph has the label {shown[0]}; it takes two classes or values"
        )
    if not all(map(len, parts)):
        raise InputError(f"{graphs.path}: there are too few different graphs to split them")
    if task == "number":
        if any(np.ptp(labels[part]) == 0 for part in parts):
            raise InputError(f"{graphs.path}: there are too few different labels to split them")
        return
    if names and counts.min() == 1:  # as a header or a typing error would be
        raise InputError(f"{graphs.path}: only one graph has the label {shown[counts.argmin()]}")
    if graphs.parts and not (learnt := np.isin(classes, labels[parts[0]])).all():
        raise InputError(f"{graphs.path}: no training graph has the label {shown[learnt.argmin()]}")
