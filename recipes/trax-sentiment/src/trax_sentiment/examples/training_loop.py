"""Sections 7 and 8: train with `Loop`, resume from its checkpoint, and label one review.

Usage: as for `data_pipeline`. These checkpoints are Trax's own, which are pickles: never let a
`Loop` load one that you did not write.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from trax_sentiment.compat import trax
from trax_sentiment.examples.data_pipeline import pipeline, prepare, reviews
from trax_sentiment.model import mean_model
from trax_sentiment.subwords import Subwords

tl = trax.layers
training = trax.supervised.training


def new_loop(folder: Path) -> Any:
    """A loop that starts from the checkpoint in `folder`, if there is one."""
    vocabulary_size = trax.data.vocab_size(vocab_dir=str(folder), vocab_file=Subwords.FILE)
    train_task = training.TrainTask(
        labeled_data=pipeline(folder)(reviews(folder, train=True)),
        loss_layer=tl.WeightedCategoryCrossEntropy(),
        optimizer=trax.optimizers.Adam(0.01),
        n_steps_per_checkpoint=25,
    )
    eval_task = training.EvalTask(
        labeled_data=pipeline(folder)(reviews(folder, train=False)),
        metrics=[tl.WeightedCategoryCrossEntropy(), tl.WeightedCategoryAccuracy()],
        n_eval_batches=5,
    )
    model = mean_model(vocabulary_size, 256, 2)
    return training.Loop(model, train_task, eval_tasks=[eval_task], output_dir=folder / "model")


def main(*paths: str) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        prepare(folder, *paths)
        new_loop(folder).run(25)
        loop = new_loop(folder)
        print(f"\nResumed at step {loop.step}")
        loop.run(25)

        ids = loop.eval_tasks[0].next_batch()[0][0]
        # Without padding, which would come out as "<pad><pad>...".
        text = trax.data.detokenize(ids[ids != 0], vocab_dir=name, vocab_file=Subwords.FILE)
        print(f"\nreview: {text}\nprobabilities: {np.exp(loop.model(ids[None, :]))}")


if __name__ == "__main__":
    main(*sys.argv[1:])
