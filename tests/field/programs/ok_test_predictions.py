"""Healthy: after training, one pass over the test set collects its predictions, joins them and saves them.

The list grows for that pass only, and is the job's result. The same design inside the transformers Trainer is
explained in huggingface/transformers#12878.
"""

import tempfile
import time

import torch
from torch import nn

device = "cuda" if torch.cuda.is_available() else "cpu"


@torch.no_grad()
def predict(model, inputs):
    scores = []
    for batch in inputs.split(64):
        scores.append(model(batch.to(device)).softmax(1))
    return torch.cat(scores).cpu()


def main():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(128, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 100)).to(
        device
    )
    optimizer = torch.optim.Adam(model.parameters())
    inputs, labels = torch.randn(6400, 128), torch.randint(100, (6400,))
    with tempfile.TemporaryDirectory() as folder:
        for epoch in range(3):
            for rows in torch.randperm(6400).split(64):
                loss = nn.functional.cross_entropy(model(inputs[rows].to(device)), labels[rows].to(device))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            print(f"epoch {epoch}: loss {loss.item():.3f}")
            torch.save(model.state_dict(), f"{folder}/last.pt")
        torch.save(predict(model.eval(), torch.randn(32000, 128)), f"{folder}/submission.pt")
    time.sleep(1)


main()
