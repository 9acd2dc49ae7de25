"""data_loader.py LIBRARY leak|fixed: a C++ extension is called in DataLoader workers, which each epoch replaces."""

import ctypes
import sys
import time

import torch

EPOCHS, WORKERS, SAMPLES_EACH = 2, 2, 300
voxels = ctypes.CDLL(sys.argv[1])
voxels.fullest_voxel.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_bool]


class Clouds(torch.utils.data.Dataset):
    def __len__(self):
        return WORKERS * SAMPLES_EACH

    def __getitem__(self, index):
        points = torch.rand(20_000 + index % 7 * 10_000)
        fullest = voxels.fullest_voxel(points.data_ptr(), len(points), sys.argv[2] == "leak")  # culprit
        time.sleep(0.003)
        return points[:1024] / fullest


loader = torch.utils.data.DataLoader(Clouds(), batch_size=4, num_workers=WORKERS)
for _ in range(EPOCHS):
    for batch in loader:
        batch.sum()
