"""The full pretrained model on IMDB reviews: this recipe, the tutorial, and transformers."""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from benchmarks.workload import BATCH_SIZE
from threadpoolctl import threadpool_info

from mindnlp_gpt import pretrained_folder, recipe
from mindnlp_gpt.fast.operators import product
from mindnlp_gpt.tokens import encode, load_tokenizer
from pinbook_shared.bench import measure, print_table
from pinbook_shared.console import note
from pinbook_shared.data import read_labelled_text
from pinbook_shared.errors import InputError

BENCHMARKS = Path(__file__).parent / "benchmarks"
LAYERS, WIDTH = 12, 768


def padding(lengths: np.ndarray) -> float:
    """The share of padding when texts of these lengths are batched in this order."""
    return 1 - lengths.mean() / lengths.reshape(-1, BATCH_SIZE).max(axis=1).mean()


def typical_reviews(data: Path, count: int) -> list[np.ndarray]:
    """A few reviews with the lengths of a large sample, in an order that has its padding too."""
    texts = np.resize(np.array(read_labelled_text(data).train.texts[:2000], object), 2000)
    sample = encode(load_tokenizer(pretrained_folder()), texts.tolist(), 512).ids
    usual_padding = padding(np.array([len(ids) for ids in sample]))
    sample.sort(key=len)
    chosen = [sample[int((place + 0.5) / count * len(sample))] for place in range(count)]
    lengths, random = np.array([len(ids) for ids in chosen]), np.random.default_rng(0)
    orders = [random.permutation(count) for _ in range(100)]
    order = min(orders, key=lambda order: abs(padding(lengths[order]) - usual_padding))
    return [chosen[place] for place in order]


def needed_operations(length: int) -> float:
    """The matrix products of one text's forward pass. The top layer serves its last token alone."""
    lower = length * (24 * WIDTH**2 + 2 * WIDTH * length)
    return (LAYERS - 1) * lower + length * 4 * WIDTH**2


def matrix_product_limit() -> float:
    """Operations a second in one large product on all cores, at best."""
    square = np.ones((3072, 3072), np.float32)
    times = []
    for _ in range(8):
        started = time.perf_counter()
        product(square, square)
        times.append(time.perf_counter() - started)
    return 2 * len(square) ** 3 / min(times)


def compare_speed(reviews: list[np.ndarray], scratch: Path, peers: str) -> None:
    workload = scratch / "workload.json"
    texts = [ids.tolist() for ids in reviews]
    workload.write_text(json.dumps({"model": str(pretrained_folder()), "texts": texts}))
    limit = matrix_product_limit()
    tokens, operations = sum(map(len, texts)), sum(needed_operations(len(ids)) for ids in texts)

    results = {}
    contenders: list[list[str | Path]] = [
        [sys.executable, BENCHMARKS / "with_mindnlp.py", "recipe"],
        [sys.executable, BENCHMARKS / "with_mindnlp.py", "tutorial"],
        [peers, BENCHMARKS / "with_torch.py"],
    ]
    for command in contenders:
        measured = measure([*command, workload])
        for name, *times in map(json.loads, measured.stdout.splitlines()):
            note(f"{name}: trained in {times[0]:.1f} s, and inferred in {times[1]:.1f} s")
            results[name] = times, measured.peak_bytes

    rows = []
    for name, (times, peak) in results.items():
        cells = [name]
        for seconds, ours, passes in zip(times, results["this recipe"][0], (3, 1), strict=True):
            share = passes * operations / seconds / limit
            cells += [f"{tokens / seconds:,.0f}", f"{seconds / ours:.1f}×", f"{share:.0%}"]
        rows.append([*cells, f"{peak / 1e9:.1f} GB"])
    blas = next(each for each in threadpool_info() if "scipy_openblas" in each["filepath"])
    print_table(
        f"Real tokens a second on {len(texts)} reviews ({tokens:,} tokens), fp32, training in "
        f"batches of 4. The limit is {limit / 1e9:.0f} GFLOP/s, with OpenBLAS's "
        f"{blas['architecture']} kernels.",
        [
            "way",
            *("training", "recipe's lead", "of the limit"),
            *("inference", "recipe's lead", "of the limit"),
            "peak memory, 4×512",
        ],
        rows,
    )


def compare_answers(scratch: Path, peers: str) -> None:
    measure([sys.executable, BENCHMARKS / "answers_of_recipe.py", scratch])
    errors = json.loads(measure([peers, BENCHMARKS / "errors_against_torch.py", scratch]).stdout)
    print_table(
        "Parity with transformers on the pretrained weights.",
        ["quantity", "largest difference", "allowed"],
        [
            ["logits", f"{errors['logits']:.0e}", "1e-04"],
            ["gradients, relative to each tensor's largest", f"{errors['gradients']:.0e}", "1e-03"],
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="labelled text; by default IMDB is downloaded")
    parser.add_argument("--batches", type=int, default=2, help="how many to time (default 2)")
    options = parser.parse_args()
    try:
        data = options.data or recipe.manifest.sources["imdb"].fetch()
        reviews = typical_reviews(data, options.batches * BATCH_SIZE)
    except InputError as error:
        parser.error(str(error))
    peers = os.environ["PINBOOK_ADDON_PYTHON"]
    with tempfile.TemporaryDirectory() as scratch:
        compare_speed(reviews, Path(scratch), peers)
        compare_answers(Path(scratch), peers)


if __name__ == "__main__":
    main()
