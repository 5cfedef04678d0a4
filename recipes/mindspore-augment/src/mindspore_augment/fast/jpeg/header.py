"""The segments before the picture's data (ITU T.81, annex B)."""

from ..jit import helper, inner
from . import ZIGZAG, Bytes, Ints
from .huffman import build_table

HEIGHT, WIDTH, ACROSS, DOWN, RESTART = range(5)
"""Places in `frame`. ACROSS and DOWN count the luma blocks for each chroma block."""
QUANTISER, DC_TABLE, AC_TABLE = 5, 8, 11
"""Each is followed by those of the two chroma components."""
FRAME_SIZE = 14

_BASELINE, _EXTENDED, _HUFFMAN, _SCAN, _QUANTISERS, _RESTART = 0xC0, 0xC1, 0xC4, 0xDA, 0xDB, 0xDD
_ADOBE, _COMMENT = 0xEE, 0xFE


@helper
def _number(data: Bytes, at: int) -> int:
    return data[at] * 256 + data[at + 1]


@inner
def read_header(data: Bytes, frame: Ints, quantisers: Ints, tables: Ints) -> int:
    """Fill the three arrays. Gives where the picture's data starts, or 0 to give up."""
    at, defined, first_id = 2, 0, -1
    while at + 4 <= len(data) and data[at] == 0xFF:
        kind, end = data[at + 1], at + 2 + _number(data, at + 2)
        at += 4
        if not at <= end <= len(data):
            return 0
        if kind == _QUANTISERS:
            while at + 65 <= end and data[at] < 4:
                for index in range(64):
                    quantisers[data[at], ZIGZAG[index]] = data[at + 1 + index]
                at, defined = at + 65, defined | 256 << data[at]
        elif kind == _HUFFMAN:
            while at + 17 <= end and not data[at] & 0xEC:
                number, symbols = data[at] >> 2 | data[at] & 3, 0
                for length in range(1, 17):
                    symbols += data[at + length]
                if symbols > min(256, end - at - 17):
                    return 0
                if not build_table(data, at + 1, number > 3, tables[number]):
                    return 0
                at, defined = at + 17 + symbols, defined | 1 << number
        elif kind == _RESTART and end == at + 2:
            frame[RESTART], at = _number(data, at), end
        elif _BASELINE <= kind <= _EXTENDED and end == at + 15 and first_id < 0:
            frame[HEIGHT], frame[WIDTH] = _number(data, at + 1), _number(data, at + 3)
            first_id, sampling = data[at + 6], data[at + 7]
            frame[ACROSS], frame[DOWN] = sampling >> 4, sampling & 15
            # Components numbered in any other way, such as "RGB", may not be YCbCr.
            if data[at] != 8 or data[at + 5] != 3 or first_id > 1:
                return 0
            if sampling != 0x11 and sampling != 0x21 and sampling != 0x22:
                return 0
            for part in range(3):
                place = at + 6 + 3 * part
                if data[place] != first_id + part or (part and data[place + 1] != 0x11):
                    return 0
                frame[QUANTISER + part] = data[place + 2]
            at = end
        elif kind == _SCAN and end == at + 10 and first_id >= 0:
            for part in range(3):
                choice, quantiser = data[at + 2 + 2 * part], frame[QUANTISER + part]
                if data[at + 1 + 2 * part] != first_id + part or choice & 0xCC or quantiser > 3:
                    return 0
                dc, ac = choice >> 4, 4 + (choice & 3)
                if ~defined & (1 << dc | 1 << ac | 256 << quantiser):
                    return 0
                frame[DC_TABLE + part], frame[AC_TABLE + part] = dc, ac
            whole = data[at] == 3 and _number(data, at + 7) == 63 and not data[at + 9]
            return end if whole else 0
        elif kind >> 4 == 0xE or kind == _COMMENT:
            # Adobe's segment can say that the components are not YCbCr.
            if kind == _ADOBE and (end < at + 12 or data[at + 11] != 1):
                return 0
            at = end
        else:
            return 0
        if at != end:
            return 0
    return 0
