"""Fit a line by stochastic gradient descent, and draw its cost while it falls."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import count, pairwise
from typing import Any

import msgspec
import numpy as np

from pinbook_shared.console import note
from pinbook_shared.errors import RunFailed, require_finite
from pinbook_shared.plot import Ploter
from pinbook_shared.run import Run

from .compat import paddle, quiet_lbfgs
from .data import Data, Rows
from .hardware import Device, choose_device
from .model import Model, builds_a_line
from .scaling import LeastSquares, blocks
from .settings import Settings
from .table import telling

COEFFICIENTS_FILE = "coefficients.json"
# The training cost over the best line's: what the batches aim at, and what a line must reach.
AIM, LIMIT = 1.001, 1.02
# The share of the target's variance that float32 cannot get below.
ROUNDING = 1e-12
# On a longer table, the curves follow a sample.
MOST_ROWS_DRAWN = 100_000


def train(settings: Settings, run: Run, data: Data) -> dict[str, float]:
    telling.tell_columns(data.found, data.used, data.choice, data.columns.ignored)
    device = choose_device(settings.deterministic, settings.precision)
    run.identify_device(device.name, deterministic=device.deterministic)
    # Only a line is sure to be able to match the best line, and only a line has a penalty.
    has_line = builds_a_line()

    paddle.seed(run.seed)
    checkpoint = run.checkpoints.latest()
    resumed = Model.load(checkpoint.folder) if checkpoint else None
    units = data.choice.units if (resumed.whitening.penalty if resumed else has_line) else None
    if units is not None:
        telling.tell_penalty(data.choice)
    best = LeastSquares.solve(data.train.features, data.train.target, units)
    model = resumed or Model.untrained(best, data.train.target)
    descent = Descent(settings, device, model, data.train, best)
    train_mse = fit(settings, run, data, descent, checkpoint.step if checkpoint else 0)

    metrics = {"train_mse": train_mse, "least_squares_mse": best.mse}
    # Where a line fits exactly, the optimum is rounding error and a ratio to it means nothing.
    if best.mse > 1000 * ROUNDING * data.train.target.var():
        metrics["train_mse_ratio"] = train_mse / best.mse
    if has_line and settings.reach_optimum:
        # Training ends at the best line, which cross-validation has scored.
        validation_r2 = data.choice.validation_r2
    else:
        validation_r2 = validate(settings, device, run.seed, data, has_line)
    if validation_r2 is not None:
        metrics["validation_r2"] = validation_r2
    predicted = model.predict_rows(data.test.features, data.source)
    metrics |= run.score_values(data.test.target, predicted, trained_on=data.train.target)
    metrics["test_mse"] = float(np.mean((predicted - data.test.target[:, 0]) ** 2))

    with run.write_model() as folder:
        model.save(folder)
        data.columns.save(folder)
        if has_line:
            line = telling.coefficients(data.used, data.columns.terms, *model.line())
            (folder / COEFFICIENTS_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(line)))
            telling.tell_coefficients(line, data.used[-1], f"model/{COEFFICIENTS_FILE}")
    return metrics


class Descent:
    """A model, and the rows that it learns from."""

    def __init__(
        self, settings: Settings, device: Device, model: Model, rows: Rows, best: LeastSquares
    ) -> None:
        self.settings, self.device, self.model, self.rows = settings, device, model, rows
        self.best, self.fell_short = best, False
        self.inputs = model.inputs(rows.features)
        self.targets = paddle.to_tensor(model.target.apply(rows.target))

    @cached_property
    def decay(self) -> Any:
        return paddle.to_tensor(self.model.whitening.decay[:, None].astype(np.float32))

    def cost_of(self, inputs: Any, targets: Any) -> Any:
        network = self.model.network
        cost = paddle.nn.functional.mse_loss(network(inputs), targets)
        if self.model.whitening.penalty:
            cost = cost + (self.decay * network.weight.square()).sum()
        return cost

    def steps(self, seed: int, done: int = 0) -> Iterator[int]:
        """Train, and yield each step's number once it is done."""
        settings, inputs, targets = self.settings, self.inputs, self.targets
        # Plain SGD has no state, and the rate, the batch and any dropout follow from the step's
        # number. So the weights are all that a checkpoint needs.
        first_rate = settings.learning_rate * largest_safe_rate(inputs, settings.batch_size)
        optimizer = paddle.optimizer.SGD(first_rate, parameters=self.model.network.parameters())
        batches = shuffled_batches(len(inputs), settings.batch_size, seed, skip=done)

        for step, rows in zip(range(done + 1, settings.steps + 1), batches, strict=False):
            paddle.seed(seed + step)
            # The rate falls to zero, and with it the noise of small batches.
            optimizer.set_lr(first_rate * (1 - (step - 1) / settings.steps))
            with self.device.mixed_precision():
                cost = self.cost_of(paddle.gather(inputs, rows), paddle.gather(targets, rows))
            cost.backward()
            optimizer.step()
            optimizer.clear_grad()
            if step == settings.steps and settings.reach_optimum:
                self.reach_optimum()
            yield step

    def mse(self) -> float:
        return require_finite(self.model.mse(self.inputs, self.rows.target))

    def reach_optimum(self) -> None:
        self.fell_short = not self.is_within(AIM)
        # A rare category hardly shows in the cost, and its coefficient must be right too.
        if self.fell_short or self.model.whitening.penalty:
            descend(lambda: self.cost_of(self.inputs, self.targets), self.model.network)
        if not self.is_within(LIMIT) and builds_a_line():
            raise RunFailed(
                f"training ended at an error of {self.mse():.4g}, and the best line has "
                f"{self.best.mse:.4g}. Start a new run; with --set reach_optimum=false it keeps "
                "such a model"
            )

    def is_within(self, ratio: float) -> bool:
        cost, variance = self.mse(), float(self.rows.target.var())
        if self.model.whitening.penalty:
            cost += variance * float((self.decay * self.model.network.weight.square()).sum())
        return cost <= ratio * self.best.cost + ROUNDING * variance


