"""From text to token ids: <bos>, as much of the text as fits, <eos>."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mindnlp.transformers import GPTTokenizerFast
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from pinbook_shared.errors import InputError

from .batches import Examples
from .settings import POSITIONS

SPECIAL_TOKENS = {"bos_token": "<bos>", "eos_token": "<eos>", "pad_token": "<pad>"}
LINE_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
SMALL_VOCABULARY = 10_000
TEXTS_AT_ONCE = 256
MOST_UNKNOWN = 0.3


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
) -> Examples:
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
    return Examples(encoded, tokenizer.pad_token_id, max_tokens)


def require_english(tokenizer: Any, encoded: Iterable[np.ndarray], source: object) -> None:
    """The pretrained model would still give an answer for texts that it cannot spell."""
    ids = np.concatenate([each[1:-1] for each in encoded])
    unknown = np.count_nonzero(ids == tokenizer.unk_token_id) / max(len(ids), 1)
    if unknown > MOST_UNKNOWN:
        raise InputError(
            f"{source}: openai-gpt knows only English, and cannot read {unknown:.0%} of these "
            "texts' tokens. The profile `scratch` learns its vocabulary from the data."
        )


def save_tokenizer(tokenizer: Any, folder: Path) -> None:
    """Whoever loads it must get <bos> and <eos> unasked, since the class is read at <eos>."""
    saved = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    ends = [("<bos>", tokenizer.bos_token_id), ("<eos>", tokenizer.eos_token_id)]
    saved.post_processor = processors.TemplateProcessing("<bos> $A <eos>", special_tokens=ends)
    saved.save(str(folder / "tokenizer.json"))
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_max_length": POSITIONS,
        "model_input_names": ["input_ids", "attention_mask"],
        "unk_token": "<unk>",
        **SPECIAL_TOKENS,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2))
