"""The loader's arguments: their meaning, their limits, and the transforms that they ask for."""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from mindspore import communication
from msgspec import Meta

from pinbook_shared.errors import InputError

from ..transforms import Range, Size
from ..transforms.operations import Effects
from ..transforms.pipeline import CentreCrop, Erasing, Mixing, Pipeline, RandomCrop
from ..transforms.policies import Augmentation, ColourJitter, parse_policy

IMAGENET_DEFAULT_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEFAULT_STD = (0.229, 0.224, 0.225)

Count = Annotated[int, Meta(gt=0)]
Index = Annotated[int, Meta(ge=0)]
Side = Annotated[int, Meta(gt=0, le=16384)]
Share = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=0, le=1e6)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
# A list: msgspec 0.23 crashes on a union of a tuple and a bounded number.
Pair = Annotated[list[float], Meta(min_length=2, max_length=2)]
Interpolation = Literal["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos", "random"]


class Options(msgspec.Struct, frozen=True):
    batch_size: Count
    input_size: Side | Annotated[list[Side], Meta(min_length=2, max_length=3)]
    """A side, (height, width) or (3, height, width)."""
    num_classes: Count
    is_training: bool
    no_aug: bool
    """Train on the resized middle of each image. Mixing still applies."""
    re_prob: Share
    re_mode: Literal["const", "rand", "pixel"]
    re_count: Count
    re_split: bool
    """Erase nothing in the first split, or without splits in the first half of the batch."""
    scale: tuple[Amount, Positive] | None
    ratio: tuple[Positive, Positive] | None
    hflip: Share
    vflip: Share
    color_jitter: Amount | Annotated[list[Amount | Pair], Meta(min_length=3, max_length=4)] | None
    """Brightness, contrast, saturation and perhaps hue. `auto_augment` turns it off, but for 3a."""
    auto_augment: str | None
    num_aug_splits: Index
    """Views of each crop, stacked as [clean batch, augmented batch, ...]."""
    interpolation: Interpolation
    cutmix: Amount
    mix_up: Amount
    mixup_prob: Share
    switch_prob: Share
    mixup_mode: Literal["batch", "pair", "elem"]
    label_smoothing: Share | None
    """Left unset, it is 0.1 with mixing and off without."""
    mean: tuple[float, float, float]
    std: tuple[Positive, Positive, Positive]
    crop_pct: Annotated[float, Meta(ge=0.01, le=100)] | None
    num_parallel_workers: Count
    """At most one for each core."""
    data_type: Literal["image", "mindrecord"]
    seed: int | None
    """Left unset, it is MindSpore's data set seed: 5489 until `set_seed` is called."""
    num_shards: Count | None
    shard_id: Index | None
    classes: list[str] | None
    """Class names in label order, for a folder that lacks some of the training set's."""
    cache: bool | str
    """Keep decoded images on disk: in pinbook's cache, or in the folder given."""
    upright: bool
    """Obey EXIF rotation, which timm does not."""

    @classmethod
    def checked(cls, arguments: Mapping[str, Any]) -> "Options":
        try:
            plain = msgspec.to_builtins(arguments, enc_hook=_as_builtin)
            return msgspec.convert(plain, cls, strict=False)
        except msgspec.ValidationError as error:
            cause, _, place = str(error).partition(" - at `$.")
            raise InputError(f"create_imagenet_loader: {place.rstrip('`')}: {cause}") from None

    def __post_init__(self) -> None:
        problems = {
            "input_size: images have 3 channels, so give (3, height, width)": (
                isinstance(self.input_size, list) and self.input_size[:-2] not in ([], [3])
            ),
            "scale and ratio must be (lowest, highest)": any(
                span and span[0] > span[1] for span in (self.scale, self.ratio)
            ),
            "mean and std are for levels from 0 to 1, as in timm: divide them by 255": not all(
                0 <= level <= 1 for level in self.mean
            ),
            "no_aug leaves nothing for num_aug_splits to vary": (
                self.is_training and self.no_aug and self.num_aug_splits > 1
            ),
            "give both num_shards and shard_id, or neither": (
                (self.num_shards is None) != (self.shard_id is None)
            ),
        }
        for message, found in problems.items():
            if found:
                raise ValueError(message)

    @property
    def size(self) -> Size:
        if isinstance(self.input_size, int):
            return self.input_size, self.input_size
        return self.input_size[-2], self.input_size[-1]

    def pipeline(self, for_a_few: bool = False) -> Pipeline:
        mean, std = np.array(self.mean), np.array(self.std)
        gain, offset = (1 / (255 * std)).astype(np.float32), (-mean / std).astype(np.float32)
        if not self.is_training or self.no_aug:
            middle = replace(self._centre_crop(), compiled=not for_a_few)
            return Pipeline(self.size, middle, gain, offset, compiled=not for_a_few)
        scale, ratio = self.scale or (0.08, 1.0), self.ratio or (3 / 4, 4 / 3)
        crop = RandomCrop(self.size, scale, ratio, self.interpolation, self.hflip, self.vflip)
        erasing = Erasing(self.re_prob, self.re_mode, self.re_count) if self.re_prob else None
        splits = max(self.num_aug_splits, 1)
        return Pipeline(self.size, crop, gain, offset, self._augmentations(), erasing, splits)

    def mixing(self) -> Mixing | None:
        if not (self.is_training and (self.mix_up or self.cutmix)):
            return None
        chances = self.mixup_prob, self.switch_prob
        return Mixing(self.size, self.mix_up, self.cutmix, *chances, self.mixup_mode)

    def smoothing(self) -> float | None:
        """None where labels stay integers."""
        if self.mixing():
            return 0.1 if self.label_smoothing is None else self.label_smoothing
        return self.label_smoothing if self.is_training and self.label_smoothing else None

    def shard(self) -> tuple[int, int]:
        """This process's rank and the number of ranks."""
        if self.shard_id is None or self.num_shards is None:
            rank, ranks = _launched_rank()
        else:
            rank, ranks = self.shard_id, self.num_shards
        if not 0 <= rank < ranks:
            raise InputError(f"shard {rank} is not one of {ranks} shards, which count from 0")
        return rank, ranks

    def _centre_crop(self) -> CentreCrop:
        method = "bilinear" if self.interpolation == "random" else self.interpolation
        if self.is_training:
            # timm keeps the image's shape here only if the size is a single number.
            return CentreCrop(self.size, self.size, method, not isinstance(self.input_size, int))
        height, width = (max(1, math.floor(side / (self.crop_pct or 0.875))) for side in self.size)
        return CentreCrop(self.size, (height, width), method)

    def _augmentations(self) -> list[Augmentation]:
        steps = []
        if self.auto_augment:
            fill = tuple(round(255 * level) for level in self.mean)
            steps.append(parse_policy(self.auto_augment, Effects(self.interpolation, fill)))
        if self.color_jitter is not None and (not steps or "3a" in str(self.auto_augment)):
            amounts = self.color_jitter
            amounts = amounts if isinstance(amounts, list) else [amounts] * 3
            steps.append(ColourJitter([_jitter_range(*x) for x in enumerate([*amounts, 0][:4])]))
        return steps


def _jitter_range(place: int, amount: float | list[float]) -> Range | None:
    neutral, lowest, highest = (0, -0.5, 0.5) if place == 3 else (1, 0, 1e6)
    if isinstance(amount, list):
        low, high = amount
    else:
        low, high = max(neutral - amount, lowest), neutral + amount
    if not lowest <= low <= high <= highest:
        raise InputError(f"color_jitter: {amount} is no range within {lowest} to {highest}")
    return None if low == high == neutral else (low, high)


def _as_builtin(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise InputError(f"create_imagenet_loader cannot take {value!r}")


def _launched_rank() -> tuple[int, int]:
    if communication.GlobalComm.INITED:
        return communication.get_rank(), communication.get_group_size()
    ranks = os.environ.get("RANK_SIZE") or "1"
    if ranks == "1":
        return 0, 1
    rank = os.environ.get("RANK_ID", "")
    if not (ranks.isdigit() and rank.isdigit()):
        raise InputError(f"RANK_SIZE={ranks!r} and RANK_ID={rank!r} must both be whole numbers")
    return int(rank), int(ranks)
