"""The NumPy functions that checking and counting use, for the tensors of one device."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

_TYPES = {
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
}


class TorchOps:
    """Names that are not defined here are spelled and behave alike in both libraries."""

    intp = torch.int64

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)

    @staticmethod
    def can_count(tensor: Tensor) -> bool:
        """Sparse, masked and other unusual tensors are read on the host."""
        dense = tensor.layout is torch.strided and not tensor.is_nested
        return dense and tensor.dtype in _TYPES and not hasattr(tensor, "get_mask")

    def asarray(self, values: Any) -> Tensor:
        if not isinstance(values, Tensor):
            array = np.asarray(values)
            # PyTorch has few operations on the wider unsigned types.
            wide = array.dtype.kind == "u" and array.itemsize > 1
            values = torch.from_numpy(array.astype(np.int64 if wide else array.dtype.type))
        moved: Tensor = values.to(self.device, non_blocking=True)
        return moved

    def arange(self, *bounds: int) -> Tensor:
        return torch.arange(*bounds, device=self.device)

    def empty(self, shape: Any, dtype: torch.dtype) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device)

    def zeros(self, shape: Any, dtype: torch.dtype) -> Tensor:
        return torch.zeros(shape, dtype=dtype, device=self.device)

    def ones(self, shape: Any, dtype: torch.dtype) -> Tensor:
        return torch.ones(shape, dtype=dtype, device=self.device)

    @staticmethod
    def astype(values: Tensor, dtype: torch.dtype, copy: bool = True) -> Tensor:
        return values.to(dtype, copy=copy)

    @staticmethod
    def ascontiguousarray(values: Tensor) -> Tensor:
        return values.contiguous()

    @staticmethod
    def flatnonzero(mask: Tensor) -> Tensor:
        return mask.reshape(-1).nonzero()[:, 0]

    @staticmethod
    def compress(mask: Tensor, values: Tensor) -> Tensor:
        return values[mask]

    @staticmethod
    def sort(values: Tensor) -> Tensor:
        return values.sort().values

    @staticmethod
    def repeat(values: Tensor, counts: Tensor | int) -> Tensor:
        return values.repeat_interleave(counts)

    @staticmethod
    def searchsorted(ordered: Tensor, values: Tensor, side: str = "left") -> Tensor:
        return torch.searchsorted(ordered.contiguous(), values.contiguous(), side=side)
