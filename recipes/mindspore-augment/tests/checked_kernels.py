"""Tests that need NUMBA_BOUNDSCHECK=1, which test_decoding.py sets for them.

For a longer random search, set PINBOOK_FUZZ_EXAMPLES.
"""

import os
import random

import numpy as np
import pytest
from pictures import LOOKS, encoded, picture

from mindspore_augment.fast.jit import helper, kernel
from mindspore_augment.fast.jpeg.window import decode_window
from mindspore_augment.images.decode import decode
from pinbook_shared.simd import load, load_word, store

EXAMPLES = 30 * int(os.environ.get("PINBOOK_FUZZ_EXAMPLES", 300))


@helper
def touch(memory, loaded, stored, word):
    store(memory, stored, load(memory, loaded, 4))
    return load_word(memory, word)


@kernel
def touch_from_a_kernel(memory, loaded, stored, word):
    return touch(memory, loaded, stored, word)


@pytest.mark.parametrize("offsets", [(13, 0, 0), (-1, 0, 0), (0, 13, 0), (0, -1, 0), (0, 0, 9)])
def test_one_byte_too_far_is_noticed(offsets):
    memory = np.zeros((3, 4), np.int32)[1]  # 16 bytes, with room on both sides.
    assert touch_from_a_kernel(memory, 12, 12, 8) == 0
    with pytest.raises(IndexError, match="out of bounds"):
        touch_from_a_kernel(memory, *offsets)


def damage(file, chance):
    """Half of the changes go to the headers, whose numbers size the decoder's arrays."""
    file = bytearray(file)
    for _ in range(chance.randint(1, 3)):
        end = chance.choice([len(file), file.find(b"\xff\xda") + 14])
        at = chance.randrange(2, max(end, 3))
        new = chance.choice([b"", b"\0", b"\xff", chance.randbytes(1), b"\xff\0" * 40])
        file[at : at + chance.choice([1, 1, 1, 0, 2, 30, 9999])] = new
    return bytes(file + chance.choice([b"", b"", b"\xff\xd9"]))


def test_a_damaged_file_stays_in_bounds_and_if_accepted_has_libjpegs_pixels():
    chance, accepted, originals = random.Random(0), 0, []
    for seed in range(60):
        pixels = picture(chance.randint(1, 50), chance.randint(5, 50), seed, chance.choice(LOOKS))
        how = {"subsampling": seed % 3, "optimize": seed % 2, "quality": chance.randint(5, 100)}
        originals.append(encoded(pixels, restart_marker_blocks=chance.choice([0, 0, 1, 3]), **how))
    for _ in range(EXAMPLES):
        file = damage(chance.choice(originals), chance)
        at = file.find(b"\xff\xc0") + 5
        height, width = (int.from_bytes(file[x : x + 2], "big") for x in (at, at + 2))
        if not 0 < height * width < 1 << 22:
            continue
        top, bottom = sorted(chance.sample(range(height + 1), 2))
        left, right = sorted(chance.sample(range(width + 1), 2))
        window = top, bottom, left, right
        pixels = decode_window(np.frombuffer(file, np.uint8), height, width, window)
        if pixels is not None:
            accepted += 1
            np.testing.assert_array_equal(pixels, decode(file, "fuzzed")[top:bottom, left:right])
    assert EXAMPLES / 100 < accepted < EXAMPLES / 2
