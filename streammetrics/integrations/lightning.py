"""Lightning: `Trainer(callbacks=[MetricsCallback(template)])`, exact on any number of ranks."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_warn

from streammetrics.accumulators.base import Accumulator
from streammetrics.integrations import templates
from streammetrics.integrations.repeats import Padding, cannot_tell, find_padding
from streammetrics.integrations.torch import all_merge
from streammetrics.results.base import Result

R = TypeVar("R", bound=Result)

_STEPS = {"train": "training_step", "val": "validation_step", "test": "test_step"}


class MetricsCallback(Callback, Generic[R]):
    """Logs the template's `scalars()` over each whole epoch, as `val_auc`, `test_n` and so on.

    Each step returns a mapping with `y_true`, `y_pred` or `y_score`, and optionally
    `sample_weight`, `by` (for `Grouped`) and `step` (for `Window`; by default the global step).

    Args:
        template: Any accumulator. Only its settings are used.
        extract: Makes that mapping, or a tuple for `update`, from `(step_output, batch)`.
        scalars: Picks the numbers to log from a result. By default, `result.scalars()`.
        train: Whether to log `train_...` too, from what `training_step` returns.
        name: Goes into the keys, as in `val_name_auc`, to tell two callbacks apart.
        drop_repeats: Whether to drop the samples that a distributed sampler repeats, and refuse
            a loader whose repeats cannot be told. If False, every row that a step returns counts.

    Attributes:
        results: The last full results, under "train", "val" and "test". Several loaders get
            "val_0", "val_1" and so on, or their keys if they are given as a dict.
    """

    def __init__(
        self,
        template: Accumulator[R],
        extract: Callable[[Any, Any], Any] | None = None,
        *,
        scalars: templates.Scalars[R] | None = None,
        train: bool = False,
        name: str = "",
        drop_repeats: bool = True,
    ) -> None:
        self.results: dict[str, R] = {}
        self._template = templates.checked_template(template)
        self._extract = extract
        self._scalars = scalars
        self._logs_train = train
        self._name = name
        self._drop_repeats = drop_repeats
        self._distributed = False
        self._failed = False
        self._evaluation: list[_Pass[R]] = []
        self._training: _TrainingPass[R] | None = None

    @property
    def state_key(self) -> str:
        return self._generate_state_key(name=self._name, template=repr(self._template))

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._failed = False
        if self._training is not None:
            self._training.started = False  # each fit reads its loader afresh
        self._distributed = trainer.world_size > 1
        if self._distributed and not torch.distributed.is_initialized():
            raise ValueError(
                f"MetricsCallback merges ranks through torch.distributed, "
                f"which {type(trainer.strategy).__name__} does not use"
            )
        peers = trainer.callbacks  # type: ignore[attr-defined]
        if (
            sum(isinstance(peer, MetricsCallback) and peer._name == self._name for peer in peers)
            > 1
        ):
            raise ValueError(
                "two MetricsCallbacks would log under the same keys; "
                "give each its own name=, or put their templates in one Collection"
            )

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start_evaluation(trainer, "val")

    def on_test_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start_evaluation(trainer, "test")

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        columns = self._columns(outputs, batch, "test" if trainer.testing else "val")
        self._evaluation[dataloader_idx].add(columns, batch_idx, trainer.global_step)

    on_test_batch_end = on_validation_batch_end

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        passes, self._evaluation = self._evaluation, []
        if not trainer.sanity_checking:
            for finished in passes:
                self._publish(pl_module, finished.prefix, self._merged(finished.accumulator))

    on_test_epoch_end = on_validation_epoch_end

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        if self._logs_train:
            self._training_pass(trainer, batch_idx).step = trainer.global_step

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if not self._logs_train:
            return
        current = self._training_pass(trainer, batch_idx)
        # Returning None is how an automatically optimized step skips a batch.
        skipped = batch is None or (pl_module.automatic_optimization and not outputs)
        if not skipped:
            columns = self._columns(outputs, batch, "train")
            current.add(columns, batch_idx - current.first_batch, current.step)
        current.next_batch = batch_idx + 1

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._training is None:
            return
        total = self._training_total()
        if total is not None:
            self._publish(pl_module, "train", total)
            return
        self.results.pop("train", None)
        rank_zero_warn(
            "train_ metrics are not logged for this epoch: "
            "it resumed from a checkpoint that lacks the counts of its earlier batches"
        )

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        self._failed = True

    def state_dict(self) -> dict[str, Any]:
        """The training epoch so far, merged, since only rank 0's checkpoint is kept."""
        # After an exception the other ranks may never come to the merge.
        if self._training is None or (self._failed and self._distributed):
            return {}
        total = self._training_total()
        if total is None:
            return {}
        return {"train": total.state_dict(), "next_batch": self._training.next_batch}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if self._logs_train:
            earlier = self._template.empty().load_state_dict(state_dict["train"])
            self._training = _TrainingPass(self._template, earlier, state_dict["next_batch"])

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self._training = None
        # Resumed within a validation, Lightning reads the loader from its start but stops short
        # by the batches already done. With none counted as done, it reads the whole set.
        loop = checkpoint.get("loops", {}).get("fit_loop", {})
        progress = loop.get("epoch_loop.val_loop.batch_progress")
        if progress:
            progress["current"] = dict.fromkeys(progress["current"], 0)

    def _start_evaluation(self, trainer: Trainer, stage: str) -> None:
        combined = _combined_loader(trainer)
        paddings = self._paddings(trainer)
        names: Any = range(len(paddings))
        if isinstance(combined.iterables, Mapping) and len(combined.iterables) == len(paddings):
            names = combined.iterables
        prefixes = [f"{stage}_{name}" for name in names] if len(paddings) > 1 else [stage]
        self._evaluation = [
            _Pass(self._template, prefix, padding)
            for prefix, padding in zip(prefixes, paddings, strict=True)
        ]

    def _paddings(self, trainer: Trainer) -> list[Padding | None]:
        """One entry for each `dataloader_idx` of the running loop."""
        combined = _combined_loader(trainer)
        loaders = combined.flattened
        in_turn = combined._mode == "sequential" or len(loaders) == 1
        if not (self._distributed and self._drop_repeats):
            return [None] * (len(loaders) if in_turn else 1)
        if not in_turn:
            raise cannot_tell("each batch combines several loaders")
        return [find_padding(each, trainer.global_rank, trainer.world_size) for each in loaders]

    def _training_pass(self, trainer: Trainer, batch_idx: int) -> "_TrainingPass[R]":
        """The pass that this batch continues. A resumed epoch has no `on_train_epoch_start`."""
        current = self._training
        if current is None or current.next_batch != batch_idx:
            earlier = None if batch_idx else self._template.empty()
            current = self._training = _TrainingPass(self._template, earlier, batch_idx)
        if not current.started:
            current.started = True
            current.padding = self._paddings(trainer)[0]
            # On resuming, batch numbers run on, but a loader that saves no state starts again.
            resumable = hasattr(_combined_loader(trainer).flattened[0], "load_state_dict")
            current.first_batch = 0 if resumable else batch_idx
        return current

    def _training_total(self) -> Accumulator[R] | None:
        current = self._training
        if current is None or current.earlier is None:
            return None
        return current.earlier + self._merged(current.accumulator)

    def _merged(self, accumulator: Accumulator[R]) -> Accumulator[R]:
        return all_merge(accumulator) if self._distributed else accumulator

    def _columns(self, outputs: Any, batch: Any, stage: str) -> Mapping[str, Any]:
        source = _STEPS[stage]
        if self._extract is not None:
            source, outputs = "extract", self._extract(outputs, batch)
            if isinstance(outputs, tuple | list) and len(outputs) in (2, 3):
                truth, scores, weights = (*outputs, None)[:3]
                return {"y_true": truth, "y_score": scores, "sample_weight": weights}
        if not isinstance(outputs, Mapping):
            got = "None" if outputs is None else f"a {type(outputs).__name__}"
            raise _no_predictions(source, got)
        if "y_true" not in outputs or ("y_pred" not in outputs and "y_score" not in outputs):
            raise _no_predictions(source, f"the keys {list(outputs)}")
        return outputs

    def _publish(self, module: LightningModule, prefix: str, total: Accumulator[R]) -> None:
        result = self.results[prefix] = total.compute()
        stem = f"{prefix}_{self._name}" if self._name else prefix
        scalars = templates.to_log(result, self._scalars, f"{stem}_")
        # Lightning would round a Python float to float32, and a count past 2**24 with it.
        dtype = torch.float32 if module.device.type == "mps" else torch.float64
        values = torch.tensor(list(scalars.values()), dtype=dtype, device=module.device)
        for key, value in zip(scalars, values, strict=True):
            # All ranks hold the same value, which their maximum keeps and their mean may not.
            module.log(key, value, reduce_fx="max", sync_dist=True, add_dataloader_idx=False)


