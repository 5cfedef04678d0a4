"""Every patch that Trax 1.4.1 needs today, applied on import.

Take the library from here, with `from trax_sentiment.compat import trax`.
The recipe takes `lazy_trax`: the same module, which imports TensorFlow only when it needs it.
"""

import builtins
import importlib.util
import inspect
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from functools import cache, wraps
from pathlib import Path
from types import FrameType, SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

from pinbook_shared.lazy import collector_paused

__all__ = ["imdb_download_replaced_by", "lazy_trax", "trax"]

trax: Any
LIGHT_PARTS = ("debug_data_pipeline", "fastmath", "layers", "optimizers", "shapes")


def _quiet_libraries() -> None:
    """TensorFlow logs its build options, gym advertises its successor, Trax calls old functions."""
    warnings.filterwarnings("ignore", "GzipFile was opened for writing", FutureWarning, "trax")
    warnings.filterwarnings("ignore", r"jax\.\w+_count has been renamed", UserWarning)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")


@cache
def _quick_alphabet() -> None:
    """Trax's tokenizer sorts all of Unicode into letters and others on import, in a Python loop."""
    with mock.patch.object(sys, "maxunicode", 0):
        tokenizer: Any = importlib.import_module("trax.data.tokenizer")
    characters = np.arange(sys.maxunicode, dtype=np.uint32).view("U1")
    tokenizer._ALPHANUMERIC_CHAR_SET = set(characters[np.strings.isalnum(characters)].tolist())


class _OnFirstUse:
    """In Trax's own modules, the name of something that is slow to import."""

    def __init__(self, module: str, attribute: str | None = None) -> None:
        self._module, self._attribute = module, attribute

    def _load(self) -> Any:
        if self._module != "scipy.special":
            _import_the_rest()
        module = importlib.import_module(self._module)
        return getattr(module, self._attribute) if self._attribute else module

    def __getattr__(self, name: str) -> Any:
        # Until TensorFlow is there, nothing can be of its types, which `ShapeDtype` asks about.
        if name in ("TensorShape", "DType") and "tensorflow" not in sys.modules:
            return ()
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._load(), name)

    def __getitem__(self, key: str) -> Any:
        return self._load()[key]

    def __contains__(self, key: str) -> bool:
        return key in self._load()

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._load()(*arguments, **options)


@contextmanager
def _defer_tensorflow() -> Iterator[None]:
    """Trax's layers import TensorFlow to open files. That is two thirds of the import's time."""
    import_now = builtins.__import__
    slow = ("tensorflow", "tensorflow_datasets", "trax.fastmath.tf", "scipy.special")

    def import_later(name: str, scope: Any = None, *more: Any, **options: Any) -> Any:
        if scope and scope.get("__name__", "").startswith("trax."):
            if name == "tensorflow.compat.v2":
                return SimpleNamespace(compat=SimpleNamespace(v2=_OnFirstUse(name)))
            if name in slow and (wanted := more[1]):
                return SimpleNamespace(**{each: _OnFirstUse(name, each) for each in wanted})
            if name in slow:
                return _OnFirstUse(name)
        return import_now(name, scope, *more, **options)

    with mock.patch.object(builtins, "__import__", import_later):
        yield


def _start_package(name: str, find: Callable[[str], Any]) -> Any:
    """A package whose __init__.py has not run. `find` gives what is not in it yet."""
    spec = importlib.util.find_spec(name)
    assert spec
    package = sys.modules[name] = importlib.util.module_from_spec(spec)

    def attribute(wanted: str) -> Any:
        if wanted.startswith("__") or wanted in LIGHT_PARTS:
            raise AttributeError(wanted)  # Python then looks for a module of that name.
        return find(wanted)

    vars(package)["__getattr__"] = attribute
    return package


@contextmanager
def _cheap_stack() -> Iterator[None]:
    """`assert_shape` wants its caller's file and line, and asks `inspect` for the whole stack.

    That searches every loaded module for every frame, and more than doubles the import time.
    """
    whole_stack, frame_info = inspect.stack, inspect.getframeinfo

    def asked_by_assert_shape() -> bool:
        return sys._getframe(2).f_globals["__name__"] == "trax.layers.assert_shape"

    def stack(context: int = 1) -> list[Any]:
        if asked_by_assert_shape():
            return [(sys._getframe(1),), (sys._getframe(2),)]
        return whole_stack(context)[1:]

    def getframeinfo(frame: FrameType, context: int = 1) -> inspect.Traceback:
        if asked_by_assert_shape():
            code = frame.f_code
            return inspect.Traceback(code.co_filename, frame.f_lineno, code.co_name, None, None)
        return frame_info(frame, context)

    with mock.patch.multiple(inspect, stack=stack, getframeinfo=getframeinfo):
        yield


def _keep_vocabularies_local() -> None:
    """With no `vocab_dir`, Trax reads from cloud storage. Read from the current folder instead."""
    get_vocab = trax.data.tf_inputs._get_vocab

    def local_vocab(
        vocab_type: str = "subword",
        vocab_file: str | None = None,
        vocab_dir: str | None = None,
        extra_ids: int = 0,
    ) -> Any:
        return get_vocab(vocab_type, vocab_file, vocab_dir or os.curdir, extra_ids)

    trax.data.tf_inputs._get_vocab = local_vocab


