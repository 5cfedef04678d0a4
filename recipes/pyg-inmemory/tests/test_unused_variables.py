"""Whatever else a .mat file holds, its graphs are the same."""

import struct
import sys

import h5py
import numpy as np
import pytest
import scipy.io
from graph_helpers import assert_same, cells, path_graph, read, save, structs

from pinbook_shared.errors import InputError
from pyg_inmemory import MatGraphDataset

GRAPHS = [path_graph(4), path_graph(5)]
FILES = {
    "one graph": GRAPHS[0],
    "structs": {"G": structs(*GRAPHS)},
    "kernel layout": {"G": structs({"am": np.eye(4, k=1)}, {"am": np.eye(3)}), "lG": np.eye(2, 1)},
}


def element(kind, content):
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)


def variable(matlab_class, name, length, content):
    flags, shape = element(6, struct.pack("<II", matlab_class, 0)), struct.pack("<ii", 1, length)
    return element(14, flags + element(5, shape) + element(1, name.encode()) + content)


def text(name, value, form):
    """As MATLAB's -v7 and -v6 write it, and as Octave did."""
    kind, codec = {"v7": (17, "utf-16-le"), "v6": (4, "utf-16-le"), "Octave": (16, "utf-8")}[form]
    content = value.encode(codec)
    return variable(4, name, len(content) // (1 if kind == 16 else 2), element(kind, content))


def appended(path, variables, extra):
    save(path, variables)
    path.write_bytes(path.read_bytes() + extra)
    return path


NAMES = b"".join(element(1, name) for name in (b"s", b"MCOS", b"string"))
UNUSED = {
    "emoji": text("note", "smile \U0001f600", "v7"),
    "string": element(14, element(6, struct.pack("<II", 17, 0)) + NAMES + text("", "x", "v7")),
    "unreadable numbers": variable(6, "signal", 9, element(9, bytes(8))),
    "unreadable cells": variable(1, "notes", 1, element(9, bytes(8))),
}


@pytest.mark.parametrize("extra", UNUSED.values(), ids=UNUSED)
@pytest.mark.parametrize("variables", FILES.values(), ids=FILES)
def test_v7(tmp_path, variables, extra):
    found = MatGraphDataset(appended(tmp_path / "g.mat", variables, extra))
    assert_same(list(found), list(read(tmp_path / "plain", variables)))


@pytest.mark.parametrize("variables", FILES.values(), ids=FILES)
def test_v73(tmp_path, variables):
    save(tmp_path / "g.mat", variables, "v7.3")
    with h5py.File(tmp_path / "g.mat", "r+") as file:
        file.create_dataset("odd", data=np.ones((3, 3))).attrs["MATLAB_class"] = np.bytes_("Odd")
    assert_same(
        list(MatGraphDataset(tmp_path / "g.mat")), list(read(tmp_path / "plain", variables))
    )


def test_v4(tmp_path):
    scipy.io.savemat(tmp_path / "g.mat", {"note": "text", **GRAPHS[0]}, format="4")
    assert_same(
        list(MatGraphDataset(tmp_path / "g.mat")), list(read(tmp_path / "plain", GRAPHS[0]))
    )
    with pytest.raises(InputError, match="no 'E'; it holds note, feature"):
        MatGraphDataset(tmp_path / "g.mat", edges="E")


def test_a_file_that_ends_in_an_unused_variable_may_have_lost_a_used_one(tmp_path):
    with pytest.raises(InputError, match=r"g\.mat is damaged"):
        MatGraphDataset(appended(tmp_path / "g.mat", GRAPHS[0], text("note", "x" * 99, "v7")[:-50]))


@pytest.mark.parametrize("form", ["v7", "v6", "Octave"])
def test_text_in_a_field_of_the_graphs_is_read_whole(tmp_path, form):
    """This needs compat.py."""
    name, numbers = "𠮷野 \U0001f600", variable(6, "", 1, element(9, struct.pack("<d", 1)))
    names = b"".join(field.ljust(8, b"\0") for field in (b"feature", b"edges", b"label"))
    fields = element(5, struct.pack("<i", 8)) + element(1, names)
    graph = variable(2, "G", 1, fields + numbers + numbers + text("", name, form))
    assert MatGraphDataset(appended(tmp_path / "g.mat", {}, graph)).label_names == [name]


@pytest.mark.parametrize("version", ["v5", "v7.3"])
def test_text_labels_beside_the_graphs(tmp_path, version):
    unlabelled = structs(*[path_graph(label=None)] * 3)
    labels = cells(*(np.array([name]) for name in ("c10", "c2", "c10")))
    dataset = read(tmp_path, {"G": unlabelled, "label": labels}, version=version)
    assert (dataset.label_names, dataset.y.tolist()) == (["c2", "c10"], [1, 0, 1])


def test_a_missing_library_is_not_called_damage(tmp_path, monkeypatch):
    save(tmp_path / "g.mat", GRAPHS[0], "v7.3")
    monkeypatch.setitem(sys.modules, "matio", None)
    with pytest.raises(ImportError):
        MatGraphDataset(tmp_path)
