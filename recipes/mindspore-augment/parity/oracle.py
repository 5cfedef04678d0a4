"""Run real timm on a case, and write down the random draws that it makes.

`python oracle.py` rewrites tests/recorded.jsonl, with which the image's suite checks parity.
"""

import io
import json
import math
import random
import sys
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from PIL import Image
from timm.data import AugMixDataset, Mixup, auto_augment, create_transform
from timm.data.transforms import str_to_pil_interp

TESTS = Path(__file__).parent.parent / "tests"
sys.path.insert(0, str(TESTS))

import replay  # noqa: E402
from pictures import LOOKS, picture  # noqa: E402
from replay import key  # noqa: E402

# No policy string reaches the two translations by a fixed number of pixels.
OPERATIONS = sorted(set(auto_augment.NAME_TO_OP) - {"TranslateX", "TranslateY"})
RESIZE_FILTERS = ("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos")
MOVE_FILTERS = ("nearest", "bilinear", "bicubic", "random")
POLICIES = (
    *("rand-m9-mstd0.5-inc1", "rand-n3-p0.9", "rand-m14-mmax20-inc0-n4", "rand-mstd101-inc1-p1"),
    *("rand-tweights-n3", "rand-m7-t3a", "rand-t3aw-mstd2", "original", "originalr-mstd0.5"),
    *("v0", "v0r", "3a", "augmix", "augmix-m7-w2-d2-a0.5", "augmix-b1-mstd1"),
)


def _label(choice):
    if isinstance(choice, auto_augment.AugmentOp):
        return choice.name
    if isinstance(choice, list):
        return tuple((step.name, step.prob, step.magnitude) for step in choice)
    return choice.name.lower()


@contextmanager
def recording(seed):
    """timm draws from Python, NumPy and torch. All three run as they are, and are listened to."""
    random.seed(seed), np.random.seed(seed), torch.manual_seed(seed)
    tape = defaultdict(list)

    def listen(owner, name, describe):
        real = getattr(owner, name)

        def listener(*args, **kwargs):
            value = real(*args, **kwargs)
            for distribution, drawn in describe(value, *args, **kwargs):
                tape[distribution].append(drawn)
            return value

        patches.enter_context(mock.patch.object(owner, name, listener))

    def picks(values, choices, count=1, replace=True, p=None):
        labels = [_label(choice) for choice in choices]
        assert replace == (p is None)
        weights = None if p is None else dict(zip(labels, p, strict=True))
        name = replay.weights_key(weights) if weights else replay.options_key(labels)
        return [(name, sorted(labels).index(_label(value))) for value in values]

    def noise(tensor, _):
        # Too many values to write down, so they are swapped for ones that a seed can name.
        seed = int(tensor.sum().abs() * 1000) % 1000
        tensor.copy_(torch.from_numpy(replay.noise(seed, tuple(tensor.shape))))
        return [(key("noise", *tensor.shape), seed)]

    with ExitStack() as patches:
        listen(random, "random", lambda x: [("unit", x)])
        listen(random, "uniform", lambda x, *span: [(key("uniform", *span), x)])
        listen(random, "randint", lambda x, *span: [(key("integer", *span), x)])
        listen(random, "gauss", lambda x, *shape: [(key("normal", *shape), x)])
        listen(random, "choice", lambda x, choices: picks([x], choices))
        listen(np.random, "choice", picks)
        listen(np.random, "rand", lambda x, *_: [("unit", np.array(x).tolist())])
        listen(
            np.random, "randint", lambda x, a, b, size=None: [(key("integer", a, b - 1), int(x))]
        )
        listen(
            np.random,
            "beta",
            lambda x, a, b, size=None: [(key("beta", a, b), np.array(x).tolist())],
        )
        listen(np.random, "dirichlet", lambda x, alphas: [(key("shares", *alphas), x.tolist())])
        listen(torch, "rand", lambda x, _: [("unit", float(x))])
        listen(torch, "randperm", lambda x, count: [(key("permutation", count), x.tolist())])
        listen(torch.Tensor, "uniform_", lambda x, _, *span: [(key("uniform", *span), float(x))])
        listen(torch.Tensor, "normal_", noise)
        yield tape


def _operation(case, tape):
    settings = {"img_mean": replay.FILL, "magnitude_std": case["spread"], "magnitude_max": 30}
    if case["interpolation"] != "random":
        settings["interpolation"] = str_to_pil_interp(case["interpolation"])
    operation = auto_augment.AugmentOp(case["name"], 1.0, case["magnitude"], settings)
    return [np.asarray(operation(Image.fromarray(picture(*case["picture"]))))], []


class _OneImage(list):
    transform = None

    def __getitem__(self, index):
        return self.transform(super().__getitem__(index)), 0


