"""A training loop that keeps each batch's logits for its log, where their mean would do."""

import torch

device = "cuda" if torch.cuda.is_available() else "cpu"


class Trainer:
    def __init__(self) -> None:
        self.model = torch.nn.Linear(256, 4096).to(device)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.01)
        self.history: dict[str, list[torch.Tensor]] = {"logits": []}

    def step(self) -> torch.Tensor:
        logits = self.model(torch.randn(64, 256).to(device))
        self.optimizer.zero_grad()
        logits.square().mean().backward()
        self.optimizer.step()
        return logits.detach()

    def log(self, logits: torch.Tensor) -> None:
        self.history["logits"].append(logits)


trainer = Trainer()
for _ in range(1000):
    trainer.log(trainer.step())
