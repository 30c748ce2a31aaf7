"""Lightning: `Trainer(callbacks=[MetricsCallback(template)])`, exact on any number of ranks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import isclose, isnan
from typing import Any, Generic, TypeVar

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_warn

from streammetrics.accumulators.base import Accumulator
from streammetrics.integrations import coverage, templates
from streammetrics.integrations.passes import Pass, Ranks, TrainingPass
from streammetrics.integrations.repeats import cannot_tell
from streammetrics.integrations.torch import all_merge
from streammetrics.results.base import Result

R = TypeVar("R", bound=Result)

_STEPS = {"train": "training_step", "val": "validation_step", "test": "test_step"}


class MetricsCallback(Callback, Generic[R]):
    """Logs the template's `scalars()` over each whole epoch, as `val_auc`, `test_n` and so on.

    Each step returns a mapping with `y_true`, `y_pred` or `y_score`, and optionally
    `sample_weight`, `by` (for `Grouped`), `unit` (for `Jackknife`) and `step` (for `Window`; by
    default the global step). Other entries reach the template too. A step that returns None skips
    its batch.

    Args:
        template: Any accumulator. Only its settings are used.
        extract: Makes that mapping, or a tuple for `update`, from `(step_output, batch)`.
        scalars: Picks the numbers to log from a result. By default, `result.scalars()`.
        train: Whether to log `train_...` too, from what `training_step` returns.
        name: Goes into the keys, as in `val_name_auc`, to tell two callbacks apart.
        drop_repeats: Whether to drop the samples that a distributed sampler repeats, and refuse
            a loader that does not give each sample once. If False, every row counts as it comes.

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
        self._needs_predictions = templates.needs_predictions(template)
        self._ranks = Ranks(0, 1)
        self._failed = False
        self._logged: dict[str, float] = {}
        self._evaluation: list[Pass[R]] = []
        self._training: TrainingPass[R] | None = None

    @property
    def state_key(self) -> str:
        return self._generate_state_key(name=self._name, template=repr(self._template))

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._failed = False
        self._logged = {}
        if self._training is not None:
            self._training.started = False  # each fit reads its loader afresh
        self._ranks = Ranks(trainer.global_rank, trainer.world_size)
        if trainer.world_size > 1 and not torch.distributed.is_initialized():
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
        if trainer.world_size > 1:
            coverage.give_each_rank_a_batch(trainer)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        coverage.restore_strategy(trainer)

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
        current = self._evaluation[dataloader_idx]
        current.has_skipped |= outputs is None
        if outputs is None or current.failure is not None:
            return
        try:
            columns = self._columns(outputs, batch, "test" if trainer.testing else "val")
            current.add(columns, batch, batch_idx, trainer.global_step)
        except ValueError as error:
            if trainer.world_size == 1:
                raise
            current.failure = error  # raised when the ranks next meet

    on_test_batch_end = on_validation_batch_end

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        passes, self._evaluation = self._evaluation, []
        totals = {}
        for finished in passes:
            finished.require_one_order(self._ranks)
            total = self._merged(finished)
            if finished.is_all_skipped(self._ranks):
                self.results.pop(finished.prefix, None)
            else:
                totals[finished.prefix] = total
        # A sanity check may chance on batches that are all skipped.
        is_part = (
            trainer.sanity_checking and trainer.num_sanity_val_batches != trainer.num_val_batches
        )
        if not totals and not any(self._ranks.gather(is_part)):
            raise _no_predictions(_STEPS["test" if trainer.testing else "val"], "None")
        if not trainer.sanity_checking:
            self._publish(trainer, totals)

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
        current.has_skipped |= not outputs  # Lightning turns a step's None into an empty dict
        if outputs:
            if pl_module.automatic_optimization and trainer.accumulate_grad_batches > 1:
                # Lightning has divided the step's loss by that number.
                outputs = {**outputs, "loss": outputs["loss"] * trainer.accumulate_grad_batches}
            columns = self._columns(outputs, batch, "train")
            current.add(columns, batch, batch_idx - current.first_batch, current.step)
        current.next_batch = batch_idx + 1

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._training is None:
            return
        if self._training.is_all_skipped(self._ranks):
            raise _no_predictions(_STEPS["train"], "None")
        total = self._training_total()
        if total is not None:
            self._publish(trainer, {"train": total})
            return
        self.results.pop("train", None)
        rank_zero_warn(
            "train_ metrics are not logged for this epoch: "
            "it resumed from a checkpoint that lacks the counts of its earlier batches"
        )

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """A key may have been logged over since the last validation."""
        with self._ranks.failing_together():
            self._require_own_keys(trainer, self._logged)

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        self._failed = True
        coverage.restore_strategy(trainer)

    def state_dict(self) -> dict[str, Any]:
        """The training epoch so far, merged, since only rank 0's checkpoint is kept."""
        # After an exception the other ranks may never come to the merge.
        if self._training is None or (self._failed and self._ranks.size > 1):
            return {}
        total = self._training_total()
        if total is None:
            return {}
        return {"train": total.state_dict(), "next_batch": self._training.next_batch}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if self._logs_train:
            earlier = self._template.empty().load_state_dict(state_dict["train"])
            self._training = TrainingPass(self._template, earlier, state_dict["next_batch"])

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
        loaders = combined.flattened
        in_turn = combined._mode == "sequential"
        names: Any = range(len(loaders))
        if isinstance(combined.iterables, Mapping) and len(combined.iterables) == len(loaders):
            names = combined.iterables
        prefixes = [f"{stage}_{name}" for name in names] if in_turn and loaders[1:] else [stage]
        self._evaluation = [
            Pass(self._template, prefix, loader)
            for prefix, loader in zip(prefixes, loaders, strict=False)
        ]
        if not self._drop_repeats:
            return
        lengths = trainer.num_test_batches if trainer.testing else trainer.num_val_batches
        with self._ranks.failing_together():
            self._find_repeats(self._evaluation, loaders)
            if not in_turn:
                coverage.require_equal_lengths(loaders, combined._mode)
            for loader, length in zip(loaders, lengths, strict=True):
                coverage.require_whole_set(loader, length)

    def _find_repeats(self, passes: Sequence[Pass[R]], loaders: list[Any]) -> None:
        if self._ranks.size == 1:
            return
        if len(passes) < len(loaders):
            raise cannot_tell("each batch combines several loaders")
        for each in passes:
            each.find_repeats(self._ranks)

    def _training_pass(self, trainer: Trainer, batch_idx: int) -> TrainingPass[R]:
        """The pass that this batch continues. A resumed epoch has no `on_train_epoch_start`."""
        current = self._training
        if current is None or current.next_batch != batch_idx:
            earlier = None if batch_idx else self._template.empty()
            current = self._training = TrainingPass(self._template, earlier, batch_idx)
        if not current.started:
            current.started = True
            loaders = _combined_loader(trainer).flattened
            # On resuming, batch numbers run on, but a loader that saves no state starts again.
            current.first_batch = 0 if hasattr(loaders[0], "load_state_dict") else batch_idx
            if self._drop_repeats and self._ranks.size > 1:
                current.loader = loaders[0]
                with self._ranks.failing_together():
                    self._find_repeats([current], loaders)
                current.require_one_order(self._ranks)
        return current

    def _training_total(self) -> Accumulator[R] | None:
        current = self._training
        if current is None or current.earlier is None:
            return None
        return current.earlier.copy().merge(self._merged(current))

    def _merged(self, finished: Pass[R]) -> Accumulator[R]:
        """Every rank's rows. Reading them also raises for a bad value that a device still held."""
        finished.require_no_failure(self._ranks)
        local = finished.accumulator
        return all_merge(local) if self._ranks.size > 1 else local.copy()

    def _columns(self, outputs: Any, batch: Any, stage: str) -> Mapping[str, Any]:
        source = _STEPS[stage]
        if self._extract is not None:
            source = "extract"
            outputs = templates.named_columns(self._template, self._extract(outputs, batch))
        if not isinstance(outputs, Mapping):
            got = "None" if outputs is None else f"a {type(outputs).__name__}"
            raise _no_predictions(source, got)
        has_predictions = "y_true" in outputs and ("y_pred" in outputs or "y_score" in outputs)
        if self._needs_predictions and not has_predictions:
            raise _no_predictions(source, f"the keys {list(outputs)}")
        return outputs

    def _publish(self, trainer: Trainer, totals: Mapping[str, Accumulator[R]]) -> None:
        scalars: dict[str, float] = {}
        with self._ranks.failing_together():
            results = {prefix: total.compute() for prefix, total in totals.items()}
            for prefix, result in results.items():
                stem = f"{prefix}_{self._name}" if self._name else prefix
                scalars |= templates.to_log(result, self._scalars, f"{stem}_")
        with self._ranks.failing_together():
            self._require_own_keys(trainer, scalars)
        self.results |= results
        self._logged |= scalars
        module = trainer.lightning_module
        # Lightning would round a Python float to float32, and a count past 2**24 with it.
        dtype = torch.float32 if module.device.type == "mps" else torch.float64
        values = torch.tensor(list(scalars.values()), dtype=dtype, device=module.device)
        for key, value in zip(scalars, values, strict=True):
            # All ranks hold the same value, which their maximum keeps and their mean may not.
            module.log(key, value, reduce_fx="max", sync_dist=True, add_dataloader_idx=False)

    def _require_own_keys(self, trainer: Trainer, keys: Iterable[str]) -> None:
        """Lightning lets two hooks log one key, and keeps whichever came last."""
        found = {**trainer.logged_metrics, **trainer.callback_metrics}
        for key in filter(found.__contains__, keys):
            if key not in self._logged or not _same(float(found[key]), self._logged[key]):
                raise ValueError(
                    f"{key!r} is also logged by the module or another callback; remove that "
                    "self.log, or give these keys a name with MetricsCallback(..., name=...)"
                )


def _same(first: float, second: float) -> bool:
    """Allowing for a device that logs in float32."""
    return isclose(first, second, rel_tol=1e-6) or (isnan(first) and isnan(second))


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
