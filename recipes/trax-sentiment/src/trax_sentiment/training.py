"""Turn reviews into ids, train on them step by step, and score every test review."""

from concurrent.futures import ThreadPoolExecutor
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
from .calibration import calibrate
from .compat import trax
from .data import Encoded, Reviews
from .fast.projection import forward
from .inference import IDS, Classifier
from .ngrams import NGrams
from .pipeline import Pipeline
from .settings import Settings
from .subwords import Subwords

fastmath = trax.fastmath
CHECKPOINT_FILE = "loop.npz"


def train(settings: Settings, run: Run, data: Reviews) -> dict[str, float]:
    hardware.prepare(settings, run)
    vocabulary, training = encode_training_texts(settings, run, data)
    validation = Encoded(vocabulary.encode(data.validation.texts), data.validation.labels)
    # A second core tokenizes these while the first trains.
    test_texts = ThreadPoolExecutor(1).submit(vocabulary.encode, data.test.texts)

    classifier = Classifier(vocabulary, data.classes, settings.width)
    fit(Trainer(classifier, training, settings, run.seed), validation, settings, run)

    def train_another(other: Classifier, part: Encoded) -> None:
        trainer = Trainer(other, part, settings, run.seed)
        trainer.train_until(trainer.last_step)

    if settings.calibrate and isinstance(vocabulary, NGrams):
        calibrate(classifier, training, validation, settings.favour_rare, train_another, run)

    with run.write_model() as folder:
        classifier.save(folder)
    accuracy, loss = classifier.score(test_texts.result(), data.test.labels)
    return {"test_accuracy": accuracy, "test_loss": loss}


def encode_training_texts(
    settings: Settings, run: Run, data: Reviews
) -> tuple[Subwords | NGrams, Encoded]:
    texts, labels = data.training.texts, data.training.labels
    if data.ngrams:
        note("The model is `ngram_model`, in model.py.")
        ngrams, ids = data.ngrams.result()
        return ngrams, Encoded(ids, labels)
    note("The model is `mean_model`, in model.py.")
    is_own = settings.vocabulary == "own"
    subwords = Subwords.learn(texts) if is_own else Subwords(run.source(settings.vocabulary))
    return subwords, Encoded(subwords.encode(texts), labels)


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

    def __init__(
        self, classifier: Classifier, training: Encoded, settings: Settings, seed: int
    ) -> None:
        np.random.seed(seed)  # Trax's `Shuffle` draws from NumPy's global generator.
        pipeline = Pipeline(*training, settings.batch_size)
        self.batches = hardware.sent_ahead(pipeline.batches())
        self.last_step = settings.steps or pipeline.steps(settings.epochs, len(classifier.classes))
        self.classifier, self.settings = classifier, settings

        self.model = classifier.new_model()
        self.optimizer = trax.optimizers.Adam()
        key = fastmath.random.get_prng(seed)
        weights, state = self.model.init(IDS, key)
        slots, self.optimizer_settings = self.optimizer.tree_init(weights)
        self.progress = Progress(np.int32(0), key, weights, state, slots)
        # A donated argument lends its memory to the result.
        self.compiled_step = hardware.jit(
            self.one_step, settings.precision, settings.deterministic, donate_argnums=0
        )

    def one_step(self, old: Progress, batch: Any, optimizer_settings: Any) -> tuple[Progress, Any]:
        """Find the loss on one batch and its gradient, and let Adam update the weights."""
        ids, labels, loss_weights = batch
        step, (key, layers_key) = old.step + 1, fastmath.random.split(old.key)
        cross_entropy = trax.layers.WeightedCategoryCrossEntropy()

        def loss_of(weights: Any) -> tuple[Any, Any]:
            scores, state = forward(self.model, ids, weights, old.state, layers_key)
            return cross_entropy((scores, labels, loss_weights)), state

        (loss, state), gradients = fastmath.value_and_grad(loss_of, has_aux=True)(old.weights)
        weights, slots, _ = self.optimizer.tree_update(
            step, gradients, old.weights, old.slots, optimizer_settings, store_slots=False
        )
        return Progress(step, key, weights, state, slots), loss

    def train_until(self, stop: int) -> float:
        """Take steps, give the classifier the new weights, and return the steps' mean loss."""
        losses = []
        for done in range(self.step, stop):
            share_left = 1 - done / self.last_step if self.settings.decay else 1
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
        write_arrays(folder / CHECKPOINT_FILE, jax.tree.leaves(self.progress))

    def restore(self, folder: Path) -> None:
        """Bring a new trainer to where `save` left an earlier one."""
        arrays, structure = jax.tree.flatten(self.progress)
        saved = read_arrays(folder / CHECKPOINT_FILE, like=arrays)
        self.progress = structure.unflatten(jax.device_put(saved))
        self._hand_over()
        # The pipeline cannot be saved, but it repeats itself: skip the batches that were used.
        self.batches = islice(self.batches, self.step, None)

    def _hand_over(self) -> None:
        model = self.classifier.model
        model.weights, model.state = self.progress.weights, self.progress.state


def fit(trainer: Trainer, validation: Encoded, settings: Settings, run: Run) -> None:
    """Train to the last step, with curves and checkpoints on the way."""
    if checkpoint := run.checkpoints.latest():
        trainer.restore(checkpoint.folder)
    periods = settings.log_every, settings.checkpoint_every

    with run.progress(trainer.last_step, done=trainer.step) as advance:
        while (start := trainer.step) < trainer.last_step:
            stop = min(trainer.last_step, *(start + period - start % period for period in periods))
            curves = {"train_loss": trainer.train_until(stop)}
            if validation.texts:
                accuracy, loss = trainer.classifier.score(*validation)
                curves |= {"validation_loss": loss, "validation_accuracy": accuracy}
            run.log(stop, **curves)
            advance(stop - start)
            if stop % settings.checkpoint_every == 0 or stop == trainer.last_step:
                with run.checkpoints.write(stop) as folder:
                    trainer.save(folder)
