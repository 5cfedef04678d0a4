"""Append blocks of graphs to a store's files.

A field is two files of raw numbers: its values, with the dimension that graphs are joined along
first, and the offset at which each graph ends.
"""

import json
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
import xxhash

from pinbook_shared.errors import InputError
from pinbook_shared.files import remove

from .collated import Collated

NAMES_FILE = "names.json"
ORIGINS_FILE = "origins.bin"
NODE_COUNTS_FILE = "num_nodes.bin"


def values_file(field: int) -> str:
    return f"{field}.values.bin"


def slices_file(field: int) -> str:
    return f"{field}.slices.bin"


def class_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


class StoreWriter(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        remove(folder)
        folder.mkdir()
        self._folder = folder
        self._files: dict[str, IO[bytes]] = {}
        self._hashers: dict[str, xxhash.xxh3_128] = defaultdict(xxhash.xxh3_128)
        self._layout: dict[str, Any] = {
            "data_class": None,
            "fields": {},
            "has_num_nodes": False,
            "narrowed": [],
        }
        self._lengths: dict[str, int] = {}
        self._count = 0

    def append(self, block: Collated, origins: np.ndarray, where: str) -> None:
        layout = _describe(block, where)
        if not self._count:
            self._layout = layout
        elif layout != self._layout:
            raise InputError(
                f"{where}: after pre_transform its fields are {layout}, "
                f"but those of the graphs before it are {self._layout}"
            )
        for number, (key, field) in enumerate(self._layout["fields"].items()):
            value = block.data[key]
            if field["dtype"] == "json":
                self._write(values_file(number), _json_lines(value, key, where))
            else:
                rows = value.detach().cpu().movedim(field["dim"], 0).contiguous()
                self._write(values_file(number), _bytes(rows))
            ends = block.slices[key].numpy() + self._lengths.get(key, 0)
            self._write(slices_file(number), ends[1:] if self._count else ends)
            self._lengths[key] = int(ends[-1])
        if layout["has_num_nodes"]:
            self._write(NODE_COUNTS_FILE, np.array(block.data._num_nodes, dtype=np.int64))
        self._write(ORIGINS_FILE, origins)
        self._count += len(origins)

    def finish(self, names: list[str]) -> dict[str, Any]:
        self._write(NAMES_FILE, json.dumps(names).encode())
        sizes = {name: file.tell() for name, file in self._files.items()}
        digests = {name: hasher.hexdigest() for name, hasher in self._hashers.items()}
        counts = {"lengths": self._lengths, "count": self._count}
        return {**self._layout, **counts, "sizes": sizes, "digests": digests}

    def _write(self, name: str, content: Any) -> None:
        if name not in self._files:
            self._files[name] = self.enter_context((self._folder / name).open("wb"))
        self._files[name].write(content)
        self._hashers[name].update(content)


def _describe(block: Collated, where: str) -> dict[str, Any]:
    data = block.data
    fields: dict[str, dict[str, Any]] = {}
    for key, slices in block.slices.items():
        value = data[key]
        if type(value) is torch.Tensor and value.layout == torch.strided and not value.is_nested:
            dim = (data.__cat_dim__(key, value, data._store) or 0) % value.dim()
            shape = [size for axis, size in enumerate(value.shape) if axis != dim]
            dtype = str(value.dtype).removeprefix("torch.")
            fields[key] = {"dtype": dtype, "dim": dim, "shape": shape}
        elif isinstance(value, list) and isinstance(slices, torch.Tensor):
            fields[key] = {"dtype": "json"}
        else:
            raise _cannot_store(key, where)
    has_num_nodes = "num_nodes" in data
    return {
        "data_class": class_name(type(data)),
        "fields": fields,
        "has_num_nodes": has_num_nodes,
        "narrowed": block.narrowed,
    }


def _bytes(rows: torch.Tensor) -> Any:
    if not rows.numel():
        return b""
    return rows.as_strided((rows.numel(),), (1,)).view(torch.uint8).numpy()


def _json_lines(values: list[Any], key: str, where: str) -> bytes:
    try:
        lines = [json.dumps(value) for value in values]
    except TypeError as error:
        raise _cannot_store(key, where) from error
    return "".join(f"{line}\n" for line in lines).encode()


def _cannot_store(key: str, where: str) -> InputError:
    return InputError(
        f"{where}: pre_transform made {key!r}, which cannot be stored without pickle. Plain dense "
        "tensors, numbers, text and lists of numbers or text can. Make it in `transform` instead."
    )
