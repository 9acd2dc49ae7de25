"""cpu_training.py leak|fixed: sums the validation loss with its graph, or as a number."""

import sys
import time

import torch

torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(64, 512), torch.nn.ReLU(), torch.nn.Linear(512, 1))
total = 0
for _ in range(150):
    model(torch.rand(256, 64)).square().mean().backward()
    loss = model(torch.rand(256, 64)).square().mean()  # culprit
    total += loss if sys.argv[1] == "leak" else loss.item()
    time.sleep(0.005)
