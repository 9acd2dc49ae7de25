"""Feature extraction keeps the first token of each batch's hidden states.

The slice is a view, so each one keeps the whole batch x tokens x width tensor. The fix is clone(), after which the list
still grows, by design, but 128 times more slowly. Report: ViCCo-Group/thingsvision#150.
"""

import sys
import tempfile
import time

import torch
from transformers import BertConfig, BertModel

LEAK = sys.argv[1] == "leak"
device = "cuda" if torch.cuda.is_available() else "cpu"


@torch.no_grad()
def extract(model, documents):
    features = []
    for batch in documents.split(8):
        hidden = model(batch.to(device)).last_hidden_state  # made
        features.append(hidden[:, 0] if LEAK else hidden[:, 0].clone())  # kept
    return torch.cat(features).cpu()


def main():
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=5000, hidden_size=128, num_hidden_layers=1, num_attention_heads=2, intermediate_size=256
    )
    model = BertModel(config).to(device).eval()
    features = extract(model, torch.randint(5000, (3200, 128)))
    with tempfile.TemporaryDirectory() as folder:
        torch.save(features, f"{folder}/features.pt")
    print(f"saved {tuple(features.shape)}")
    time.sleep(1)


main()
