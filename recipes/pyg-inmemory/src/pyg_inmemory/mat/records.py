"""Find the graphs in one .mat file, each as a mapping from name to MATLAB value."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse

from pinbook_shared.errors import InputError

from .joined import joined_graphs
from .node_labelled import refuse_labelled_nodes
from .options import MatOptions
from .variables import MatFile, Record, matrix_shapes

_JOINED_NAMES = {
    "graph_ind": ("graph_indicator",),
    "edges": ("A",),
    "feature": ("attributes", "node_attributes"),
    "node_label": ("labels", "node_labels"),
    "pseudo": (),
}
"""What the propagation kernels' files, and TUDataset's, call each option's variable."""


def find_graphs(file: MatFile, options: MatOptions) -> Record | list[Record]:
    """The file's only graph, or the list that its struct array, cell arrays or one matrix make."""
    variables = file.load(options.variable_names)
    if _is_cell(variables.get(options.edges)):
        return _from_cells(file, variables, options)
    is_named = options.graph_ind not in (None, MatOptions.graph_ind)
    is_joined = is_named or math.prod(np.shape(variables.get(options.graph_ind or "", 0))) > 1
    if options.edges in variables and not is_joined:
        return variables
    names = _joined_names(file, options)
    if is_joined or {"graph_ind", "edges"} <= names.keys():
        return _from_one_matrix(file, names, options)
    structs = _graph_structs(file, options)
    records = _records(structs)
    if options.edges not in _fields(structs):
        records = [_from_kernel_layout(record, options) for record in records]
    if options.label not in records[0]:
        _add_labels(file, records, options, any_name="am" in _fields(structs))
    return records


def _joined_names(file: MatFile, options: MatOptions) -> dict[str, str]:
    names = {}
    for option, others in _JOINED_NAMES.items():
        name = getattr(options, option)
        tried = (name, *others) if name == getattr(MatOptions, option) else (name,)
        taken = options.variable_names - {name}
        if found := [each for each in tried if each in file.outlines and each not in taken]:
            names[option] = found[0]
    return names


def _from_one_matrix(file: MatFile, names: dict[str, str], options: MatOptions) -> list[Record]:
    for option in _JOINED_NAMES:
        name = getattr(options, option)
        needed = option == "edges" or name not in (None, getattr(MatOptions, option))
        if needed and option not in names:
            raise missing(file.path, name, option, file.outlines)
    records = joined_graphs(file.path, file.load(list(names.values())), names, options)
    if options.feature and not names.keys() & {"feature", "node_label"}:
        nodes = max(file.shapes[names["graph_ind"]])
        for name, shape in file.shapes.items():
            if nodes in shape and name not in {*names.values(), *options.variable_names}:
                raise unread_features(file.path, name)
    _add_labels(file, records, options, any_name=True)
    return records


def _add_labels(file: MatFile, records: list[Record], options: MatOptions, any_name: bool) -> None:
    """From a variable beside the graphs."""
    if options.label is None:
        return
    name = options.label
    if any_name and name == MatOptions.label and name not in file.outlines:
        name = _name_of_labels(file, len(records)) or name
    if name in file.outlines:
        _distribute(file.path, name, file.load([name])[name], records, options.label)
    elif any_name:
        error = missing(file.path, name, "label", file.outlines)
        raise InputError(f"{error} It needs a row for each of {len(records):,} graphs.")


def _graph_structs(file: MatFile, options: MatOptions) -> np.ndarray:
    """The one struct array, or cell array of structs, that has edges."""
    found: dict[str, dict[str, np.ndarray]] = {options.edges: {}}
    if options.edges == MatOptions.edges:
        found["am"] = {}
    failure, shapes = None, file.shapes
    for name, outline in file.outlines.items():
        if outline.matlab_class in ("struct", "cell"):
            try:
                value = file.load([name])[name]
            except InputError as error:
                failure = failure or error  # It matters only if the graphs are nowhere else.
                continue
            if _fields(value) and value.size == 1:
                shapes |= matrix_shapes(_records(value)[0])
            for field in found.keys() & _fields(value):
                found[field][name] = value
    for structs in found.values():
        if len(structs) > 1:
            raise InputError(f"{file.path} holds more than one set of graphs: {', '.join(structs)}")
        if structs:
            return structs.popitem()[1]
    refuse_labelled_nodes(file.path, shapes)
    raise failure or missing(file.path, options.edges, "edges", file.outlines)


def missing(where: str, name: str, option: str, present: Iterable[str]) -> InputError:
    names = ", ".join(present) or "nothing"
    return InputError(
        f"{where} has no {name!r}; it holds {names}. "
        f"If the variable has another name, give that as the option {option}: "
        f"--set {option}=NAME"
    )


def unread_features(where: str, name: str) -> InputError:
    """Before graphs are taken to have no features, for a variable that could hold some."""
    return InputError(
        f"{where} has no 'feature', but {name!r} could describe its nodes. Give that name as the "
        "option feature or node_label. To do without, leave the option feature empty."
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


def _from_cells(file: MatFile, variables: Record, options: MatOptions) -> list[Record]:
    """Parallel cell arrays: graph i is `feature{i}`, `edges{i}` and `label(i)`."""
    path = file.path
    records: list[Record] = [{} for _ in range(variables[options.edges].size)]
    if options.feature and not variables.keys() & {options.feature, options.node_label}:
        for name, (kind, shape) in file.outlines.items():
            if kind == "cell" and math.prod(shape) == len(records) and name not in variables:
                raise unread_features(path, name)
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


def _name_of_labels(file: MatFile, graphs: int) -> str | None:
    """The benchmarks may name them after the data set, as `lmutag` beside `MUTAG`."""
    for name in ("graph_labels", "graph_attributes"):
        if name in file.outlines:
            return name
    names = [name for name, shape in file.shapes.items() if math.prod(shape) == graphs]
    if len(names) > 1:
        raise InputError(
            f"{file.path}: the labels could be {' or '.join(names)}. Give one as the option label."
        )
    return names[0] if names else None
