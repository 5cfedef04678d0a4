"""Patches to SciPy. Each has its reason, and a test that fails without it."""

import codecs
from functools import partial

import numpy as np
import scipy.io.matlab._mio5_params as mat_format

_PREFIX = "pyg_inmemory_"


def _utf16_units(content: bytes, byte_order: str) -> str:
    return "".join(map(chr, np.frombuffer(content, f"{byte_order}u2", len(content) // 2).tolist()))


_DECODERS = {
    "utf_8": partial(str, encoding="utf_8", errors="replace"),
    "utf_16_le": partial(_utf16_units, byte_order="<"),
    "utf_16_be": partial(_utf16_units, byte_order=">"),
}


def _find_codec(name: str) -> codecs.CodecInfo | None:
    plain = name.removeprefix(_PREFIX)
    if plain == name or plain not in _DECODERS:
        return None

    def decode(content: bytes, errors: str = "strict", /) -> tuple[str, int]:
        # SciPy takes as many characters as the file declares, and NumPy drops trailing zeros.
        return _DECODERS[plain](content).ljust(len(content), "\0"), len(content)

    return codecs.CodecInfo(codecs.getencoder(plain), decode)  # type: ignore[arg-type]


def count_characters_like_matlab() -> None:
    """Let `loadmat` read text with an emoji or a rare Chinese character.

    MATLAB counts such a character as two, and older Octave counts bytes. SciPy finds fewer
    characters than the file declares, and gives up the whole variable: with it go all the graphs
    of a struct array that has a `name` field. https://github.com/scipy/scipy/issues/4431
    """
    codecs.register(_find_codec)
    for byte_order, types in mat_format.MDTYPES.items():
        types["codecs"][mat_format.miUTF8] = f"{_PREFIX}utf_8"
        types["codecs"][mat_format.miUTF16] = utf16_codec(byte_order)


def utf16_codec(byte_order: str) -> str:
    """Also for `uint16_codec`: by default SciPy drops half of each character of a v6 file."""
    return f"{_PREFIX}utf_16_{'le' if byte_order == '<' else 'be'}"


def joined_halves(text: str) -> str:
    """Text from `loadmat`, with each character that MATLAB counts as two made one again."""
    return text.encode("utf_16", "surrogatepass").decode("utf_16", "replace")
