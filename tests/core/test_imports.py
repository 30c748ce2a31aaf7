"""Names are imported on first use, and nothing but the time shows it."""

import ast
import pickle
import pydoc
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import streammetrics as sm
from tests.core.subjects import BUILT_IN_KINDS
from tests.core.test_storage import SAVED

PACKAGES = [sm, sm.results]


def printed(code, *arguments, given=None):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, input=given).decode().split()


def test_a_plain_import_loads_nothing():
    modules = printed("import sys, streammetrics; print(*sys.modules)")
    assert {x for x in modules if x.startswith(("streammetrics.", "numpy"))} == {
        "streammetrics.lazy"
    }


@pytest.mark.parametrize("package", PACKAGES)
def test_type_checkers_and_programs_see_the_same_names(package):
    tree = ast.parse(Path(package.__file__).read_text())
    static = {
        alias.name: getattr(import_module(node.module), alias.name)
        for node in next(node for node in tree.body if isinstance(node, ast.If)).body
        for alias in node.names
    }
    assert static == {name: getattr(package, name) for name in package.__all__}
    assert not hasattr(package, "Nothing")


def test_dir_and_help_show_names_that_are_not_loaded():
    assert set(sm.__all__) <= set(printed("import streammetrics as sm; print(*dir(sm))"))
    assert "class ROCAccumulator" in pydoc.render_doc(sm, renderer=pydoc.plaintext)


def test_a_new_process_opens_every_kind():
    code = "import sys, streammetrics as sm; print(*(sm.load(x).kind for x in sys.argv[1:]))"
    assert set(printed(code, *SAVED)) == BUILT_IN_KINDS


def test_a_new_process_unpickles_accumulators_and_results():
    members = sm.Collection(roc=sm.Jackknife(sm.ROCAccumulator()))
    members.update({"y_true": [0, 1], "y_score": [0.2, 0.7]}, unit=[1, 2])
    code = "import pickle, sys; print(type(pickle.load(sys.stdin.buffer)).__name__)"
    for thing in (members, members.compute()):
        assert printed(code, given=pickle.dumps(thing)) == [type(thing).__name__]


def test_a_kind_that_is_not_loaded_cannot_be_taken():
    code = """
import streammetrics as sm
try:
    type("Mine", (sm.MeanAccumulator,), {"kind": "roc", "__module__": "mine"})
except TypeError as error:
    print(error)
"""
    assert "streammetrics.accumulators.roc.ROCAccumulator;" in printed(code)
