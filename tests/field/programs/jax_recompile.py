"""A jitted training step gets batches padded to their own longest sequence.

Nearly every batch has a new shape, so JAX compiles and caches one more executable. The fix pads to a few bucket sizes.
Reports: jax-ml/jax#2072 and #11923.
"""

import sys
import tempfile
import time

import jax
import jax.numpy as jnp
import numpy as np

LEAK = sys.argv[1] == "leak"


def loss_of(weights, tokens, labels):
    mask = (tokens > 0)[..., None]
    pooled = (jnp.tanh(weights["table"][tokens]) * mask).sum(1) / mask.sum(1)
    return -jnp.take_along_axis(jax.nn.log_softmax(pooled @ weights["head"]), labels[:, None], 1).mean()


@jax.jit  # kept
def train_step(weights, tokens, labels):
    loss, gradients = jax.value_and_grad(loss_of)(weights, tokens, labels)
    return jax.tree.map(lambda weight, gradient: weight - 0.1 * gradient, weights, gradients), loss


def batch(random):
    longest = int(random.integers(20, 1000))
    tokens = np.zeros((16, longest if LEAK else -(-longest // 256) * 256), np.int32)
    tokens[:, :longest] = random.integers(1, 1000, (16, longest))
    return tokens, random.integers(0, 4, 16)


def main():
    random = np.random.default_rng(0)
    weights = {"table": jnp.asarray(random.normal(size=(1000, 64))), "head": jnp.zeros((64, 4))}
    with tempfile.TemporaryDirectory() as folder:
        for epoch in range(3):
            for _ in range(16):
                tokens, labels = batch(random)
                time.sleep(0.06)  # stands for reading the batch
                weights, loss = train_step(weights, tokens, labels)  # made
            print(f"epoch {epoch}: loss {float(loss):.3f}")
            np.savez(f"{folder}/weights.npz", **weights)
    time.sleep(1)


main()