class _Pass(Generic[R]):
    """This rank's rows from one pass over one loader."""

    def __init__(self, template: Accumulator[R], prefix: str, padding: Padding | None) -> None:
        self.accumulator = template.empty()
        self.prefix = prefix
        self.padding = padding

    def add(self, columns: Mapping[str, Any], index: int, step: int) -> None:
        kept = columns if self.padding is None else self.padding.without_repeat(columns, index)
        if kept is not None:
            templates.add_batch(self.accumulator, kept, step)


class _TrainingPass(_Pass[R]):
    """`earlier` has all ranks' rows from before a resume, or is None if they are lost."""

    def __init__(
        self, template: Accumulator[R], earlier: Accumulator[R] | None, next_batch: int
    ) -> None:
        super().__init__(template, "train", None)
        self.earlier = earlier
        self.next_batch = next_batch
        self.started = False
        self.first_batch = 0  # the number that Lightning gives to the loader's first batch
        self.step = 0


def _combined_loader(trainer: Trainer) -> Any:
    """The running loop's loaders. The public properties do not say how they are combined."""
    loop: Any = trainer._active_loop
    return loop._combined_loader


def _no_predictions(source: str, got: str) -> ValueError:
    loss = '"loss": loss, ' * (source == "training_step")
    return ValueError(
        f"MetricsCallback needs predictions, but {source} returned {got}. End it with\n"
        f'    return {{{loss}"y_true": labels, "y_score": scores}}\n'
        'or with "y_pred" for predicted labels'
        + ", or pass MetricsCallback(template, extract=lambda output, batch: (y_true, y_score))"
        * (source != "extract")
    )
