"""What a model has seen, as short checksums, so that `evaluate` can leave those examples out."""

from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path

from ..errors import InputError
from ..files import atomic, sha256_file
from .record import RECORD_FILE, SEEN_FILE


def checksums(examples: Iterable[bytes]) -> bytearray:
    """Eight bytes for each example, end to end."""
    joined = bytearray()
    for example in examples:
        joined += blake2b(example, digest_size=8).digest()
    return joined


def write_seen(folder: Path, seen: bytearray) -> str:
    with atomic(folder / SEEN_FILE) as scratch:
        scratch.write_bytes(seen)
    return sha256_file(folder / SEEN_FILE)


def read_seen(folder: Path, checksum: str) -> bytearray:
    path = folder / SEEN_FILE
    if not path.is_file() or sha256_file(path) != checksum:
        raise InputError(
            f"{path} is missing or damaged: it does not match the checksum in {RECORD_FILE}. "
            "Once it is moved away, --resume makes it again"
        )
    return bytearray(path.read_bytes())


def positions_not_in(seen: bytearray, examples: Iterable[bytes]) -> tuple[list[int], int]:
    """Also returns how many examples there were."""
    numbers = memoryview(checksums(examples)).cast("Q")
    known = set(numbers).intersection(memoryview(seen).cast("Q"))
    return [place for place, number in enumerate(numbers) if number not in known], len(numbers)
