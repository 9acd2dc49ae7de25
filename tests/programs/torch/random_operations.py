"""Thousands of random tensor operations. Prints PyTorch's own counts, and ends with no teardown."""

import json
import os
import random

import torch

random.seed(0)
tensors = []
streams = [torch.cuda.current_stream(0), torch.cuda.Stream(0)]


def create():
    size = int(2 ** random.uniform(0, 24))
    dtype = random.choice([torch.uint8, torch.float16, torch.float32])
    with torch.cuda.stream(random.choice(streams)):
        tensors.append(torch.empty(size, dtype=dtype, device=random.randrange(2)))


def drop():
    for _ in range(1 + len(tensors) // 40):
        tensors.pop(random.randrange(len(tensors)))


def derive():
    tensor = random.choice(tensors)
    ways = [torch.clone, lambda t: t[::2], lambda t: t + 1, lambda t: t.float(), lambda t: t.to(1 - t.device.index)]
    tensors.append(random.choice(ways)(tensor))


def resize():
    tensor = random.choice(tensors).clone()
    tensors.append(tensor.resize_(len(tensor) + random.randrange(1 << 16)))


def differentiate():
    weight = torch.ones(random.randrange(1, 300), 64, device=0, requires_grad=True)
    (weight @ weight.T).sum().backward()
    tensors.append(weight.grad.flatten())


operations = [create, drop, derive, resize, differentiate, torch.cuda.empty_cache]
for operation in random.choices(operations, [30, 30, 25, 8, 5, 0.5], k=4000):
    (operation if len(tensors) > 5 else create)()
counters = {"tensor": torch.cuda.memory_allocated, "segment": torch.cuda.memory_reserved}
print(json.dumps({name: count(0) + count(1) for name, count in counters.items()}), flush=True)
os._exit(0)
