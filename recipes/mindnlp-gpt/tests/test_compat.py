"""Each patch in compat.py, and the tutorial's own code on top of them."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from pinbook_shared.faults import upstream_fault_tests
from pinbook_shared.testing import without_missing_driver

# The others import MindNLP themselves, so that this test can run on a release that breaks them.
test_the_upstream_fault_is_still_there = upstream_fault_tests(Path(__file__).parent)

FIRST_LINES = """
import json, os, sys
attempts = []
def refuse(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        attempts.append(event)
        raise OSError("no network in this test")
sys.addaudithook(refuse)

import mindspore
from mindspore.dataset import text, GeneratorDataset, transforms
from mindnlp.dataset import load_dataset
from mindnlp._legacy.engine import Trainer, Evaluator
from mindnlp._legacy.engine.callbacks import CheckpointCallback, BestModelCallback
from mindnlp._legacy.metrics import Accuracy
from mindnlp.transformers import GPTForSequenceClassification, GPTTokenizer
from mindspore.experimental.optim import Adam
print("imported", file=sys.stderr)

from mindnlp import configs
size = load_dataset(sys.argv[1], split=["train", "test"])["train"].get_dataset_size()
hubs = [os.environ["HF_ENDPOINT"], configs.HF_ENDPOINT]
print(json.dumps(dict(size=size, hubs=hubs, attempts=attempts, cache=configs.MINDNLP_CACHE)))
"""


def without_our_variables(**more):
    ours = ("HF_", "GLOG_", "MINDNLP_")
    return {name: x for name, x in os.environ.items() if not name.startswith(ours)} | more


@pytest.fixture(scope="module")
def script(local_reviews, tmp_path_factory):
    """A user's script that begins as the tutorial does, with no import of ours."""
    folder, cache = tmp_path_factory.mktemp("current"), tmp_path_factory.mktemp("cache")
    result = subprocess.run(
        [sys.executable, "-c", FIRST_LINES, local_reviews],
        cwd=folder,
        env=without_our_variables(PINBOOK_CACHE=str(cache)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout) | {"folder": folder, "ours": cache, "stderr": result.stderr}


def test_the_tutorials_imports_work_and_are_quiet(script):
    assert without_missing_driver(script["stderr"]).startswith("imported\n")
    assert script["size"] == 96


def test_no_third_party_hub_is_chosen_and_nothing_is_reported(script):
    assert script["hubs"] == ["https://huggingface.co"] * 2
    assert script["attempts"] == []


def test_the_users_own_hub_is_kept():
    command = [sys.executable, "-c", "import mindnlp_gpt, os; print(os.environ['HF_ENDPOINT'])"]
    environment = without_our_variables(HF_ENDPOINT="https://hub.example")
    assert subprocess.check_output(command, env=environment, text=True) == "https://hub.example\n"


def test_caches_go_neither_to_the_current_folder_nor_beside_the_data(script, local_reviews):
    assert list(script["folder"].iterdir()) == []
    assert sorted(file.name for file in local_reviews.iterdir()) == ["test.jsonl", "train.jsonl"]
    assert Path(script["cache"]).is_relative_to(script["ours"])
    assert list(script["ours"].rglob("*.arrow"))
    assert list(script["ours"].rglob("jieba.cache"))


def test_tokens_are_the_same_with_spacy_and_ftfy_installed(tiny_gpt, tokenizer, monkeypatch):
    from mindnlp.transformers import GPTTokenizer

    from mindnlp_gpt.tokens import SPECIAL_TOKENS, encode

    for name in ("ftfy", "spacy", "spacy.lang", "spacy.lang.en"):
        monkeypatch.setitem(sys.modules, name, MagicMock())
    slow = GPTTokenizer.from_pretrained(tiny_gpt)
    slow.add_special_tokens(SPECIAL_TOKENS)
    texts = ["It isn't dull… Renée's \"superb\" cast!"]
    assert encode(slow, texts, 64).ids[0].tolist() == encode(tokenizer, texts, 64).ids[0].tolist()


def test_parameters_are_listed_in_the_models_order(tiny_gpt):
    from mindnlp.transformers import GPTForSequenceClassification

    model = GPTForSequenceClassification.from_pretrained(tiny_gpt)
    in_order = [id(each) for _, each in model.parameters_and_names()]
    assert [id(each) for each in model.trainable_params()] == in_order


def test_forward_hooks_run():
    import mindnlp.transformers  # noqa: F401
    from mindspore import Tensor, nn

    layer = nn.ReLU()
    layer.register_forward_hook(lambda cell, inputs, output: output + 1)
    assert layer(Tensor([-2.0, 2.0])).asnumpy().tolist() == [1, 3]


def test_berts_pooler_has_an_exact_tanh():
    import numpy as np
    from mindnlp.transformers.models.bert.modeling_bert import BertConfig, BertPooler
    from mindspore import Tensor

    x = np.r_[np.linspace(-9, 9, 4001), -1e4, 1e4].astype(np.float32)
    found = BertPooler(BertConfig(hidden_size=4)).activation(Tensor(x)).asnumpy()
    np.testing.assert_allclose(found, np.tanh(x), atol=5e-6)


def test_on_an_ascend_host_nothing_is_compiled_and_products_stay_float32(tmp_path):
    (tmp_path / "pyximport.py").write_text("raise SystemExit('MindNLP called for Cython')")
    code = """
import mindnlp_gpt, mindspore, sys
get_context = mindspore.get_context
def as_on_ascend(key):
    asker = sys._getframe(1).f_globals["__name__"]
    return "Ascend" if asker == "mindnlp.injection" else get_context(key)
mindspore.set_device("CPU")
mindspore.get_context = as_on_ascend
sys.path.insert(0, sys.argv[1])
from mindnlp import injection
x = mindspore.Tensor([[1.0001]])
print(injection.DEVICE_TARGET, float(mindspore.ops.matmul(x, x)))
"""
    device, product = subprocess.check_output([sys.executable, "-c", code, tmp_path]).split()[-2:]
    assert (device, float(product)) == (b"Ascend", pytest.approx(1.0002, abs=1e-6))


def test_the_library_serves_mindnlps_own_trainer(tiny_gpt, local_reviews, tmp_path):
    import mindspore
    from mindnlp._legacy.engine import Evaluator, Trainer
    from mindnlp._legacy.metrics import Accuracy
    from mindnlp.dataset import load_dataset
    from mindnlp.transformers import GPTForSequenceClassification, GPTTokenizer

    from mindnlp_gpt import accelerate, process_dataset, split_dataset
    from mindnlp_gpt.tokens import SPECIAL_TOKENS

    mindspore.set_seed(0)
    reviews = load_dataset(str(local_reviews), split="train", cache_dir=str(tmp_path))
    train, held_out = split_dataset(reviews, [0.7, 0.3])
    tokenizer = GPTTokenizer.from_pretrained(tiny_gpt)
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    model = GPTForSequenceClassification.from_pretrained(tiny_gpt, num_labels=2)
    model.config.pad_token_id = tokenizer.pad_token_id
    model.resize_token_embeddings(len(tokenizer))
    # MindNLP's own code would call this, so only the stand-in can run.
    accelerate(model).transformer.get_head_mask = None

    optimizer, accuracy = mindspore.nn.Adam(model.trainable_params(), 1e-3), Accuracy()
    batches = process_dataset(train, tokenizer, shuffle=True)
    Trainer(model, train_dataset=batches, epochs=6, optimizer=optimizer).run("labels")
    Evaluator(model, process_dataset(held_out, tokenizer), accuracy).run("labels")
    assert accuracy.eval() >= 0.9


def test_the_recipe_imports_only_its_models_and_the_rest_is_still_there():
    code = """
import sys
import mindnlp_gpt.inference, mindnlp_gpt.training
assert not {"datasets", "evaluate", "jieba", "mindnlp.transformers.models.llama"} & {*sys.modules}
from mindnlp.transformers import GPTConfig as early
import mindnlp
assert callable(mindnlp.dataset.load_dataset) and callable(mindnlp.evaluate.load)
from mindnlp.transformers import *
assert GPTConfig is early and type(AutoConfig.for_model("llama")) is LlamaConfig
assert mindnlp.transformers.models.gpt.GPTConfig is early
"""
    subprocess.run([sys.executable, "-c", code], check=True)
