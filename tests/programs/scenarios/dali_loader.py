"""dali_loader.py crops|largest|kept|dropped|thumbnails BATCHES [jpeg]: a loader on NVIDIA's DALI.

`crops` enlarges random crops, so a batch now and then sets a size record, and `largest` makes every batch as large as
one can be. `kept` adds each batch, of 3 MiB, to a list, and `dropped` does not. `thumbnails` drops them too, and its
inputs are small. DALI keeps an event for each freed block until its pool has no other room, so events then pile up for
over a thousand batches before they are reused. With `jpeg`, the inputs are random crops of a file that is decoded.
"""

import io
import sys

import numpy as np
from nvidia.dali import fn, pipeline_def
from PIL import Image

SAMPLES, SIDE = 4, 1024
twin, batches = sys.argv[1], int(sys.argv[2])
draws = np.random.default_rng(0)
picture = np.zeros((SIDE, SIDE, 3), np.uint8)


def crops():
    """Most are small, and a large one is rare."""
    sides = np.clip(draws.lognormal(4.5, 0.6, SAMPLES), 8, SIDE).astype(int)
    return [picture[:side, :side].copy() for side in sides]


def pictures():
    side = 64 if twin == "thumbnails" else 512
    return [picture[:side, :side].copy()] * SAMPLES


def decoded():
    file = io.BytesIO()
    Image.fromarray(picture[:512, :512]).save(file, "jpeg")
    files = [np.frombuffer(file.getvalue(), np.uint8)] * SAMPLES
    return fn.decoders.image_random_crop(fn.external_source(lambda: files), device="mixed", affine=False)


@pipeline_def(batch_size=SAMPLES, num_threads=2, device_id=0)
def loader():
    source = crops if twin == "crops" else pictures
    images = decoded() if "jpeg" in sys.argv else fn.external_source(source, layout="HWC")
    if twin == "crops":
        return fn.resize(images.gpu(), size=12.0 * images.shape()[:2])
    return fn.resize(images.gpu(), size=[12 * SIDE] * 2 if twin == "largest" else [512, 512])


pipeline, history = loader(), []
for _ in range(batches):
    (batch,) = pipeline.run()  # run
    if twin == "kept":
        history.append(batch)  # kept
