"""Every public name has a docstring that serves in `help()`, and every example in one runs."""

import doctest
import inspect
import re

import pytest

import streammetrics
from tests.reference.public_names import (
    MODULES,
    ROOT,
    exports,
    imported,
    is_internal,
    members,
)

WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("streammetrics/**/*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def unnamed_arguments(thing, text):
    """An argument is named by an entry of a section, or in backticks."""
    names = {x for x in inspect.signature(thing).parameters if x != "self" and x[0] != "_"}
    pattern = r"^\s+\*{{0,2}}{0}:|`[^`]*\b{0}\b[^`]*`"
    return sorted(name for name in names if not re.search(pattern.format(name), text, re.M))


def help_text(cls, name):
    """An undocumented override has the docstring that it inherits, as in `help()`."""
    found = (getattr(base, name) for base in cls.__mro__ if name in vars(base))
    own = (x.__doc__ for x in found if x.__doc__ and x.__doc__ is not type(x).__doc__)
    return next(own, "")


def faults_of_function(name, function, text):
    if not text:
        yield f"{name} has no docstring"
    elif inspect.isfunction(function) or inspect.ismethod(function):
        for argument in [] if text.startswith("Internal:") else unnamed_arguments(function, text):
            yield f"{name} does not describe {argument}"


def faults_of_class(name, cls):
    text = cls.__doc__ or ""
    if "Examples:" not in text or ">>> " not in text:
        yield f"{name} has no section of Examples"
    makers = [x for x in (cls.__init__, cls.__new__) if inspect.isfunction(x)]
    if makers and not any(map(is_internal, makers)):
        for argument in unnamed_arguments(cls, f"{text}\n{makers[0].__doc__}"):
            yield f"{name} does not describe {argument}"
    for member_name, member in members(cls):
        text = help_text(cls, member_name)
        yield from faults_of_function(f"{name}.{member_name}", member, text)


def faults(name, thing):
    if inspect.isclass(thing):
        return list(faults_of_class(name, thing))
    return list(faults_of_function(name, thing, thing.__doc__))


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_is_documented(module):
    public = exports(imported(module))
    assert public and imported(module).__doc__
    found = [fault for name, thing in public.items() for fault in faults(name, thing)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testmod(imported(module), verbose=False)
    assert outcome.attempted and not outcome.failed


def test_the_reference_lists_every_module_that_the_manual_imports():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    assert set(re.findall(r"^\s*from (streammetrics\S*) import", text, re.M)) <= set(MODULES)


def test_the_check_finds_each_kind_of_fault():
    class Careless(streammetrics.MeanAccumulator):
        """It has a `width`."""

        __module__ = "streammetrics.careless"

        def __init__(self, width, depth): ...

        def grow(self, by):
            """Grow by some amount."""

        @property
        def size(self): ...

    assert faults("Careless", Careless) == [
        "Careless has no section of Examples",
        "Careless does not describe depth",
        "Careless.grow does not describe by",
        "Careless.size has no docstring",
    ]
