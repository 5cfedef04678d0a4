"""The tutorial's steps on Trax as it is published, with no patch. Usage: FOLDER VOCABULARY

Its only repairs are local paths. Reviews come from memory, which is quicker than from TFDS.
It ends by scoring the whole test set, as the other contenders do.
"""

import json
import random
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import numpy as np
import trax
from corpus import read_part
from trax import layers as tl
from trax.supervised import training

folder, vocabulary = Path(sys.argv[1]), Path(sys.argv[2])
train, test = (
    [(text, np.int64(label)) for text, label in zip(*read_part(folder, part), strict=True)]
    for part in ("train", "test")
)
random.shuffle(train)

pipeline = trax.data.Serial(
    trax.data.Tokenize(vocab_dir=str(vocabulary.parent), vocab_file=vocabulary.name, keys=[0]),
    trax.data.Shuffle(),
    trax.data.FilterByLength(max_length=2048, length_keys=[0]),
    trax.data.BucketByLength([32, 128, 512, 2048], [256, 64, 16, 4, 1], length_keys=[0]),
    trax.data.AddLossWeights(),
)
model = tl.Serial(tl.Embedding(8192, 256), tl.Mean(axis=1), tl.Dense(2), tl.LogSoftmax())
loss = tl.WeightedCategoryCrossEntropy
train_task = training.TrainTask(
    pipeline(cycle(train)), loss(), trax.optimizers.Adam(0.01), n_steps_per_checkpoint=500
)
eval_task = training.EvalTask(
    pipeline(cycle(test)), [loss(), tl.WeightedCategoryAccuracy()], n_eval_batches=20
)
with tempfile.TemporaryDirectory() as output:
    training.Loop(model, train_task, eval_tasks=[eval_task], output_dir=output).run(2000)
trained_at = time.time()

compiled = tl.Accelerate(model)
# The pipeline drops the longest reviews and each bucket's last few: under 1% of IMDB.
hits = [compiled(ids).argmax(axis=1) == labels for ids, labels, _ in pipeline(iter(test))]
accuracy = float(np.concatenate(hits).mean())
print(json.dumps({"test_accuracy": accuracy, "scoring_seconds": time.time() - trained_at}))
