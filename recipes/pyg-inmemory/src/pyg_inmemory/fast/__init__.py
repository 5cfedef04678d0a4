"""Tuned code. `loader.GraphLoader` cuts PyG's batches straight from a data set's joined tensors."""
