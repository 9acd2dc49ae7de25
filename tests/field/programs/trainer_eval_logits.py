"""The transformers Trainer evaluates a language model with compute_metrics set.

It concatenates the full logits of every batch (examples x tokens x vocabulary) until the evaluation ends, which is
where real runs meet the out-of-memory error. The fix reduces them per batch with preprocess_logits_for_metrics.
Reports: huggingface/transformers#12878 and #15466.
"""

import sys
import tempfile
import time

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

LEAK = sys.argv[1] == "leak"
VOCABULARY, LENGTH = 4000, 32


def examples(count):
    return [{"input_ids": row, "labels": row} for row in torch.randint(VOCABULARY, (count, LENGTH))]


def accuracy(result):
    guesses = result.predictions.argmax(-1) if result.predictions.ndim == 3 else result.predictions
    return {"accuracy": float((guesses[:, :-1] == result.label_ids[:, 1:]).mean())}


def main():
    torch.manual_seed(0)
    config = GPT2Config(
        vocab_size=VOCABULARY,
        n_positions=LENGTH,
        n_embd=64,
        n_layer=2,
        n_head=2,
        bos_token_id=0,
        eos_token_id=0,
        use_cache=False,
    )
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            num_train_epochs=2,
            per_device_train_batch_size=8,
            per_device_eval_batch_size=8,
            save_strategy="epoch",
            report_to=[],
            disable_tqdm=True,
            optim="adamw_torch",
        )
        trainer = Trainer(
            GPT2LMHeadModel(config),
            arguments,
            train_dataset=examples(256),
            eval_dataset=examples(480),
            compute_metrics=accuracy,
            preprocess_logits_for_metrics=None if LEAK else lambda logits, labels: logits.argmax(-1),  # kept
        )
        trainer.train()
        trainer.evaluate()  # made
    time.sleep(1)


main()
