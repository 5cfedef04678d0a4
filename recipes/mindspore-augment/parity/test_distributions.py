"""With its own generator, each transform's output is distributed as timm's is."""

import random

import numpy as np
import oracle
import pytest
import torch
from pictures import options, picture
from PIL import Image
from scipy.stats import ks_2samp
from timm.data import create_transform

from mindspore_augment.transforms.draws import Draws

COUNT = 1500


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0), np.random.seed(0), torch.manual_seed(0)


def assert_alike(ours, timms):
    for figure, (a, b) in enumerate(zip(np.transpose(ours), np.transpose(timms), strict=True)):
        # Rounded, so that values which many samples share stay equal.
        assert ks_2samp(a.round(3), b.round(3), method="asymp").pvalue > 1e-4, f"figure {figure}"


def describe(image):
    image = image.astype(np.float64)
    return [
        *image.mean((1, 2)),
        image.std(),
        image[:, :8].mean(),
        image[:, :, :8].mean(),
        image.max(),
    ]


@pytest.mark.parametrize(
    "changes",
    [
        {"color_jitter": None, "vflip": 0.2},
        {"color_jitter": (0.4, 0.4, 0.4, 0.1)},
        *({"auto_augment": x} for x in ("rand-m9-mstd0.5-inc1", "rand-tweights", "v0", "augmix")),
        *({"re_prob": 0.6, "re_mode": x, "re_count": 3} for x in ("const", "rand", "pixel")),
    ],
    ids=str,
)
def test_images(changes):
    source = picture(30, 40)
    steps = options(is_training=True, input_size=24, **changes).pipeline()
    transform = create_transform(24, is_training=True, **changes)
    ours, out = [], np.empty((3, 24, 24), np.float32)
    for seed in range(COUNT):
        draws = Draws(seed)
        steps.finish(steps.views(source, draws)[0], out, draws)
        ours.append(describe(out))
    assert_alike(ours, [describe(transform(Image.fromarray(source)).numpy()) for _ in ours])


@pytest.mark.parametrize("mode", ["batch", "pair", "elem"])
def test_mixing(mode):
    changes = {"mix_up": 0.8, "cutmix": 1.0, "mixup_prob": 0.8, "switch_prob": 0.3}
    changes |= {"mixup_mode": mode, "label_smoothing": 0.0, "input_size": 16}
    mixing, mixup = options(is_training=True, **changes).mixing(), oracle.timm_mixup(changes)
    ours, timms = [], []
    for seed in range(COUNT):
        keeps = [mix.keeps for mix in mixing.plan(4, Draws(seed))]
        ours.append([keeps[0], keeps[0] - keeps[1], keeps[0] - keeps[3]])
        keeps = mixup(torch.zeros(4, 3, 16, 16), torch.arange(4))[1].diagonal().tolist()
        timms.append([keeps[0], keeps[0] - keeps[1], keeps[0] - keeps[3]])
    assert_alike(ours, timms)
