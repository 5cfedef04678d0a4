"""GraphLoader: PyG's batches, cut straight from a data set's joined tensors."""

from .loader import GraphLoader

__all__ = ["GraphLoader"]
