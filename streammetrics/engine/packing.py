"""The tensors of a small batch as one: a device takes longer to start a copy than to do it."""

import sys
from collections.abc import Sequence
from typing import Any

from streammetrics.inputs.arrays import is_tensor
from streammetrics.inputs.rows import Columns

_PACKED_BELOW = 1 << 20  # bytes in a batch


class Packing:
    """How batches of one layout are packed: as integer words, so that every bit is kept."""

    def __init__(self, columns: Columns) -> None:
        self._torch = sys.modules["torch"]
        self._layout: dict[str, tuple[Any, Any]] = {}
        self._sources: dict[str, str] = {}
        source = ""
        for name, column in columns.items():
            if column is not columns.get(source):  # as predictions are, under their two names
                source, self._layout[name] = name, (column.shape, column.dtype)
            self._sources[name] = source
        narrowest = min(dtype.itemsize for _, dtype in self._layout.values())
        self._word = getattr(self._torch, f"int{8 * narrowest}")

    @staticmethod
    def suits(columns: Columns) -> bool:
        if not all(is_tensor(column) and column.numel() > 1 for column in columns.values()):
            return False
        tensors = {id(column): column for column in columns.values()}.values()
        is_small = sum(tensor.nbytes for tensor in tensors) < _PACKED_BELOW
        return is_small and len(tensors) > 1 and len({tensor.device for tensor in tensors}) == 1

    def pack(self, columns: Columns) -> Any:
        """A copy of a batch, as one flat tensor."""
        pieces = []
        for name, (shape, _) in self._layout.items():
            flat = columns[name].ravel() if len(shape) > 1 else columns[name].contiguous()
            pieces.append(flat.view(self._word))
        return self._torch.cat(pieces)

    def unpack(self, packed: Sequence[Any]) -> Columns:
        """The columns of packed batches, end to end."""
        table, start, columns = self._torch.cat(packed).view(len(packed), -1), 0, {}
        for name, (shape, dtype) in self._layout.items():
            stop = start + shape.numel() * dtype.itemsize // self._word.itemsize
            words = table[:, start:stop].clone(memory_format=self._torch.contiguous_format)
            columns[name], start = words.view(-1).view(dtype).view(-1, *shape[1:]), stop
        return {name: columns[source] for name, source in self._sources.items()}
