"""The model: a network between the scaling of its input and of its output."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from pinbook_shared.errors import InputError

from .compat import paddle
from .data import Rows
from .scaling import Scaling, Whitening

WEIGHTS_FILE = "weights.safetensors"


def build_network(features: int) -> Any:
    """One linear layer. Any `paddle.nn.Layer` from (rows, features) to (rows, 1) can replace it."""
    # From zero, the first prediction is the mean. A hidden layer must start at random instead.
    return paddle.nn.Linear(features, 1, weight_attr=paddle.nn.initializer.Constant(0.0))


@dataclass(frozen=True)
class Model:
    features: Scaling
    whitening: Whitening
    network: Any
    target: Scaling

    @classmethod
    def untrained(cls, rows: Rows) -> "Model":
        features, target = Scaling.fit(rows.features), Scaling.fit(rows.target)
        network = build_network(len(features.mean))
        return cls(features, rows.least_squares.whitening, network, target)

    def inputs(self, features: np.ndarray) -> Any:
        """From features in the table's units to the tensor that the network takes."""
        with np.errstate(over="ignore", invalid="ignore"):
            whitened = self.whitening.apply(self.features.apply(features, np.float64))
            return paddle.to_tensor(whitened.astype(np.float32))

    def predict(self, inputs: Any) -> np.ndarray:
        """The target, in the table's units."""
        self.network.eval()
        with paddle.no_grad():
            scaled = self.network(inputs)
        self.network.train()
        if list(scaled.shape) != [len(inputs), 1]:
            raise InputError(f"the network must give the shape (rows, 1), not {scaled.shape}")
        return self.target.undo(scaled.numpy())

    def mse(self, inputs: Any, target: np.ndarray) -> float:
        return float(np.mean((self.predict(inputs) - target) ** 2))

    def test_metrics(self, rows: Rows, source: str) -> dict[str, float]:
        """The mean squared error, and the share of the target's variance that is explained."""
        mse = self.mse(self.inputs(rows.features), rows.target)
        if not np.isfinite(mse):
            raise too_far(source)
        if np.ptp(rows.target) == 0:
            return {"test_mse": mse}
        return {"test_mse": mse, "test_r2": 1 - mse / float(rows.target.var())}

    def save(self, folder: Path) -> None:
        """Not `paddle.save`: that writes a pickle, which can run code when it is loaded."""
        arrays = {name: tensor.numpy() for name, tensor in self.network.state_dict().items()}
        arrays |= {
            "feature_mean": self.features.mean,
            "feature_deviation": self.features.deviation,
            "whitening_directions": self.whitening.directions,
            "whitening_spreads": self.whitening.spreads,
            "target_mean": self.target.mean,
            "target_deviation": self.target.deviation,
        }
        (folder / WEIGHTS_FILE).write_bytes(save(arrays))

    @classmethod
    def load(cls, folder: Path) -> "Model":
        arrays = load_file(folder / WEIGHTS_FILE)
        features = Scaling(arrays.pop("feature_mean"), arrays.pop("feature_deviation"))
        target = Scaling(arrays.pop("target_mean"), arrays.pop("target_deviation"))
        # The first release stored no whitening.
        whitening = Whitening(
            arrays.pop("whitening_directions", np.empty((0, len(features.mean)))),
            arrays.pop("whitening_spreads", np.empty(0)),
        )
        network = build_network(len(features.mean))
        # Paddle would only warn, and leave such weights untrained.
        if _shapes(arrays) != _shapes(network.state_dict()):
            raise InputError(
                f"{folder} holds the weights of another network than model.py now builds. "
                "Undo the edit, or train again"
            )
        network.set_state_dict(arrays)
        return cls(features, whitening, network, target)


def too_far(source: str) -> InputError:
    return InputError(f"{source}: a number is too far from the training data to compute with")


def _shapes(arrays: dict[str, Any]) -> dict[str, list[int]]:
    return {name: list(array.shape) for name, array in arrays.items()}
