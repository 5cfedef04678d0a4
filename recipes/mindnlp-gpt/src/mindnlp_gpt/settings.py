"""What can be changed with `--set`. The defaults are the quick profile."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from pinbook_shared.errors import InputError
from pinbook_shared.run import NeedsLabels, Neutral, TrainingOnly

Count = Annotated[int, Meta(gt=0)]
LAYERS = {"small": 2, "openai-gpt": 12}
POSITIONS = 512
# A model that starts from nothing needs about this many steps, however small the table.
ENOUGH_STEPS = 800


@dataclass(frozen=True)
class Settings:
    model: Literal["small", "openai-gpt"] = "small"
    """A two-layer GPT that starts from nothing, or the pretrained one, which reads English."""
    frozen_layers: Annotated[int, Meta(ge=0)] = 0
    """Lower layers that are not trained. If there are any, the embeddings are not either."""
    max_tokens: Annotated[int, Meta(ge=3, le=POSITIONS)] = 128
    """The longest input, <bos> and <eos> included."""
    tail_share: Annotated[float, Meta(ge=0, le=1)] = 0.5
    """Of the tokens kept from a longer text, the share taken from its end, not its start."""
    epochs: Count | Literal["auto"] = 4
    """Passes over the training texts. `auto` takes from 4 to 30: more for fewer texts."""
    batch_size: Count = 16
    """Texts in a training step, on each rank."""
    learning_rate: Annotated[float, Meta(gt=0)] = 1e-3
    """Adam's rate, or its peak under a schedule."""
    schedule: Literal["constant", "triangle"] = "triangle"
    """A triangle rises for a tenth of the steps and then falls to zero."""
    validation_share: Annotated[float, Meta(gt=0, lt=1)] = 0.3
    """The share of the training texts held out to choose the best weights, if the data has none."""
    train_limit: Count | None = None
    """Train on a sample of this many texts. `null` means all."""
    validation_limit: Count | None = None
    """Validate on a sample of this many texts."""
    test_limit: Count | None = None
    """Test on a sample of this many texts, the same for every seed."""
    text_column: Annotated[str | None, Neutral] = None
    """The table's column of texts, if its name is not a usual one."""
    label_column: Annotated[str | None, Neutral, NeedsLabels] = None
    """The table's column of labels, if its name is not a usual one."""
    encoding: Annotated[str | None, Neutral] = None
    """The encoding of text files that are not UTF-8, such as gbk. By default it is detected."""
    log_every: Annotated[Count, Neutral, TrainingOnly] = 10
    """Steps between two points of the loss curve."""
    checkpoint_every: Annotated[Count, Neutral, TrainingOnly] = 100
    """Steps between two checkpoints. The end of each epoch has one as well."""
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.1
    """The rate for the embeddings, the weights of attention and each layer's two updates."""
    precision: Literal["float32", "float16"] = "float32"
    """Of training's matrix products. The weights and all scoring stay float32."""
    deterministic: Annotated[bool, Neutral, TrainingOnly] = True
    """On a card, MindSpore's mode that gives the same results each time. False may be faster."""

    def __post_init__(self) -> None:
        if self.frozen_layers >= LAYERS[self.model]:
            raise InputError(
                f"setting frozen_layers={self.frozen_layers}: the {self.model} model has "
                f"{LAYERS[self.model]} layers, and at least one must be trained"
            )

    def epochs_for(self, texts: int, ranks: int) -> int:
        if self.epochs != "auto":
            return self.epochs
        return min(max(round(ENOUGH_STEPS * self.batch_size * ranks / texts), 4), 30)
