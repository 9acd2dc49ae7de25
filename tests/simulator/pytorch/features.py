"""features.py [NAME...]: exercises what the simulator supports of PyTorch. Run it under scripts/simulate-gpu."""

import inspect
import os
import resource
import sys
import tempfile

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

# Without it, recent versions of PyTorch free the cuBLAS workspace after each call.
os.environ["TORCH_CUBLAS_WORKSPACE_CACHE"] = "1"

MIB = 1 << 20
NATIVE = torch.cuda.get_allocator_backend() == "native"
FEATURES = {}


def feature(function):
    FEATURES[function.__name__] = function
    return function


def perceptron():
    return nn.Sequential(nn.Linear(64, 128), nn.LayerNorm(128), nn.GELU(), nn.Dropout(), nn.Linear(128, 10)).cuda()


def train(model, shape=(32, 64), optimizer=torch.optim.SGD):
    optimizer = optimizer(model.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        labels = torch.zeros(shape[0], dtype=torch.long).cuda()
        loss = nn.functional.cross_entropy(model(torch.randn(shape).cuda()), labels)
        loss.backward()
        optimizer.step()
        loss.item()


@feature
def allocator():
    assert torch.cuda.get_device_name(1) == "Simulated GPU 1"
    torch.cuda.empty_cache()
    allocated, free = torch.cuda.memory_allocated(), torch.cuda.mem_get_info()[0]
    tensor = torch.zeros(100 * MIB, dtype=torch.uint8, device="cuda")
    assert torch.cuda.memory_allocated() == allocated + 100 * MIB
    del tensor
    assert torch.cuda.mem_get_info()[0] <= free - 80 * MIB
    torch.cuda.empty_cache()
    assert torch.cuda.mem_get_info()[0] == free


@feature
def out_of_memory():
    try:
        torch.empty(1 << 35, dtype=torch.uint8, device="cuda")
    except torch.cuda.OutOfMemoryError:
        return
    raise AssertionError("32 GiB fitted")


@feature
def copies():
    values = torch.arange(1000)
    assert values.cuda().clone().to(1).cpu().equal(values)
    batch = torch.ones(16 * MIB)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    kept = [batch.cuda() for _ in range(32)]
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < len(kept) * 1024


@feature
def pinned():
    tensor = torch.ones(MIB).pin_memory()
    assert tensor.is_pinned() and not torch.ones(1).is_pinned()
    tensor.cuda(non_blocking=True)


@feature
def products():
    for dtype in (torch.float32, torch.float64, torch.float16, torch.bfloat16):
        matrix = torch.randn(64, 64, device="cuda", dtype=dtype)
        for left, right in (
            (matrix, matrix),
            (matrix, matrix[0]),
            (matrix[0], matrix[0]),
            (matrix[None], matrix[None]),
        ):
            torch.matmul(left, right)


@feature
def workspace():
    matrix = torch.ones(64, 64, device="cuda")
    torch._C._cuda_clearCublasWorkspaces()
    before = torch.cuda.memory_allocated()
    matrix @ matrix
    assert torch.cuda.memory_allocated() - before >= 8320 << 10


@feature
def optimizers():
    for optimizer in (torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW):
        train(perceptron(), optimizer=optimizer)


@feature
def layers():
    convolutional = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    train(nn.Sequential(*convolutional).cuda(), (4, 3, 16, 16))
    transformer = nn.Sequential(nn.TransformerEncoderLayer(64, 4, batch_first=True), nn.Flatten()).cuda()
    train(transformer, (4, 8, 64))
    with torch.autocast("cuda"):
        train(transformer, (4, 8, 64))
    words = nn.Embedding(100, 8).cuda()(torch.zeros(5, 2, dtype=torch.long).cuda())
    nn.LSTM(8, 8).cuda()(words)[0].sum().backward()


@feature
def distributed():
    # PyTorch's NCCL backend asks for a snapshot, which only the native allocator gives.
    for backend in ("gloo", "nccl") if NATIVE else ("gloo",):
        with tempfile.TemporaryDirectory() as folder:
            torch.distributed.init_process_group(backend, f"file://{folder}/store", rank=0, world_size=1)
            # Recent versions unpack NCCL's all_gather with a kernel, so their check of the ranks reads stale memory.
            skip_check = backend == "nccl" and "init_sync" in inspect.signature(DistributedDataParallel).parameters
            options = {"init_sync": False} if skip_check else {}
            train(DistributedDataParallel(perceptron(), device_ids=[0], **options))
            torch.distributed.destroy_process_group()


@feature
def streams():
    stream, start, end = torch.cuda.Stream(), torch.cuda.Event(True), torch.cuda.Event(True)
    start.record()
    with torch.cuda.stream(stream):
        tensor = torch.ones(64, 64, device="cuda")
        tensor = tensor @ tensor
    torch.cuda.current_stream().wait_stream(stream)
    tensor.record_stream(torch.cuda.current_stream())
    end.record()
    torch.cuda.synchronize()
    start.elapsed_time(end)


@feature
def graphs():
    model, batch, graph = perceptron(), torch.ones(32, 64, device="cuda"), torch.cuda.CUDAGraph()
    model(batch)
    with torch.cuda.graph(graph):
        model(batch)
    graph.replay()


@feature
def data_parallel():
    train(nn.DataParallel(perceptron()))
    assert torch.cuda.max_memory_allocated(1) > 0


@feature
def snapshot():
    if NATIVE:
        torch.cuda.memory._record_memory_history()
        train(perceptron())
        taken = torch.cuda.memory._snapshot()
        torch.cuda.memory._record_memory_history(None)
        assert taken["segments"] and taken["device_traces"][0]
        expandable = "expandable_segments:True" in os.environ.get("PYTORCH_CUDA_ALLOC_CONF", "")
        assert any(segment["is_expandable"] for segment in taken["segments"]) == expandable


@feature
def profiler():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        train(perceptron())
    column = "device_memory_usage" if hasattr(profile.events()[0], "device_memory_usage") else "cuda_memory_usage"
    assert any(getattr(event, column) > 0 for event in profile.events()) or not NATIVE


@feature
def data_loader():
    data = torch.utils.data.TensorDataset(torch.ones(64, 64))
    for (batch,) in torch.utils.data.DataLoader(data, batch_size=8, num_workers=2, pin_memory=True):
        assert batch.is_pinned()
        batch.cuda(non_blocking=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or FEATURES:
        FEATURES[name]()
        print(name, flush=True)
