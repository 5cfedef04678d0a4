"""What the options do to an epoch."""

import numpy as np
import pytest
from pictures import encoded, epoch, picture

from mindspore_augment.fast import pack
from mindspore_augment.loader import batches
from mindspore_augment.transforms.draws import Draws
from mindspore_augment.transforms.operations import Effects
from mindspore_augment.transforms.policies import parse_policy
from pinbook_shared.errors import InputError

EVERYTHING = {
    "is_training": True,
    "auto_augment": "rand-m9-mstd0.5-inc1",
    "re_prob": 0.5,
    "re_mode": "pixel",
    "mix_up": 0.8,
    "cutmix": 1.0,
    "mixup_mode": "elem",
    "batch_size": 11,
}


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    """Five classes of three images, each of the flat level 50 times its label."""
    root = tmp_path_factory.mktemp("flat")
    for number in range(15):
        (root / str(number % 5)).mkdir(exist_ok=True)
        pixels = np.full((20, 20, 3), 50 * (number % 5), np.uint8)
        (root / str(number % 5) / f"{number}.png").write_bytes(encoded(pixels, "PNG"))
    return root


@pytest.mark.parametrize("fewest_to_fork", [1, 100], ids=["processes", "threads"])
def test_batches_depend_on_seed_and_epoch_but_not_on_workers(photos, monkeypatch, fewest_to_fork):
    monkeypatch.setattr(batches, "FEWEST_TO_FORK", fewest_to_fork)
    monkeypatch.setattr(batches, "usable_cores", lambda: 8)
    first = epoch(photos, seed=1, num_parallel_workers=1, **EVERYTHING)
    for workers in (2, 7):
        again = epoch(photos, seed=1, num_parallel_workers=workers, **EVERYTHING)
        np.testing.assert_array_equal(again[0], first[0])
        np.testing.assert_array_equal(again[1], first[1])
    for other in (epoch(photos, 1, seed=1, **EVERYTHING), epoch(photos, seed=2, **EVERYTHING)):
        assert not {x.tobytes() for x in first[0]} & {x.tobytes() for x in other[0]}


@pytest.mark.parametrize("mode", ["batch", "pair", "elem"])
@pytest.mark.parametrize("rows", [1, 4, 7])
@pytest.mark.parametrize("splits", [0, 2])
def test_mixed_labels_say_how_much_of_each_image_is_there(flat, mode, rows, splits):
    plain = {"color_jitter": None, "mean": (0, 0, 0), "std": (1, 1, 1), "label_smoothing": 0}
    mixed = {"mix_up": 1.0, "cutmix": 1.0, "mixup_mode": mode, "num_aug_splits": splits}
    images, labels = epoch(flat, is_training=True, batch_size=rows, **plain, **mixed)
    assert labels.dtype == np.float32
    np.testing.assert_allclose(labels.sum(1), 1, atol=1e-6)
    np.testing.assert_allclose(images.mean((1, 2, 3)) * 255 / 50, labels @ range(5), atol=1e-4)
    assert (labels.max(1) < 0.99).any() == (rows > 1)


def test_mix_up_alone_mixes_and_smooths_as_timm_does(flat):
    labels = epoch(flat, is_training=True, mix_up=0.8)[1]
    assert labels.min() == pytest.approx(0.1 / 5)
    assert (labels.max(1) < 0.9).any()


def test_without_mixing_labels_are_whole_unless_smoothing_is_asked_for(flat):
    whole = epoch(flat, is_training=True)[1]
    assert (whole.dtype, whole.shape) == (np.int32, (12,))
    smooth = epoch(flat, is_training=True, label_smoothing=0.2)[1]
    np.testing.assert_allclose(smooth, np.eye(5)[whole] * 0.8 + 0.04, atol=1e-6)


def test_evaluation_ignores_the_training_options(photos):
    changes = {**EVERYTHING, "is_training": False, "num_aug_splits": 2, "label_smoothing": 0.1}
    for ignoring, plain in zip(epoch(photos, **changes), epoch(photos), strict=True):
        np.testing.assert_array_equal(ignoring, plain)


def test_the_first_split_is_the_clean_crop_and_re_split_spares_it(photos):
    shared = {"is_training": True, "batch_size": 23}
    clean, labels = epoch(photos, color_jitter=None, **shared)
    images, repeated = epoch(photos, num_aug_splits=3, re_prob=1, re_split=True, **shared)
    np.testing.assert_array_equal(images[:23], clean)
    assert repeated.tolist() == labels.tolist() * 3
    assert (images[23:] == 0).any((1, 2, 3)).all()
    assert not np.array_equal(images[23:46], images[46:])


