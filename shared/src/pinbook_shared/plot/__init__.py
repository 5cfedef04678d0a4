"""Live training curves for any framework, in a notebook, a terminal or a pipe.

The training process only stores numbers (`series`) and, on a thread (`live`), hands the new ones
to a child process (`painter`). Everything under `drawing` runs in that child.
"""

from .ploter import Ploter
from .series import PlotData

__all__ = ["PlotData", "Ploter"]
