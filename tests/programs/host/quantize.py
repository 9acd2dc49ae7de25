"""quantize.py LIBRARY leak|fixed: beside PyTorch, 100,000 calls of an extension that loses 80 bytes in each."""

import ctypes
import sys

import torch

voxels = ctypes.CDLL(sys.argv[1])
voxels.count_voxels.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_bool]
for _ in range(100_000):
    points = torch.rand(64)
    voxels.count_voxels(points.data_ptr(), len(points), sys.argv[2] == "leak")  # culprit
