"""An accumulator's kind and settings: all that is needed to make another like it."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np

from streammetrics.inputs.settings import shown

KINDS: dict[str, type[Any]] = {}
_PLAIN = {type(None), bool, int, float, str}


class Configured:
    kind: ClassVar[str]
    # Settings that may differ in a merge, each with a function that gives the merged one.
    negotiable: ClassVar[Mapping[str, Callable[[Any, Any], Any]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" in vars(cls):
            register(cls)

    def __init__(self, /, **settings: Any) -> None:
        if not hasattr(self, "kind"):
            raise TypeError(f'{type(self).__name__} needs a name to be saved under: kind = "..."')
        self._settings = {name: _plain(name, value) for name, value in settings.items()}

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments by name, each in the form in which it is saved."""
        return {
            name: value.empty() if isinstance(value, Configured) else value
            for name, value in self._settings.items()
        }

    def empty(self) -> Self:
        """A new accumulator with the same settings and no rows."""
        fresh = object.__new__(type(self))
        for name, value in vars(self).items():  # a subclass may have attributes of its own
            is_mutable = isinstance(value, list | dict | set | np.ndarray)
            vars(fresh)[name] = copy(value) if is_mutable else value
        return fresh

    def _description(self) -> dict[str, Any]:
        settings = [
            [name, value._description() if isinstance(value, Configured) else value]
            for name, value in self._settings.items()
        ]
        return {"kind": self.kind, "settings": settings}

    def _call(self) -> str:
        arguments = (
            f"{name}={value._call() if isinstance(value, Configured) else shown(value)}"
            for name, value in self._settings.items()
            if value is not None and value != ()
        )
        return f"{type(self).__name__}({', '.join(arguments)})"

    def _is_built_in(self) -> bool:
        members = (value for value in self._settings.values() if isinstance(value, Configured))
        return is_ours(type(self)) and all(member._is_built_in() for member in members)

    def _in_common(self, other: Any, where: str = "") -> Self:
        """This one, or an empty one with the settings that a merge with `other` must have."""
        if not isinstance(other, Configured) or other.kind != self.kind:
            place = f" at {where[:-1]}" if where else ""
            raise ValueError(
                f"cannot combine a {type(self).__name__} with a {type(other).__name__}{place}"
            )
        if self._settings.keys() != other._settings.keys():
            raise ValueError(
                f"cannot combine accumulators whose {where}members differ: "
                f"{list(self._settings)} and {list(other._settings)}"
            )
        changes = {}
        for name, mine in self._settings.items():
            theirs = other._settings[name]
            if isinstance(mine, Configured):
                if (common := mine._in_common(theirs, f"{where}{name}.")) is not mine:
                    changes[name] = common
            elif mine != theirs and (common := self._agreed(name, theirs, where)) != mine:
                changes[name] = common
        if not changes:
            return self
        changed = self.empty()
        KINDS[self.kind].__init__(changed, **self._settings | changes)
        return changed

    def _agreed(self, name: str, theirs: Any, where: str) -> Any:
        try:
            return self.negotiable[name](self._settings[name], theirs)
        except LookupError:
            raise ValueError(
                f"cannot combine accumulators whose setting {where}{name} differs: "
                f"{shown(self._settings[name])} and {shown(theirs)}"
            ) from None


def is_ours(definition: Any) -> bool:
    """Whether a class or method is this package's, and not a user's."""
    return bool(definition.__module__.startswith("streammetrics."))


@cache
def load_built_in_kinds() -> None:
    """Accumulators are imported on first use, but a saved state may name any of them."""
    import pkgutil

    package = import_module("streammetrics.accumulators")
    for module in pkgutil.iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")


def register(cls: type[Any]) -> None:
    """A class may take over its own earlier definition, as in a notebook, and no other's."""
    if not is_ours(cls):
        load_built_in_kinds()
    known = KINDS.get(cls.kind, cls)
    # A spawned process runs the main script again under another name.
    modules = {known.__module__, cls.__module__} - {"__mp_main__"}
    if known.__qualname__ != cls.__qualname__ or len(modules) > 1:
        raise TypeError(
            f"the kind {cls.kind!r} belongs to {known.__module__}.{known.__qualname__}; "
            f"give {cls.__qualname__} its own, or none to be saved as its parent is"
        )
    KINDS[cls.kind] = cls


def built(description: dict[str, Any]) -> Any:
    """An empty accumulator from its saved description."""
    if description["kind"] not in KINDS:
        load_built_in_kinds()
    if description["kind"] not in KINDS:
        raise ValueError(
            f"its kind, {shown(description['kind'])}, is unknown; import the class that has it, "
            "or if a newer release wrote it, upgrade streammetrics"
        )
    settings = {
        name: built(value) if isinstance(value, dict) else value
        for name, value in description["settings"]
    }
    return KINDS[description["kind"]](**settings)


def _plain(name: str, value: Any) -> Any:
    """A setting as it will be after saving and loading."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple | range):
        is_flat = set(map(type, value)) <= _PLAIN
        return tuple(value if is_flat else (_plain(name, item) for item in value))
    if type(value) not in _PLAIN and not isinstance(value, Configured):
        raise TypeError(
            f"the setting {name} cannot be saved: settings are numbers, strings, None, "
            f"and lists of those, but it is {shown(value)}"
        )
    return value