def fit(settings: Settings, run: Run, data: Data, descent: Descent, done: int) -> float:
    """Train from step `done` on, with curves and checkpoints. Returns the training rows' error."""
    model, every = descent.model, len(data.train.target) // MOST_ROWS_DRAWN + 1
    test_inputs = model.inputs(data.test.features)
    whole = {
        "train_mse": (descent.inputs, data.train.target),
        "test_mse": (test_inputs, data.test.target),
    }
    samples = {name: (x[::every].clone(), y[::every]) for name, (x, y) in whole.items()}
    # With `log`, the points also go to the run's metrics.jsonl and curves.png.
    ploter = Ploter("train_mse", "test_mse", log=run.log)

    def draw(step: int) -> None:
        rows = whole if step == settings.steps else samples
        ploter.append("train_mse", step, require_finite(model.mse(*rows["train_mse"])))
        # The test cost is only drawn. It decides nothing: the last weights are kept.
        ploter.append("test_mse", step, model.mse(*rows["test_mse"]))
        ploter.plot()

    if not done:
        draw(0)
    with run.progress(settings.steps, done) as advance:
        for step in descent.steps(run.seed, done):
            if step == settings.steps or step % settings.log_every == 0:
                draw(step)
            if step % settings.checkpoint_every == 0:
                with run.checkpoints.write(step) as folder:
                    model.save(folder)
            advance(1)
    if descent.fell_short:
        note(
            "The batches left more error than the best line has, so the last step went on with "
            "all rows at once. --set reach_optimum=false leaves that step out."
        )
    return descent.mse()


def validate(
    settings: Settings, device: Device, seed: int, data: Data, has_line: bool
) -> float | None:
    """The R² of a second model, on a fifth of the training rows that it does not learn from."""
    rows, held_out, units = data.validation_split()
    best = LeastSquares.solve(rows.features, rows.target, units if has_line else None)
    paddle.seed(seed)
    model = Model.untrained(best, rows.target)
    deque(Descent(settings, device, model, rows, best).steps(seed), maxlen=0)
    mse = model.mse(model.inputs(held_out.features), held_out.target)
    return 1 - mse / float(held_out.target.var()) if np.ptp(held_out.target) else None


def shuffled_batches(rows: int, batch_size: int, seed: int, skip: int = 0) -> Iterator[Any]:
    """Row numbers, pass after pass. Rows left over join the other batches, so none is short."""
    per_pass = max(rows // batch_size, 1)
    size, left_over = divmod(rows, per_pass)
    edges = [n * size + min(n, left_over) for n in range(per_pass + 1)]
    passes_done, batches_done = divmod(skip, per_pass)
    for number in count(passes_done):
        # One tensor a pass, so that on a card no step waits for a copy.
        order = paddle.to_tensor(np.random.default_rng([seed, number]).permutation(rows))
        for start, end in pairwise(edges[batches_done:]):
            yield order[start:end]
        batches_done = 0


def largest_safe_rate(inputs: Any, batch_size: int) -> float:
    """Descent overshoots once the rate passes one over the batch's mean squared row length.

    A usual row's is the number of features, plus one for the bias; an outlier adds its share.
    """
    squares = (np.sum(inputs[rows].numpy() ** 2, axis=1) for rows in blocks(inputs))
    lengths = np.concatenate(list(squares)) + 1
    return 1 / float(lengths.mean() + lengths.max() / min(batch_size, len(inputs)))


def descend(whole_cost: Callable[[], Any], network: Any) -> None:
    """Follow the gradient of all rows at once. It has no noise, so L-BFGS can find its own rate."""
    optimizer = paddle.optimizer.LBFGS(
        line_search_fn="strong_wolfe",
        tolerance_grad=ROUNDING,
        tolerance_change=ROUNDING / 1000,
        parameters=network.parameters(),
    )

    def cost_and_gradient() -> Any:
        optimizer.clear_grad()
        cost = whole_cost()
        cost.backward()
        return cost

    with quiet_lbfgs():
        optimizer.step(cost_and_gradient)
