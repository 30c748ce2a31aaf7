"""Hugging Face Trainer: token classification, scored batch by batch with the padding dropped."""

import tempfile

import torch
from transformers import BertConfig, BertForTokenClassification, Trainer, TrainingArguments

from streammetrics import ConfusionAccumulator
from streammetrics.integrations.transformers import ComputeMetrics


def sentences(count):
    """Each token's tag follows from its id. Id 0 is padding, tagged -100."""
    lengths = torch.randint(4, 17, (count, 1))
    tokens = torch.randint(1, 50, (count, 16)) * (torch.arange(16) < lengths)
    tags = torch.where(tokens > 0, tokens % 3, -100)
    return [{"input_ids": ids, "labels": row} for ids, row in zip(tokens, tags, strict=True)]


torch.manual_seed(0)
config = BertConfig(
    vocab_size=50,
    hidden_size=16,
    num_hidden_layers=1,
    num_attention_heads=1,
    intermediate_size=16,
    num_labels=3,
)
metrics = ComputeMetrics(ConfusionAccumulator())
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder, num_train_epochs=1, batch_eval_metrics=True, learning_rate=0.002, report_to=[]
    )
    trainer = Trainer(
        BertForTokenClassification(config),
        arguments,
        train_dataset=sentences(200),
        eval_dataset=sentences(101),
        compute_metrics=metrics,
    )
    trainer.train()
    logged = trainer.evaluate()
print(f"macro F1 {logged['eval_macro_f1']:.4f} over {logged['eval_n']:.0f} tokens")
print(metrics.result.report())
