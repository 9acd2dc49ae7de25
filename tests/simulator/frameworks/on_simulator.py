"""Lets frameworks start on the simulated driver. scripts/simulate-gpu has each one import this at start-up."""

import ctypes
import json
import os
from importlib.machinery import ExtensionFileLoader
from pathlib import Path

from after_import import after_import

STATIC_RUNTIMES = json.loads(Path(__file__).with_name("static_runtimes.json").read_text())


def pretend_a_gpu(hardware_utils):
    """JAX looks for /dev/nvidia0 before it asks the driver."""
    hardware_utils.has_visible_nvidia_gpu = lambda: True


def replace_static_runtimes():
    """Starts each function of a linked-in cudart with a jump to the stand-in's."""
    for mapping in Path("/proc/self/maps").read_text().splitlines():
        table = STATIC_RUNTIMES.pop(mapping.split(maxsplit=5)[-1], None)
        if table is None:
            continue
        stand_in = ctypes.CDLL("libcudart.so.13")
        with open("/proc/self/mem", "r+b", buffering=0) as memory:
            for offset, name in table.items():
                if hasattr(stand_in, name):
                    target = ctypes.cast(stand_in[name], ctypes.c_void_p).value
                    memory.seek(int(mapping.split("-")[0], 16) + int(offset))
                    memory.write(b"\xff\x25\0\0\0\0" + target.to_bytes(8, "little"))


def load_image_codecs(_):
    """DALI opens these itself, and no import comes between that and its first call of them."""
    for library in [path for path in STATIC_RUNTIMES if ".so." in path]:
        ctypes.CDLL(library)
    replace_static_runtimes()


def create_module(self, spec, create=ExtensionFileLoader.create_module):
    module = create(self, spec)
    if STATIC_RUNTIMES:
        replace_static_runtimes()
    return module


os.environ.setdefault("JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "1")
os.environ.setdefault("DALI_DISABLE_NVML", "1")  # it asks for processor affinity, which is not simulated
after_import("jax._src.hardware_utils", pretend_a_gpu)
after_import("nvidia.dali.backend", load_image_codecs)
ExtensionFileLoader.create_module = create_module
