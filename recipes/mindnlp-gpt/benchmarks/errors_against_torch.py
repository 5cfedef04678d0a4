"""The other side of the parity check: how far those answers are from transformers'.

Usage: errors_against_torch.py FOLDER, in the peers' environment.
"""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file
from with_torch import pretrained
from workload import PAD


def main(folder: Path) -> None:
    answers = json.loads((folder / "answers.json").read_text())
    model = pretrained(answers["model"]).eval()
    with torch.no_grad():
        model.score.weight[:] = torch.tensor(answers["score"])
        model.get_input_embeddings().weight[-3:] = torch.tensor(answers["new_tokens"])
    ids = torch.tensor(answers["ids"])
    output = model(ids, attention_mask=(ids != PAD).long(), labels=torch.tensor(answers["labels"]))
    output.loss.backward()

    gradients = load_file(folder / "gradients.safetensors")
    relative = [
        (gradients[name] - weight.grad).abs().max() / weight.grad.abs().max()
        for name, weight in model.named_parameters()
    ]
    logits = (output.logits.detach() - torch.tensor(answers["logits"])).abs().max()
    print(json.dumps({"logits": float(logits), "gradients": float(torch.stack(relative).max())}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
