"""Batches of tensors on an accelerator, which wait there unread and are checked in bulk."""

import sys
from collections.abc import Callable, Hashable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from streammetrics.engine.packing import Packing
from streammetrics.inputs.arrays import from_tensor, is_tensor, to_array
from streammetrics.inputs.arrays.alignment import frame_columns, is_list_of_series
from streammetrics.inputs.arrays.ops import device_ops, ops, to_host
from streammetrics.inputs.batch import Batch, Preview
from streammetrics.inputs.labels.columns import Coded, to_coded_or_array, to_label_column
from streammetrics.inputs.labels.key_text import without_loss
from streammetrics.inputs.rows import Columns, joined, mapped
from streammetrics.inputs.scores.class_scores import Reduced

ROOM = 256 << 20  # bytes that may wait
REDUCED_FROM = 4 << 20  # bytes of class scores; smaller tables are cheaper to copy
_OVERHEAD = 1 << 15  # charged for each batch, which bounds their number too
_NUMBERS = ("y_pred", "y_score", "sample_weight")
_COUNTED = ("y_true", *_NUMBERS)


class Plan(NamedTuple):
    """What a preview found out about every batch of one layout."""

    form: Hashable  # what batches must share to be joined, or None if each stands alone
    load: float  # the share of the room that one takes
    device: Any
    packing: Packing | None = None


class Unread(NamedTuple):
    """A batch that waits, with the number of its update."""

    columns: Any  # named columns; or, with a packing, one tensor
    plan: Plan
    number: int
    packing: Packing | None = None

    def detached(self) -> "Unread":
        columns, plan, number, _ = self
        if plan.packing is None:
            return Unread(_each_once(_copied, columns), plan, number)
        return Unread(plan.packing.pack(columns), plan, number, plan.packing)


def is_on_device(tensor: Any) -> bool:
    return not tensor.is_cpu


