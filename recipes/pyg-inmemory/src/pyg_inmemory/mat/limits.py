"""Refuse a file that would fill the memory, from what it says of its own size."""

import io
import struct
import zlib
from collections.abc import Collection

from scipy.io.matlab import varmats_from_mat

from pinbook_shared.errors import InputError

MAX_FILE_BYTES = 8 << 30
"""On the disk, and again of the variables that are read, once they are unpacked."""
MAX_NODES = 100_000_000
"""Of one graph."""
MAX_DENSE_VALUES = 1 << 30
"""Sparse features and one-hot codes grow when they are written out. This caps one file's."""

_HEADER_BYTES = 128
_COMPRESSED = 15
_ZLIB_BEST_RATIO = 1032


def check_size(path: object, size: int, state: str = "") -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GiB a file{state}. "
            "Spread the graphs over more files."
        )


def unpacked_size_v7(content: bytes, names: Collection[str]) -> int:
    """No less than the size of these variables, and exact where that matters."""
    if len(content) * _ZLIB_BEST_RATIO <= MAX_FILE_BYTES or 0 in content[:4]:
        return len(content)  # too small to matter, or v4, which has no compression
    if (size := _declared_size(content)) <= MAX_FILE_BYTES:
        return size
    variables = varmats_from_mat(io.BytesIO(content))
    return sum(_declared_size(file.getvalue()) for name, file in variables if name in names)


def _declared_size(content: bytes) -> int:
    """A variable starts with its type and length, and so does what a compressed one holds."""
    tag = struct.Struct("<II" if content[126:128] == b"IM" else ">II")
    at, size = _HEADER_BYTES, 0
    while at + tag.size <= len(content):
        kind, length = tag.unpack_from(content, at)
        if not length:
            break  # SciPy names the damage.
        at += tag.size
        if kind == _COMPRESSED:
            start = zlib.decompressobj().decompress(content[at : at + 4096], tag.size)
            size += tag.unpack(start)[1]
        else:
            size += length
        at += length
    return size


def unpacked_size_v73(content: bytes, names: Collection[str]) -> int:
    """An HDF5 file of any size can declare an array of any size."""
    import h5py

    sizes: list[int] = []

    def count(_: str, item: object) -> None:
        sizes.append(getattr(item, "nbytes", 0))

    with h5py.File(io.BytesIO(content)) as file:
        items = [file[name] for name in names if name in file]
        classes = {item.attrs.get("MATLAB_class") for item in items}
        if "#refs#" in file and classes & {b"cell", b"struct"}:  # Their elements lie there.
            items.append(file["#refs#"])
        for item in items:
            count("", item)
            if isinstance(item, h5py.Group):
                item.visititems(count)
    return sum(sizes)
