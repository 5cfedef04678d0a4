"""Images a second through this loader, timm's, and MindSpore's and DALI's operators for the CPU.

Each library has its own process, with batches of 64 and a consumer that only takes them.
A first epoch warms it up, and then whole epochs are timed. The serial share is the part of the
processor's time that this loader spends outside its workers.
The figure in brackets includes MindSpore's iterator.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import corpus
from benchmarks.cases import CASES

import mindspore_augment
from pinbook_shared.bench import measure, print_table
from pinbook_shared.errors import InputError

WORKER = Path(__file__).parent / "benchmarks" / "worker.py"
GIB = 1 << 30
PEERS = {"timm": "timm", "native": "MindSpore", "dali": "DALI"}


def time_loaders(
    loader: str, cases: list[str], folder: Path, seconds: float
) -> dict[str, dict[str, list[float]]]:
    python = os.environ["PINBOOK_ADDON_PYTHON"] if loader in ("timm", "dali") else sys.executable
    print(f"timing {loader}", file=sys.stderr)
    output = measure([python, WORKER, loader, folder, str(seconds), *cases]).stdout
    return json.loads(output.splitlines()[-1])


def speed_table(cases: list[str], folder: Path, seconds: float, workers: int) -> None:
    os.environ["BENCH_WORKERS"] = str(workers)
    *others, ours = (time_loaders(x, cases, folder, seconds) for x in (*PEERS, "ours"))
    rows = []
    for case in cases:
        # A peer that reads no MindRecord is compared on the same images as files.
        forms = [rates[case] or rates.get("train", {}) for rates in others]
        peers = [max((rate for rate, _ in each.values()), default=0) for each in forms]
        (plain, in_all), (_, serial), (cached, _) = ours[case].values()
        row = [CASES[case].title, *(f"{rate:,.0f}" if rate else "" for rate in (*peers, plain))]
        row += [f"{plain / max(peers):.1f}x", f"{serial:.1%} ({in_all:.1%})" if workers > 1 else ""]
        rows.append([*row, f"{cached:,.0f}"])
    header = ["", *PEERS.values(), "this loader", "to fastest peer", "serial", "with cache"]
    print_table(f"Images a second, with {workers} worker(s)", header, rows)


def scale_table(folder: Path, files: int) -> None:
    os.environ["BENCH_WORKERS"] = "2"
    rows = []
    for copies in (1, 10):
        corpus.repeat(folder / "photos", folder / f"times-{copies}", copies)
        peak = measure([sys.executable, WORKER, "memory", folder / f"times-{copies}"])
        rows.append(
            [f"peak memory, epoch of {peak.stdout.strip()}", f"{peak.peak_bytes / GIB:.2f} GiB"]
        )
    if files:
        from mindspore_augment.images.folder import read_folder

        corpus.empty_files(folder / "many", files)
        started = time.perf_counter()
        found = len(read_folder(folder / "many"))
        rows.append([f"index {found:,} files", f"{time.perf_counter() - started:.1f} s"])
    print_table("Scale", ["", "this loader"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="photographs (default: the flower download)")
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES))
    parser.add_argument("--workers", nargs="+", type=int, default=[2], help="a table for each")
    parser.add_argument("--seconds", type=float, default=2.0, help="least time for one figure")
    parser.add_argument("--files", type=int, default=1_300_000, help="size of the folder to index")
    parser.add_argument("--no-scale", action="store_true", help="leave out memory and indexing")
    args = parser.parse_args()
    try:
        photographs = args.data or corpus.flowers(mindspore_augment.recipe)
    except InputError as error:
        parser.error(str(error))
    with tempfile.TemporaryDirectory(dir=".", prefix="bench-") as scratch:
        folder = Path(scratch).absolute()
        corpus.prepare(photographs, folder, {CASES[case].data for case in args.cases})
        for workers in args.workers if args.cases else ():
            speed_table(args.cases, folder, args.seconds, workers)
        if not args.no_scale:
            scale_table(folder, args.files)


if __name__ == "__main__":
    main()
