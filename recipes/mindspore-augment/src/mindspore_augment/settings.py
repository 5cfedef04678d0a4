"""What a run can be told. The defaults are the quick profile."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from pinbook_shared.run import NeedsLabels, Neutral, TrainingOnly

Count = Annotated[int, Meta(gt=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=0)]


@dataclass(frozen=True)
class Settings:
    weights: Literal["random", "resnet18", "resnet34", "resnet50"] = "random"
    """Where training starts. timm's NAME.a1_in1k from ImageNet, or a random ResNet-18."""
    width: Annotated[int, Meta(gt=0, le=512)] = 16
    """Channels in the ResNet's first stage. The pretrained networks have 64."""
    frozen_stages: Annotated[int, Meta(ge=0, le=4)] = 0
    """How many of the four stages keep their pretrained weights. The stem goes with the first."""
    solve_classifier: bool = False
    """Start the classifier from a ridge regression, not from zero. That takes one more pass."""

    epochs: Count | Literal["auto"] = 6
    """Passes over the training images. auto takes 30 for a few images, down to 1 for thousands."""
    batch_size: Annotated[int, Meta(ge=2)] = 64
    """Images in a step, on each rank. A smaller training set becomes one batch."""
    learning_rate: Annotated[float, Meta(gt=0)] = 0.02
    """AdamW's peak rate: reached after a tenth of the steps, then lowered along a cosine."""
    body_rate: Share = 1.0
    """The share of that rate for all but the classifier. Pretrained weights need little."""
    weight_decay: Amount = 0.05
    """Applied to convolutions and the classifier, not to biases or batch norms."""
    validation_share: Annotated[float, Meta(gt=0, lt=1)] = 0.2
    """Held out of the training images, unless the data has both validation and test parts."""

    table: Annotated[str | None, Neutral] = None
    """The one table to read in the data's folder, such as train.csv. By default they are found."""
    image_column: Annotated[str | None, Neutral] = None
    """A table's column of file names or ids. By default, the one that matches the images."""
    label_column: Annotated[str | None, Neutral, NeedsLabels] = None
    """A table's column of labels, if it has none of the usual names."""
    skip_missing: Annotated[bool, Neutral] = False
    """Leave out a table's rows whose image is not there."""
    encoding: Annotated[str | None, Neutral] = None
    """Of tables that are not UTF-8, such as gbk. By default it is detected."""

    image_size: Annotated[int, Meta(ge=8, le=4096)] | Literal["auto"] = 32
    """The side of the network's input. auto takes 128 to 224, by the images' own size."""
    interpolation: Literal[
        "nearest", "box", "bilinear", "hamming", "bicubic", "lanczos", "random"
    ] = "bicubic"
    """The filter for resizing."""
    crop_pct: Annotated[float, Meta(ge=0.1, le=2)] = 1.0
    """The share of the short side that evaluation keeps."""
    min_scale: Annotated[float, Meta(gt=0, le=1)] = 0.8
    """The smallest share of an image's area that a training crop covers."""
    hflip: Share = 0.0
    """The chance of a mirror image. Off here, since digits are not symmetric."""
    vflip: Share = 0.0
    """The chance of an upside-down image."""
    auto_augment: str = "rand-m3-mstd0.5-inc1"
    """A policy in timm's notation. Empty turns it off and `color_jitter` on."""
    color_jitter: Amount = 0.4
    """How far brightness, contrast and saturation vary."""
    re_prob: Share = 0.1
    """The chance that a box is erased."""
    re_mode: Literal["const", "rand", "pixel"] = "pixel"
    """What fills the box."""
    mix_up: Amount = 0.2
    """Mixup's alpha. 0 turns it off."""
    cutmix: Amount = 0.0
    """CutMix's alpha. 0 turns it off."""
    mixup_prob: Share = 1.0
    """The chance that a batch is mixed."""
    label_smoothing: Share = 0.1
    """The share of each label that is spread over all classes."""

    workers: Annotated[int, Meta(gt=0), Neutral] = 8
    """Loader processes, at most one for each core. The batches do not depend on it."""
    cache: Annotated[bool, Neutral, TrainingOnly] = False
    """Keep decoded images on disk. The batches do not depend on it."""

    batch_statistics: bool = True
    """Normalise by each rank's own batch. Pretrained weights always keep ImageNet's statistics."""
    precision: Literal["float32", "float16"] = "float32"
    """Of training's convolutions and matrix products. Weights and all scoring stay float32."""
    deterministic: Annotated[bool, Neutral, TrainingOnly] = True
    """On a card, take the operators that give the same result each time. false may be faster."""