@pytest.mark.parametrize("method", ["nearest", "box", "hamming", "lanczos", "random"])
@pytest.mark.parametrize("is_training", [False, True])
def test_every_interpolation_works_with_a_policy_and_an_oblong_size(photos, method, is_training):
    changes = {"interpolation": method, "is_training": is_training, "auto_augment": "rand-p1"}
    images = epoch(photos, input_size=(3, 24, 40), **changes)[0]
    assert images.shape[1:] == (3, 24, 40)
    assert 0.3 < images.std() < 3


@pytest.mark.parametrize("method", ["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"])
@pytest.mark.parametrize(("size", "crop_pct"), [(32, None), ((40, 24), 0.7), (130, 1.3)])
def test_a_few_images_get_the_same_pixels_with_no_kernel(
    photos, monkeypatch, method, size, crop_pct
):
    changes = {"input_size": size, "crop_pct": crop_pct, "interpolation": method}
    compiled = epoch(photos, **changes)[0]
    for kernel in (
        "fast.resampling.resize",
        "transforms.pipeline.normalise",
        "images.decode.decode_window",
    ):
        monkeypatch.delattr(f"mindspore_augment.{kernel}")
    few = batches.read_folder(photos).select(range(batches.FEW))
    np.testing.assert_array_equal(epoch(few, **changes)[0], compiled[: batches.FEW])


def test_a_one_pixel_image_can_be_trained_on(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "dot.jpg").write_bytes(encoded(picture(1, 1)))
    for number in range(10):
        images = epoch(tmp_path, number, is_training=True, batch_size=1, ratio=(5, 9))[0]
        assert np.ptp(images, axis=(2, 3)).max() == 0


def test_randaugment_leaves_a_quarter_of_the_images_alone():
    augment = parse_policy("rand-m9-mstd0.5-inc1", Effects("bicubic", (0, 0, 0)))
    image = pack(picture(8, 8))
    untouched = np.mean([augment(image, Draws(seed)) is image for seed in range(4000)])
    assert untouched == pytest.approx(0.25, abs=0.025)


def test_evaluation_shards_count_each_image_once(photos):
    shards = [epoch(photos, num_shards=3, shard_id=rank)[0] for rank in range(3)]
    assert sorted(x.tobytes() for x in np.concatenate(shards)) == sorted(
        x.tobytes() for x in epoch(photos)[0]
    )


def test_two_training_shards_make_one_batch_of_twice_the_size(photos, monkeypatch):
    whole = epoch(photos, is_training=True, batch_size=8)[0]
    monkeypatch.setenv("RANK_SIZE", "2")
    for rank in range(2):
        monkeypatch.setenv("RANK_ID", str(rank))
        np.testing.assert_array_equal(epoch(photos, is_training=True)[0], whole[rank::2])


def test_ranks_with_their_own_global_seeds_share_no_image(photos, monkeypatch):
    seen = []
    for rank in range(2):
        monkeypatch.setattr(batches.config, "get_seed", lambda rank=rank: 42 + rank)
        images = epoch(photos, is_training=True, no_aug=True, num_shards=2, shard_id=rank)[0]
        seen += [image.tobytes() for image in images]
    assert len(set(seen)) == len(seen) == 16


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"batch_size": 0}, "batch_size"),
        ({"input_size": (1, 28, 28)}, "3 channels"),
        ({"re_mode": "noise"}, "re_mode"),
        ({"hflip": 2}, "hflip"),
        ({"mix_up": float("nan")}, "mix_up"),
        ({"interpolation": "cubic"}, "interpolation"),
        ({"std": (1, 0, 1)}, "std"),
        ({"mean": (123.7, 116.3, 103.5)}, "divide them by 255"),
        ({"scale": (1, 0.5)}, "lowest, highest"),
        ({"color_jitter": (0, 0, 0, 0.7)}, "color_jitter"),
        ({"no_aug": True, "num_aug_splits": 2}, "no_aug"),
        ({"num_shards": 2}, "both"),
        ({"num_shards": 2, "shard_id": 2}, "not one of 2 shards"),
        ({"auto_augment": "rnad-m9"}, "Did you mean 'rand'"),
        ({"auto_augment": "rand-m9-inc"}, "cannot read 'inc'"),
        ({"auto_augment": "rand-n1.5"}, "whole number"),
        ({"auto_augment": "rand-tall"}, "t3a"),
        ({"auto_augment": "rand-tweights-n20"}, "only 15"),
        ({"auto_augment": "augmix-w0"}, "above 0"),
    ],
)
def test_bad_options_are_named(photos, changes, message):
    with pytest.raises(InputError, match=message):
        epoch(photos, is_training=True, **changes)
