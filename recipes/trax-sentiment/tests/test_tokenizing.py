import re
import sys
from collections import defaultdict
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from trax_sentiment import subwords
from trax_sentiment.compat import trax
from trax_sentiment.fast import hashing, subword_ids
from trax_sentiment.fast.words import OTHER, _character_kinds
from trax_sentiment.ngrams import learn_ngrams, naive_bayes_weights
from trax_sentiment.subwords import Subwords

AWKWARD = ["the", "film", "Film", "好看", " ", "  ", "\n", "\r", "\0", "\x85", *"_\\;'\".1é😀"]
texts = st.lists(st.sampled_from(AWKWARD) | st.characters(), max_size=12).map("".join)


@pytest.fixture(scope="module")
def vocabulary(tmp_path_factory, reviews):
    folder = tmp_path_factory.mktemp("vocabulary")
    Subwords.learn([text for text, _ in reviews] + [" ".join(AWKWARD)] * 9).save(folder)
    return Subwords.load(folder), subwords.SubwordTextEncoder(str(folder / Subwords.FILE))


@given(st.lists(texts, max_size=6), st.integers(1, 40))
@example(["a ", "b", "a", " b", "", " ", "a b", "\ud800 a"], 40)
def test_subword_ids_are_exactly_traxs(vocabulary, texts, block_characters):
    ours, traxs = vocabulary
    with mock.patch.multiple(subword_ids, BLOCK_CHARACTERS=block_characters, REMEMBERED_WORDS=20):
        encoded = ours.encode(texts)
    assert [ids.tolist() for ids in encoded] == [traxs.encode(text) for text in texts]


def test_every_character_is_classed_as_trax_classes_it():
    ours = np.flatnonzero(_character_kinds(False)[: sys.maxunicode] != OTHER)
    assert set(map(chr, ours)) == trax.data.tokenizer._ALPHANUMERIC_CHAR_SET


def test_a_learned_vocabulary_has_whole_words_and_every_chinese_character(vocabulary):
    assert len(vocabulary[0].encode(["This film was wonderful"])[0]) == 4
    rare = "魑魅魍魉"
    learned = Subwords.learn(["非常好看，值得推荐"] * 9 + [rare])
    assert len(learned.encode(["非常好看"])[0]) == 1
    assert len(learned.encode([rare])[0]) == len(rare) + 1


def plain_ngrams(text, longest):
    words = re.findall(r"[a-z]+|[好看不]|[!,]+", text.lower())
    lengths = range(1, longest + 1)
    return {tuple(words[i : i + n]) for n in lengths for i in range(len(words) - n + 1)}


sentences = st.lists(st.sampled_from(["not", "Not", "ton", "good", "a", "好", "看", "不好"]))


@given(st.lists(sentences.map(" ".join), max_size=5), st.integers(1, 3))
def test_texts_share_buckets_exactly_where_they_share_ngrams(texts, longest):
    def owners(sets):
        found = defaultdict(list)
        for number, members in enumerate(sets):
            for member in members:
                found[member].append(number)
        return sorted(found.values())

    hashed = [buckets.tolist() for buckets in hashing.hash_ngrams(texts, longest)]
    assert owners(hashed) == owners(plain_ngrams(text, longest) for text in texts)


@given(st.lists(texts, min_size=1, max_size=5))
def test_a_texts_buckets_do_not_depend_on_its_neighbours(texts):
    for text, buckets in zip(texts, hashing.hash_ngrams(texts, 3), strict=True):
        assert buckets.tolist() == hashing.hash_ngrams([text], 3)[0].tolist()


def test_more_texts_than_one_block_holds_stay_apart():
    texts = [f"word{number}" for number in range(3 * hashing.BLOCK_TEXTS)]
    alone = [hashing.hash_ngrams([text], 2)[0].tolist() for text in texts[::97]]
    assert [buckets.tolist() for buckets in hashing.hash_ngrams(texts, 2)[::97]] == alone


def test_the_most_frequent_ngrams_are_kept():
    ngrams, ids = learn_ngrams(["a b", "a b c", "a d"], np.array([0, 1, 1]), longest=1, count=2)
    assert [sorted(text.tolist()) for text in ids] == [[1, 2], [1, 2], [1]]
    assert [text.tolist() for text in ngrams.encode(["A", "b", "c", ""])] == [[1], [2], [], []]


def test_naive_bayes_weighs_only_what_tells_classes_apart():
    texts = [np.array([1, 2])] * 8 + [np.array([1, 3])] * 8
    weights = naive_bayes_weights(texts, np.repeat([0, 1], 8), size=4)
    telling = (1 - 0.8 / 8) * np.log((8 + 2) / (0 + 2))
    np.testing.assert_allclose(weights, [0, 0, telling, telling], rtol=1e-6)
