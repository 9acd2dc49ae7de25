"""Step-based training makes its DataLoader endless with itertools.cycle.

cycle() saves every batch of the first pass in order to replay it, so a large data set ends up in memory.
Reports: pytorch/pytorch#23900, bytedance/UNO#64.
"""

import itertools
import sys
import tempfile
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

LEAK = sys.argv[1] == "leak"
device = "cuda" if torch.cuda.is_available() else "cpu"


class Pictures(Dataset):
    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        return torch.rand(3, 64, 64), index % 10


def forever(loader):
    while True:
        yield from loader


def main():
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, 2),
        nn.ReLU(),
        nn.Conv2d(16, 16, 3, 2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, 10),
    ).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    loader = DataLoader(Pictures(), batch_size=8, shuffle=True, num_workers=2)
    batches = itertools.cycle(loader) if LEAK else forever(loader)  # kept
    with tempfile.TemporaryDirectory() as folder:
        for step in range(1, 601):
            images, labels = next(batches)  # made
            loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if step % 200 == 0:
                print(f"step {step}: loss {loss.item():.3f}")
                torch.save(model.state_dict(), f"{folder}/step{step}.pt")
    time.sleep(1)


if __name__ == "__main__":
    main()
