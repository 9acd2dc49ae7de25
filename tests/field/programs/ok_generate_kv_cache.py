"""Healthy: generate() writes three long answers, and its key-value cache grows with every token.

The cache is dropped after each answer. Users see the climb and ask whether it is a leak:
huggingface/transformers#28707.
"""

import time

import torch
from transformers import LlamaConfig, LlamaForCausalLM

device = "cuda" if torch.cuda.is_available() else "cpu"


def main():
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=2000,
        hidden_size=256,
        intermediate_size=256,
        num_hidden_layers=3,
        num_attention_heads=4,
        pad_token_id=0,
        eos_token_id=None,
    )
    model = LlamaForCausalLM(config).to(device).eval()
    for length in (150, 100, 400):
        prompts = torch.randint(1, 2000, (8, 32)).to(device)
        answers = model.generate(
            prompts, attention_mask=torch.ones_like(prompts), max_new_tokens=length, do_sample=False
        )
        print(f"wrote {answers.shape[1] - 32} tokens")
    time.sleep(1)


main()
