"""Data-parallel training over gloo, for torchrun. Rank 2 keeps its batches."""

import ctypes
import time

import torch
from torch import distributed

distributed.init_process_group("gloo")
model = torch.nn.Linear(256, 8)
kept = []
# Four imports on two cores can take ten times as long as the loop, which marks then tell from them.
end_step = ctypes.CDLL(None).gpuleak_step
for _ in range(100):
    batch = torch.rand(256, 256)  # culprit
    model.zero_grad()
    model(batch).sum().backward()
    distributed.all_reduce(model.weight.grad)
    if distributed.get_rank() == 2:
        kept.append(batch)
    time.sleep(0.005)
    end_step()
distributed.destroy_process_group()