def _pipeline(case, tape):
    options = dict(case["options"])
    splits = options.pop("num_aug_splits", 0)
    image = Image.open(io.BytesIO(replay.file_of(case))).convert("RGB")
    if splits:
        crop, augment, finish = create_transform(**options, separate=True)
        dataset = AugMixDataset(_OneImage([image]), splits)
        dataset.transform = (crop, augment, None)
        views, floats = dataset[0][0], finish.transforms
    else:
        steps = create_transform(**options).transforms
        cut = [type(step).__name__ for step in steps].index("MaybeToTensor")
        views, floats = [_through(steps[:cut], image)], steps[cut:]
    return [np.asarray(view) for view in views], [_through(floats, view).numpy() for view in views]


def _through(steps, value):
    for step in steps:
        value = step(value)
    return value


def timm_mixup(options):
    names = {
        "mix_up": "mixup_alpha",
        "cutmix": "cutmix_alpha",
        "mixup_prob": "prob",
        "mixup_mode": "mode",
    }
    given = {names.get(name, name): x for name, x in options.items() if name != "input_size"}
    return Mixup(**{"mixup_alpha": 0.0, **given}, num_classes=5)


def _mixing(case, tape):
    mixup = timm_mixup(case["options"])
    draw_for_each = mixup._params_per_elem

    def row_by_row(count):
        """timm draws everything for all rows at once. Keep what each row used, in turn."""
        shares, cuts = draw_for_each(count)
        *switches, chances = tape["unit"]
        tape.clear()
        for row, (share, cut) in enumerate(zip(shares.tolist(), cuts, strict=True)):
            tape["unit"].append(chances[row])
            if chances[row] < mixup.mix_prob:
                tape["unit"] += [each[row] for each in switches]
                alpha = mixup.cutmix_alpha if cut else mixup.mixup_alpha
                tape[key("beta", alpha, alpha)].append(share)
        return shares, cuts

    mixup._params_per_elem = row_by_row
    return [], [x.numpy() for x in mixup(*map(torch.from_numpy, replay.batch_of(case)))]


def timms(case, seed):
    """The tape, and the results in the form of `replay.ours`."""
    run = {"operation": _operation, "pipeline": _pipeline, "mixing": _mixing}[case["kind"]]
    with recording(seed) as tape:
        results = run(case, tape)
    return dict(tape), results


def _recorded_cases():
    for number, name in enumerate(OPERATIONS * 2):
        moves = name[:3] in ("Rot", "She", "Tra")
        for method in MOVE_FILTERS[number // len(OPERATIONS) :: 2] if moves else ["bicubic"]:
            strength = {"magnitude": 3, "spread": 0.5} if number < len(OPERATIONS) else {}
            image = [37, 50, number, LOOKS[number % 3]]
            case = {"name": name, "interpolation": method, "magnitude": 10, "spread": 0, **strength}
            yield {"kind": "operation", "picture": image, **case}

    erasing = [
        {"re_prob": 1, "re_mode": mode, "re_count": 3} for mode in ("const", "rand", "pixel")
    ]
    training = [
        *({"interpolation": method} for method in (*RESIZE_FILTERS, "random")),
        *({"auto_augment": policy, "interpolation": "bicubic"} for policy in POLICIES),
        *erasing,
        {"auto_augment": "augmix", "num_aug_splits": 3, **erasing[0]},
        {"color_jitter": [0.2, [0.5, 0.9], 0.6, 0.3], "vflip": 1},
        {"scale": [2, 3], "ratio": [0.5, 0.6]},
        {"no_aug": True},
        {"no_aug": True, "input_size": [20, 31]},
    ]
    evaluation = [{}, {"crop_pct": 1.2}, {"input_size": [3, 20, 31], "interpolation": "bicubic"}]
    for number, options in enumerate([{"is_training": True, **x} for x in training] + evaluation):
        image = {"picture": [61 + number, 90 - number, number], "subsampling": number % 3}
        yield {"kind": "pipeline", **image, "options": {"input_size": 32, **options}}

    for mode in ("batch", "pair", "elem"):
        for alphas in ({"mix_up": 0.8}, {"cutmix": 1.0}, {"mix_up": 0.8, "cutmix": 1.0}):
            options = {"input_size": [9, 14], "mixup_mode": mode, **alphas}
            yield {"kind": "mixing", "rows": 4, "options": options}


def recorded_lines():
    for seed, case in enumerate(_recorded_cases()):
        tape, results = timms(case, seed)
        checksum, figures = replay.summary(*results)
        assert all(map(math.isfinite, figures))
        yield {"case": case, "tape": tape, "pixels": checksum, "floats": figures}


if __name__ == "__main__":
    lines = (json.dumps(line, separators=(",", ":")) + "\n" for line in recorded_lines())
    (TESTS / "recorded.jsonl").write_text("".join(lines))
