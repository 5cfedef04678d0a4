"""Turn reviews into ids, train on them step by step, and score every test review."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from pinbook_shared.console import note
from pinbook_shared.errors import require_finite
from pinbook_shared.run import Run

from . import hardware
from .arrays import read_arrays, write_arrays
from .background import in_background
from .compat import lazy_trax as trax
from .data import Reviews
from .fast.projection import forward
from .inference import IDS, Classifier, score
from .pipeline import Pipeline, VotePipeline
from .settings import Settings
from .subwords import Subwords

fastmath = trax.fastmath
# A classifier, the ids of the test texts, and the validation scores.
Trained = tuple[Classifier, Future[list[np.ndarray]], dict[str, float]]


class Task(NamedTuple):
    """What a `Trainer` trains, and on what."""

    model: Any
    signature: Any
    """The shape and type of the model's input."""
    batches: Iterator[Any]
    steps: int
    scoring_twin: Any
    """The same layers outside training mode. They are given the weights as these change."""
    validate: Callable[[], np.ndarray]
    """The twin's log-probabilities for the validation texts."""
    checkpoint_file: str = "loop.npz"
    small: bool = False
    """Compiling would take longer than training."""


def train(settings: Settings, run: Run, data: Reviews) -> dict[str, float]:
    hardware.prepare(settings, run)
    np.random.seed(run.seed)  # The pipelines shuffle with NumPy's global generator.
    train_model = train_ngrams if data.voting else train_mean
    classifier, test_texts, validation = train_model(settings, run, data)
    with run.write_model() as folder:
        classifier.save(folder)

    predicted, labels = classifier.log_probabilities(test_texts.result()), data.test.labels
    metrics = run.score_classes(
        labels, np.exp(predicted), data.classes, trained_on=data.training.labels
    )
    return metrics | score("test", predicted, labels) | validation


def train_mean(settings: Settings, run: Run, data: Reviews) -> Trained:
    note("The model is `mean_model`, in model.py.")
    texts, labels = data.training.texts, data.training.labels
    if settings.vocabulary == "own":
        subwords = Subwords.learn(texts)
    else:
        subwords = Subwords(run.source(settings.vocabulary).read_bytes())
    pipeline = Pipeline(subwords.encode(texts), labels, settings.batch_size)
    validation = subwords.encode(data.validation.texts)
    # A second core tokenizes these while the first trains.
    test_texts = in_background(subwords.encode, data.test.texts)

    classifier = Classifier(subwords, data.classes, settings.width)
    task = Task(
        classifier.new_model(np.bincount(labels)),
        IDS,
        pipeline.batches(),
        settings.steps or pipeline.steps(settings.epochs, len(data.classes)),
        classifier.model,
        lambda: classifier.log_probabilities(validation),
    )
    return classifier, test_texts, fit(task, data.validation.labels, settings, run)


def train_ngrams(settings: Settings, run: Run, data: Reviews) -> Trained:
    """held_out.py learns the votes. The layers after them are trained here."""
    note("The model is `ngram_model`, in model.py.")
    assert data.voting
    ngrams = data.voting.counted.result().vocabulary
    texts, labels = data.training.texts, data.training.labels
    validation = ngrams.encode(data.validation.texts)
    classifier = Classifier(ngrams, data.classes, settings.width)
    votes_layer, later_layers = classifier.model.sublayers

    votes, rows = [], []
    for table, held_out in data.voting.stand_ins.result():
        votes_layer.state = jax.device_put(tuple(table))
        votes.append(classifier.count_votes(ngrams.encode(texts[row] for row in held_out)))
        rows.append(held_out)
    validation_votes = classifier.count_votes(validation)

    class_sizes = np.bincount(labels, minlength=len(data.classes))
    held_out_labels = labels[np.concatenate(rows)]
    pipeline = VotePipeline(np.concatenate(votes), held_out_labels, class_sizes, settings)
    task = Task(
        classifier.new_model(class_sizes).sublayers[1],
        trax.shapes.signature(validation_votes),
        pipeline.batches(),
        pipeline.steps(),
        later_layers,
        lambda: classifier.judge_votes(validation_votes),
        checkpoint_file="layers.npz",
        small=True,
    )
    metrics = fit(task, data.validation.labels, settings, run)

    votes_layer.state = jax.device_put(tuple(data.voting.table.result()))
    if not data.voting.learns_validation:
        predicted = classifier.log_probabilities(validation)
        metrics = score("validation", predicted, data.validation.labels)
    return classifier, data.voting.test_ids, metrics


