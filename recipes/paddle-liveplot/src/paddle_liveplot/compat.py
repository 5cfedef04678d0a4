"""Corrections to upstream libraries."""

import warnings

with warnings.catch_warnings():
    # Importing Paddle warns that ccache is missing. Only compiling a custom operator would use it.
    warnings.filterwarnings("ignore", message="No ccache found")
    import paddle

__all__ = ["paddle"]
