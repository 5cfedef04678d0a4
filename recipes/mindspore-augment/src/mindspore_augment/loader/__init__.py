"""timm's input pipeline as a MindSpore dataset."""

from collections.abc import Sequence
from pathlib import Path

from ..images.collection import ImageSet
from .batches import Batches
from .dataset import ImageLoader
from .options import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD, Options


def create_imagenet_loader(
    root: str | Path | ImageSet,
    batch_size: int,
    input_size: int | Sequence[int],
    num_classes: int,
    is_training: bool = False,
    no_aug: bool = False,
    re_prob: float = 0.0,
    re_mode: str = "const",
    re_count: int = 1,
    re_split: bool = False,
    scale: Sequence[float] | None = None,
    ratio: Sequence[float] | None = None,
    hflip: float = 0.5,
    vflip: float = 0.0,
    color_jitter: float | Sequence[float | Sequence[float]] | None = 0.4,
    auto_augment: str | None = None,
    num_aug_splits: int = 0,
    interpolation: str = "bilinear",
    cutmix: float = 0.0,
    mix_up: float = 0.0,
    mixup_prob: float = 1.0,
    switch_prob: float = 0.5,
    mixup_mode: str = "batch",
    label_smoothing: float | None = None,
    mean: Sequence[float] = IMAGENET_DEFAULT_MEAN,
    std: Sequence[float] = IMAGENET_DEFAULT_STD,
    crop_pct: float | None = None,
    num_parallel_workers: int = 8,
    data_type: str = "image",
    *,
    seed: int | None = None,
    num_shards: int | None = None,
    shard_id: int | None = None,
    classes: Sequence[str] | None = None,
    cache: bool | str | Path = False,
    upright: bool = False,
) -> ImageLoader:
    """Batches with the columns `image` (float32, NCHW) and `label`, from the images at `root`.

    The arguments are timm's, and `Options` describes each. Training shuffles and drops the last
    short batch; evaluation keeps the files' order and every image. Labels are int32, unless
    mixing or smoothing makes them float32 [batch, num_classes].
    """
    arguments = dict(locals())
    return ImageLoader(Batches(arguments.pop("root"), Options.checked(arguments)))
