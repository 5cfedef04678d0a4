"""A digest of what a transform does: the same in every process until its code or values change.

Pickle will not do. It names a function without its body, and its bytes vary between processes.
"""

import copyreg
import dis
import functools
import importlib.util
import io
import logging
import os
import sys
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
import xxhash

from pinbook_shared.console import note

from .reads import mark_of

_PLAIN = (type(None), bool, int, float, complex, type(...), range)
# These change as a program runs, and have no bearing on a transform's result.
_INERT = (logging.Logger, io.IOBase, type(threading.Lock()), type(threading.RLock()))
_CACHED_FUNCTION = type(functools.cache(len))


def fingerprint(value: Any) -> str:
    """If some part cannot be looked into, the result is new every time, which forces a rebuild."""
    try:
        return _Walk().digest(value).hex()
    except Exception as error:
        note(f"Cannot tell whether pre_transform or pre_filter has changed ({error}).")
        return uuid.uuid4().hex


class _Walk:
    def __init__(self) -> None:
        # The values are kept so that no id is used twice.
        self._seen: dict[int, tuple[Any, bytes]] = {}
        # "_" is a common name in code, and the shell sets it for each command.
        self._variables = {name: value for name, value in os.environ.items() if name != "_"}

    def digest(self, value: Any) -> bytes:
        if type(value) is str:  # It may name an environment variable, or a file that C code opens.
            named = value, self._variables.get(value), mark_of(value)
            return xxhash.xxh3_128_digest(ascii(named).encode())
        if type(value) in _PLAIN:
            return xxhash.xxh3_128_digest(ascii(value).encode())
        if type(value) is bytes:
            return xxhash.xxh3_128_digest(value, seed=1)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"cycle"
            hasher = xxhash.xxh3_128(type(value).__name__.encode())
            for part in self._parts(value):
                hasher.update(self.digest(part))
            self._seen[id(value)] = value, hasher.digest()
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterable[Any]:
        if type(value) in (list, tuple):
            return value
        if type(value) in (dict, MappingProxyType):
            return value.items()
        if isinstance(value, Path):
            return [str(value)]
        if isinstance(value, set | frozenset):
            return sorted(map(self.digest, value))
        if isinstance(value, torch.Tensor):
            dense = value.detach().cpu().to_dense().contiguous()
            flat = dense.as_strided((dense.numel(),), (1,))
            return str(value.dtype), tuple(value.shape), flat.view(torch.uint8).numpy()
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return str(value.dtype), value.shape, value.tobytes()
        if isinstance(value, _INERT):
            return ()
        return _code_parts(value) or _state_parts(value)


def _code_parts(value: Any) -> list[Any] | None:
    if isinstance(value, CodeType):  # without file and line, which change nothing
        table = getattr(value, "co_exceptiontable", None)
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames, table]
    if isinstance(value, FunctionType):
        return list(_function_parts(value))
    if isinstance(value, type):
        return list(_class_parts(value))
    if isinstance(value, ModuleType):
        own = not _is_installed(value.__name__) and getattr(value, "__file__", None)
        return [Path(own).read_bytes() if own else (value.__name__, _version(value.__name__))]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, functools.cached_property):
        return [value.func]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, _CACHED_FUNCTION) or type(value).__module__ == "numba.core.registry":
        return [value.__wrapped__]
    return None


def _function_parts(function: FunctionType) -> Iterator[Any]:
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    yield {name: value for name, value in vars(function).items() if not name.startswith("__")}
    captured = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            captured.append(cell.cell_contents)
    module = function.__globals__.get("__name__", "")
    if _is_installed(module):
        yield from (*captured, _version(module))
        return
    instructions = list(_instructions(function.__code__))
    names = sorted({step.argval for step in instructions if step.opcode in dis.hasname})
    taken = [step.argval for step in instructions if step.opname == "IMPORT_FROM"]
    for step in instructions:
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            captured.append(function.__globals__.get(step.argval))
        elif step.opname == "IMPORT_NAME":
            captured += _own_modules(step.argval, taken, function.__globals__.get("__package__"))
    for value in captured:
        yield from _used_parts(value, names)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _used_parts(value: Any, names: list[str]) -> Iterator[Any]:
    """The value, or, of one of the user's own modules, what the function can reach by name."""
    if not isinstance(value, ModuleType) or _is_installed(value.__name__):
        yield value
        return
    yield value
    for name in names:
        if name in vars(value) and not name.startswith("__"):
            yield from _used_parts(vars(value)[name], [other for other in names if other != name])


def _own_modules(name: str, taken: list[str], package: str | None) -> list[ModuleType]:
    """Import what the function would import when called, unless that is an installed library."""
    modules = []
    for candidate in (name, f"{package}.{name}".rstrip(".") if package else ""):
        with suppress(ImportError):
            if candidate and not _is_installed(candidate):
                __import__(candidate, fromlist=taken)  # `from own import part` may name a module.
                modules.append(sys.modules[candidate])
    return modules


def _class_parts(kind: type) -> Iterator[Any]:
    yield kind.__qualname__
    yield kind.__bases__
    if _is_installed(kind.__module__):
        yield kind.__module__, _version(kind.__module__)
        yield [member.__code__ for member in vars(kind).values() if type(member) is FunctionType]
        return
    for name, member in vars(kind).items():
        bookkeeping = name == "_abc_impl" or name.startswith("__")
        if isinstance(member, FunctionType | staticmethod | classmethod) or not bookkeeping:
            yield name, member


def _state_parts(value: Any) -> list[Any]:
    """Ask the object for its state, as `copy` does."""
    reducer = copyreg.dispatch_table.get(type(value))
    state = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(state, str):
        return [getattr(value, "__module__", None), state]
    return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in state)]


@functools.cache
def _is_installed(module: str) -> bool:
    """Libraries are known by their version. The user's own code is followed to its end."""
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names or top == "__main__":
        return top != "__main__"
    file = getattr(sys.modules.get(top), "__file__", None)
    if file is None and top not in sys.modules and top:
        spec = importlib.util.find_spec(top)
        file = spec and spec.origin
    if not file:
        return False
    folders = Path(file).parts
    return "site-packages" in folders or "dist-packages" in folders


def _version(module: str) -> str:
    return str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))
