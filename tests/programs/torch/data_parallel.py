"""data_parallel.py leak|fixed: a rasteriser under nn.DataParallel, after nvdiffrast's bug reports.

Each forward pass runs on new threads, which take a long-lived EGL context and map a buffer that CUDA shares.
The fixed twin hands that work to one lasting thread for each context.
"""

import ctypes
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import moderngl
import torch

STEPS = 60
cuda = ctypes.CDLL("libcuda.so.1")


def ok(result):
    assert result == 0, result


class Rasteriser:
    def __init__(self, device):
        self.primary, self.shared = ctypes.c_void_p(), ctypes.c_void_p()
        ok(cuda.cuDevicePrimaryCtxRetain(ctypes.byref(self.primary), device))
        ok(cuda.cuCtxSetCurrent(self.primary))
        self.gl = moderngl.create_context(standalone=True, backend="egl")
        self.vertices = self.gl.buffer(reserve=1 << 20)
        ok(cuda.cuGraphicsGLRegisterBuffer(ctypes.byref(self.shared), self.vertices.glo, 0))
        self.gl.__exit__(None, None, None)
        self.thread = ThreadPoolExecutor(1)

    def draw(self):
        ok(cuda.cuCtxSetCurrent(self.primary))
        with self.gl:  # takes the context
            ok(cuda.cuGraphicsMapResources(1, ctypes.byref(self.shared), None))
            ok(cuda.cuGraphicsUnmapResources(1, ctypes.byref(self.shared), None))


class Renderer(torch.nn.Linear):
    def forward(self, points):
        rasteriser = rasterisers[points.device.index]
        if sys.argv[1] == "leak":
            rasteriser.draw()  # forward
        else:
            rasteriser.thread.submit(rasteriser.draw).result()
        return super().forward(points)


model = torch.nn.DataParallel(Renderer(64, 64).cuda())
rasterisers = [Rasteriser(device) for device in range(2)]
torch.cuda.set_device(0)
for _ in range(STEPS):
    model(torch.ones(32, 64, device="cuda:0")).sum().backward()  # starts the threads
    time.sleep(0.01)
