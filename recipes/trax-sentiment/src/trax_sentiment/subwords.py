"""Trax's subword tokenizer, run once for each distinct word instead of once for each word."""

from array import array
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from .compat import trax
from .words import CODEC, blocks, cut, find_words

SubwordTextEncoder = trax.data.text_encoder.SubwordTextEncoder

BLOCK_TEXTS = 50_000
BLOCK_CHARACTERS = 4_000_000
REMEMBERED_WORDS = 500_000
# Trax learns subwords slowly, so it sees only the most frequent words of the first texts.
LEARN_FROM_CHARACTERS = 3_000_000
LEARN_FROM_DISTINCT_CHARACTERS = 150_000
LONGEST_SUBWORD = 16
RAREST_SUBWORD = 5


class Subwords:
    """A vocabulary in Trax's format. `encode` gives exactly the ids of `trax.data.Tokenize`."""

    FILE = "vocabulary.subword"

    def __init__(self, path: Path) -> None:
        self._file_content = path.read_bytes()
        self._encoder = SubwordTextEncoder(str(path.absolute()))
        self._ids_of_word: dict[bytes, bytes] = {}

    @classmethod
    def learn(cls, texts: list[str]) -> "Subwords":
        """Subwords that suit `texts`, in any language."""
        sample = next(blocks(texts, len(texts), LEARN_FROM_CHARACTERS))
        counts = Counter(chain.from_iterable(map(trax.data.tokenizer.encode, sample)))
        # Trax spells a character that it never saw in digits, so show it every one.
        chosen = dict.fromkeys(sorted(set("".join(counts))), 0)
        room = LEARN_FROM_DISTINCT_CHARACTERS
        for word, count in counts.most_common():
            if len(word) <= room:
                chosen[word] = count
                room -= len(word)
        encoder = SubwordTextEncoder()
        encoder.build_from_token_counts(
            chosen, RAREST_SUBWORD, num_iterations=2, max_subtoken_length=LONGEST_SUBWORD
        )
        with TemporaryDirectory() as folder:
            encoder.store_to_file(str(Path(folder, cls.FILE)))
            return cls.load(Path(folder))

    @classmethod
    def load(cls, folder: Path) -> "Subwords":
        return cls(folder / cls.FILE)

    def save(self, folder: Path) -> None:
        (folder / self.FILE).write_bytes(self._file_content)

    def __len__(self) -> int:
        return self._encoder.vocab_size

    def encode(self, texts: Iterable[str]) -> list[np.ndarray]:
        """Each text's ids."""
        groups = blocks(texts, BLOCK_TEXTS, BLOCK_CHARACTERS)
        return [ids for block in groups for ids in self._encode_block(block)]

    def detokenize(self, ids: Iterable[int]) -> str:
        """The text that gave `ids`, without any padding."""
        return self._encoder.decode([int(id_) for id_ in ids if id_])

    def _encode_block(self, texts: list[str]) -> list[np.ndarray]:
        codes, starts, bounds = find_words(texts)
        buffers = [None, pa.py_buffer(starts * codes.itemsize), pa.py_buffer(codes)]
        words = pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, buffers)
        table = words.dictionary_encode()
        if len(self._ids_of_word) > REMEMBERED_WORDS:
            self._ids_of_word.clear()
        known = self._ids_of_word
        distinct = [known.get(word) or self._look_up(word) for word in table.dictionary.to_pylist()]
        _, offsets, data = pa.array(distinct, pa.large_binary()).take(table.indices).buffers()
        ids = np.frombuffer(data, np.int32)
        return cut(ids, np.frombuffer(offsets, np.int64)[bounds] // ids.itemsize)

    def _look_up(self, encoded: bytes) -> bytes:
        """A word's ids, as bytes: lists, as in Trax's cache, keep the garbage collector busy."""
        word = encoded.decode(*CODEC)
        if word[0].isalnum() and word[-1] == " ":
            bare = word[:-1].encode(*CODEC)
            ids = self._ids_of_word.get(bare) or self._look_up(bare)
        else:
            escaped = trax.data.text_encoder._escape_token(word, self._encoder._alphabet)
            ids = array("i", self._encoder._escaped_token_to_subtoken_ids(escaped)).tobytes()
        self._ids_of_word[encoded] = ids
        return ids
