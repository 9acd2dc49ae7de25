"""Training saves a pyplot figure of some reconstructions at intervals, and never closes it.

pyplot keeps every figure, with its canvas, until plt.close().
Reports: Clay-foundation/model#158, tensorflow/models#3603.
"""

import sys
import tempfile
import time

import matplotlib
import torch
from torch import nn

matplotlib.use("Agg")
import matplotlib.pyplot as plt

LEAK = sys.argv[1] == "leak"
device = "cuda" if torch.cuda.is_available() else "cpu"


@torch.no_grad()
def save_preview(model, images, path):
    outputs = model(images.to(device)).cpu()
    figure, axes = plt.subplots(1, 2, figsize=(10, 5))  # kept
    axes[0].imshow(images[0].view(32, 32))
    axes[1].imshow(outputs[0].view(32, 32))
    figure.savefig(path)  # made
    if not LEAK:
        plt.close(figure)


def main():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(1024, 128), nn.ReLU(), nn.Linear(128, 1024)).to(device)
    optimizer = torch.optim.Adam(model.parameters())
    images = torch.rand(3200, 1024)
    with tempfile.TemporaryDirectory() as folder:
        for epoch in range(18):
            for batch in images.split(64):
                batch = batch.to(device)
                loss = nn.functional.mse_loss(model(batch), batch)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            save_preview(model, images[:4], f"{folder}/epoch{epoch}.png")
        torch.save(model.state_dict(), f"{folder}/final.pt")
    time.sleep(1)


main()
