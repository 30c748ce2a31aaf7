"""Whether a batch keeps its sampler's order, without which a repeat cannot be found in it."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, default_collate

from streammetrics.integrations.lightning_common.packages import isolate_rng
from streammetrics.integrations.lightning_common.repeats import cannot_tell, own_sampler, sampler_of

_TRIAL_SAMPLES = 16


def require_ordered_collate(loader: DataLoader[Any]) -> None:
    """Collate a few samples in two orders, and see whether the batch follows."""
    if loader.collate_fn is default_collate:
        return
    with isolate_rng():  # the trial must not change the run's random numbers
        samples = _trial_samples(loader)
        before = _rows_by_field(loader, samples)
        after = _rows_by_field(loader, samples[1:] + samples[:1])
    # A field tells nothing if all its rows are alike, or if collating changes them at random.
    followed = [
        second == first[1:] + first[:1]
        for first, second in zip(before, after, strict=False)
        if len(set(first)) > 1 and sorted(first) == sorted(second)
    ]
    if followed and not any(followed):
        raise cannot_tell("the loader's collate_fn changes the order of the samples")


def _trial_samples(loader: DataLoader[Any]) -> list[Any]:
    """Samples from all over the data set, as neighbours may tie in whatever is sorted by."""
    sampler, wrapped = sampler_of(loader), own_sampler(loader)
    total = len(sampler.dataset)
    places = np.random.default_rng(0).choice(total, min(total, _TRIAL_SAMPLES), replace=False)
    keys = [place if wrapped is sampler else sampler.dataset[place] for place in places.tolist()]
    fetch_all = getattr(loader.dataset, "__getitems__", None)
    return list(fetch_all(keys)) if fetch_all else [loader.dataset[key] for key in keys]


def _rows_by_field(loader: DataLoader[Any], samples: list[Any]) -> list[list[bytes]]:
    batch = loader.collate_fn(deepcopy(samples))  # it may sort or edit them in place
    return [
        [row.tobytes() for row in field.detach().cpu().double().numpy()]
        for field in _tensors(batch)
        if field.shape[:1] == (len(samples),)
    ]


def _tensors(batch: Any) -> Iterator[torch.Tensor]:
    if isinstance(batch, torch.Tensor):
        if batch.layout == torch.strided and not (batch.is_nested or batch.is_complex()):
            yield batch
    elif isinstance(batch, Mapping | tuple | list):
        for part in batch.values() if isinstance(batch, Mapping) else batch:
            yield from _tensors(part)
    elif hasattr(batch, "__dict__"):
        yield from (part for part in vars(batch).values() if isinstance(part, torch.Tensor))


class StepOrder:
    """Notices a step whose truth is, in every batch, one of the batch's fields in another order."""

    def __init__(self) -> None:
        # For each field of the batch: has it always had the truth's rows, and in the same order?
        self._matches: dict[int, torch.Tensor] = {}
        self._passes_truth_on = False

    def watch(self, truth: Any, batch: Any) -> None:
        """Compare on the device, without waiting for it."""
        if self._passes_truth_on or not isinstance(truth, torch.Tensor) or not truth.numel():
            return
        fields = list(_tensors(batch))
        self._passes_truth_on = any(field is truth for field in fields)
        for place, field in enumerate(fields):
            if field.squeeze().shape == truth.squeeze().shape and field.device == truth.device:
                given, returned = (_row_sums(each, len(truth)) for each in (field, truth))
                same_rows = (given.sort().values == returned.sort().values).all()
                match = torch.stack([same_rows, (given == returned).all()])
                self._matches[place] = match & self._matches.get(place, True)

    def confirm(self) -> None:
        if self._passes_truth_on or not self._matches:
            return
        same_rows, same_order = torch.stack(list(self._matches.values())).any(0).tolist()
        if same_rows and not same_order:
            raise cannot_tell("the step returns the samples in another order than its batch")


def _row_sums(column: torch.Tensor, rows: int) -> torch.Tensor:
    return column.detach().reshape(rows, -1).float().sum(1)
