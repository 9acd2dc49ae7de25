"""frameworks.py CASE leak|fixed: one GPU array a step, kept in a list or dropped."""

import sys
import time

STEPS = 60
BYTES = 16 << 20  # large enough for a pool to ask the driver for each one


def cupy():
    import cupy

    def step():
        return cupy.ones(BYTES, dtype=cupy.uint8)  # cupy

    return step


def jax():
    import jax

    zeros = jax.numpy.zeros(BYTES, dtype="uint8", device=jax.devices("cuda")[0])

    def step():
        return (zeros + 1).block_until_ready()  # jax

    return step


def main(case, twin):
    step = {"cupy": cupy, "jax": jax}[case]()
    step()  # the first one loads kernels
    kept = []
    for _ in range(STEPS):
        kept.append(step())
        time.sleep(0.005)
        if twin == "fixed":
            kept.clear()


if __name__ == "__main__":
    main(*sys.argv[1:])
