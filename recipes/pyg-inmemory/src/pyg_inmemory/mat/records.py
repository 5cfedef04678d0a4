"""Find the graphs in one .mat file, each as a mapping from name to MATLAB value."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse

from pinbook_shared.errors import InputError

from .options import MatOptions
from .variables import MatFile, Record

_NUMBERS = {"double", "single", "logical"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def find_graphs(file: MatFile, options: MatOptions) -> Record | list[Record]:
    """The file's only graph, or the list that its struct array or cell arrays make."""
    variables = file.load(options.variable_names)
    if options.edges in variables:
        is_many = _is_cell(variables[options.edges])
        return _from_cells(file.path, variables, options) if is_many else variables
    structs = _graph_structs(file, options)
    records, label = _records(structs), options.label
    if options.edges not in _fields(structs):
        records = [_from_kernel_layout(record, options) for record in records]
    if label is None or label in records[0]:
        return records
    if label == MatOptions.label and label not in variables and "am" in _fields(structs):
        label = _only_vector(file, len(records)) or label
        variables = file.load([label])
    if label in variables:
        _distribute(file.path, label, variables[label], records, str(options.label))
    return records


def _graph_structs(file: MatFile, options: MatOptions) -> np.ndarray:
    """The one struct array, or cell array of structs, that has edges."""
    found: dict[str, dict[str, np.ndarray]] = {options.edges: {}}
    if options.edges == MatOptions.edges:
        found["am"] = {}
    failure = None
    for name, outline in file.outlines.items():
        if outline.matlab_class in ("struct", "cell"):
            try:
                value = file.load([name])[name]
            except InputError as error:
                failure = failure or error  # It matters only if the graphs are nowhere else.
                continue
            for field in found.keys() & _fields(value):
                found[field][name] = value
    for structs in found.values():
        if len(structs) > 1:
            raise InputError(f"{file.path} holds more than one set of graphs: {', '.join(structs)}")
        if structs:
            return structs.popitem()[1]
    raise failure or missing(file.path, options.edges, "edges", file.outlines)


def missing(where: str, name: str, option: str, present: Iterable[str]) -> InputError:
    names = ", ".join(present) or "nothing"
    return InputError(
        f"{where} has no {name!r}; it holds {names}. "
        f"If the variable has another name, give that as the option {option}."
    )


def _is_cell(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def _fields(value: Any) -> tuple[str, ...]:
    """The field names of a struct array, or of the structs in a cell array."""
    if _is_cell(value) and value.size:
        value = value.flat[0]
    return (isinstance(value, np.ndarray) and value.size and value.dtype.names) or ()


def _records(value: np.ndarray) -> list[Record]:
    elements = value.ravel(order="F")  # MATLAB's own order
    if not _is_cell(value):
        return [dict(zip(value.dtype.names or (), row, strict=True)) for row in elements.tolist()]
    return [record for cell in elements for record in (_records(cell) if _fields(cell) else [{}])]


def _from_cells(path: str, variables: Record, options: MatOptions) -> list[Record]:
    """Parallel cell arrays: graph i is `feature{i}`, `edges{i}` and `label(i)`."""
    records: list[Record] = [{} for _ in range(variables[options.edges].size)]
    wanted = (options.edges, options.feature, options.node_label, options.pseudo, options.edge_attr)
    for name, value in variables.items():
        if name == options.label or (name in wanted and _is_cell(value)):
            _distribute(path, name, value, records, name)
        elif name in wanted:
            raise InputError(f"{path}: {options.edges!r} is a cell array, so {name!r} must be one")
    return records


def _distribute(path: str, name: str, value: Any, records: list[Record], key: str) -> None:
    """Give each graph its cell, its number or its row of `value`."""
    array = np.atleast_2d(value)
    if _is_cell(array):
        shares = array.ravel(order="F")
    else:
        shares = array.reshape(-1, 1, 1) if array.size == len(records) else array[:, np.newaxis]
    if len(shares) != len(records):
        raise InputError(
            f"{path} has {len(records)} graphs, but {name!r} is {'×'.join(map(str, array.shape))}"
        )
    for record, share in zip(records, shares, strict=True):
        record[key] = share


def _from_kernel_layout(record: Record, options: MatOptions) -> Record:
    """The structs of the graph-kernel benchmarks: adjacency matrix `am`, node labels `nl`."""
    adjacency: Any = record.get("am")
    if isinstance(adjacency, np.ndarray) and adjacency.ndim == 2 and adjacency.dtype.kind in "biuf":
        adjacency = scipy.sparse.coo_array(adjacency)
    translated = {**record, options.edges: adjacency}
    if np.size(record.get("nl", ())) and options.node_label and options.feature != "nl":
        translated[options.node_label] = record["nl"]
    elif options.feature == MatOptions.feature and scipy.sparse.issparse(adjacency):
        # It takes no memory until the number of nodes has been checked.
        translated.setdefault("feature", np.broadcast_to(1.0, (adjacency.shape[0], 1)))
    return translated


def _only_vector(file: MatFile, length: int) -> str | None:
    """Those benchmarks name the labels after the data set, as `lmutag` beside `MUTAG`."""
    outlines = file.outlines.items()
    names = [name for name, (kind, size) in outlines if kind in _NUMBERS and size == length]
    if len(names) > 1:
        raise InputError(
            f"{file.path}: the labels could be {' or '.join(names)}. Give one as the option label."
        )
    return names[0] if names else None
