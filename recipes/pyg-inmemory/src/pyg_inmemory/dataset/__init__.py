"""MatGraphDataset, and the memory-mapped store behind it."""

from .dataset import MatGraphDataset

__all__ = ["MatGraphDataset"]
