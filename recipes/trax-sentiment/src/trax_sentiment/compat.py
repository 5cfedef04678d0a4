"""Every patch that Trax 1.4.1 needs today, applied on import.

Take the library from here, with `from trax_sentiment.compat import trax`.
"""

import gc
import importlib.util
import inspect
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from functools import wraps
from pathlib import Path
from types import FrameType, SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

__all__ = ["imdb_download_replaced_by", "trax"]


def _quiet_libraries() -> None:
    """TensorFlow logs its build options, gym advertises its successor, Trax calls old functions."""
    warnings.filterwarnings("ignore", "GzipFile was opened for writing", FutureWarning, "trax")
    warnings.filterwarnings("ignore", r"jax\.\w+_count has been renamed", UserWarning)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    with redirect_stderr(io.StringIO()):
        importlib.import_module("gym")


def _defer_scipy_signal() -> None:
    """Keras loads it for audio files, in a sixth of Trax's import time. Load it on first use."""
    spec = importlib.util.find_spec("scipy.signal")
    if spec and spec.loader and spec.name not in sys.modules:
        spec.loader = importlib.util.LazyLoader(spec.loader)
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        vars(sys.modules["scipy"])["signal"] = module


@contextmanager
def _quick_alphabet() -> Iterator[None]:
    """Trax's tokenizer sorts all of Unicode into letters and others on import, in a Python loop."""
    package = importlib.util.find_spec("trax")
    if "trax" in sys.modules or not (package and package.origin):
        yield
        return
    file = Path(package.origin).parent / "data" / "tokenizer.py"
    spec = importlib.util.spec_from_file_location("trax.data.tokenizer", file)
    assert spec
    assert spec.loader
    tokenizer: Any = importlib.util.module_from_spec(spec)
    importlib.import_module("tensorflow")  # Before the patch, which only the loop must see.
    with mock.patch.object(sys, "maxunicode", 0):
        spec.loader.exec_module(tokenizer)
    characters = np.arange(sys.maxunicode, dtype=np.uint32).view("U1")
    tokenizer._ALPHANUMERIC_CHAR_SET = set(characters[np.strings.isalnum(characters)].tolist())
    sys.modules[spec.name] = tokenizer
    yield
    vars(sys.modules["trax.data"])["tokenizer"] = tokenizer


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


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The import makes a million lasting objects, which the collector would search in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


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

    trax.fastmath.tree_unflatten = module.tree_unflatten = tree_unflatten


def _differentiate_python_floats() -> None:
    """On tensorflow-numpy, `grad(f)(1.0)` fails because 1.0 is no tensor."""
    backend = trax.fastmath.tf.TF_BACKEND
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
    unpinned = {**vars(trax.layers), "on_cpu": jax.device_put}
    trax.optimizers.trainer.tl = SimpleNamespace(**unpinned)


def _train_on_one_device() -> None:
    """Seeing several, Trax copies the weights to each with a function that JAX no longer has."""
    trax.fastmath.jax.JAX_BACKEND["local_device_count"] = lambda: 1


@contextmanager
def imdb_download_replaced_by(archive: Path) -> Iterator[None]:
    """TFDS has no option to build `imdb_reviews` from a file of one's own."""
    builder = "tensorflow_datasets.datasets.imdb_reviews.imdb_reviews_dataset_builder"
    with mock.patch(f"{builder}._DOWNLOAD_URL", str(archive.absolute())):
        yield


with _collector_paused(), _cheap_stack():
    _quiet_libraries()
    _defer_scipy_signal()
    from .hardware import choose_device

    choose_device()
    import jax

    with _quick_alphabet():
        import trax

    _keep_vocabularies_local()
    _keep_tfds_local()
    _tokenize_empty_text_to_integers()
    _unflatten_without_comparing_arrays()
    _differentiate_python_floats()
    _keep_optimiser_on_the_device()
    _train_on_one_device()
