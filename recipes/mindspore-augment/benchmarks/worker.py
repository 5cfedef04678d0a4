"""Times one library's loaders, in that library's environment. Prints JSON."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from cases import CASES, CLASSES, Case

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
WORKERS = int(os.environ["BENCH_WORKERS"])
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
        if not cache:
            yield "arrays", partial(loader.batches.epoch, 0)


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


def dali(case: Case, root: Path) -> Iterator[tuple[str, Epoch]]:
    """Its operators for the CPU. Their pixels are not timm's, and it neither erases nor mixes."""
    import numpy as np
    from nvidia.dali import fn, pipeline_def, types
    from nvidia.dali.auto_aug.rand_augment import rand_augment

    training, full = case.options["is_training"], "auto_augment" in case.options
    method = types.INTERP_CUBIC if "interpolation" in case.options else types.INTERP_LINEAR
    if case.data == "mindrecord":
        return

    @pipeline_def(
        batch_size=case.batch, num_threads=WORKERS, device_id=None, enable_conditionals=True
    )
    def steps() -> Any:
        files, labels = fn.readers.file(
            file_root=str(root), shuffle_after_epoch=training, name="in"
        )
        if training:
            images = fn.decoders.image_random_crop(files, random_area=[0.08, 1])
            images = fn.resize(images, size=[case.size] * 2, interp_type=method)
            if full:  # One operation, as timm applies each of its two half the time.
                images = rand_augment(
                    images, 1, 9, 11, shape=[case.size] * 2, interp_type=types.INTERP_LINEAR
                )
            else:
                names = "brightness", "contrast", "saturation"
                images = fn.color_twist(
                    images, **{x: fn.random.uniform(range=[0.6, 1.4]) for x in names}
                )
        else:
            side = int(case.size / 0.875)
            images = fn.resize(fn.decoders.image(files), resize_shorter=side, interp_type=method)
        levels = {"mean": [255 * x for x in MEAN], "std": [255 * x for x in STD]}
        mirror = fn.random.coin_flip(probability=0.5 * training)
        return fn.crop_mirror_normalize(
            images, crop=[case.size] * 2, mirror=mirror, **levels
        ), labels

    pipeline = steps()
    pipeline.build()
    batches = range(pipeline.epoch_size("in") // case.batch)
    yield "plain", lambda: ([np.asarray(pipeline.run()[0].as_tensor())] for _ in batches)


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


def rate(epoch: Epoch, seconds: float) -> tuple[float, float]:
    """Images a second, and the share of the processor's time that went to this process."""
    for _ in epoch():
        pass
    images, started, before = 0, time.perf_counter(), _processor_seconds()
    while time.perf_counter() - started < seconds:
        images += sum(batch[0].shape[0] for batch in epoch())
    elapsed = time.perf_counter() - started
    own, workers = (now - then for now, then in zip(_processor_seconds(), before, strict=True))
    return images / elapsed, own / (own + workers)


def _processor_seconds() -> tuple[float, float]:
    workers = psutil.Process().children(recursive=True)
    return time.process_time(), sum(sum(each.cpu_times()[:2]) for each in workers)


def main() -> None:
    library, folder = sys.argv[1], Path(sys.argv[2])
    if library == "memory":
        _, epoch = next(ours(CASES["train"], folder))
        print(f"{sum(batch[0].shape[0] for batch in epoch()):,} images")
        return
    loaders = {"ours": ours, "timm": timm, "dali": dali, "native": native}[library]
    rates = {}
    for name in sys.argv[4:]:
        forms = loaders(CASES[name], folder / CASES[name].data)
        rates[name] = {form: rate(epoch, float(sys.argv[3])) for form, epoch in forms}
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
