"""Turns cuDNN off as PyTorch is imported: it is not simulated, and PyTorch has kernels of its own to fall back on.

scripts/simulate-gpu has its environment import this at start-up.
"""

import sys

from after_import import after_import

after_import("torch.backends.cudnn", lambda _: sys.modules["torch._C"]._set_cudnn_enabled(False))
