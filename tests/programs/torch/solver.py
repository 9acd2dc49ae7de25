"""After Theseus's bug report: every object is deleted and the cache emptied, yet memory stays. Prints how much."""

import time

import torch


def solve():
    jacobian = torch.ones(2048, 1024, device="cuda")
    for _ in range(50):
        hessian = jacobian.T @ jacobian
        jacobian = jacobian - jacobian @ hessian
        time.sleep(0.004)


solve()
torch.cuda.empty_cache()
print(torch.cuda.memory_allocated(), torch.cuda.memory_reserved())
time.sleep(0.3)
