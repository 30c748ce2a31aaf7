"""Temporary files. They have no name, so nothing of them is left even after a kill."""

import pickle
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from streammetrics.counting.sorting import order_of
from streammetrics.inputs.arrays import Array


class Spill:
    """One file that only grows, for any thread."""

    def __init__(self) -> None:
        with _naming_the_folder():
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        self._size = 0

    def close(self) -> None:
        self._file.close()

    def write(self, data: Any) -> int:
        """Where the data starts."""
        left = memoryview(data)
        with self._lock, _naming_the_folder():
            start = self._file.seek(self._size)
            self._size += len(left)
            while left:
                left = left[self._file.write(left) :]
        return start

    def read_into(self, room: Array, start: int) -> None:
        with self._lock:
            self._file.seek(start)
            if self._file.readinto(room.data) != len(room):
                raise OSError("a temporary file of the join has been cut short")


@contextmanager
def _naming_the_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValueError(
            f"--id and --truth need room in {tempfile.gettempdir()} ({error.strerror}); "
            "set TMPDIR to another folder"
        ) from error


class Shelf:
    """Objects by number."""

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._spans: list[tuple[int, int]] = []

    def __len__(self) -> int:
        return len(self._spans)

    def add(self, thing: object) -> None:
        data = pickle.dumps(thing, pickle.HIGHEST_PROTOCOL)
        self._spans.append((self._spill.write(data), len(data)))

    def __getitem__(self, number: int) -> Any:
        start, size = self._spans[number]
        data = np.empty(size, np.uint8)
        self._spill.read_into(data, start)
        return pickle.loads(data.data)


class SpilledRecords:
    """Records, written in any order and read back by bucket, in the order of their writing."""

    def __init__(self, spill: Spill, count: int, dtype: Any) -> None:
        self.dtype = np.dtype(dtype)
        self.size = 0  # in bytes
        self._spill, self._count = spill, count
        self._blocks: list[tuple[int, Array]] = []  # each one's start, and its buckets' edges

    def add(self, records: Array, buckets: Array) -> None:
        if not len(records):
            return
        order = order_of(buckets)
        edges = np.zeros(self._count + 1, np.int32)
        edges[1:] = np.bincount(buckets, minlength=self._count).cumsum()
        self._blocks.append((self._spill.write(take(records, order).view(np.uint8)), edges))
        self.size += records.nbytes

    def read(self, buckets: range) -> Array:
        width = self.dtype.itemsize
        spans = [
            (start + int(edges[buckets.start]) * width, int(rows) * width)
            for start, edges in self._blocks
            if (rows := edges[buckets.stop] - edges[buckets.start])
        ]
        data, done = np.empty(sum(size for _, size in spans), np.uint8), 0
        for start, size in spans:
            self._spill.read_into(data[done : done + size], start)
            done += size
        records: Array = data.view(self.dtype)
        return records


def take(records: Array, rows: Array) -> Array:
    """As plain bytes, which NumPy copies much faster than fields."""
    taken: Array = records.view(f"V{records.itemsize}").take(rows).view(records.dtype)
    return taken
