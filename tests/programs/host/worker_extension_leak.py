"""A C++ extension loses 13,000 bytes per call inside forked workers, while numpy allocates and
frees hundreds of times as much around it.

The extension is compiled with g++ at start-up, as just-in-time extensions are, and its file is
gone before the workers start. The workers end through os._exit, so no exit handler runs in them.
Modelled on alexeygrigorev/libffm-python#1 and NVIDIA/DALI#2233, moved into workers.
"""

import collections
import ctypes
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

SOURCE = """
extern "C" float spectrum_peak(const float *samples, int count, int release) {
    const int bins = 3250;
    float *histogram = new float[bins]();
    for (int i = 0; i < count; i++) histogram[i % bins] += samples[i];
    float peak = 0;
    for (int i = 0; i < bins; i++) peak = histogram[i] > peak ? histogram[i] : peak;
    asm volatile("" : : "r"(histogram) : "memory");
    if (release) delete[] histogram;
    return peak;
}
"""
WORKERS = 2


def build_extension():
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "spectrum.so")
        command = ["g++", "-O2", "-g", "-shared", "-fPIC", "-x", "c++", "-", "-o", path]
        subprocess.run(command, input=SOURCE, text=True, check=True)
        extension = ctypes.CDLL(path)
    extension.spectrum_peak.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_int]
    extension.spectrum_peak.restype = ctypes.c_float
    return extension


def work(extension, seed, leak, steps):
    rng = np.random.default_rng(seed)
    recent = collections.deque(maxlen=16)
    for _ in range(steps):
        for length in rng.integers(1_000, 40_000, 16):
            clip = rng.random(length, dtype=np.float32)
            recent.append(np.sqrt(clip * 2) + clip)
        clip = recent[-1]
        peak = extension.spectrum_peak(clip.ctypes.data, clip.size, not leak)  # culprit
        assert peak > 0
        time.sleep(0.005)


def main(leak, steps):
    extension = build_extension()
    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=work, args=(extension, seed, leak, steps)) for seed in range(WORKERS)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
        assert worker.exitcode == 0
    print(f"done: {steps} steps")


if __name__ == "__main__":
    if sys.argv[1:2] not in (["leak"], ["fixed"]):
        sys.exit(f"usage: {sys.argv[0]} leak|fixed [steps]")
    main(sys.argv[1] == "leak", int(sys.argv[2]) if len(sys.argv) > 2 else 240)
