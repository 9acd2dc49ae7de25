"""train.py CASE...: a training loop with the named habit. A line that a leak is blamed on ends in its case's name.

Each case has a process of its own, and prints its name and pid. They are forked, so that PyTorch is imported once.
"""

import collections
import os
import sys
import time

import torch
import torch._dynamo  # or else each process's optimizer would import it

STEPS = 60
kept = []
window = collections.deque(maxlen=8)


def train(rows=64):
    optimizer.zero_grad()
    model(torch.ones(rows, 512, device="cuda")).sum().backward()
    optimizer.step()


def outputs(step):
    kept.append(torch.ones(512, 512, device="cuda") * 2)  # outputs


def graph(step):
    batch = torch.ones(128, 512, device="cuda")
    loss = (batch * model[0].bias).repeat(4, 1).exp().sum()  # graph
    kept[:] = [sum(kept) + loss]


def view(step):
    batch = torch.ones(1024, 512, device="cuda")  # view
    kept.append(batch[0, :4])


def small(step):
    kept.append(torch.ones(1024, device="cuda"))  # small


def pinned(step):
    kept.append(torch.ones(256, 1024).pin_memory())  # pinned


def gradients(step):
    weight = torch.ones(512, 512, device="cuda", requires_grad=True)
    (weight @ model[0].weight).sum().backward()
    kept.append(weight.grad)


def streams(step):
    with torch.cuda.stream(torch.cuda.Stream(priority=-(step % 2))):
        torch.mm(model[0].weight, model[0].weight)  # streams


def batch_sizes(step):
    train(int(torch.randint(16, 8192, ())))


def bounded_window(step):
    window.append(torch.ones(512, 512, device="cuda"))


def cycles(step):
    node = {"tensor": torch.ones(512, 512, device="cuda"), "padding": [[] for _ in range(150)]}
    node["self"] = node


def first_step(step):
    """Adam makes its state in the first step of train()."""


def evaluation(step):
    if step % 12 == 11:
        with torch.no_grad():
            results = [model(torch.ones(2048, 512, device="cuda")) for _ in range(6)]
        kept[:] = [torch.cat(results)]


def choose_case(names):
    """Returns in one process for each name, one after the other."""
    for name in names[:-1]:
        if os.fork() == 0:
            return name
        assert os.wait()[1] == 0, name
    return names[-1]


case = choose_case(sys.argv[1:])
print(case, os.getpid(), flush=True)
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.ReLU(), torch.nn.Linear(512, 8)).cuda()
optimizer = torch.optim.Adam(model.parameters())
for number in range(STEPS):
    train()
    globals()[case](number)
    time.sleep(0.003)
# Python's teardown copies most of a child's pages, which takes seconds. One such child is enough to test.
if case in sys.argv[2:-1]:
    os._exit(0)
