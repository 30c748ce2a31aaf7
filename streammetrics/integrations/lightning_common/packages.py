"""Lightning ships as two packages with the same contents, and a program may have only one."""

import sys
from importlib import import_module
from typing import Any

_FABRICS = {"lightning.pytorch": "lightning.fabric", "pytorch_lightning": "lightning_fabric"}


def _in_each(module: str, name: str) -> tuple[Any, ...]:
    """What each imported package has under that name."""
    paths = (
        module.format(package=package, fabric=fabric)
        for package, fabric in _FABRICS.items()
        if package in sys.modules
    )
    return tuple(getattr(import_module(path), name) for path in paths)


def sampler_wrappers() -> tuple[Any, ...]:
    return _in_each("{fabric}.utilities.distributed", "DistributedSamplerWrapper")


def tensorboard_loggers() -> tuple[Any, ...]:
    return _in_each("{package}.loggers", "TensorBoardLogger")


def isolate_rng() -> Any:
    return _in_each("{package}.utilities.seed", "isolate_rng")[0]()


def sized_len(loader: Any) -> int | None:
    length: int | None = _in_each("{fabric}.utilities.data", "sized_len")[0](loader)
    return length


def flattened(loaders: Any) -> list[Any]:
    """Nested loaders, in the order in which Lightning numbers them."""
    return list(_in_each("{package}.utilities", "CombinedLoader")[0](loaders).flattened)
