"""From text to token ids: <bos>, as much of the text as fits, <eos>."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mindnlp.transformers import GPTTokenizerFast
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

SPECIAL_TOKENS = {"bos_token": "<bos>", "eos_token": "<eos>", "pad_token": "<pad>"}
LINE_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
SMALL_VOCABULARY = 10_000
TEXTS_AT_ONCE = 256


def load_tokenizer(folder: Path) -> GPTTokenizerFast:
    """It gives GPTTokenizer's ids, many times faster."""
    return with_special_tokens(Tokenizer.from_file(str(folder / "tokenizer.json")))


def learn_tokenizer(texts: Iterable[str]) -> GPTTokenizerFast:
    """For the small model: the commonest words, or for Chinese the commonest characters."""
    words = Tokenizer(models.WordLevel(unk_token="<unk>"))
    words.normalizer = normalizers.BertNormalizer()
    words.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    trainer = trainers.WordLevelTrainer(
        vocab_size=SMALL_VOCABULARY, special_tokens=["<unk>"], show_progress=False
    )
    words.train_from_iterator(map(clean, texts), trainer)
    return with_special_tokens(words)


def with_special_tokens(vocabulary: Tokenizer) -> GPTTokenizerFast:
    tokenizer = GPTTokenizerFast(tokenizer_object=vocabulary)
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    return tokenizer


def clean(text: str) -> str:
    # "<" is a token by itself, so the space changes nothing but that "<pad>" in a text stays text.
    return LINE_BREAK.sub(" ", text).replace("<", "< ")


def encode(
    tokenizer: Any, texts: Sequence[str], max_tokens: int, tail_share: float = 0.0
) -> list[np.ndarray]:
    """A text that is too long loses its middle: reviewers often give their verdict at the end."""
    room = max_tokens - 2
    tail = round(room * tail_share)
    bos, eos = tokenizer.bos_token_id, tokenizer.eos_token_id
    encoded = []
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        cleaned = [clean(text) for text in texts[start : start + TEXTS_AT_ONCE]]
        for ids in tokenizer(cleaned, add_special_tokens=False, verbose=False)["input_ids"]:
            if len(ids) > room:
                ids = ids[: room - tail] + ids[len(ids) - tail :]
            encoded.append(np.array([bos, *ids, eos], np.int32))
    return encoded


def unknown_share(tokenizer: Any, encoded: Sequence[np.ndarray]) -> float:
    """How much of these texts the vocabulary cannot spell."""
    ids = np.concatenate([each[1:-1] for each in encoded])
    return float(np.count_nonzero(ids == tokenizer.unk_token_id) / max(len(ids), 1))
