"""The model: make it, freeze its lower layers, save it and load it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mindnlp.transformers import GPTConfig, GPTForSequenceClassification
from mindspore import Tensor, nn
from safetensors.numpy import save_file

from pinbook_shared.errors import InputError

from .settings import LAYERS, POSITIONS, Settings


class Classifier(GPTForSequenceClassification):
    """`transformer` gives each token a vector, and `score` reads the class from that of <eos>.

    Training, `predict` and `evaluate` all make this class, so make your changes here. Replace
    layers in `__init__`, or write a `construct` whose result has `logits`, as the parent's does.
    """

    def __init__(self, config: GPTConfig) -> None:
        super().__init__(config)


def classify(model: Classifier, ids: Tensor, mask: Tensor) -> Tensor:
    """The logits: a row for each text, and a column for each class."""
    return model(ids, attention_mask=mask).logits


def small_model(tokenizer: Any, classes: Sequence[str], settings: Settings) -> Classifier:
    shape = {"n_layer": LAYERS["small"], "n_embd": 64, "n_head": 2, "n_positions": POSITIONS}
    config = GPTConfig(vocab_size=len(tokenizer), **shape)
    return Classifier(for_task(config, tokenizer, classes, settings.dropout))


def pretrained_model(
    folder: Path, tokenizer: Any, classes: Sequence[str], dropout: float = Settings.dropout
) -> Classifier:
    config = for_task(read_config(folder), tokenizer, classes, dropout)
    model, _ = read_weights(folder, config)
    known = model.config.vocab_size
    embedding = model.resize_token_embeddings(len(tokenizer)).weight
    # Frozen layers must make sense of the new tokens. They start as the average one, and <eos> as
    # "very": to guess the word after that, GPT already gathers what the text is like.
    vectors = embedding.asnumpy().copy()
    vectors[known:] = vectors[:known].mean(axis=0)
    vectors[tokenizer.eos_token_id] = vectors[tokenizer.encode("very")[-1]]
    embedding.set_data(Tensor(vectors))
    return model


def for_task(
    config: GPTConfig, tokenizer: Any, classes: Sequence[str], dropout: float
) -> GPTConfig:
    config.embd_pdrop = config.attn_pdrop = config.resid_pdrop = dropout
    config.architectures = ["OpenAIGPTForSequenceClassification"]
    config.id2label = dict(enumerate(classes))
    config.label2id = {name: number for number, name in enumerate(classes)}
    config.bos_token_id, config.eos_token_id = tokenizer.bos_token_id, tokenizer.eos_token_id
    config.pad_token_id = tokenizer.pad_token_id
    return config


def lower_cells(model: Classifier, layers: int) -> list[nn.Cell]:
    """The lowest layers and, if there are any, the embeddings under them."""
    gpt = model.transformer
    cells = [gpt.tokens_embed, gpt.positions_embed, gpt.drop, *list(gpt.h)[:layers]]
    return cells if layers else []


def freeze(model: Classifier, layers: int) -> None:
    for cell in lower_cells(model, layers):
        for parameter in cell.get_parameters():
            parameter.requires_grad = False


def set_training(model: Classifier, frozen_layers: int) -> None:
    """Turn dropout on, except in the frozen layers."""
    model.set_train(True)
    for cell in lower_cells(model, frozen_layers):
        cell.set_train(False)


def save(model: Classifier, folder: Path) -> None:
    """In the layout that `from_pretrained` reads, in MindNLP and in Hugging Face transformers."""
    weights = {name: value.asnumpy() for name, value in model.parameters_and_names()}
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    model.config.to_json_file(folder / "config.json")


def load(folder: Path) -> Classifier:
    model, unmatched = read_weights(folder, read_config(folder))
    if unmatched:
        raise another_model(folder, min(unmatched))
    return model


def read_config(folder: Path) -> GPTConfig:
    return GPTConfig.from_json_file(folder / "config.json")


def read_weights(folder: Path, config: GPTConfig) -> tuple[Classifier, list[str]]:
    """The model, and the names of the weights that only it has, or only the file."""
    try:
        model, report = Classifier.from_pretrained(
            folder, config=config, use_safetensors=True, output_loading_info=True
        )
    except RuntimeError as error:
        if not str(error).startswith("The shape of parameter `"):
            raise
        raise another_model(folder, str(error).split("`")[1].split()[0]) from error
    model.config.name_or_path = ""
    return model, [*report["missing_keys"], *report["unexpected_keys"]]


def another_model(saved: Path, weight: str) -> InputError:
    return InputError(
        f"{saved} does not fit the model in model.py: they differ in {weight}. "
        "Undo the change to model.py, or train a new run"
    )
