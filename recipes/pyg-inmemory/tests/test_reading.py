"""The forms that MATLAB users have, and the faults that must be named."""

import os
import signal

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch
from graph_helpers import assert_same, cells, path_graph, read, save, structs, write
from hypothesis import given, settings
from hypothesis import strategies as st

from pinbook_shared.errors import InputError
from pyg_inmemory import MatGraphDataset
from pyg_inmemory.comparison import InMemoryGraphs, PerFileGraphs
from pyg_inmemory.mat import workers

PATH = [[0, 1, 2], [1, 2, 3]]
VERSIONS = ["v5", "v7", "v7.3"]


@pytest.fixture(params=[1, 512], ids=["a chunk a file", "one chunk"])
def _any_chunking(request, monkeypatch):
    monkeypatch.setattr(workers, "CHUNK_FILES", request.param)


any_chunking = pytest.mark.usefixtures("_any_chunking")


def edges_of(dataset):
    return [graph.edge_index.tolist() for graph in dataset]


def test_the_tutorials_classes_and_ours_read_the_same_graphs(tmp_path):
    ours = read(tmp_path, *(path_graph(nodes) for nodes in range(4, 16)))
    assert [graph.num_nodes for graph in ours] == list(range(4, 16))  # g2 before g10
    assert ours[0].pos.tolist() == [[1, 2], [4, 5], [7, 8], [10, 11]]
    for theirs in (InMemoryGraphs, InMemoryGraphs, PerFileGraphs):  # the second loads data.pt
        assert_same(list(ours), list(theirs(str(tmp_path))))


@settings(max_examples=40)
@given(
    st.data(), st.sampled_from([0, 1]), st.booleans(), st.sampled_from([float, np.uint8, np.int32])
)
def test_edges_keep_their_order_and_direction(tmp_path_factory, data, base, transposed, dtype):
    sizes = data.draw(st.lists(st.integers(1, 4), max_size=5))
    pairs = [
        data.draw(st.lists(st.tuples(*[st.integers(0, n - 1)] * 2), max_size=3)) for n in sizes
    ]
    edges = [np.array(found, dtype=int).reshape(-1, 2).T for found in pairs]
    place = data.draw(st.integers(0, len(sizes)))
    sizes.insert(place, 4)
    edges.insert(place, np.array(PATH))
    saved = [((found.T if transposed else found) + base).astype(dtype) for found in edges]
    graphs = [path_graph(n, edges=found) for n, found in zip(sizes, saved, strict=True)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workers, "CHUNK_FILES", data.draw(st.integers(1, 6)))
        dataset = read(tmp_path_factory.mktemp("edges"), *graphs)
    assert edges_of(dataset) == [found.tolist() for found in edges]
    assert (dataset.index_base, dataset.edge_layout) == (base, "Ex2" if transposed else "2xE")


@pytest.mark.parametrize("version", VERSIONS)
def test_every_form_of_edges_in_every_version(tmp_path, version):
    forms = [
        np.array(PATH) + 1.0,
        np.array(PATH, dtype=np.int32).T + 1,
        scipy.sparse.csc_array(np.eye(4, k=1)),
        np.eye(4, k=1, dtype=bool),
        np.empty((0, 0)),
        scipy.sparse.csc_array((4, 4)),
    ]
    dataset = read(tmp_path, *(path_graph(edges=form) for form in forms), version=version)
    assert edges_of(dataset) == [PATH] * 4 + [[[], []]] * 2
    assert dataset[0].x.tolist() == path_graph()["feature"].tolist()
    assert "edge_weight" not in dataset[0]


@any_chunking
def test_an_adjacency_matrix_keeps_its_weights(tmp_path):
    weighted = scipy.sparse.csc_array(np.diag([0.5, 2, 3], k=1))
    dataset = read(tmp_path, path_graph(), path_graph(edges=weighted))
    assert [graph.edge_weight.tolist() for graph in dataset] == [[1, 1, 1], [0.5, 2, 3]]


@any_chunking
def test_two_nodes_follow_a_data_set_of_adjacency_matrices(tmp_path):
    matrices = [np.array([[0, 1], [0, 0]]), np.zeros((2, 2)), np.eye(4, k=1)]
    dataset = read(tmp_path, *(path_graph(len(matrix), edges=matrix) for matrix in matrices))
    assert edges_of(dataset) == [[[0], [1]], [[], []], PATH]


@any_chunking
def test_a_late_file_settles_the_base_for_all(tmp_path):
    silent = path_graph(5, edges=np.array([[1, 2, 3], [2, 3, 1]]))
    assert edges_of(read(tmp_path / "0", silent, path_graph(base=0)))[0] == [[1, 2, 3], [2, 3, 1]]
    assert edges_of(read(tmp_path / "1", silent, path_graph(base=1)))[0] == [[0, 1, 2], [1, 2, 0]]


