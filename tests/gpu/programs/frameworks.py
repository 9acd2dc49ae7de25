"""frameworks.py CASE leak|fixed|window|varied [STEPS MIB]: one array a step, from a framework's pool.

`leak` keeps them all, `window` the latest 25, and the others none. `varied` draws each size at random. The last line
is the framework's own count of the bytes in use, where it has one.
"""

import os
import random
import sys
import time

import numpy as np


def cupy():
    import cupy

    def make(size):
        return cupy.zeros(size, dtype=cupy.uint8)  # cupy

    return make, cupy.get_default_memory_pool().used_bytes


def jax():
    import jax

    device = jax.devices("cuda")[0]

    def make(size):
        return jax.device_put(np.zeros(size, np.uint8), device).block_until_ready()  # jax

    return make, lambda: (device.memory_stats() or {}).get("bytes_in_use")


def tensorflow():
    import tensorflow as tf

    assert tf.config.list_physical_devices("GPU"), "TensorFlow has no GPU"

    def make(size):
        with tf.device("/GPU:0"):
            return tf.zeros([size // 4], tf.float32)  # tensorflow

    return make, lambda: tf.config.experimental.get_memory_info("GPU:0")["current"]


def onnxruntime():
    import onnxruntime
    from onnx import TensorProto, helper

    x, y = (helper.make_tensor_value_info(name, TensorProto.UINT8, [None]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "copy", [x], [y])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CUDAExecutionProvider"])
    assert "CUDAExecutionProvider" in session.get_providers(), "ONNX Runtime has no GPU"

    def make(size):
        binding = session.io_binding()
        binding.bind_cpu_input("x", np.zeros(size, np.uint8))
        binding.bind_output("y", "cuda")
        session.run_with_iobinding(binding)  # onnxruntime
        binding.clear_binding_inputs()  # an output keeps its binding
        return binding.get_outputs()[0]

    return make, lambda: None


def rmm():
    import rmm

    rmm.reinitialize(pool_allocator=True)
    counted = rmm.mr.StatisticsResourceAdaptor(rmm.mr.get_current_device_resource())
    rmm.mr.set_current_device_resource(counted)

    def make(size):
        return rmm.DeviceBuffer(size=size)  # rmm

    return make, lambda: counted.allocation_counts.current_bytes


def arrow():
    import pyarrow as pa

    def make(size):
        return pa.repeat(pa.scalar(1, pa.uint8()), size)  # arrow

    return make, pa.total_allocated_bytes


def main(case, twin, steps="60", mib="16"):
    make, bytes_in_use = globals()[case]()
    size, draws = int(mib) << 20, random.Random(0)
    make(size)  # the first one loads kernels
    kept = []
    for _ in range(int(steps)):
        kept.append(make(draws.randrange(size // 4, 4 * size, 256) if twin == "varied" else size))
        time.sleep(0.005)
        del kept[: {"leak": 0, "window": -25}.get(twin, len(kept))]
    print(bytes_in_use(), flush=True)
    if "NO_TEARDOWN" in os.environ:
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
