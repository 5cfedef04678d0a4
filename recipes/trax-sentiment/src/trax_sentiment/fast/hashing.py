"""Turn texts into the sets of their hashed word n-grams, a thousand texts at a time.

All arithmetic is on unsigned 32-bit arrays and wraps around, the same on every machine.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from .words import Words, blocks, cut, find_words

BUCKET_BITS = 22
BUCKETS = 1 << BUCKET_BITS
# A text's number in its block and a bucket share one 32-bit sort key.
BLOCK_TEXTS = (1 << (32 - BUCKET_BITS)) - 1
BLOCK_CHARACTERS = 500_000
CHARACTER_BASE = 0x01000193
WORD_BASE = 0x9E3779B1


def hash_ngrams(texts: Iterable[str], longest: int) -> list[np.ndarray]:
    """For each text, the sorted, distinct buckets of its runs of 1 to `longest` words."""
    return [
        buckets
        for block in blocks(texts, BLOCK_TEXTS, BLOCK_CHARACTERS)
        for buckets in _hash_block(block, longest)
    ]


def _hash_block(texts: list[str], longest: int) -> list[np.ndarray]:
    words = find_words([text.strip().lower() for text in texts], split_unspaced=True)
    first_keys = np.arange(len(texts) + 1, dtype=np.uint32) << BUCKET_BITS
    owners = np.repeat(first_keys[:-1], np.diff(words.bounds))

    hashes = word_hashes = _hash_words(words)
    keys = [owners | hashes >> (32 - BUCKET_BITS)]
    for extra in range(1, longest):
        hashes = _mix(hashes[:-1] * WORD_BASE + word_hashes[extra:])
        within_one_text = owners[:-extra] == owners[extra:]
        keys.append((owners[extra:] | hashes >> (32 - BUCKET_BITS))[within_one_text])

    ordered = np.sort(np.concatenate(keys))
    is_new = np.ones(len(ordered), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    distinct = ordered[is_new]
    buckets = (distinct & (BUCKETS - 1)).view(np.int32)
    return cut(buckets, np.searchsorted(distinct, first_keys))


def _hash_words(words: Words) -> np.ndarray:
    """A polynomial in each word's characters, from one running sum. Spaces count as zero."""
    codes, starts, _ = words
    powers, inverse_powers = _powers(len(codes).bit_length())
    sums = np.zeros(len(codes) + 1, np.uint32)
    np.cumsum((codes - ord(" ")) * powers[: len(codes)], dtype=np.uint32, out=sums[1:])
    return _mix(np.diff(sums.take(starts)) * inverse_powers.take(starts[:-1]))


@lru_cache(maxsize=4)
def _powers(bits: int) -> list[np.ndarray]:
    bases = CHARACTER_BASE, pow(CHARACTER_BASE, -1, 1 << 32)
    return [np.cumprod(np.full(1 << bits, base, np.uint32), dtype=np.uint32) for base in bases]


def _mix(hashes: np.ndarray) -> np.ndarray:
    """Spread every input bit over the high bits, which choose the bucket."""
    hashes = (hashes ^ hashes >> 16) * 0x85EBCA6B
    return (hashes ^ hashes >> 13) * 0xC2B2AE35