def as_host_arrays(columns: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """Two or three plain tensors as arrays that share their memory.

    It gives () if they are on a device or unreadable, and None if they are not all plain tensors.
    """
    first, second, last = columns[0], columns[1], columns[-1]
    tensor = getattr(sys.modules.get("torch"), "Tensor", None)
    if not type(first) is type(second) is type(last) is tensor:
        return None
    if is_on_device(first) or is_on_device(second):
        return ()
    try:
        if len(columns) == 2:
            return from_tensor(first), from_tensor(second)
        return () if is_on_device(last) else tuple(map(from_tensor, columns))
    except ValueError:  # the full check names the column
        return ()


def has_float64(device: Any) -> bool:
    return bool(device.type not in ("mps", "xla"))


def device_of(columns: Columns) -> Any:
    """The device that a batch should wait on, or None. Its other tensors become arrays."""
    place, to_convert = None, False
    for column in columns.values():
        kind = type(column)
        if kind is dict:
            place = device_of(column) or place
        elif kind is not np.ndarray and is_tensor(column):
            if _waits(column):
                place = column.device
            else:
                to_convert = True
    if to_convert:
        columns.update(_each_once(_unless_waiting, columns))
    return place


def _waits(tensor: Any) -> bool:
    return is_on_device(tensor) and device_ops(tensor.device).can_count(tensor)


def _unless_waiting(name: str, column: Any) -> Any:
    return to_array(column, name) if is_tensor(column) and not _waits(column) else column


def readable(columns: Columns) -> Columns | None:
    """Columns as tensors without gradients, arrays or codes; None if no device could hold them."""
    for column in columns.values():
        if type(column) is not np.ndarray and (frame_columns(column) or is_list_of_series(column)):
            return None  # the checks need the names of its columns
    try:
        found = _each_once(_readable, columns)
    except ValueError:  # ragged, perhaps; the checks on the host take it or say why not
        return None
    for name in _NUMBERS:
        if type(found.get(name)) is np.ndarray and found[name].dtype.char not in "?bBhiledfq":
            return None
    return found


def _readable(name: str, column: Any) -> Any:
    if is_tensor(column):
        return column.detach() if column.requires_grad else column
    if name == "y_true":
        column = to_coded_or_array(column, name)
        if type(column) is np.ndarray and column.dtype.char in "fd":
            return column  # which may be a regression's targets
        labels = to_label_column(column, name)
        fits = isinstance(labels, Coded) or np.can_cast(labels.dtype, np.int64)
        return labels if fits else to_label_column(to_array(column, name).astype(object), name)
    if name in _NUMBERS:
        return to_array(column, name)
    return to_coded_or_array(without_loss(column), name)


def on_host(columns: Columns) -> Columns:
    return _each_once(lambda _, column: mapped(to_host, column), columns)


def _each_once(change: Callable[[str, Any], Any], columns: Columns) -> Columns:
    """Predictions passed as both `y_pred` and `y_score` stay one shared column."""
    changed: Columns = {}
    for name, column in columns.items():
        if name == "y_score" and "y_pred" in changed and column is columns["y_pred"]:
            changed[name] = changed["y_pred"]
        else:
            nested = type(column) is dict
            changed[name] = _each_once(change, column) if nested else change(name, column)
    return changed


def _copied(name: str, column: Any) -> Any:
    kind = type(column)
    if kind is Coded:
        return Coded(column.codes.copy(), list(column.values), column.mixed)
    if kind is Reduced or kind is np.ndarray:
        return column if kind is Reduced else column.copy()
    return (column.detach() if column.requires_grad else column).clone()


def layout_of(columns: Columns) -> tuple[Any, ...]:
    """A key that is equal for batches whose previews must come out the same."""
    layout: list[Any] = [columns.get("y_pred") is columns.get("y_score")]
    for name, column in columns.items():
        kind = type(column)
        if kind is dict:
            layout += name, layout_of(column)
        else:
            plain = kind is not Coded and kind is not Reduced
            layout += name, kind, column.shape, plain and (column.dtype, column.device)
    return tuple(layout)


def tensor_layout(columns: Columns) -> tuple[Any, ...] | None:
    """The same for columns as they were passed, if they are all plain tensors."""
    layout: list[Any] = []
    last, tensor = None, sys.modules["torch"].Tensor
    for name, column in columns.items():
        if column is last:
            layout.append(name)
        elif type(column) is tensor and not column.is_nested:
            layout += name, column.shape, column.dtype, column.device, column.layout
        else:
            return None
        last = column
    return tuple(layout)


def preview_of(columns: Columns, device: Any) -> tuple[Batch, Preview]:
    scores = [columns[name] for name in ("y_pred", "y_score") if name in columns]
    large = any(is_tensor(x) and x.ndim > 1 and x.nbytes >= REDUCED_FROM for x in scores)
    preview = Preview(reduces=large and has_float64(device))
    columns = _moved(columns, device) if preview.reduces else columns
    return Batch(columns, device_ops(device), preview), preview


def reduced(columns: Columns, preview: Preview) -> Columns:
    """The columns, with a few values for each row in place of class scores if those will do."""
    if preview.needs_scores or not preview.reductions:
        return columns

    def stand_in(name: str, column: Any) -> Any:
        if id(column) not in preview.reductions:
            return column
        wanted = preview.reductions[id(column)]
        return Reduced(tuple(column.shape), {key: reduce() for key, reduce in wanted.items()})

    return _each_once(stand_in, columns)


def plan_for(columns: Columns, preview: Preview, device: Any) -> Plan:
    flat = _flattened(columns)
    distinct = {id(column): column for column in flat.values()}.values()
    size = sum(x.codes.nbytes if type(x) is Coded else x.nbytes for x in distinct)
    lengths = {column.shape[0] for column in flat.values() if column.shape}
    scalars = {name for name, column in flat.items() if not column.shape}
    load = (size + _OVERHEAD) / ROOM
    # Joining repeats a single value for each row of the other columns, which a row must not be.
    whole = lengths and (preview.has_lone_row or not scalars.isdisjoint(_COUNTED))
    if not preview.has_rows_first or len(lengths) > 1 or whole:
        return Plan(None, load, device)
    packs = has_float64(device) and tensor_layout(columns) and Packing.suits(columns)
    form = layout_of(_each_once(_without_rows, columns))
    return Plan(form, load, device, Packing(columns) if packs else None)


def _without_rows(name: str, column: Any) -> Any:
    if type(column) is Reduced:
        return Reduced(column.shape[1:], {})
    return mapped(lambda array: array[:0] if array.ndim else array, column)


def _flattened(columns: Columns) -> dict[Any, Any]:
    by = columns.get("by")
    named = {("by", name): keys for name, keys in by.items()} if type(by) is dict else {}
    return {name: column for name, column in columns.items() if type(column) is not dict} | named


def batch_of(batches: Sequence[Unread]) -> Batch:
    """Waiting batches of one form as one, ready for `check`."""
    device, parts = batches[0].plan.device, list[Columns]()
    for packing, alike in groupby(batches, attrgetter("packing")):
        held = [batch.columns for batch in alike]
        parts += held if packing is None else [packing.unpack(held)]
    columns = _joined(parts, _lengths(parts)) if len(parts) > 1 else parts[0]
    # The batch that filled the room was not copied, and may need a gradient.
    columns = _each_once(
        lambda _, column: column.detach() if is_tensor(column) else column, columns
    )
    if has_float64(device):
        return Batch(_moved(columns, device), device_ops(device))
    return Batch(on_host(columns))


def _lengths(batches: Sequence[Columns]) -> list[int] | None:
    """The rows of each batch, if some column has one value for a whole batch and another not."""
    flat = _flattened(batches[0])
    name = next((name for name, column in flat.items() if column.shape), None)
    if name is None or all(column.shape for column in flat.values()):
        return None
    return [_flattened(batch)[name].shape[0] for batch in batches]


def _joined(batches: Sequence[Columns], lengths: list[int] | None) -> Columns:
    def join(name: str, first: Any) -> Any:
        parts = [batch[name] for batch in batches]
        if type(first) is Reduced:
            return Reduced.join(parts)
        if first.shape:
            return joined(parts)
        whole = joined([mapped(lambda value: value.reshape(1), part) for part in parts])
        if lengths is None:
            return whole
        return mapped(lambda x: ops(x).repeat(x, ops(x).asarray(lengths)), whole)

    flat = {name: column for name, column in batches[0].items() if type(column) is not dict}
    nested = [name for name in batches[0] if name not in flat]
    is_shared = all(batch.get("y_pred") is batch.get("y_score") for batch in batches)
    columns = _each_once(join, flat) if is_shared else {x: join(x, flat[x]) for x in flat}
    return columns | {x: _joined([batch[x] for batch in batches], lengths) for x in nested}


def _moved(columns: Columns, device: Any) -> Columns:
    """With the columns that are counted all on the device. Keys follow their rows later."""
    counted = {name: columns[name] for name in _COUNTED if name in columns}
    move = device_ops(device).asarray
    return columns | _each_once(lambda _, column: mapped(move, column), counted)


def joinable(batches: Sequence[Unread]) -> list[list[Unread]]:
    """The batches, in sets that can be joined. They are then ready to be read."""
    sets: dict[Any, list[Unread]] = {}
    for (form, _, device, _), alike in groupby(batches, attrgetter("plan")):
        if form is None:
            sets |= {(batch.number, device): [batch] for batch in alike}
        else:
            sets.setdefault((form, device), []).extend(alike)
    for device in {device for _, device in sets if device.type == "cuda"}:
        # They may have been copied on other streams than the one that now reads them.
        sys.modules["torch"].cuda.synchronize(device)
    return list(sets.values())
