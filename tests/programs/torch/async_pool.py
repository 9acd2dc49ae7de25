"""async_pool.py drain|failed_capture: what PyTorch does with a stream-ordered pool, and after a capture that failed."""

import contextlib
import sys
import time

import torch


def drain():
    queue = [torch.empty(1 << 20, device="cuda") for _ in range(150)]
    while queue:
        (queue.pop() * 2).sum()
        torch.cuda.synchronize()
        time.sleep(0.008)


def failed_capture():
    stream, graph, kept = torch.cuda.Stream(), torch.cuda.CUDAGraph(), []
    with torch.cuda.stream(stream):
        graph.capture_begin()
        with contextlib.suppress(RuntimeError):
            stream.synchronize()
        with contextlib.suppress(RuntimeError):
            graph.capture_end()
    for _ in range(60):
        kept.append(torch.empty(1 << 20, device="cuda"))  # culprit
        time.sleep(0.004)


globals()[sys.argv[1]]()
