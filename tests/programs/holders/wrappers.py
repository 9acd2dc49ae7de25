"""wrappers.py gl|cuda: keeps a driver's objects through their Python wrappers."""

import sys
import time

scene = []

if sys.argv[1] == "gl":
    import moderngl

    context = moderngl.create_standalone_context(backend="egl")

    def make():
        return context.texture((256, 256), 4)
else:
    from cuda.bindings import driver

    driver.cuInit(0)
    driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1])

    def make():
        return driver.cuMemAlloc(1 << 20)[1]


for _ in range(150):
    scene.append(make())  # adds to scene
    time.sleep(0.01)
