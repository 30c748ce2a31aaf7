"""Finds the public names, from the modules that the API reference lists."""

import inspect
import os
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

os.environ.setdefault("KERAS_BACKEND", "torch")

ROOT = Path(__file__).parents[2]
MODULES = re.findall(r"^   (streammetrics\S*)$", (ROOT / "docs/api/index.rst").read_text(), re.M)


def imported(name):
    """A public module. An integration is skipped where its framework is not installed."""
    if name in MODULES and name.startswith("streammetrics.integrations."):
        framework = name.rpartition(".")[2].replace("spark", "pyspark")
        if not find_spec(framework):
            pytest.skip(f"needs {framework}")
    return import_module(name)


def exports(module):
    """The classes and functions in `__all__`, or else those that the module itself defines."""
    defined = (
        name
        for name, thing in vars(module).items()
        if not name.startswith("_") and getattr(thing, "__module__", None) == module.__name__
    )
    things = {name: getattr(module, name) for name in getattr(module, "__all__", defined)}
    return {name: x for name, x in things.items() if inspect.isclass(x) or inspect.isroutine(x)}


def is_ours(cls):
    return cls.__module__.startswith("streammetrics.")


def is_internal(thing):
    return (inspect.getdoc(thing) or "").startswith("Internal:")


def members(cls):
    """The public methods and properties, less those that a framework or Python has defined."""
    foreign = {name for base in cls.__mro__ if not is_ours(base) for name in vars(base)}
    ours = {name for base in cls.__mro__ if is_ours(base) for name in vars(base)} - foreign
    fields = cls._fields if issubclass(cls, tuple) and hasattr(cls, "_fields") else ()
    for name in sorted(ours - set(fields)):
        found = inspect.getattr_static(cls, name)
        is_code = hasattr(found, "__get__") and not inspect.ismemberdescriptor(found)
        if is_code and not name.startswith("_"):
            yield name, getattr(cls, name)
