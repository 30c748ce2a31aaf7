"""Sphinx settings for the API reference. CONTRIBUTING.md has the command that builds it."""

import inspect
import os
import shutil
from pathlib import Path

import streammetrics

os.environ.setdefault("KERAS_BACKEND", "torch")
# The page of a name that has since gone would fail the build.
shutil.rmtree(Path(__file__).with_name("generated"), ignore_errors=True)

project = "streammetrics"
release = streammetrics.__version__
html_theme = "furo"
html_title = f"streammetrics {release}"
html_show_copyright = html_show_sourcelink = False

extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
templates_path = ["templates"]
exclude_patterns = ["templates"]
smartquotes = False  # quoted values are code
default_role = "py:obj"  # so that a name in backticks links to its page

autoclass_content = "both"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autosummary_ignore_module_all = False
autosummary_context = {"top_level": streammetrics.__all__}  # each name gets one page
napoleon_numpy_docstring = False
napoleon_use_ivar = True
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"


def is_internal(thing):
    return (inspect.getdoc(thing) or "").startswith("Internal:")


def skip_member(app, kind, name, thing, skip, options):
    """Leave out what users never call. The engine's hooks are on the page of `Accumulator`."""
    function = getattr(thing, "fget", thing)
    is_lightning_hook = getattr(function, "__qualname__", "").startswith("MetricsHooks.")
    is_engine_hook = "The engine calls this" in (inspect.getdoc(thing) or "")
    is_repeated = is_engine_hook and not app.env.docname.endswith(".Accumulator")
    return True if is_lightning_hook or is_repeated or is_internal(thing) else None


def hide_internal_signature(app, kind, name, thing, options, signature, returns):
    if kind == "class" and (is_internal(thing.__init__) or is_internal(thing.__new__)):
        return "", None
    return None


def prepare_text(app, kind, name, thing, options, lines):
    if lines and lines[0].startswith("Internal:"):
        lines.clear()
    elif lines and kind in ("attribute", "property") and ": " in lines[0]:
        lines[0] = f": {lines[0]}"  # Napoleon takes what precedes the first colon for a type


def setup(app):
    app.connect("autodoc-skip-member", skip_member)
    app.connect("autodoc-process-signature", hide_internal_signature)
    app.connect("autodoc-process-docstring", prepare_text, priority=400)  # before Napoleon
