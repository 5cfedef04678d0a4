"""Times one library's loaders, in that library's environment. Prints JSON."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from cases import CASES, CLASSES, WORKERS, Case

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
Epoch = Callable[[], Iterable[Any]]


def ours(case: Case, root: Path) -> Iterator[tuple[str, Epoch]]:
    from mindspore_augment import create_imagenet_loader

    for name, cache in (("plain", False), ("cache", root.with_name("cache"))):
        loader = create_imagenet_loader(
            *(root, case.batch, case.size, CLASSES),
            **case.options,
            num_parallel_workers=WORKERS,
            data_type="mindrecord" if case.data == "mindrecord" else "image",
            cache=cache,
        )
        yield name, loader.__iter__


def timm(case: Case, root: Path) -> Iterator[tuple[str, Epoch]]:
    import torch
    from timm.data import FastCollateMixup, ImageDataset, Mixup, create_loader

    # The workers have the cores. More threads in the main process only get in their way.
    torch.set_num_threads(1)
    options = dict(case.options)
    mixing = {"mixup_alpha": options.pop("mix_up", 0), "cutmix_alpha": options.pop("cutmix", 0)}
    mixes = any(mixing.values())
    if case.data == "mindrecord":
        return
    for prefetch in (True, False):
        loader = create_loader(
            *(ImageDataset(str(root)), (3, case.size, case.size), case.batch),
            **options,
            num_workers=WORKERS,
            device=torch.device("cpu"),
            use_prefetcher=prefetch,
            collate_fn=FastCollateMixup(**mixing) if mixes and prefetch else None,
        )
        mix = Mixup(**mixing) if mixes and not prefetch else lambda *batch: batch
        yield f"prefetcher {prefetch}", lambda x=loader, mix=mix: (mix(*batch) for batch in x)  # type: ignore[misc]


def native(case: Case, root: Path) -> Iterator[tuple[str, Epoch]]:
    from mindspore.dataset import vision

    if "mix_up" not in case.options:
        yield "plain", _native_batches(case, root).__iter__
        return
    # It cannot choose between mixup and CutMix batch by batch, so it is timed with each.
    cutmix = vision.CutMixBatch(vision.ImageBatchFormat.NCHW, 1.0)
    for name, mix in (("cutmix", cutmix), ("mixup", vision.MixUpBatch(0.8))):
        batches = _native_batches(case, root)
        yield name, batches.map(mix, ["image", "label"], num_parallel_workers=WORKERS).__iter__


def _native_batches(case: Case, root: Path) -> Any:
    """The nearest that MindSpore's operators come. Their pixels are not timm's."""
    import mindspore.dataset as ds
    from mindspore.dataset import transforms, vision

    training, full = case.options["is_training"], "auto_augment" in case.options
    method = vision.Inter.BICUBIC if "interpolation" in case.options else vision.Inter.BILINEAR
    if case.data == "mindrecord":
        files = sorted(str(file) for file in root.iterdir() if file.suffix != ".db")
        data = ds.MindDataset(files, ["image", "label"], WORKERS, shuffle=training)
    else:
        data = ds.ImageFolderDataset(str(root), num_parallel_workers=WORKERS, shuffle=training)
    if training:
        crop = vision.RandomCropDecodeResize(case.size, interpolation=method)
        # timm picks two operations and applies each half the time. MindSpore applies all.
        colours = (
            vision.RandAugment(1, 9, 11, method) if full else vision.RandomColorAdjust(*[0.4] * 3)
        )
        steps = [crop, vision.RandomHorizontalFlip(), colours]
    else:
        resize = vision.Resize(int(case.size / 0.875), method)
        steps = [vision.Decode(), resize, vision.CenterCrop(case.size)]
    if full:
        steps.append(transforms.RandomApply([vision.CutOut(int(case.size * 0.42))], 0.25))
    steps += [vision.Normalize([255 * x for x in MEAN], [255 * x for x in STD]), vision.HWC2CHW()]
    data = data.map(steps, "image", num_parallel_workers=WORKERS)
    if full:
        data = data.map(transforms.OneHot(CLASSES, 0.1), "label", num_parallel_workers=1)
    return data.batch(case.batch, drop_remainder=training, num_parallel_workers=WORKERS)


def rate(epoch: Epoch, seconds: float) -> float:
    for _ in zip(range(2), epoch(), strict=False):
        pass
    images, started = 0, time.perf_counter()
    while time.perf_counter() - started < seconds:
        images += sum(batch[0].shape[0] for batch in epoch())
    return images / (time.perf_counter() - started)


def main() -> None:
    library, folder = sys.argv[1], Path(sys.argv[2])
    if library == "memory":
        _, epoch = next(ours(CASES["train"], folder))
        print(f"{sum(batch[0].shape[0] for batch in epoch()):,} images")
        return
    loaders = {"ours": ours, "timm": timm, "native": native}[library]
    rates = {}
    for name in sys.argv[4:]:
        forms = loaders(CASES[name], folder / CASES[name].data)
        rates[name] = {form: rate(epoch, float(sys.argv[3])) for form, epoch in forms}
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
