"""applications.py CASE healthy|leak: whole jobs, written as their frameworks' manuals show, on random data.

Where a line is marked with the case's name, the leaking twin keeps what that line makes.
"""

import contextlib
import sys
import tempfile

case, twin = sys.argv[1:]
kept = []


def keep(result):
    if twin == "leak":
        kept.append(result)


def tiny_gpt():
    from transformers import GPT2Config, GPT2LMHeadModel

    sizes = {"vocab_size": 1024, "n_positions": 256, "n_embd": 128, "n_layer": 2, "n_head": 4}
    return GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))


def lightning():
    import lightning
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset

    class Classifier(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 10))

        def training_step(self, batch):
            features, labels = batch
            keep(torch.ones(512, 512, device=self.device))  # lightning
            loss = nn.functional.cross_entropy(self.layers(features), labels)
            self.log("loss", loss)
            return loss

        def validation_step(self, batch):
            features, labels = batch
            self.log("accuracy", (self.layers(features).argmax(1) == labels).float().mean())

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    def batches(count):
        rows = TensorDataset(torch.randn(64 * count, 256), torch.randint(10, (64 * count,)))
        return DataLoader(rows, 64, num_workers=2, pin_memory=True, persistent_workers=True)

    with tempfile.TemporaryDirectory() as folder:
        trainer = lightning.Trainer(accelerator="gpu", devices=1, max_epochs=6, default_root_dir=folder)
        trainer.fit(Classifier(), batches(50), batches(10))


def trainer():
    import torch
    from transformers import Trainer, TrainingArguments

    def texts(count):
        return [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(1024, (count, 64))]

    with tempfile.TemporaryDirectory() as folder:
        schedule = {
            "max_steps": 300,
            "logging_steps": 20,
            "eval_strategy": "steps",
            "eval_steps": 50,
            "save_steps": 100,
        }
        settings = TrainingArguments(folder, bf16=True, report_to="none", disable_tqdm=True, **schedule)
        Trainer(tiny_gpt(), settings, train_dataset=texts(800), eval_dataset=texts(64)).train()


def generate():
    import torch

    model = tiny_gpt().cuda().eval()
    for _ in range(60):
        prompt = torch.randint(1, 1024, (2, int(torch.randint(4, 128, ()))), device="cuda")
        model.generate(prompt, max_new_tokens=int(torch.randint(8, 48, ())), do_sample=True, pad_token_id=0)


def resnet():
    import torch
    from torch.utils.data import DataLoader
    from torchvision import datasets, models, transforms

    torch.backends.cudnn.benchmark = True
    model, scaler = models.resnet18(num_classes=10).cuda(), torch.amp.GradScaler()
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    pictures = datasets.FakeData(1000, (3, 64, 64), transform=transforms.ToTensor())
    for _ in range(5):
        for images, labels in DataLoader(pictures, 32, shuffle=True, num_workers=2, pin_memory=True):
            optimizer.zero_grad()
            with torch.autocast("cuda"):
                loss = torch.nn.functional.cross_entropy(model(images.cuda(non_blocking=True)), labels.cuda())
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()


def profiled():
    """PyTorch's profiler takes CUPTI, and the driver then calls back into it."""
    import models
    import torch

    model = models.transformer()
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(300):
        with torch.profiler.profile() if step == 20 else contextlib.nullcontext():
            models.train_step(model, optimizer, models.sequences())


def rank(number, folder):
    import models
    import torch

    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=number, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(models.transformer())
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(200):
        models.train_step(model, optimizer, models.sequences())
    torch.distributed.destroy_process_group()


def ranks():
    """On one GPU, which NCCL does not allow."""
    import torch

    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(rank, (folder,), nprocs=2)


def optax():
    import jax
    import optax

    def loss(weights, batch):
        return (jax.nn.relu(batch @ weights[0]) @ weights[1] - 1).var()

    @jax.jit
    def step(weights, state, batch):
        value, gradients = jax.value_and_grad(loss)(weights, batch)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(weights, updates), state, value

    key = jax.device_put(jax.random.key(0), jax.devices("cuda")[0])
    weights = [jax.random.normal(key, shape) for shape in ((512, 1024), (1024, 16))]
    optimizer = optax.adam(1e-3)
    state = optimizer.init(weights)
    for _ in range(2000):
        key, draw = jax.random.split(key)
        weights, state, value = step(weights, state, jax.random.normal(draw, (256, 512)))
        float(value)


def spectra():
    import cupy

    for step in range(300):
        signal = cupy.random.standard_normal((256, 256 << step % 3), dtype=cupy.float32)
        float(cupy.linalg.norm(cupy.abs(cupy.fft.rfft(signal)) @ cupy.ones(signal.shape[1] // 2 + 1, cupy.float32)))


if __name__ == "__main__":
    globals()[case]()