def _keep_tfds_local() -> None:
    """To list its data sets, TFDS fetches an index of community ones from cloud storage.

    TensorFlow would first ask the cloud metadata address for credentials.
    """
    from tensorflow_datasets.core import visibility

    visibility.set_availables([visibility.DatasetType.TFDS_PUBLIC])


def _tokenize_empty_text_to_integers() -> None:
    """An empty text gives float64 ids, which turn its whole batch into floats."""
    tokenize = trax.data.tf_inputs.tokenize

    def integers_if_empty(value: Any) -> Any:
        return value.astype(int) if isinstance(value, np.ndarray) and not value.size else value

    @wraps(tokenize)
    def integer_tokenize(*args: Any, **kwargs: Any) -> Iterator[Any]:
        for example in tokenize(*args, **kwargs):
            yield trax.fastmath.nested_map(integers_if_empty, example, ignore_nones=False)

    trax.data.tokenize = trax.data.tf_inputs.tokenize = integer_tokenize


def _unflatten_without_comparing_arrays() -> None:
    """Resuming a `Loop` evaluates `array in [None, ()]`, for which JAX now raises TypeError."""
    # The attribute `trax.fastmath.numpy` is fastnp, which hides the module of that name.
    module: Any = sys.modules["trax.fastmath.numpy"]
    unflatten = module.tree_unflatten

    @wraps(unflatten)
    def tree_unflatten(flat: Any, tree: Any, copy_from_tree: Any = None) -> Any:
        return unflatten(flat, tree, None if hasattr(tree, "shape") else copy_from_tree)

    lazy_trax.fastmath.tree_unflatten = module.tree_unflatten = tree_unflatten


def _differentiate_python_floats() -> None:
    """On tensorflow-numpy, `grad(f)(1.0)` fails because 1.0 is no tensor."""
    backend = importlib.import_module("trax.fastmath.tf").TF_BACKEND
    grad = backend["grad"]

    def as_tensor(value: Any) -> Any:
        return backend["np"].array(value) if isinstance(value, float) else value

    def float_grad(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        gradient = grad(function, **options)
        return lambda *arguments: gradient(*map(as_tensor, arguments))

    backend["grad"] = float_grad


def _keep_optimiser_on_the_device() -> None:
    """`Trainer` pins the optimiser's state to the CPU, and JAX now computes where pinned data is.

    So a `Loop` would train on the CPU, beside an idle card.
    """
    unpinned = {**vars(lazy_trax.layers), "on_cpu": jax.device_put}
    lazy_trax.optimizers.trainer.tl = SimpleNamespace(**unpinned)


def _train_on_one_device() -> None:
    """Seeing several, Trax copies the weights to each with a function that JAX no longer has."""
    lazy_trax.fastmath.jax.JAX_BACKEND["local_device_count"] = lambda: 1


@contextmanager
def imdb_download_replaced_by(archive: Path) -> Iterator[None]:
    """TFDS has no option to build `imdb_reviews` from a file of one's own."""
    builder = "tensorflow_datasets.datasets.imdb_reviews.imdb_reviews_dataset_builder"
    with mock.patch(f"{builder}._DOWNLOAD_URL", str(archive.absolute())):
        yield


def _import_layers() -> Any:
    """Trax with its layers and optimisers. Its other parts come when they are asked for."""
    if "trax" in sys.modules:
        return _import_the_rest()
    package = _start_package("trax", lambda name: getattr(_import_the_rest(), name))
    package.data = _start_package("trax.data", _find_in_data)
    with _defer_tensorflow():
        for part in ("layers", "optimizers"):
            importlib.import_module(f"trax.{part}")
    return package


def _find_in_data(name: str) -> Any:
    """Subwords and the steps of a pipeline need no TensorFlow either."""
    data = sys.modules["trax.data"]
    with _defer_tensorflow():
        _quick_alphabet()
        importlib.import_module("trax.data.text_encoder")
        inputs = importlib.import_module("trax.data.inputs")
    known = vars(inputs) | vars(data)
    return known[name] if name in known else getattr(_import_the_rest().data, name)


@cache
def _import_the_rest() -> Any:
    """All of Trax, with the patches of the parts that use TensorFlow."""
    global trax
    with collector_paused(), _cheap_stack():
        with redirect_stderr(io.StringIO()):
            importlib.import_module("gym")
        keep_tensorflow_off_the_card()
        _quick_alphabet()
        for package in (sys.modules["trax.data"], sys.modules["trax"]):
            if vars(package).pop("__getattr__", None):
                importlib.reload(package)
        trax = sys.modules["trax"]
        _keep_vocabularies_local()
        _keep_tfds_local()
        _tokenize_empty_text_to_integers()
        _differentiate_python_floats()
    return trax


def __getattr__(name: str) -> Any:
    if name == "trax":
        return _import_the_rest()
    raise AttributeError(name)


with collector_paused(), _cheap_stack():
    _quiet_libraries()
    from .hardware import choose_device, keep_tensorflow_off_the_card

    choose_device()
    import jax

    lazy_trax = _import_layers()
    _unflatten_without_comparing_arrays()
    _keep_optimiser_on_the_device()
    _train_on_one_device()
