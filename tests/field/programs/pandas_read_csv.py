"""A regression is trained out of core, by reading CSV shards again in every epoch.

The C parser of pandas 2.2.0 does not free its buffers. The code is the same in both modes: run `leak` with pandas 2.2.0
and `fixed` with 2.2.1. Report: pandas-dev/pandas#57039, fixed by #57084.
"""

import tempfile
import time

import numpy as np
import pandas as pd


def write_shards(folder, count):
    random = np.random.default_rng(0)
    for index in range(count):
        frame = pd.DataFrame(random.normal(size=(1500, 12)).round(4)).add_prefix("x")
        frame["y"] = frame["x0"] - 2 * frame["x1"]
        frame.to_csv(f"{folder}/{index}.csv", index=False)
    return [f"{folder}/{index}.csv" for index in range(count)]


def load(path):
    frame = pd.read_csv(path)  # made
    return frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()


def main():
    weights = np.zeros(12)
    with tempfile.TemporaryDirectory() as folder:
        *training, held_out = write_shards(folder, 61)
        for epoch in range(6):
            for path in training:
                inputs, targets = load(path)
                for _ in range(300):
                    weights -= 1e-4 * inputs.T @ (inputs @ weights - targets) / len(inputs)
            inputs, targets = load(held_out)
            print(f"epoch {epoch}: error {np.abs(inputs @ weights - targets).mean():.4f}")
            np.save(f"{folder}/weights.npy", weights)
    time.sleep(1)


main()
