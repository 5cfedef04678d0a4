"""The entropy-coded data (ITU T.81, annex F): from bytes to each block's coefficients."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from pinbook_shared.simd import load, load_big_endian, load_word, store

from ..jit import helper
from . import ZIGZAG, Bytes, Ints

# A table has an entry for each start of QUICK bits, then what is needed to find longer codes:
# for each length its limit and the place of its first symbol, and an entry for each symbol.
QUICK = 11
_LIMITS = 1 << QUICK
_FIRSTS = _LIMITS + 17
_SYMBOLS = _FIRSTS + 17
TABLE_SIZE = _SYMBOLS + 256

# An entry's bytes: bits in all, bits of the code, bits of the value, coefficients moved on.
_END_OF_BLOCK = 100
_NO_SUCH_CODE = 64 << 24
_PLACES = np.concatenate([[0], ZIGZAG, [64] * _END_OF_BLOCK]).astype(np.uint8)
BLOCK_SIZE = 65
"""The last place takes what belongs nowhere, which saves a branch."""
SLACK = 512
"""Bytes that one block can read past the end of the data before that is noticed."""

Reader = tuple[np.uint64, int, int]
"""The next bits, how many of them are counted, and the place of the next byte."""


@helper
def build_table(data: Bytes, at: int, is_ac: bool, table: Ints) -> bool:
    """From 16 counts and their symbols, which the caller has found to be inside `data`."""
    for index in range(_LIMITS):
        table[index] = 0
    code = symbols = 0
    for length in range(1, 17):
        table[_FIRSTS + length] = _SYMBOLS + symbols - code
        for _ in range(data[at + length - 1]):
            symbol = data[at + 16 + symbols]
            zeros, size = symbol >> 4, symbol & 15
            if code + 1 >= 1 << length or (zeros and not is_ac):
                return False
            step = zeros + 1 if size or zeros == 15 else _END_OF_BLOCK
            entry = length + size | length << 8 | size << 16 | step << 24
            table[_SYMBOLS + symbols] = entry
            if length <= QUICK:
                for index in range(code << QUICK - length, code + 1 << QUICK - length):
                    table[np.uint64(index)] = entry
            code, symbols = code + 1, symbols + 1
        table[_LIMITS + length] = code
        code <<= 1
    return True


@helper
def unstuff(data: Bytes, at: int, clean: Bytes) -> tuple[int, int]:
    """Copy up to the next marker, without the zero after each 0xFF.

    Gives the length copied and the marker's place, or -1 for that if the file ends first.
    """
    length, ones = 0, np.uint64(0x0101010101010101)
    while at + 1 < len(data):
        if at + 9 < len(data):
            store(clean, length, load(data, at, 8))
            word = load_word(data, at)
            found = (~word - ones) & word & (ones << np.uint64(7))
            if not found:
                at, length = at + 8, length + 8
                continue
            plain = int(np.int64(trailing_zeros(found))) >> 3
            at, length = at + plain, length + plain
        clean[length] = data[at]
        if data[at] == 0xFF:
            if data[at + 1]:
                return length, at
            at += 1
        at, length = at + 1, length + 1
    return length, -1


@helper
def start_reading(clean: Bytes) -> Reader:
    return load_big_endian(clean, 0), 56, 7


@helper
def _symbol(clean: Bytes, reader: Reader, tables: Ints, table: int) -> tuple[Reader, int, int]:
    """The next coefficient's value, and how far on it lies."""
    bits, count, at = reader
    # At least 25 bits are left from last time, so the look-up need not wait for the refill.
    entry = tables[np.uint64(table), bits >> np.uint64(64 - QUICK)]
    bits |= load_big_endian(clean, at) >> np.uint64(count & 63)
    at, count = at + (63 - count >> 3), count | 56
    if not entry:
        entry = np.int32(_NO_SUCH_CODE)
        for length in range(QUICK + 1, 17):
            code = np.int64(bits >> np.uint64(64 - length))
            if code < tables[table, _LIMITS + length]:
                entry = tables[table, tables[table, _FIRSTS + length] + code]
                break
    rest = np.int64(bits << np.uint64(entry >> 8 & 63))
    negative = ~rest >> 63
    magnitude = (rest ^ negative) >> 1 & 0x7FFFFFFFFFFFFFFF
    value = (magnitude >> (~(entry >> 16) & 63) ^ negative) - negative
    return (bits << np.uint64(entry & 63), count - (entry & 63), at), value, entry >> 24


@helper
def read_block(
    clean: Bytes, reader: Reader, tables: Ints, dc: int, ac: int, block: Ints, keep: bool
) -> tuple[Reader, int, bool]:
    """Put the AC coefficients in `block`. Gives the change in DC, and whether all was sound."""
    reader, change, step = _symbol(clean, reader, tables, dc)
    sound, read = step != _NO_SUCH_CODE >> 24, 1
    if keep:
        while read < 64:
            reader, value, step = _symbol(clean, reader, tables, ac)
            read += step
            block[_PLACES[np.uint64(read)]] = value
    else:
        while read < 64:
            reader, _, step = _symbol(clean, reader, tables, ac)
            read += step
    return reader, change, sound and (read == 64 or step == _END_OF_BLOCK)


@helper
def bytes_read(reader: Reader) -> int:
    return reader[2] - (reader[1] >> 3)
