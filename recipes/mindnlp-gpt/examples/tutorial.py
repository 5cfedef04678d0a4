"""The tutorial's own way, through MindNLP's Trainer and Evaluator, with its faults mended.

Usage: python tutorial.py DATA [MODEL]

DATA is a folder with train.jsonl and test.jsonl (gzipped or not), with `text` and `label` 0 or 1.
MODEL is a folder for `from_pretrained`; by default the pinned openai-gpt.
"""

import sys
from typing import Any

import mindspore
from mindnlp._legacy.engine import Evaluator, Trainer
from mindnlp._legacy.engine.callbacks import BestModelCallback, CheckpointCallback
from mindnlp._legacy.metrics import Accuracy
from mindnlp.dataset import load_dataset
from mindnlp.transformers import GPTForSequenceClassification, GPTTokenizer
from mindspore import nn

from mindnlp_gpt import accelerate, pretrained_folder, process_dataset, split_dataset


def main(data: str, pretrained: str | None = None, epochs: int = 1, rate: float = 2e-5) -> Any:
    mindspore.set_seed(0)
    pretrained = pretrained or str(pretrained_folder())
    reviews = load_dataset(data, split=["train", "test"])
    train, validation = split_dataset(reviews["train"], [0.7, 0.3])

    tokenizer = GPTTokenizer.from_pretrained(pretrained)
    tokenizer.add_special_tokens({"bos_token": "<bos>", "eos_token": "<eos>", "pad_token": "<pad>"})

    model = GPTForSequenceClassification.from_pretrained(pretrained, num_labels=2)
    model.config.pad_token_id = tokenizer.pad_token_id
    model.resize_token_embeddings(len(tokenizer))
    accelerate(model)

    Trainer(
        network=model,
        train_dataset=process_dataset(train, tokenizer, shuffle=True),
        eval_dataset=process_dataset(validation, tokenizer),
        metrics=Accuracy(),
        epochs=epochs,
        optimizer=nn.Adam(model.trainable_params(), learning_rate=rate),
        callbacks=[
            CheckpointCallback("checkpoint", "gpt", epochs=1, keep_checkpoint_max=2),
            BestModelCallback("checkpoint", "gpt_best", auto_load=True),
        ],
    ).run(tgt_columns="labels")

    test = process_dataset(reviews["test"], tokenizer)
    Evaluator(network=model, eval_dataset=test, metrics=Accuracy()).run(tgt_columns="labels")
    return model


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2] if len(sys.argv) == 3 else None)
