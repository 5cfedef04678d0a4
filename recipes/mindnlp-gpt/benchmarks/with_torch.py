"""The contenders on Hugging Face transformers. Usage: with_torch.py WORKLOAD"""

import sys
from typing import Any

import torch
from transformers import OpenAIGPTForSequenceClassification
from workload import LEARNING_RATE, PAD, Rows, Workload, report, seconds


def pretrained(folder: Any) -> Any:
    model = OpenAIGPTForSequenceClassification.from_pretrained(folder, pad_token_id=PAD)
    model.resize_token_embeddings(PAD + 1, mean_resizing=False)
    return model


def main(work: Workload) -> None:
    model = pretrained(work.model)
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)

    def forward(rows: Rows) -> torch.Tensor:
        ids, mask, labels = map(torch.from_numpy, work.padded(rows))
        return model(ids, attention_mask=mask, labels=labels).loss

    def train(rows: Rows) -> None:
        forward(rows).backward()
        optimizer.step()
        optimizer.zero_grad()

    ways = {"transformers": work.batches(), "transformers, by length": work.batches(True)}
    model.train()
    train(work.longest)
    training = [seconds(train, batches) for batches in ways.values()]
    model.eval()
    with torch.inference_mode():
        inference = [seconds(forward, batches) for batches in ways.values()]
    report(list(ways), list(zip(training, inference, strict=True)))


if __name__ == "__main__":
    main(Workload.read(sys.argv[1]))
