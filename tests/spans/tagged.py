"""Sequences of tags, mostly ill formed, in each form that a user may have them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


def sequences(count=60, seed=0):
    """True and predicted ids. A few sequences are empty."""
    rng = np.random.default_rng(seed)
    truth = [rng.integers(len(TAGS), size=length) for length in rng.integers(9, size=count)]
    predicted = [np.where(rng.random(len(ids)) < 0.8, ids, ids[::-1]) for ids in truth]
    return [ids.tolist() for ids in truth], [ids.tolist() for ids in predicted]


def words(ids):
    return [[TAGS[index] for index in row] for row in ids]


def padded(ids, filler=-100):
    """As a tokenizer leaves them: with a token to ignore before each word, and after the last."""
    table = np.full((len(ids), 20), filler)
    for line, row in zip(table, ids, strict=True):
        line[1 : 2 * len(row) : 2] = row
    return table


def logits(ids):
    return np.eye(len(TAGS), dtype=np.float32)[ids]


def _chunked(rows):
    whole = pa.array([rows[0], *rows])
    return pa.chunked_array([whole[1:7], whole[7:]])


RAGGED = {
    "lists": list,
    "tuples": lambda rows: tuple(map(tuple, rows)),
    "arrays": lambda rows: list(map(np.array, rows)),
    "objects": lambda rows: np.fromiter(rows, object),
    "pandas": pd.Series,
    "pandas from Arrow": lambda rows: pa.array(rows).to_pandas(),
    "pandas on Arrow": lambda rows: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(rows))),
    "Arrow": pa.array,
    "Arrow chunks": _chunked,
    "Polars": pl.Series,
    "Polars to Arrow": lambda rows: pl.Series(rows).to_arrow(),
}
