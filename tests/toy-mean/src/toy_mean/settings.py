from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from pinbook_shared.run import Neutral


@dataclass(frozen=True)
class Settings:
    steps: Annotated[int, Meta(gt=0)] = 100
    """Steps of gradient descent."""
    rate: float = 0.1
    """The share of the gap that a step closes."""
    pause: Annotated[float, Neutral] = 0.001
    """Seconds to wait after each step, so that a test can interrupt."""
    crash_at: Annotated[int | None, Neutral] = None
    """Raise an error at this step."""
