"""One spelling for NumPy arrays and PyTorch tensors, so that counting is written once.

Code that serves both asks for `xp = ops(array)` and calls NumPy's functions on it.
"""

from functools import cache
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import CHUNK, Array, from_tensor

# A device wants few, long passes. A float64 temporary of this length takes 128 MB.
DEVICE_CHUNK = 1 << 24


def ops(array: Any) -> Any:
    """NumPy, or its spellings for tensors on the device of `array`."""
    return np if isinstance(array, np.ndarray) else _torch_ops(array.device)


@cache
def _torch_ops(device: Any) -> Any:
    from streammetrics.inputs.torch_ops import TorchOps

    return TorchOps(device)


def to_host(array: Any) -> Array:
    return array if isinstance(array, np.ndarray) else from_tensor(array)


def pass_length(array: Any) -> int:
    """How many values to work on at a time."""
    return CHUNK if isinstance(array, np.ndarray) else DEVICE_CHUNK
