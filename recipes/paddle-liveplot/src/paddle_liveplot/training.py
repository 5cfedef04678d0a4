"""Fit a line by stochastic gradient descent, and draw its cost while it falls."""

from collections.abc import Callable, Iterator
from itertools import count, pairwise
from typing import Any

import numpy as np

from pinbook_shared.console import note
from pinbook_shared.errors import RunFailed, require_finite
from pinbook_shared.plot import Ploter
from pinbook_shared.run import Run

from .compat import paddle, quiet_lbfgs
from .data import Data, Rows
from .hardware import choose_device
from .model import Model
from .settings import Settings

# The training error over the best line's: what the batches aim at, and what a line must reach.
AIM, LIMIT = 1.001, 1.02
# The share of the target's variance that float32 cannot get below.
ROUNDING = 1e-12


def train(settings: Settings, run: Run, data: Data) -> dict[str, float]:
    note(f"Predicting column {data.columns.target!r} from {len(data.columns.features)} more.")
    model, train_mse = fit(settings, run, data)

    optimum = least_squares_mse(data.train)
    # Only a line is sure to be able to match the best line.
    is_line = type(model.network) is paddle.nn.Linear
    if settings.reach_optimum and is_line and not is_within(LIMIT, train_mse, data.train):
        raise RunFailed(
            f"training ended at an error of {train_mse:.4g}, and the best line has {optimum:.4g}. "
            "Start a new run; with --set reach_optimum=false it keeps such a model"
        )
    metrics = {"train_mse": train_mse, "least_squares_mse": optimum}
    # Where a line fits exactly, the optimum is rounding error and a ratio to it means nothing.
    if optimum > 1000 * ROUNDING * data.train.target.var():
        metrics["train_mse_ratio"] = train_mse / optimum
    metrics |= model.test_metrics(data.test, data.source)

    with run.write_model() as folder:
        model.save(folder)
        data.columns.save(folder)
    return metrics


def fit(settings: Settings, run: Run, data: Data) -> tuple[Model, float]:
    """The trained model, and its error on the training rows."""
    device = choose_device(settings.deterministic, settings.precision)
    run.identify_device(device.name, deterministic=device.deterministic)
    paddle.seed(run.seed)
    if checkpoint := run.checkpoints.latest():
        done, model = checkpoint.step, Model.load(checkpoint.folder)
    else:
        done, model = 0, Model.untrained(data.train)
    inputs, test_inputs = model.inputs(data.train.features), model.inputs(data.test.features)
    targets = paddle.to_tensor(model.target.apply(data.train.target))

    def cost_of(inputs: Any, targets: Any) -> Any:
        return paddle.nn.functional.mse_loss(model.network(inputs), targets)

    def train_mse() -> float:
        return require_finite(model.mse(inputs, data.train.target))

    # With `log`, the points also go to the run's metrics.jsonl and curves.png.
    ploter = Ploter("train_mse", "test_mse", log=run.log)

    def draw(step: int) -> None:
        ploter.append("train_mse", step, train_mse())
        # The test cost is only drawn. It decides nothing: the last weights are kept.
        ploter.append("test_mse", step, model.mse(test_inputs, data.test.target))
        ploter.plot()

    # Plain SGD has no state, and the rate, the batch and any dropout follow from the step's number.
    # So the weights are all that a checkpoint needs.
    first_rate = settings.learning_rate * largest_safe_rate(inputs.numpy(), settings.batch_size)
    optimizer = paddle.optimizer.SGD(first_rate, parameters=model.network.parameters())
    batches = shuffled_batches(len(inputs), settings.batch_size, run.seed, skip=done)

    if not done:
        draw(0)
    with run.progress(settings.steps, done) as advance:
        for step, rows in zip(range(done + 1, settings.steps + 1), batches, strict=False):
            paddle.seed(run.seed + step)
            # The rate falls to zero, and with it the noise of small batches.
            optimizer.set_lr(first_rate * (1 - (step - 1) / settings.steps))
            with device.mixed_precision():
                cost = cost_of(paddle.gather(inputs, rows), paddle.gather(targets, rows))
            cost.backward()
            optimizer.step()
            optimizer.clear_grad()

            is_last = step == settings.steps
            if is_last and settings.reach_optimum and not is_within(AIM, train_mse(), data.train):
                note("The batches fell short of the best line, so the last step takes all rows.")
                descend(lambda: cost_of(inputs, targets), model.network)
            if is_last or step % settings.log_every == 0:
                draw(step)
            if step % settings.checkpoint_every == 0:
                with run.checkpoints.write(step) as folder:
                    model.save(folder)
            advance(1)
    return model, train_mse()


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


def largest_safe_rate(inputs: np.ndarray, batch_size: int) -> float:
    """Descent overshoots once the rate passes one over the batch's mean squared row length.

    A usual row's is the number of features, plus one for the bias; an outlier adds its share.
    """
    lengths = np.sum(inputs**2, axis=1) + 1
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


def least_squares_mse(rows: Rows) -> float:
    """The error of the best line through these rows, solved exactly."""
    return rows.least_squares.mse


def is_within(ratio: float, mse: float, rows: Rows) -> bool:
    return mse <= ratio * least_squares_mse(rows) + ROUNDING * float(rows.target.var())
