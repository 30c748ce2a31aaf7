"""Spans beside seqeval, from each form of input. A row here is a token.

The peer is `f1_score`, its cheapest call, while we always give every figure of its report.
"""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import torch
from seqeval import metrics as seqeval
from seqeval.scheme import IOB2, IOBES

from benchmarks.harness import Case, run, sliced
from streammetrics import SpanAccumulator

TYPES = ("PER", "LOC", "ORG", "MISC")
WIDTH = 64


def tagged(sentences, scheme):
    """Padded true and predicted ids, and their tags. A fifth of the tokens are in spans."""
    rng = np.random.default_rng(0)
    tags = ["O", *(f"{x}-{name}" for name in TYPES for x in ("BIES" if scheme is IOBES else "BI"))]
    words = []
    while len(words) < sentences * WIDTH:
        name, length = TYPES[rng.integers(len(TYPES))], rng.integers(1, 4)
        span = "B" + "I" * (length - 1)
        span = span if scheme is not IOBES else "S" if length == 1 else span[:-1] + "E"
        words += [0] * rng.integers(16) + [tags.index(f"{x}-{name}") for x in span]
    truth = np.array(words[: sentences * WIDTH]).reshape(sentences, WIDTH)
    wrong = rng.integers(len(tags), size=truth.shape)
    predicted = np.where(rng.random(truth.shape) < 0.03, wrong, truth)
    truth[np.arange(WIDTH) >= rng.integers(5, 41, (sentences, 1))] = -100
    return truth, predicted, tags


def as_lists(truth, predicted, tags):
    """What a user of seqeval must write for a model's outputs."""
    predicted = predicted.argmax(-1) if predicted.ndim == 3 else predicted
    rows = list(zip(truth.tolist(), predicted.tolist(), strict=True))
    return (
        [[tags[t] for t in true if t != -100] for true, _ in rows],
        [[tags[p] for t, p in zip(*row, strict=True) if t != -100] for row in rows],
    )


def spans(form, columns, to_lists, tokens, batch, labels=None, scheme=None):
    mode = {"mode": "strict", "scheme": scheme} if scheme else {}
    batches = sliced(*columns, batch=batch)
    name = f"strict {scheme.__name__}" if scheme else "default"
    return Case(
        f"Spans, {name}, {form} in batches of {batch:,}",
        tokens,
        lambda: run(SpanAccumulator(labels, scheme=scheme), batches).micro.f1,
        {"seqeval, F1 alone": lambda: seqeval.f1_score(*to_lists(*columns), **mode)},
        10,
        tolerance=1e-12,
    )


def cases(sentences=20_000):
    truth, predicted, tags = tagged(sentences, None)
    lists, tokens = as_lists(truth, predicted, tags), int((truth >= 0).sum())
    logits = np.eye(len(tags), dtype=np.float32)[predicted]
    padded = {
        "padded ids": (truth, predicted),
        "padded logits": (truth, logits),
        "tensors of logits": (torch.from_numpy(truth), torch.from_numpy(logits)),
    }
    frames = {
        "pandas": (pd.Series, pd.Series.tolist),
        "Arrow": (pa.array, pa.Array.to_pylist),
        "Polars": (pl.Series, pl.Series.to_list),
    }
    for batch in (sentences, 256, 32):
        yield spans("lists", lists, lambda *columns: columns, tokens, batch)
        for form, columns in padded.items():
            yield spans(form, columns, lambda *x: as_lists(*x, tags), tokens, batch, tags)
        for form, (make, read) in frames.items():
            columns = list(map(make, lists))
            yield spans(form, columns, lambda *x, read=read: map(read, x), tokens, batch)
    for scheme in (IOB2, IOBES):
        lists = as_lists(*tagged(sentences, scheme))
        tokens = sum(map(len, lists[0]))
        for batch in (sentences, 32):
            yield spans("lists", lists, lambda *columns: columns, tokens, batch, scheme=scheme)
