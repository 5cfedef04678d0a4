import json

import numpy as np
import pytest
from mindspore import Tensor
from mindspore.dataset import GeneratorDataset

import mindnlp_gpt
from mindnlp_gpt import Settings, accelerate, process_dataset, split_dataset, training
from mindnlp_gpt.batches import shuffled_batches
from mindnlp_gpt.inference import log_probabilities
from mindnlp_gpt.model import classify, pretrained_model
from mindnlp_gpt.tokens import encode


def sorted_by_label(count):
    rows = [(f"review {number}", int(number >= count // 2)) for number in range(count)]
    return GeneratorDataset(rows, ["text", "label"], shuffle=False)


def column(dataset, name):
    return [row[name] for row in dataset.create_dict_iterator(num_epochs=1, output_numpy=True)]


def test_the_split_shares_no_row_and_follows_its_seed():
    def texts(seed):
        parts = split_dataset(sorted_by_label(200), [0.7, 0.3], seed)
        return [{text.item() for text in column(part, "text")} for part in parts]

    train, validation = texts(seed=0)
    assert (len(train), len(validation), len(train | validation)) == (140, 60, 200)
    assert texts(seed=0) == [train, validation] != texts(seed=1)


def test_a_text_that_occurs_twice_is_on_one_side_of_the_split(parts_of, tmp_path):
    lines = [json.dumps({"text": f"text {n % 50}", "label": n % 2}) for n in range(200)]
    (tmp_path / "twice.jsonl").write_text("\n".join(lines))
    parts = parts_of(tmp_path / "twice.jsonl", Settings()).values()
    assert sum(map(len, parts)) == 200
    assert sum(len(set(part.texts)) for part in parts) == 50


def test_validation_scores_texts_that_were_not_trained_on(local_reviews, tmp_path, monkeypatch):
    seen = {"trained": set(), "scored": []}

    def spy_on_training(model, ids, mask):
        texts = zip(ids.asnumpy(), mask.asnumpy(), strict=True)
        seen["trained"] |= {tuple(text[real > 0]) for text, real in texts}
        return classify(model, ids, mask)

    def spy_on_scoring(model, examples, *arguments, **options):
        seen["scored"].append(set(map(tuple, examples.ids)))
        return log_probabilities(model, examples, *arguments, **options)

    monkeypatch.setattr(training, "classify", spy_on_training)
    monkeypatch.setattr(training, "log_probabilities", spy_on_scoring)
    mindnlp_gpt.run(Settings(epochs=1), tmp_path / "run", data=local_reviews)

    validated, _tested = seen["scored"]
    assert (len(seen["trained"]), len(validated)) == (67, 29)
    assert not seen["trained"] & validated


def test_batches_mix_the_labels_of_sorted_data(tokenizer):
    batches = process_dataset(sorted_by_label(400), tokenizer, shuffle=True)
    first, second = (np.concatenate(column(batches, "labels")) for _ in range(2))
    assert 0.3 < first[:100].mean() < 0.7
    assert first.sum() == second.sum() == 200
    assert first.tolist() != second.tolist()


def test_the_recipe_shuffles_every_row_anew_each_epoch():
    first, second = (np.concatenate(shuffled_batches(401, 4, 0, epoch)) for epoch in (0, 1))
    assert sorted(first) == sorted(second) == list(range(401))
    assert 0.3 < np.mean(first[:100] > 200) < 0.7
    assert first.tolist() != second.tolist()


@pytest.mark.parametrize("text", ["", "dull plot", "dull " * 100])
def test_bos_and_eos_surround_even_a_shortened_text(tokenizer, text):
    (ids,) = encode(tokenizer, [text], max_tokens=16).ids
    names = tokenizer.convert_ids_to_tokens(ids.tolist())
    assert (names[0], names[-1]) == ("<bos>", "<eos>")
    assert len(ids) <= 16


def test_line_break_tags_cost_no_tokens(tokenizer):
    plain, tagged = encode(tokenizer, ["dull plot cast", "dull<br /><br />plot<BR>cast"], 64).ids
    assert tagged.tolist() == plain.tolist()


def test_a_text_cannot_spell_a_special_token(tokenizer):
    (ids,) = encode(tokenizer, ["a <pad> b <EOS> c <bos> <p\u200bad> <unk>"], 64).ids
    assert not set(ids[1:-1].tolist()) & set(tokenizer.all_special_ids)


def test_a_prediction_depends_neither_on_padding_nor_on_the_batch(pretrained, tiny_gpt, tokenizer):
    model = accelerate(pretrained_model(tiny_gpt, tokenizer, ["a", "b", "c"]))
    examples = encode(tokenizer, ["dull plot", "a superb cast " * 20, "", "weak <pad> ending"], 512)

    def logits(rows, width=None):
        return classify(model, *map(Tensor, examples.batch(np.array(rows), width))).asnumpy()

    alone = [logits([row])[0] for row in range(4)]
    assert np.ptp(alone, axis=0).min() > 1e-4
    for width in (None, 300):
        np.testing.assert_allclose(logits(range(4), width), alone, atol=1e-6)
