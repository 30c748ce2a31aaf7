"""Sphinx settings for the API reference. CONTRIBUTING.md has the command that builds it."""

import inspect
import os

import streammetrics

os.environ.setdefault("KERAS_BACKEND", "torch")

project = "streammetrics"
release = streammetrics.__version__
html_theme = "furo"
html_title = f"streammetrics {release}"
html_show_copyright = html_show_sourcelink = False

extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
templates_path = ["templates"]
exclude_patterns = ["templates"]
default_role = "py:obj"  # so that a name in backticks links to its page

autoclass_content = "both"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autosummary_ignore_module_all = False
autosummary_context = {"top_level": streammetrics.__all__}  # each name gets one page
napoleon_use_ivar = True
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"


def is_internal(thing):
    return (inspect.getdoc(thing) or "").startswith("Internal:")


def skip_member(app, kind, name, thing, skip, options):
    """Leave out internal members, and a framework's hooks, which only the framework calls."""
    is_hook = getattr(thing, "__qualname__", "").startswith("MetricsHooks.")
    return True if is_hook or is_internal(thing) else None


def hide_internal_signature(app, kind, name, thing, options, signature, returns):
    if kind == "class" and (is_internal(thing.__init__) or is_internal(thing.__new__)):
        return "", None
    return None


def hide_internal_text(app, kind, name, thing, options, lines):
    if lines and lines[0].startswith("Internal:"):
        lines.clear()


def setup(app):
    app.connect("autodoc-skip-member", skip_member)
    app.connect("autodoc-process-signature", hide_internal_signature)
    app.connect("autodoc-process-docstring", hide_internal_text)
