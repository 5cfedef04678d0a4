"""Sections 5 and 6: an embedding, the model built on it, and what padding does to its mean."""

import numpy as np

from trax_sentiment.compat import trax
from trax_sentiment.model import mean_model

tl = trax.layers


def main() -> None:
    ids = trax.fastmath.numpy.arange(15)
    embedding = tl.Embedding(vocab_size=20, d_feature=32)
    # A layer has no weights until it is told the shape and type of its input.
    embedding.init(trax.shapes.signature(ids))
    print(f"x = {ids}\nshape of y = {embedding(ids).shape}")

    as_written = tl.Serial(tl.Embedding(8192, 256), tl.Mean(axis=1), tl.Dense(2), tl.LogSoftmax())
    print(as_written)

    review = np.array([[3032, 2791, 136]])
    padded = np.pad(review, [(0, 0), (0, 2045)])
    for name, model in [("as written", as_written), ("repaired", mean_model(8192, 256, 2))]:
        model.init(trax.shapes.signature(review), trax.fastmath.random.get_prng(0))
        alone, in_a_batch = (np.exp(model(batch))[0, 1] for batch in (review, padded))
        print(f"{name}: {alone:.4f} alone, {in_a_batch:.4f} padded")


if __name__ == "__main__":
    main()
