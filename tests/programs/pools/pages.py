"""pages.py leak|fixed|unnamed: a key-value cache that is one large tensor, handed out in pages."""

import sys
import time

import gpuleak
import torch

PAGE = 1 << 20
cache = torch.empty(20 << 30, dtype=torch.uint8, device="cuda")  # cache
for request in range(100):
    page = cache.data_ptr() + request * PAGE
    if sys.argv[1] != "unnamed":
        gpuleak.pool_acquire("kv", page, PAGE)  # culprit
    torch.ones(1000, device="cuda").add_(1)
    time.sleep(0.004)
    if sys.argv[1] == "fixed":
        gpuleak.pool_release("kv", page)
