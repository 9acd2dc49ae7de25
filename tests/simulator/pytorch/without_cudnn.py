"""Turns cuDNN off as PyTorch is imported: it is not simulated, and PyTorch has kernels of its own to fall back on.

scripts/simulate-gpu has its environment import this at start-up.
"""

import sys
from importlib.machinery import PathFinder


class TorchFinder:
    @classmethod
    def find_spec(cls, name, path, target=None):
        spec = PathFinder.find_spec(name, path, target) if name == "torch.backends.cudnn" else None
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_disable(module):
                execute(module)
                sys.modules["torch._C"]._set_cudnn_enabled(False)

            spec.loader.exec_module = execute_and_disable
        return spec


sys.meta_path.insert(0, TorchFinder)
