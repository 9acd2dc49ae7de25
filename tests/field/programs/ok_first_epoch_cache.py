"""Healthy: a data set decodes each picture once and keeps it, so memory climbs through the first epoch and stops.

The later epochs are faster, because nothing is decoded. A cache on __getitem__ was reported as a leak in
MoonshotAI/Kimi-Audio#117; here the whole set fits.
"""

import io
import tempfile
import time

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset

device = "cuda" if torch.cuda.is_available() else "cpu"


class Photos(Dataset):
    def __init__(self, count):
        file = io.BytesIO()
        Image.fromarray(np.random.randint(0, 255, (360, 480, 3), np.uint8)).save(file, "JPEG")
        self.jpeg, self.count, self.decoded = file.getvalue(), count, {}

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        if index not in self.decoded:
            picture = Image.open(io.BytesIO(self.jpeg)).resize((64, 64))
            self.decoded[index] = torch.from_numpy(np.array(picture)).permute(2, 0, 1) / 255
        return self.decoded[index], index % 10


def main():
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, 2),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, 2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, 10),
    ).to(device)
    optimizer = torch.optim.Adam(model.parameters())
    loader = DataLoader(Photos(1600), batch_size=32, shuffle=True)
    with tempfile.TemporaryDirectory() as folder:
        for epoch in range(4):
            for images, labels in loader:
                loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            print(f"epoch {epoch}: loss {loss.item():.3f}")
            torch.save(model.state_dict(), f"{folder}/last.pt")
    time.sleep(1)


main()
