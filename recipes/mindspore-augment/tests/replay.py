"""Run our transforms on the random draws that timm made.

A tape maps a distribution, with its parameters, to the values drawn from it. So a replay fails
if we draw from any distribution that timm did not, or leave any of its draws unused.
"""

import hashlib
import zlib

import numpy as np
from pictures import encoded, options, picture

from mindspore_augment.fast import pack, unpack
from mindspore_augment.images.decode import open_picture
from mindspore_augment.transforms.operations import Effects
from mindspore_augment.transforms.pipeline import mix_images, soft_labels

FILL = (124, 116, 104)


def key(kind, *parameters):
    return " ".join([kind, *(f"{x:.6g}" for x in parameters)])


def options_key(choices):
    return f"pick {zlib.crc32(repr(sorted(choices)).encode()):x}"


def weights_key(weights):
    total = sum(weights.values())
    return options_key((name, round(float(x / total), 9)) for name, x in weights.items())


def noise(seed, shape):
    return np.random.RandomState(seed).standard_normal(shape).astype(np.float32)


class Replay:
    def __init__(self, tape):
        self.tape = {name: list(values) for name, values in tape.items()}

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        assert failure or not any(self.tape.values()), f"unused draws: {self.tape}"

    def _next(self, name):
        assert self.tape.get(name), f"timm made no such draw: {name}"
        return self.tape[name].pop(0)

    def chance(self, probability):
        return self._next("unit") < probability

    def uniform(self, low, high):
        return self._next(key("uniform", low, high))

    def integer(self, lowest, highest):
        return self._next(key("integer", lowest, highest))

    def normal(self, mean, deviation):
        return self._next(key("normal", mean, deviation))

    def beta(self, alpha):
        return self._next(key("beta", alpha, alpha))

    def shares(self, alpha, count):
        return self._next(key("shares", *[alpha] * count))

    def pick(self, choices):
        return sorted(choices)[self._next(options_key(choices))]

    def pick_distinct(self, weights, count):
        return [sorted(weights)[self._next(weights_key(weights))] for _ in range(count)]

    def permutation(self, count):
        return self._next(key("permutation", count))

    def noise(self, shape):
        return noise(self._next(key("noise", *shape)), shape)


def file_of(case):
    subsampling = case["subsampling"]
    pixels = picture(*case["picture"])
    return (
        encoded(pixels, "PNG") if subsampling is None else encoded(pixels, subsampling=subsampling)
    )


def batch_of(case):
    images = noise(0, (case["rows"], 3, *case["options"]["input_size"]))
    return images, np.arange(case["rows"], dtype=np.int32) * 3 % 5


def operation(case, draws):
    effects = Effects(case["interpolation"], FILL, case["spread"], ceiling=30)
    image = pack(picture(*case["picture"]))
    return [unpack(effects.apply(image, case["name"], 1, case["magnitude"], draws))], []


def pipeline(case, draws):
    steps = options(**case["options"]).pipeline()
    views = steps.views(open_picture(file_of(case), "test"), draws)
    floats = np.empty((len(views), 3, *steps.size), np.float32)
    for view, out in zip(views, floats, strict=True):
        steps.finish(view, out, draws)
    return [unpack(view) for view in views], list(floats)


def mixing(case, draws):
    chosen = options(is_training=True, **case["options"])
    images, labels = batch_of(case)
    mixes = chosen.mixing().plan(len(images), draws)
    for row in range(len(images) // 2):
        mix_images(images[row], images[-1 - row], (mixes[row], mixes[-1 - row]))
    return [], [images, soft_labels(labels, 5, chosen.smoothing(), mixes)]


def ours(case, tape):
    """The case's results: a list of uint8 images, and a list of float arrays."""
    with Replay(tape) as draws:
        return {"operation": operation, "pipeline": pipeline, "mixing": mixing}[case["kind"]](
            case, draws
        )


def summary(pixels, floats):
    """Small enough to commit: a checksum of the bytes, and of each float array a few figures."""
    checksum = hashlib.sha256(b"".join(image.tobytes() for image in pixels)).hexdigest()[:16]
    figures = []
    for array in floats:
        flat = array.astype(np.float64).ravel()
        figures += [*flat[:: len(flat) // 3 + 1], flat.mean(), (flat * noise(1, flat.shape)).mean()]
    return checksum, [round(float(figure), 7) for figure in figures]
