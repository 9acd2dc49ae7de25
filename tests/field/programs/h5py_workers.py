"""DataLoader workers open an HDF5 file for each sample, the usual way to stay safe across fork.

h5py 3.15 loses a few small Python objects on every call, so the persistent workers grow. The code is the same in
both modes: run `leak` with h5py 3.15.1 and `fixed` with 3.16.0. Reports: h5py/h5py#2805, #2771 and #2888.
"""

import tempfile
import time

import h5py
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

device = "cuda" if torch.cuda.is_available() else "cpu"


class Signals(Dataset):
    def __init__(self, path, count):
        self.path, self.count = path, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        with h5py.File(self.path, "r") as file:  # made
            return file["signal"][index] * file["signal"].attrs["gain"], int(file["label"][index])  # made


def main():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 4)).to(device)
    optimizer = torch.optim.Adam(model.parameters())
    with tempfile.TemporaryDirectory() as folder:
        with h5py.File(f"{folder}/data.h5", "w") as file:
            file["signal"] = np.random.rand(4000, 256).astype("f4")
            file["signal"].attrs["gain"] = np.float32(2)
            file["label"] = np.arange(4000) % 4
        loader = DataLoader(
            Signals(f"{folder}/data.h5", 4000), batch_size=50, shuffle=True, num_workers=2, persistent_workers=True
        )
        for epoch in range(4):
            for signals, labels in loader:
                loss = nn.functional.cross_entropy(model(signals.to(device)), labels.to(device))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            print(f"epoch {epoch}: loss {loss.item():.3f}")
            torch.save(model.state_dict(), f"{folder}/last.pt")
        time.sleep(1)


if __name__ == "__main__":
    main()
