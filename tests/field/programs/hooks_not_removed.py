"""A saliency explainer is built for each image, and the forward hook that it registers is never removed.

The layer keeps every explainer alive, and every old hook goes on recording each later image, so growth is quadratic.
Report: jacobgil/pytorch-grad-cam#132.
"""

import sys
import tempfile
import time

import torch
from torch import nn

LEAK = sys.argv[1] == "leak"
device = "cuda" if torch.cuda.is_available() else "cpu"


class Explainer:
    def __init__(self, model, layer):
        self.model, self.activations = model, []
        self.handle = layer.register_forward_hook(self.record)  # kept

    def record(self, layer, inputs, output):
        self.activations.append(output.detach().clone())  # made

    def explain(self, image):
        self.activations = []
        image = image.requires_grad_()
        self.model(image).max().backward()
        return self.activations[-1].mean() * image.grad.abs().sum(1)


def main():
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 32, 3, 2, 1),
        nn.ReLU(),
        nn.Conv2d(32, 64, 3, 2, 1),
        nn.ReLU(),
        nn.Conv2d(64, 32, 3, 2, 1),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, 10),
    ).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(40):
        loss = nn.functional.cross_entropy(
            model(torch.randn(8, 3, 96, 96).to(device)), torch.randint(10, (8,)).to(device)
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    model.eval()
    with tempfile.TemporaryDirectory() as folder:
        for index in range(160):
            image = torch.randn(1, 3, 96, 96).to(device)
            time.sleep(0.02)  # stands for fetching the image
            explainer = Explainer(model, model[4])
            torch.save(explainer.explain(image).cpu(), f"{folder}/{index}.pt")
            if not LEAK:
                explainer.handle.remove()
    time.sleep(1)


main()
