"""What the recipe trains on: the user's .mat files, a TU data set, or the digits."""

from .digits import digit_files
from .opening import Graphs, open_graphs

__all__ = ["Graphs", "digit_files", "open_graphs"]
