"""tensor_churn.py [history]: makes and drops CUDA tensors under ten Python frames; prints CPU seconds for each."""

import statistics
import sys
import time

import torch

ROUNDS, TENSORS = 30, 20_000


def churn(depth):
    if depth:
        return churn(depth - 1)
    start = time.process_time()
    for index in range(TENSORS):
        torch.empty(128 + index % 1000, device="cuda")
    return (time.process_time() - start) / TENSORS


torch.cuda.init()
if "history" in sys.argv:
    torch.cuda.memory._record_memory_history(stacks="python", max_entries=100_000)
print(statistics.median(churn(8) for _ in range(ROUNDS)))