class Progress(NamedTuple):
    """All that a step changes, and so all that a checkpoint holds."""

    step: Any
    key: Any
    """For layers that draw random numbers, such as `Dropout`."""
    weights: Any
    state: Any
    """What layers keep besides their weights."""
    slots: Any
    """Adam's running averages."""


class Trainer:
    """What Trax's `Loop` does, written out. Its checkpoints are pickles, and resume inexactly."""

    def __init__(self, task: Task, settings: Settings, seed: int) -> None:
        self.task, self.settings = task, settings
        self.batches = hardware.sent_ahead(task.batches)
        self.optimizer = trax.optimizers.Adam()

        def start() -> tuple[Progress, Any]:
            key = fastmath.random.get_prng(seed)
            weights, state = task.model.init(task.signature, key)
            slots, optimizer_settings = self.optimizer.tree_init(weights)
            return Progress(np.int32(0), key, weights, state, slots), optimizer_settings

        jit = partial(hardware.jit, deterministic=settings.deterministic, small=task.small)
        self.progress: Progress
        self.progress, self.optimizer_settings = jit(start)() if task.small else start()
        # A donated argument lends its memory to the result.
        self.compiled_step = jit(self.one_step, settings.precision, donate_argnums=0)
        self._hand_over()

    def one_step(self, old: Progress, batch: Any, optimizer_settings: Any) -> tuple[Progress, Any]:
        """Find the loss on one batch and its gradient, and let Adam update the weights."""
        inputs, labels, loss_weights = batch
        step, (key, layers_key) = old.step + 1, fastmath.random.split(old.key)
        cross_entropy = trax.layers.WeightedCategoryCrossEntropy()

        def loss_of(weights: Any) -> tuple[Any, Any]:
            scores, state = forward(self.task.model, inputs, weights, old.state, layers_key)
            return cross_entropy((scores, labels, loss_weights)), state

        (loss, state), gradients = fastmath.value_and_grad(loss_of, has_aux=True)(old.weights)
        weights, slots, _ = self.optimizer.tree_update(
            step, gradients, old.weights, old.slots, optimizer_settings, store_slots=False
        )
        return Progress(step, key, weights, state, slots), loss

    def train_until(self, stop: int) -> float:
        """Take steps, give the twin the new weights, and return the steps' mean loss."""
        losses = []
        for done in range(self.step, stop):
            share_left = 1 - done / self.task.steps if self.settings.decay else 1
            rate = {"learning_rate": np.float32(self.settings.learning_rate * share_left)}
            self.progress, loss = self.compiled_step(
                self.progress, next(self.batches), self.optimizer_settings | rate
            )
            losses.append(loss)  # Reading it now would make Python wait for the device.
        self._hand_over()
        return require_finite(float(np.mean(jax.device_get(losses))))

    @property
    def step(self) -> int:
        return int(self.progress.step)

    def save(self, folder: Path) -> None:
        write_arrays(folder / self.task.checkpoint_file, jax.tree.leaves(self.progress))

    def restore(self, folder: Path) -> None:
        """Bring a new trainer to where `save` left an earlier one."""
        arrays, structure = jax.tree.flatten(self.progress)
        saved = read_arrays(folder / self.task.checkpoint_file, like=arrays)
        self.progress = structure.unflatten(jax.device_put(saved))
        self._hand_over()
        # The pipeline cannot be saved, but it repeats itself: skip the batches that were used.
        self.batches = islice(self.batches, self.step, None)

    def _hand_over(self) -> None:
        twin = self.task.scoring_twin
        twin.weights, twin.state = self.progress.weights, self.progress.state


def fit(
    task: Task, validation_labels: np.ndarray, settings: Settings, run: Run
) -> dict[str, float]:
    """Train to the last step, with curves and checkpoints on the way. Give validation scores."""
    trainer = Trainer(task, settings, run.seed)
    if checkpoint := run.checkpoints.latest():
        if (checkpoint.folder / task.checkpoint_file).exists():
            trainer.restore(checkpoint.folder)
        else:
            run.start_again("The checkpoint is of an older kind of model")
    periods = settings.log_every, settings.checkpoint_every

    def validate() -> dict[str, float]:
        return score("validation", task.validate(), validation_labels)

    with run.progress(task.steps, done=trainer.step) as advance:
        while (start := trainer.step) < task.steps:
            stop = min(task.steps, *(start + period - start % period for period in periods))
            loss = trainer.train_until(stop)
            run.log(stop, train_loss=loss, **validate())
            advance(stop - start)
            if stop % settings.checkpoint_every == 0 or stop == task.steps:
                with run.checkpoints.write(stop) as folder:
                    trainer.save(folder)
    return validate()