SQUARE = path_graph(edges=np.array([[1, 2], [3, 4]]))
UNSETTLED = {
    "no end is used": [path_graph(5, edges=np.array([[1, 2, 3], [2, 3, 1]]))],
    "both bases": [path_graph(base=0), path_graph(base=1)],
    "both in one graph": [path_graph(edges=np.array([[0, 1, 2], [1, 2, 4]]))],
    "only 2×2": [SQUARE],
    "two nodes": [path_graph(2, edges=np.zeros((2, 2)))],
    "2×2 among both layouts": [path_graph(), SQUARE, path_graph(edges=np.array(PATH).T + 1)],
}


@any_chunking
@pytest.mark.parametrize("graphs", UNSETTLED.values(), ids=UNSETTLED)
def test_doubt_and_contradiction_name_index_base(tmp_path, graphs):
    with pytest.raises(InputError, match="index_base") as raised:
        read(tmp_path, *graphs)
    assert "g1.mat" in str(raised.value)
    assert not list((tmp_path / "processed").glob("graphs-*"))


def test_options_settle_what_the_files_do_not(tmp_path):
    write(tmp_path, path_graph(5, edges=SQUARE["edges"]))
    assert edges_of(MatGraphDataset(tmp_path, index_base=0, edge_layout="2xE")) == [
        [[1, 2], [3, 4]]
    ]
    assert edges_of(MatGraphDataset(tmp_path, index_base=1, edge_layout="Ex2")) == [
        [[0, 2], [1, 3]]
    ]


@pytest.mark.parametrize("base", [0, 1])
def test_a_wrong_index_base_is_an_error(tmp_path, base):
    with pytest.raises(InputError, match=r"g1\.mat.*out of range.*index_base"):
        read(tmp_path, path_graph(base=base), index_base=1 - base)


def test_pseudo(tmp_path):
    three = path_graph()["pseudo"]
    assert read(tmp_path, path_graph(), full_pseudo=True)[0].pos.tolist() == three.tolist()
    assert read(tmp_path, path_graph(pseudo=three[:, :2]))[0].pos.tolist() == three[:, :2].tolist()
    assert "pos" not in read(tmp_path, path_graph(pseudo=None))[0]


@any_chunking
@pytest.mark.parametrize(
    ("labels", "expected"),
    [([-1.0, 1.0], [-1, 1]), ([1.0, 2.5], [1.0, 2.5]), ([[1, 0], [0, 1]], [[1, 0], [0, 1]])],
)
def test_y_keeps_the_files_labels(tmp_path, labels, expected):
    dataset = read(tmp_path, *(path_graph(label=label) for label in labels))
    assert_same(dataset.y, torch.tensor(expected))


def test_other_names(tmp_path):
    variables = dict(zip("XEPY", path_graph().values(), strict=True))
    dataset = read(tmp_path / "other", variables, feature="X", edges="E", pseudo="P", label="Y")
    assert_same(dataset[0], read(tmp_path / "usual", path_graph())[0])
    with pytest.raises(InputError, match="no 'Q'; it holds X, E, P, Y"):
        read(tmp_path / "other", feature="X", edges="E", pseudo="Q", label="Y")


@any_chunking
def test_edge_attributes_sparse_features_and_empty_graphs(tmp_path):
    nothing = np.empty((0, 0))
    dataset = read(
        tmp_path,
        dict.fromkeys(["feature", "edges", "pseudo", "edge_attr"], nothing) | {"label": 0},
        path_graph(edges=nothing, edge_attr=nothing),
        path_graph(edge_attr=np.ones((3, 5)), feature=scipy.sparse.csc_array(np.eye(4, 2))),
    )
    assert [tuple(graph.edge_attr.shape) for graph in dataset] == [(0, 5), (0, 5), (3, 5)]
    assert (dataset[0].x.shape, dataset[2].x.tolist()) == ((0, 2), np.eye(4, 2).tolist())


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("form", ["structs", "structs and labels", "cells", "cell of structs"])
def test_many_graphs_in_one_file(tmp_path, form, version):
    graphs = [path_graph(4 + n, label=np.array([[n - 1.0]])) for n in range(3)]
    unlabelled = [path_graph(4 + n, label=None) for n in range(3)]
    labels = {"label": np.array([[-1.0], [0], [1]])}
    variables = {
        "structs": {"G": structs(*graphs)},
        "structs and labels": {"G": structs(*unlabelled), **labels},
        "cells": {name: cells(*(graph[name] for graph in graphs)) for name in graphs[0]} | labels,
        "cell of structs": {"G": cells(*map(structs, graphs))},
    }[form]
    dataset = read(tmp_path / "one", variables, version=version)
    assert_same(list(dataset), list(read(tmp_path / "each", *graphs)))
    assert dataset[1:].origin(1) == dataset.copy([2]).origin(0) == ("g1.mat", 3)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_layout_of_the_graph_kernel_benchmarks(tmp_path, version):
    def graph(adjacency, atoms):
        return {
            "am": adjacency,
            "nl": structs({"values": np.array([atoms]).T}),
            "al": cells(adjacency),
        }

    graphs = structs(graph(np.eye(4, k=1), [3, 3, 7, 1]), graph(np.eye(2)[::-1], [7, 7]))
    save(tmp_path / "SET.mat", {"SET": graphs, "lset": np.array([[1], [-1]])}, version)
    dataset = MatGraphDataset(tmp_path / "SET.mat")
    assert edges_of(dataset) == [PATH, [[1, 0], [0, 1]]]
    assert (dataset.y.tolist(), dataset.node_categories) == ([1, -1], [1, 3, 7])
    assert dataset[0].x.tolist() == [[0, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0]]


