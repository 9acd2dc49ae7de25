"""Leaks while PyTorch's profiler and memory history are on, and prints how many of the tensors each of them saw."""

import time

import torch

BYTES = 3 << 18
kept = []
torch.cuda.memory._record_memory_history()
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
    for _ in range(60):
        kept.append(torch.empty(BYTES, dtype=torch.uint8, device="cuda"))  # culprit
        torch.cuda.synchronize()
        time.sleep(0.005)
history = torch.cuda.memory._snapshot()["device_traces"][0]
print(sum(event.name == "aten::empty" and event.device_memory_usage == BYTES for event in profile.events()))
print(sum(entry["action"] == "alloc" and entry["size"] == BYTES for entry in history))
