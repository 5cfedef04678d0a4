"""Generated images and folders, the same on every machine."""

import inspect
import io

import numpy as np
from PIL import Image

from mindspore_augment import create_imagenet_loader
from mindspore_augment.loader.batches import Batches
from mindspore_augment.loader.options import Options

LOOKS = ("scene", "noise", "dim", "flat")


def picture(height, width, seed=0, look="scene"):
    noise = np.random.PCG64(seed).random_raw((height, width, 3)) % 256
    y, x, channel = np.indices(noise.shape)
    scene = (y * (channel + 2) + x * (5 - channel) + 37 * seed) % 200 + noise // 5
    levels = {"scene": scene, "noise": noise, "dim": 90 + scene // 9, "flat": channel * 99 + seed}
    return levels[look].astype(np.uint8)


def encoded(pixels, kind="JPEG", mode="RGB", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, kind, **options)
    return file.getvalue()


def by_pillow(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def write_classes(root, counts, first_seed=0):
    """`counts` gives each class's number of images, no two alike."""
    seed = first_seed
    for name, count in counts.items():
        (root / name).mkdir(parents=True)
        for number in range(count):
            seed += 1
            pixels = picture(90 + seed % 30, 100 + seed % 17, seed)
            (root / name / f"{number}.jpg").write_bytes(encoded(pixels))
    return root


def write_real_world_folder(root):
    """Gives the images' names, in timm's order."""
    pixels = picture(70, 93)
    turned = Image.Exif()
    turned[0x0112] = 6
    files = {
        "class2/a1.JPG": encoded(pixels, mode="L"),
        "class2/A2.jpeg": encoded(pixels, mode="CMYK"),
        "class2/a10.jpg": encoded(pixels, progressive=True),
        "class2/b 花.jpg": encoded(pixels, exif=turned),
        "class10/1.JPEG": encoded(pixels, "PNG"),
        "class10/02.PNG": encoded(pixels, "PNG", "RGBA"),
        "class10/3.png": encoded(pixels, "PNG", "P"),
        "class10/4.jpg": encoded(pixels, keep_rgb=True),
        "class10/5.jpg": encoded(pixels) + b"a camera's trailer",
    }
    for name, data in {**files, "class2/.DS_Store": b"x", "class10/notes.txt": b"x"}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return list(files)


def options(**changes):
    parameters = inspect.signature(create_imagenet_loader).parameters
    defaults = {name: each.default for name, each in parameters.items() if name != "root"}
    return Options.checked(
        {**defaults, "batch_size": 4, "input_size": 32, "num_classes": 5, **changes}
    )


def epoch(root, number=0, **changes):
    """An epoch's images and labels, as two arrays."""
    batches = list(Batches(root, options(**changes)).epoch(number))
    return tuple(np.concatenate(column) for column in zip(*batches, strict=True))


COLOURS = {"红": (200, 30, 30), "green": (30, 200, 30)}


def write_colours(root, count, first_seed=0):
    for name, colour in COLOURS.items():
        (root / name).mkdir(parents=True)
        for seed in range(first_seed, first_seed + count):
            pixels = picture(20, 24, seed, "noise") // 5 + np.uint8(colour)
            (root / name / f"{seed}.jpg").write_bytes(encoded(pixels))
    return root
