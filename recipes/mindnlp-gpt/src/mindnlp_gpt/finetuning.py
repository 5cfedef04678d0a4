"""Fine-tune, keep the weights that validate best, and test those."""

import math
import statistics
from collections.abc import Callable
from typing import Any

import mindspore
import numpy as np
from mindspore import Tensor, nn, ops

from pinbook_shared.files import remove
from pinbook_shared.run import Run

from . import snapshots
from .batches import Examples, shuffled_batches
from .data import Data
from .estimate import announce_duration
from .fast.cells import seed_dropout
from .frozen import above_frozen_layers
from .hub import pretrained_folder
from .model import Model, classify, freeze, pretrained_model, save, small_model
from .scoring import log_probabilities, metrics
from .settings import Settings
from .tokens import encode, learn_tokenizer, load_tokenizer, require_english

CHECKPOINT_FILE = "state.safetensors"
# These two lie among the checkpoints, where a new run can find nothing from an earlier one.
BEST_FILE = "best.safetensors"
FROZEN_FOLDER = "frozen"


def fine_tune(data: Data, settings: Settings, run: Run) -> dict[str, float]:
    run.identify_device(mindspore.get_context("device_target"))
    model, tokenizer = starting_point(data, settings, run)
    examples = {
        name: Examples.of_tokens(
            encode(tokenizer, part.texts, settings.max_tokens, settings.tail_share),
            settings.max_tokens,
        )
        for name, part in data.parts.items()
    }
    announce_duration(model, examples, settings)

    if layers := settings.frozen_layers:
        freeze(model, layers)
        total = len(examples["train"]) + len(examples["validation"])
        with run.progress(total, description="frozen layers") as advance:
            for name in ("train", "validation"):
                file = run.checkpoints.folder / FROZEN_FOLDER / name
                examples[name] = above_frozen_layers(model, examples[name], layers, file, advance)

    best = fit(model, examples, data, settings, run)
    best.restore()
    with run.write_model() as folder:
        save(model, tokenizer, folder)
    with run.progress(len(examples["test"]), description="testing") as advance:
        answers = log_probabilities(model, examples["test"], advance)
    remove(run.checkpoints.folder / FROZEN_FOLDER)
    return best.scores() | metrics("test", answers, data.parts["test"].labels)


def starting_point(data: Data, settings: Settings, run: Run) -> tuple[Model, Any]:
    mindspore.set_seed(run.seed)
    texts = data.parts["train"].texts
    if settings.model == "small":
        tokenizer = learn_tokenizer(texts)
        return small_model(tokenizer, data.classes), tokenizer

    folder = pretrained_folder(run.source)
    tokenizer = load_tokenizer(folder)
    require_english(tokenizer, texts, run.data())
    return pretrained_model(folder, tokenizer, data.classes), tokenizer


def fit(
    model: Model, examples: dict[str, Examples], data: Data, settings: Settings, run: Run
) -> snapshots.Best:
    train, labels = examples["train"], data.parts["train"].labels
    per_epoch = math.ceil(len(train) / settings.batch_size)
    steps = settings.epochs * per_epoch
    weights = snapshots.trained_weights(model)
    optimizer = nn.Adam(list(weights.values()), learning_rates(settings, steps))
    train_step = make_train_step(model, optimizer)
    state = snapshots.training_state(weights, optimizer)
    best = snapshots.Best(weights, run.checkpoints.folder / BEST_FILE)

    step = 0
    if checkpoint := run.checkpoints.latest():
        step = checkpoint.step
        snapshots.restore(state, checkpoint.folder / CHECKPOINT_FILE)
    losses = []

    with run.progress(steps, step) as advance:
        for epoch in range(step // per_epoch, settings.epochs):
            model.set_train(True)
            batches = shuffled_batches(len(train), settings.batch_size, run.seed, epoch)
            for rows in batches[step % per_epoch :]:
                step += 1
                seed_dropout(model, [run.seed, step])
                losses.append(train_step(train, rows, labels[rows]))
                if not math.isfinite(losses[-1]):
                    raise FloatingPointError(f"the loss is {losses[-1]}: lower learning_rate")

                scores = {}
                if step % per_epoch == 0:
                    answers = log_probabilities(model, examples["validation"])
                    scores = metrics("validation", answers, data.parts["validation"].labels)
                    best.offer(scores | {"best_epoch": epoch + 1})
                checkpoint_due = bool(scores) or step % settings.checkpoint_every == 0
                if checkpoint_due or step % settings.log_every == 0:
                    run.log(step, train_loss=statistics.fmean(losses), **scores)
                    losses.clear()
                if checkpoint_due:
                    with run.checkpoints.write(step) as folder:
                        snapshots.write(state, folder / CHECKPOINT_FILE)
                advance(1)
    return best


def make_train_step(
    model: Model, optimizer: nn.Adam
) -> Callable[[Examples, np.ndarray, np.ndarray], float]:
    def loss_of(examples: Examples, rows: np.ndarray, labels: np.ndarray) -> Tensor:
        logits = classify(model, *examples.batch(rows), examples.first_layer)
        return ops.cross_entropy(logits, Tensor(labels, mindspore.int32))

    loss_and_gradients = mindspore.value_and_grad(loss_of, None, optimizer.parameters)

    def train_step(examples: Examples, rows: np.ndarray, labels: np.ndarray) -> float:
        loss, gradients = loss_and_gradients(examples, rows, labels)
        optimizer(gradients)
        return float(loss)

    return train_step


def learning_rates(settings: Settings, steps: int) -> float | Tensor:
    if settings.schedule == "constant":
        return settings.learning_rate
    triangle = np.interp(np.arange(1, steps + 1), [0, 0.1 * steps, steps + 1], [0, 1, 0])
    return Tensor(settings.learning_rate * triangle, mindspore.float32)
