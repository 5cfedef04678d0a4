"""One curve's points, at 16 bytes each."""

import reprlib
from array import array
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any

from ..errors import InputError

LARGEST = 1e300
"""Axes reach no further, so that the distance between their ends is still a number."""

if TYPE_CHECKING:
    Doubles = array[float]
else:
    Doubles = array


class Numbers(Doubles):
    """Unboxed floats that compare equal to a list, as the lists of Paddle's PlotData did."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return self.tolist() == other if isinstance(other, list) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class PlotData:
    """A curve: `step[i]` and `value[i]` are its i-th point."""

    def __init__(self) -> None:
        self.reset()

    def append(self, step: Any, value: Any) -> None:
        """Add a point. Either may be a Python or NumPy number, or a tensor with one element."""
        if type(step) is not int:
            step = to_float(step, "step")
        if type(value) is not float:
            value = to_float(value, "value")
        if not -LARGEST < step < LARGEST:
            raise InputError(f"step must be a finite number, not {reprlib.repr(step)}")
        try:
            self.step.append(step)
            self.value.append(value)
        except BaseException:  # Ctrl-C between the two would shift every later point.
            del self.step[len(self.value) :]
            raise

    def reset(self) -> None:
        self.step = Numbers("d")
        self.value = Numbers("d")


def to_float(given: Any, role: str) -> float:
    """Copy the number out, so that no tensor, and no graph behind it, is kept alive."""
    try:
        number = given
        if not hasattr(number, "item") and hasattr(number, "numpy"):
            number = number.numpy()  # TensorFlow
        if hasattr(number, "item"):
            number = number.item()
        if isinstance(number, (float, int, Real, Decimal)):
            return float(number)
    except Exception as error:  # Each framework has its own for a tensor of another size.
        raise not_a_number(given, role) from error
    raise not_a_number(given, role)


def not_a_number(given: Any, role: str) -> InputError:
    shape = getattr(given, "shape", None)
    detail = f"of shape {shape}" if shape else reprlib.repr(given)
    return InputError(
        f"{role} must be a number or a one-element tensor, not {type(given).__name__} {detail}"
    )
