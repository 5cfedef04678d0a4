"""A transform's fingerprint changes with what it does, and with nothing else."""

import os
import subprocess
import sys
import types

import pytest

from pyg_inmemory.dataset.fingerprint import fingerprint

PRELUDE = """
import dataclasses, enum, functools, logging, re, threading
import numpy as np, torch
import torch_geometric.transforms as T
"""
# Each defines `hook`. The two values put in for @ must give different fingerprints.
HOOKS = {
    "lambda's body": ("hook = lambda g: g.x @ 2", "+", "*"),
    "constant": ("hook = lambda g: g.x * @", "2", "2.0"),
    "closure": ("hook = (lambda k: lambda g: g.x * k)(@)", "2", "3"),
    "default": ("hook = lambda g, k=@: g.x * k", "2", "3"),
    "global": ("K = {'a', 'b', 'c', @}\nhook = lambda g: [g.name in K for _ in 'x']", "1", "2"),
    "helper": (
        "@functools.cache\ndef f(n): return f(n - 1) if n else @\nhook = lambda g: f(1)",
        "1",
        "2",
    ),
    "partial": ("hook = functools.partial(torch.add, other=@)", "1", "2"),
    "not in the repr": ("hook = T.AddSelfLoops(fill_value=@)", "1.0", "2.0"),
    "in a Compose": ("hook = T.Compose([T.Center(), T.NormalizeFeatures([@])])", "'x'", "'pos'"),
    "tensor": ("t = torch.zeros(9999)\nt[5000] = @\nhook = lambda g: g.x + t", "1", "2"),
    "array": ("a = np.zeros(9999)\na[5000] = @\nhook = lambda g: g.x + a", "1", "2"),
    "module's weights": ("torch.manual_seed(@)\nhook = torch.nn.Linear(2, 2)", "1", "2"),
    "pattern": ("hook = re.compile(@).match", "'a'", "'b'"),
    "method": (
        "class Own(T.BaseTransform):\n"
        "    log, lock = logging.getLogger('own'), threading.Lock()\n"
        "    def __init__(self): super().__init__()\n"
        "    @property\n"
        "    def k(self): return @\n"
        "    def forward(self, g): return g.x * self.k\n"
        "hook = Own().forward",
        "1",
        "2",
    ),
    "slots": (
        "Mode = enum.Enum('Mode', 'A B')\n"
        "@dataclasses.dataclass(slots=True)\n"
        "class Own:\n"
        "    mode: Mode\n"
        "    def __call__(self, g): return self.mode\n"
        "hook = Own(Mode.@)",
        "A",
        "B",
    ),
}


def source_of(name, which):
    template, *values = HOOKS[name]
    before, _, after = template.rpartition("@")
    return before + values[which] + after


def fingerprint_of(source):
    namespace = {"__name__": "__main__"}
    exec(PRELUDE + source, namespace)
    return fingerprint(namespace["hook"])


@pytest.mark.parametrize("name", HOOKS)
def test_it_changes_with_the_hook_and_not_with_its_place(name):
    first = fingerprint_of(source_of(name, 0))
    assert fingerprint_of("\n\n# moved\ng = x = object()\n" + source_of(name, 0)) == first
    assert fingerprint_of(source_of(name, 1)) != first


def test_it_is_the_same_in_a_new_process():
    code = (
        "from test_fingerprint import *; print(*(fingerprint_of(source_of(n, 0)) for n in HOOKS))"
    )
    variables = {"PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables)
    assert printed.decode().split() == [fingerprint_of(source_of(name, 0)) for name in HOOKS]


@pytest.mark.parametrize(
    "source",
    ["import own\nhook = lambda g: own.scale(g)", "def hook(g):\n    from own import scale"],
)
def test_it_follows_the_users_modules(source, monkeypatch):
    found = set()
    for factor in (1, 1, 2):
        module = types.ModuleType("own")
        exec(f"K = {factor}\ndef scale(g): return g.x * K", vars(module))
        monkeypatch.setitem(sys.modules, "own", module)
        found.add(fingerprint_of(source))
    assert len(found) == 2


def test_it_follows_a_submodule_that_the_hook_has_yet_to_import(tmp_path, monkeypatch):
    (tmp_path / "own_package").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    source = "def hook(g):\n    from own_package import part\n    return g.x * part.K"
    found = set()
    for factor in (1, 1, 20):
        (tmp_path / "own_package" / "part.py").write_text(f"K = {factor}")
        found.add(fingerprint_of(source))
        for name in ("own_package", "own_package.part"):
            sys.modules.pop(name, None)
    assert len(found) == 2


def test_what_cannot_be_looked_into_always_counts_as_changed():
    source = "state = (n for n in range(3))\nhook = lambda g: next(state)"
    assert fingerprint_of(source) != fingerprint_of(source)
