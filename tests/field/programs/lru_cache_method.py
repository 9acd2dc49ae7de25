"""Five-fold cross-validation in which one method of the per-fold trainer is wrapped in functools.lru_cache.

The cache belongs to the class and has `self` in its keys, so every fold's trainer, with its model, gradients and
optimizer state, outlives the fold. Report: facebookresearch/ParlAI#2487.
"""

import functools
import sys
import tempfile
import time

import torch
from torch import nn

LEAK = sys.argv[1] == "leak"
device = "cuda" if torch.cuda.is_available() else "cpu"
FOLDS = 5
remember = functools.lru_cache(maxsize=128) if LEAK else (lambda method: method)


class Fold:
    def __init__(self, inputs, labels):
        self.inputs, self.labels = inputs, labels
        self.model = nn.Sequential()
        for shape in ((256, 1024), (1024, 1024), (1024, 10)):
            self.model.extend([nn.Linear(*shape).to(device), nn.ReLU()])  # made
        del self.model[-1]
        self.optimizer = torch.optim.Adam(self.model.parameters())

    @remember  # kept
    def batches_per_epoch(self):
        return len(self.inputs) // 64

    def fit(self, epochs):
        for _ in range(epochs):
            for batch in range(self.batches_per_epoch()):
                rows = slice(64 * batch, 64 * batch + 64)
                loss = nn.functional.cross_entropy(
                    self.model(self.inputs[rows].to(device)), self.labels[rows].to(device)
                )
                self.optimizer.zero_grad()
                loss.backward()  # made
                self.optimizer.step()  # made

    @torch.no_grad()
    def score(self, inputs, labels):
        return (self.model(inputs.to(device)).argmax(1).cpu() == labels).float().mean().item()


def main():
    torch.manual_seed(0)
    inputs, labels = torch.randn(2560, 256), torch.randint(10, (2560,))
    with tempfile.TemporaryDirectory() as folder:
        for index in range(FOLDS):
            held_out = torch.arange(len(inputs)) % FOLDS == index
            fold = Fold(inputs[~held_out], labels[~held_out])
            fold.fit(epochs=3)
            print(f"fold {index}: accuracy {fold.score(inputs[held_out], labels[held_out]):.3f}")
            torch.save(fold.model.state_dict(), f"{folder}/fold{index}.pt")
            del fold
    time.sleep(1)


main()
