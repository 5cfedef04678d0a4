"""What MindNLP 0.3.1 needs to run on MindSpore 2.10, and to keep to itself.

Import this before `mindnlp`; `import mindnlp_gpt` does. It loads no framework: each patch waits
until the module that it corrects is imported.
"""

import functools
import importlib.util
import os
import re
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

from wrapt import when_imported

from pinbook_shared.files import cache_dir

# Unless this is set, MindNLP points the whole process at a third party's copy of the model hub.
os.environ.setdefault("HF_ENDPOINT", "https://huggingface.co")
# `datasets` reports every load to a counter on the web, even that of a local file.
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
# MindSpore warns of each deprecated operator that MindNLP names. Errors are still shown.
os.environ.setdefault("GLOG_v", "3")


def import_models_on_use() -> None:
    """MindNLP imports 150 models, `datasets` and `evaluate`: half the time of a short `predict`."""
    if "mindnlp" in sys.modules or not (root := importlib.util.find_spec("mindnlp")):
        return
    folders = root.submodule_search_locations
    transformers = _put_off("mindnlp.transformers", folders)
    transformers.models = _put_off("mindnlp.transformers.models", transformers.__path__)
    for name in ("dataset", "evaluate"):
        _put_off(f"mindnlp.{name}", folders)
    importlib.import_module("mindnlp")


def _put_off(name: str, folders: Any) -> Any:
    """The real module, whose code runs once it is asked for something that the recipe lacks."""
    spec: Any = PathFinder.find_spec(name, folders)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)

    def find(wanted: str) -> Any:
        if wanted.startswith("__") and wanted != "__all__":
            raise AttributeError(wanted)
        if name == "mindnlp.transformers" and (home := _home_of(wanted)):
            return getattr(importlib.import_module(home, name), wanted)
        del module.__getattr__
        spec.loader.exec_module(module)
        return getattr(module, wanted)

    vars(module)["__getattr__"] = find
    return module


def _home_of(name: str) -> str | None:
    if family := re.fullmatch("(GPT2?|Bert)(Config|ForSequenceClassification)", name):
        return f".models.{family[1].lower()}"
    homes = {
        "PreTrainedModel": ".modeling_utils",
        "PreTrainedTokenizerFast": ".tokenization_utils_fast",
    }
    return homes.get(name)


@when_imported("mindspore")
def restore_tensor_name(mindspore: ModuleType) -> None:
    """MindNLP imports this private class by the name that it had up to MindSpore 2.5."""
    mindspore._c_expression.Tensor = mindspore._c_expression.TensorPy


@when_imported("mindspore")
def keep_forward_hooks_working(mindspore: ModuleType) -> None:
    """MindNLP replaces the method that runs them with one that MindSpore 2.10 cannot call."""
    own = mindspore.nn.Cell._run_forward_hook

    @when_imported("mindnlp.injection")
    def put_back(injection: ModuleType) -> None:
        mindspore.nn.Cell._run_forward_hook = own


@when_imported("mindnlp.injection")
def keep_float32_on_ascend(injection: Any) -> None:
    """There MindNLP does every matrix product in float16, unasked and with no loss scaling."""
    injection.set_global_fp16(False)


@when_imported("mindnlp.utils")
def compile_nothing_on_import(utils: Any) -> None:
    """Given Cython, which CANN needs, MindNLP builds Graphormer's C code or fails to import."""
    utils.is_cython_available = lambda: False


@when_imported("mindnlp.configs")
def cache_in_the_users_cache(configs: Any) -> None:
    """MindNLP would keep models and data in .mindnlp, under whichever folder is current."""
    root = os.environ.get("MINDNLP_CACHE") or str(cache_dir("derived", "mindnlp-gpt", "mindnlp"))
    configs.DEFAULT_ROOT = configs.MINDNLP_CACHE = root


@when_imported("mindnlp.dataset.load")
def keep_cache_out_of_local_data(module: Any) -> None:
    """MindNLP joins the data's path onto its cache's, so an absolute path becomes the cache."""
    load_dataset = module.load_dataset

    @functools.wraps(load_dataset)
    def with_cache(*args: Any, cache_dir: str | None = None, **options: Any) -> Any:
        return load_dataset(
            *args, cache_dir=cache_dir or f"{module.DEFAULT_ROOT}/datasets", **options
        )

    module.load_dataset = with_cache


@when_imported("mindnlp.transformers.models.gpt.tokenization_gpt")
def tokenize_alike_everywhere(module: Any) -> None:
    """GPTTokenizer splits words in another way when spacy and ftfy happen to be installed."""
    initialise = module.GPTTokenizer.__init__

    @functools.wraps(initialise)
    def without_spacy(self: Any, *args: Any, **options: Any) -> None:
        initialise(self, *args, **options)
        self.nlp, self.fix_text = module.BasicTokenizer(do_lower_case=True), None

    module.GPTTokenizer.__init__ = without_spacy


@when_imported("mindnlp.transformers.modeling_utils")
def keep_parameters_in_order(module: Any) -> None:
    """MindNLP lists them through a set, so an optimiser's state has a new order in each process."""

    def trainable_params(self: Any, recurse: bool = True) -> list[Any]:
        distinct = {id(each): each for each in self.get_parameters(expand=recurse)}
        return [each for each in distinct.values() if each.requires_grad]

    module.PreTrainedModel.trainable_params = trainable_params


@when_imported("mindnlp.transformers.models.bert.modeling_bert")
def pool_with_an_exact_tanh(module: Any) -> None:
    """On a CPU, MindSpore's tanh is off by up to 1e-4, and so are BERT's logits."""
    initialise = module.BertPooler.__init__

    class Tanh(module.nn.Tanh):
        def construct(self, x: Any) -> Any:
            return 2 * module.ops.sigmoid(2 * x) - 1

    @functools.wraps(initialise)
    def with_exact_tanh(self: Any, config: Any) -> None:
        initialise(self, config)
        self.activation = Tanh()

    module.BertPooler.__init__ = with_exact_tanh


@when_imported("jieba")
def quieten_jieba(jieba: ModuleType) -> None:
    """One of MindNLP's other models loads this Chinese dictionary on import, and it says so."""
    jieba.setLogLevel("WARNING")


@when_imported("jieba")
def keep_jiebas_cache_private(jieba: ModuleType) -> None:
    """All users share its one file in /tmp, and all but the first then get a traceback."""
    folder = cache_dir("derived", "mindnlp-gpt")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        jieba.dt.tmp_dir = str(folder)
