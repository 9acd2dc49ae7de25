"""An inference service keeps the exception of each failed request for its status page.

An exception holds its traceback, the traceback holds the frames, and the frames hold that request's tensors.
About one request in eight fails. Reports: pytorch/pytorch#10348; PaddlePaddle/PaddleX#5205 has the same symptom.
"""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

LEAK = sys.argv[1] == "leak"
device = "cuda" if torch.cuda.is_available() else "cpu"


class Service:
    def __init__(self):
        self.backbone = (
            nn.Sequential(nn.Conv2d(3, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 32, 3, padding=1)).to(device).eval()
        )
        self.heads = {"tags": nn.Linear(32, 100).to(device), "quality": nn.Linear(32, 1).to(device)}
        self.failures = []

    @torch.no_grad()
    def predict(self, request):
        image = torch.rand(1, 3, request["side"], request["side"]).to(device)
        features = self.backbone(image)  # made
        return self.heads[request["task"]](features.mean((2, 3))).cpu().tolist()

    def handle(self, request):
        try:
            return 200, self.predict(request)
        except KeyError as error:
            self.failures.append(error if LEAK else repr(error))  # kept
            return 500, None


def main():
    random.seed(0)
    service = Service()
    with ThreadPoolExecutor(3) as pool:
        for _ in range(120):
            requests = [
                {
                    "side": random.choice([96, 128, 160]),
                    "task": random.choices(["tags", "quality", "caption"], [4, 3, 1])[0],
                }
                for _ in range(random.randint(1, 6))
            ]
            list(pool.map(service.handle, requests))
            time.sleep(random.expovariate(50))
    print(f"{len(service.failures)} requests failed")
    time.sleep(1)


main()
