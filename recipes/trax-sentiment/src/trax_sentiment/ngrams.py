"""The n-gram model's vocabulary: which n-grams it knows, and the id of each."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .arrays import read_arrays, write_arrays
from .fast.hashing import Block, Cutting, hash_ngrams
from .fast.words import cut, unspaced_share

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SAMPLED_TEXTS = 500
SAMPLED_CHARACTERS = 60
FEWEST_BITS, MOST_BITS = 20, 24
MANY_TEXTS = 10_000


class NGrams:
    """Numbers the known n-grams from 1. As with subwords, 0 is padding."""

    FILE = "ngram_ids.npz"

    def __init__(self, cutting: Cutting, id_of_hash: np.ndarray, size: int) -> None:
        self.cutting, self._id_of_hash, self._size = cutting, id_of_hash, size

    @classmethod
    def of(cls, cutting: Cutting, hashes: np.ndarray, ids: np.ndarray, size: int) -> "NGrams":
        id_of_hash = np.zeros(1 << cutting.bits, np.int32)
        id_of_hash[hashes] = ids
        return cls(cutting, id_of_hash, size)

    @classmethod
    def load(cls, folder: Path) -> "NGrams":
        cutting, hashes, ids, size = read_arrays(folder / cls.FILE)
        return cls.of(Cutting(*cutting.tolist()), hashes, ids, int(size))

    def save(self, folder: Path) -> None:
        hashes = np.flatnonzero(self._id_of_hash != 0).astype(np.int32)
        arrays = [self.cutting, hashes, self._id_of_hash[hashes], self._size]
        write_arrays(folder / self.FILE, arrays)

    def __len__(self) -> int:
        return self._size

    def encode(self, texts: Iterable[str]) -> list[np.ndarray]:
        """The ids of each text's known n-grams."""
        return self.look_up(hash_ngrams(texts, self.cutting))

    def look_up(self, hashed: Iterable[Block]) -> list[np.ndarray]:
        encoded = []
        for hashes, bounds in hashed:
            ids = self._id_of_hash.take(hashes)
            encoded += cut(*Block(ids, bounds).where(ids != 0))
        return encoded


class Counted(NamedTuple):
    vocabulary: NGrams
    matrix: "csr_array"
    """A row for each text, with an entry each time that it has an id."""
    ngrams_per_id: np.ndarray


def choose_cutting(texts: list[str], n_classes: int, longest: int | None) -> Cutting:
    """Longer phrases help to tell praise from blame. Topics show in short ones, said often."""
    sample = texts[:: len(texts) // SAMPLED_TEXTS + 1]
    by_character = unspaced_share("".join(text[:SAMPLED_CHARACTERS] for text in sample)) > 0.2
    bits = min(max(sum(map(len, texts)).bit_length() + 3, FEWEST_BITS), MOST_BITS)
    if n_classes > 2:
        return Cutting(longest or 2, by_character, not by_character, repeats=3, bits=bits)
    stems = not by_character and len(texts) < MANY_TEXTS
    return Cutting(longest or 3, by_character, stems, repeats=1, bits=bits)


def count_ngrams(texts: list[str], cutting: Cutting, most_ids: int) -> Counted:
    """Number the n-grams that occur in the most texts.

    Most n-grams occur in one text alone. All those of one text would get the same votes, so they
    share an id, if there is room for it. That makes the model several times smaller.
    """
    from scipy.sparse import csr_array

    hashed = list(hash_ngrams(texts, cutting))
    table = np.zeros(1 << cutting.bits, np.int32)
    for block in hashed:
        np.add.at(table, block.values[_is_first(block)], np.int32(1))
    shared = np.flatnonzero(table > 1)
    # Frequent ids stand side by side, which the processor's cache likes.
    ranked = np.sort(shared - (table[shared].astype(np.int64) << cutting.bits)) % len(table)
    n_shared = min(len(ranked), most_ids)
    has_own_ids = len(ranked) + len(texts) <= most_ids

    # From here on the table holds ids, and -1 for an n-gram of one text.
    np.negative(table, out=table)
    table[ranked] = np.where(np.arange(len(ranked)) < n_shared, np.arange(1, len(ranked) + 1), 0)
    rows, lengths, ngrams_per_id = [], [np.zeros(1, int)], [np.ones(n_shared + 1)]
    size = n_shared + 1
    while hashed:
        block = hashed.pop(0)
        found = table.take(block.values)
        ids, bounds = Block(found, block.bounds).where(found > 0)
        lone, lone_bounds = block.where(found < 0)
        if has_own_ids:
            own = np.arange(size, size + len(bounds) - 1, dtype=np.int32)
            size += len(own)
            table[lone] = np.repeat(own, np.diff(lone_bounds))
            ngrams_per_id.append(np.maximum(np.diff(lone_bounds), 1))
            ids = np.insert(ids, bounds[1:], own)
        else:
            table[lone] = 0
        rows.append(ids)
        lengths.append(np.diff(bounds) + has_own_ids)
    ids, ends = np.concatenate(rows), np.cumsum(np.concatenate(lengths))
    ends = ends.astype(np.int32) if len(ids) < 2**31 else ends
    matrix = csr_array((np.ones(len(ids), bool), ids, ends), (len(texts), size))
    return Counted(NGrams(cutting, table, size), matrix, np.concatenate(ngrams_per_id, dtype="f4"))


def _is_first(block: Block) -> np.ndarray:
    """False where a text has an n-gram again."""
    first = np.ones(len(block.values) + 1, bool)
    first[1:-1] = block.values[1:] != block.values[:-1]
    first[block.bounds] = True
    return first[:-1]