def test_the_kernel_layout_with_no_node_labels(tmp_path):
    graphs = structs(*[{"am": np.eye(4, k=1), "nl": np.empty((0, 0), object)}] * 2)
    dataset = read(tmp_path, {"SET": graphs, "lset": np.array([[1], [0]])})
    assert (edges_of(dataset), dataset[0].x.tolist()) == ([PATH] * 2, [[1]] * 4)
    with pytest.raises(InputError, match="the labels could be lset or weights"):
        read(tmp_path, {"SET": graphs, "lset": [1, 0], "weights": [2, 3]})


def test_letter_case_and_stray_files(tmp_path):
    save(tmp_path / "图 2.MAT", path_graph(4))
    save(tmp_path / "图 10.mat", path_graph(5))
    (tmp_path / "._图 10.mat").write_bytes(b"\0\5\x16\7")
    (tmp_path / "notes.txt").touch()
    assert [graph.num_nodes for graph in MatGraphDataset(tmp_path)] == [4, 5]
    assert len(list(tmp_path.iterdir())) == 4


FAULTS = {
    "out of range": {"edges": np.array([[1, 2, 3], [2, 3, 9]])},
    "from -1": {"edges": np.array([[-1, 2, 3], [2, 3, 4]])},
    "from nan": {"edges": np.array([[np.nan, 2, 3], [2, 3, 4]])},
    "not a whole number": {"edges": np.array([[1.5, 2, 3], [2, 3, 4]])},
    "'edges' is 3×5": {"edges": np.ones((3, 5))},
    "'edges' is 5×5": {"edges": scipy.sparse.csc_array(np.eye(5))},
    "'edges' holds NaN": {"edges": np.full((4, 4), np.nan)},
    "'feature' holds NaN": {"feature": np.array([[0, np.nan]] * 4)},
    "finite float32": {"feature": np.full((4, 2), 1e300)},
    "'label' holds NaN": {"label": np.nan},
    "'feature' has 3 columns, but 2": {"feature": np.ones((4, 3))},
    "'pseudo' has 2 columns, but 3": {"pseudo": np.ones((4, 2))},
    "a row for each of 4 nodes": {"pseudo": np.ones((5, 3))},
    "no 'feature'": {"feature": None},
    "no 'edges'": {"edges": None},
    "no 'label'": {"label": None},
    "no 'pseudo'": {"pseudo": None},
    "has text as its label, but": {"label": "cat"},
    "not text": {"feature": "cat"},
    "not complex": {"feature": np.ones((4, 2)) * 1j},
    "3 dimensions": {"feature": np.ones((4, 2, 2))},
    "when dense": {"feature": scipy.sparse.csc_array((1 << 30, 2))},
}


@any_chunking
@pytest.mark.parametrize(("cause", "change"), FAULTS.items(), ids=FAULTS)
def test_a_fault_names_its_file_and_cause(tmp_path, cause, change):
    with pytest.raises(InputError, match=cause) as raised:
        read(tmp_path, path_graph(), path_graph(**change), path_graph())
    assert str(raised.value).startswith(str(tmp_path / "raw" / "g2.mat"))


def test_a_fault_in_a_file_of_many_names_the_graph(tmp_path):
    with pytest.raises(InputError, match=r"g1\.mat \(graph 2\)"):
        read(tmp_path, {"G": structs(path_graph(), path_graph(label=np.inf))})
    with pytest.raises(InputError, match="2 graphs, but 'label' is 1×3"):
        read(tmp_path, {"G": structs(*[path_graph(label=None)] * 2), "label": [1, 2, 3]})


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("kept", [0, 0.1, 0.6, 0.98])
def test_a_file_cut_short_is_named(tmp_path, version, kept):
    path = write(tmp_path, path_graph(), path_graph(), version=version) / "raw" / "g2.mat"
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(InputError, match=r"g2\.mat"):
        MatGraphDataset(tmp_path)


def test_a_crash_of_the_reader_names_the_file(tmp_path, monkeypatch):
    def crash_on_five_nodes(*arguments, load=scipy.io.loadmat, **options):
        variables = load(*arguments, **options)
        if len(variables["feature"]) == 5:
            signal.raise_signal(signal.SIGTERM)
        return variables

    monkeypatch.setattr(scipy.io, "loadmat", crash_on_five_nodes)
    with pytest.raises(InputError, match=r"g2\.mat is damaged"):
        read(tmp_path, path_graph(4), path_graph(5), path_graph(6))


def test_a_folder_without_graphs(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.mat files"):
        MatGraphDataset(tmp_path)
    with pytest.raises(InputError, match="absent: No such file"):
        MatGraphDataset(tmp_path / "absent")
