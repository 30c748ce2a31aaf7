"""What the callback does at each point of Lightning's loops."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import torch

from streammetrics.accumulators.base import Accumulator
from streammetrics.inputs.settings import whole_number
from streammetrics.integrations.lightning_common import coverage, packages
from streammetrics.integrations.lightning_common.loaders import Loaders
from streammetrics.integrations.lightning_common.passes import LoaderPass, Ranks, TrainingPass
from streammetrics.integrations.lightning_common.publishing import Publisher, warn
from streammetrics.integrations.lightning_common.repeats import cannot_tell
from streammetrics.integrations.lightning_common.tasks import (
    Extract,
    Figures,
    ForLoaders,
    LoaderTask,
    LoaderTasks,
    no_predictions,
)
from streammetrics.integrations.templates import Scalars
from streammetrics.results.base import Result
from streammetrics.results.labelling import Names

if TYPE_CHECKING:
    from lightning.pytorch import LightningModule as Module
    from lightning.pytorch import Trainer
else:
    Module = Trainer = Any

R = TypeVar("R", bound=Result)

_TRAIN, _RUNNING = ("train",), ("train", "running")


class MetricsHooks(Generic[R]):
    """All of `MetricsCallback` but the `Callback` base class, which each package has of its own."""

    def __init__(
        self,
        template: ForLoaders[Accumulator[R]],
        extract: ForLoaders[Extract] | None = None,
        *,
        scalars: ForLoaders[Scalars[R]] | None = None,
        names: ForLoaders[Names] | None = None,
        figures: ForLoaders[Figures[R]] = False,
        train: bool = False,
        every_n_steps: int | None = None,
        prog_bar: bool | Iterable[str] = False,
        name: str = "",
        separator: str = "_",
        drop_repeats: bool = True,
    ) -> None:
        """Each step returns a mapping with `y_true`, and `y_pred` or `y_score`.

        It may also have `sample_weight`, `by` (for `Grouped`), `unit` (for `Jackknife`) and `step`
        (for `Window`; by default the global step). Other entries, such as `loss`, reach the
        template too. A step that returns None skips its batch.

        Args:
            template: Any accumulator. Only its settings are used. For a template for each loader,
                pass a list in the loaders' order, or a dict by loader name or stage, in which None
                leaves a loader out. The next four arguments may then have that form too.
            extract: Makes that mapping, or a tuple for `update`, from `(step_output, batch)`.
            scalars: Picks the numbers to log from a result. By default, `result.scalars()`.
            names: Names for the classes in keys, figures and `results`, as in `compute(names=)`.
            figures: Whether to draw each epoch's matrix and curves in TensorBoard. It may be a
                function that turns a result into a dict of matplotlib figures or axes.
            train: Whether to log `train_...` too, from what `training_step` returns.
            every_n_steps: Also log the training epoch so far, as `train_running_...`, after every
                so many optimizer steps. It implies `train`.
            prog_bar: Whether the progress bar shows each member's main metric, or all that
                `scalars` picks. It may list keys: "auc" for every stage, or "val_auc" for one.
            name: Goes into the keys, as in `val_name_auc`, to tell two callbacks apart.
            separator: What follows the stage, the loader and `name` in a key: "/" gives `val/auc`.
            drop_repeats: Whether to drop the samples that a distributed sampler repeats, and refuse
                a loader that does not give each sample once. If False, rows count as they come.

        Attributes:
            results: The last full results, under "train", "train_running", "val" and "test".
                Several loaders get "val_0", "val_1" and so on, or their keys if they are a dict.

        Raises:
            ValueError: An argument is invalid.
        """
        self.results: dict[str, R] = {}
        self._tasks = LoaderTasks(
            template, extract=extract, scalars=scalars, names=names, figures=figures
        )
        self._publisher = Publisher(self._tasks.all(), name, separator, prog_bar)
        self._every_n_steps = None
        if every_n_steps is not None:
            self._every_n_steps = whole_number("every_n_steps", every_n_steps, 1, 1 << 62)
        self._training_task = self._tasks.of_training() if train or every_n_steps else None
        self._drop_repeats = drop_repeats
        # Lightning asks for the key at every hook of every batch.
        identity = {"name": name, "template": self._tasks.describe()}
        self._state_key = f"{type(self).__qualname__}{identity!r}"
        self._ranks = Ranks(0, 1)
        self._failed = False
        self._evaluation: list[LoaderPass[R] | None] = []
        self._evaluation_step = 0
        self._training: TrainingPass[R] | None = None

    @property
    def state_key(self) -> str:
        return self._state_key

    def setup(self, trainer: Trainer, pl_module: Module, stage: str) -> None:
        self._failed = False
        if self._training is not None:
            self._training.started = False  # each fit reads its loader afresh
        self._ranks = Ranks(trainer.global_rank, trainer.world_size)
        if trainer.world_size > 1 and not torch.distributed.is_initialized():
            raise ValueError(
                f"MetricsCallback merges ranks through torch.distributed, "
                f"which {type(trainer.strategy).__name__} does not use"
            )
        callbacks = trainer.callbacks  # type: ignore[attr-defined]
        names = [each._publisher.name for each in callbacks if isinstance(each, MetricsHooks)]
        if names.count(self._publisher.name) > 1:
            raise ValueError(
                "two MetricsCallbacks would log under the same keys; "
                "give each its own name=, or put their templates in one Collection"
            )
        self._publisher.start_run(trainer)
        if trainer.world_size > 1:
            coverage.give_each_rank_a_batch(trainer)

    def teardown(self, trainer: Trainer, pl_module: Module, stage: str) -> None:
        coverage.restore_strategy(trainer)

    def on_exception(self, trainer: Trainer, pl_module: Module, exception: BaseException) -> None:
        self._failed = True
        coverage.restore_strategy(trainer)
        # Reading what the module has logged could wait for the other ranks.
        self._publisher.send(trainer, may_take_users_step=self._ranks.size == 1)

    # Validation and test

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: Module) -> None:
        stage, loaders = _stage(trainer), Loaders(trainer)
        tasks = self._tasks.of_loaders(stage, [name for name, _ in loaders.streams])
        self._evaluation = [
            None
            if task is None
            else LoaderPass(task, (stage, name) if tasks[1:] else (stage,), loader)
            for task, (name, loader) in zip(tasks, loaders.streams, strict=True)
        ]
        self._evaluation_step = trainer.global_step
        passes = list(filter(None, self._evaluation))
        if not (self._drop_repeats and passes):
            return
        with self._ranks.failing_together():
            self._find_repeats(passes, are_combined=loaders.are_combined)
            if loaders.are_combined:
                coverage.require_equal_lengths(loaders.all, loaders.mode)
            for place, loader in enumerate(loaders.all):
                if loaders.are_combined or tasks[place]:
                    coverage.require_whole_set(loader, loaders.batches_run[place])

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: Module,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        current = self._evaluation[dataloader_idx]
        if current is None or current.failure is not None:
            return
        if outputs is None:
            current.has_skipped = True
            return
        try:
            current.add(outputs, batch, batch_idx, self._evaluation_step)
        except ValueError as error:
            if self._ranks.size == 1:
                raise
            current.failure = error  # raised when the ranks next meet

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Module) -> None:
        passes, self._evaluation = list(filter(None, self._evaluation)), []
        if not passes:
            return
        totals = []
        for finished in passes:
            finished.require_one_order(self._ranks)
            finished.require_no_failure(self._ranks)
            total = finished.merged(self._ranks)
            if finished.is_all_skipped(self._ranks):
                self.results.pop("_".join(finished.place), None)
            else:
                totals.append((finished.task, finished.place, total))
        # A sanity check may chance on batches that are all skipped.
        is_partial_check = (
            trainer.sanity_checking and trainer.num_sanity_val_batches != trainer.num_val_batches
        )
        if not totals and not any(self._ranks.gather(is_partial_check)):
            raise no_predictions(_stage(trainer), "None")
        if not trainer.sanity_checking:
            self._publish(trainer, totals)
            return
        for task, _, total in totals:
            if task.names is not None:  # so that names that do not fit fail before training
                total.compute(names=task.names)

    def on_validation_end(self, trainer: Trainer, pl_module: Module) -> None:
        self._publisher.send(trainer)

    on_test_epoch_start = on_validation_epoch_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
    on_test_end = on_validation_end

    # Training

    def on_train_epoch_start(self, trainer: Trainer, pl_module: Module) -> None:
        self._publisher.send(trainer)

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: Module, batch: Any, batch_idx: int
    ) -> None:
        self._publisher.start_training_batch(trainer)
        if self._training_task is not None:
            self._training_pass(trainer, self._training_task, batch_idx).step = trainer.global_step

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: Module, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if self._training_task is None:
            return
        current = self._training_pass(trainer, self._training_task, batch_idx)
        current.has_skipped |= not outputs  # Lightning turns a step's None into an empty dict
        if outputs:
            if pl_module.automatic_optimization and trainer.accumulate_grad_batches > 1:
                # Lightning has divided the step's loss by that number.
                outputs = {**outputs, "loss": outputs["loss"] * trainer.accumulate_grad_batches}
            current.add(outputs, batch, batch_idx - current.first_batch, current.step)
        current.next_batch = batch_idx + 1
        if self._is_running_due(trainer, current):
            total = current.total(self._ranks)
            if total is not None:
                self._publish(trainer, [(current.task, _RUNNING, total)])

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Module) -> None:
        if self._training is None:
            return
        if self._training.is_all_skipped(self._ranks):
            raise no_predictions("train", "None")
        total = self._checked_training_total()
        if total is not None:
            self._publish(trainer, [(self._training.task, _TRAIN, total)])
            return
        self.results.pop("train", None)
        warn(
            trainer,
            "train_ metrics are not logged for this epoch: "
            "it resumed from a checkpoint that lacks the counts of its earlier batches",
        )

    def on_train_end(self, trainer: Trainer, pl_module: Module) -> None:
        self._publisher.send(trainer)
        with self._ranks.failing_together():  # a key may have been logged over since
            self._publisher.require_own_keys(trainer)

    # Checkpoints

    def state_dict(self) -> dict[str, Any]:
        """The training epoch so far, merged, since only rank 0's checkpoint is kept."""
        # After an exception the other ranks may never come to the merge.
        if self._training is None or (self._failed and self._ranks.size > 1):
            return {}
        total = self._checked_training_total()
        if total is None:
            return {}
        return {"train": total.state_dict(), "next_batch": self._training.next_batch}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if (task := self._training_task) is not None:
            earlier = task.template.empty().load_state_dict(state_dict["train"])
            self._training = TrainingPass(task, earlier, state_dict["next_batch"])

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: Module, checkpoint: dict[str, Any]
    ) -> None:
        self._training = None
        # Resumed within a validation, Lightning reads the loader from its start but stops short
        # by the batches already done. With none counted as done, it reads the whole set.
        loop = checkpoint.get("loops", {}).get("fit_loop", {})
        progress = loop.get("epoch_loop.val_loop.batch_progress")
        if progress:
            progress["current"] = dict.fromkeys(progress["current"], 0)

    def _find_repeats(self, passes: Sequence[LoaderPass[R]], *, are_combined: bool) -> None:
        if self._ranks.size == 1:
            return
        if are_combined:
            raise cannot_tell("each batch combines several loaders")
        for each in passes:
            each.find_repeats(self._ranks)

    def _training_pass(
        self, trainer: Trainer, task: LoaderTask[R], batch_idx: int
    ) -> TrainingPass[R]:
        """The pass that this batch continues. A resumed epoch has no `on_train_epoch_start`."""
        current = self._training
        if current is None or current.next_batch != batch_idx:
            earlier = None if batch_idx else task.template.empty()
            current = self._training = TrainingPass(task, earlier, batch_idx)
        if not current.started:
            current.started = True
            first, *others = packages.flattened(trainer.train_dataloader)
            # On resuming, batch numbers run on, but a loader that saves no state starts again.
            current.first_batch = 0 if hasattr(first, "load_state_dict") else batch_idx
            if self._drop_repeats and self._ranks.size > 1:
                current.loader = first
                with self._ranks.failing_together():
                    self._find_repeats([current], are_combined=bool(others))
                current.require_one_order(self._ranks)
        return current

    def _is_running_due(self, trainer: Trainer, current: TrainingPass[R]) -> bool:
        """At the steps of `log_every_n_steps`. It goes by counters that all ranks share."""
        step = self._publisher.step
        if self._every_n_steps is None or step is None or (step + 1) % self._every_n_steps:
            return False
        is_manual = not trainer.lightning_module.automatic_optimization
        return is_manual or trainer.global_step > current.step

    def _checked_training_total(self) -> Accumulator[R] | None:
        if self._training is None or self._training.earlier is None:
            return None
        self._training.require_no_failure(self._ranks)
        return self._training.total(self._ranks)

    def _publish(
        self,
        trainer: Trainer,
        totals: Sequence[tuple[LoaderTask[R], tuple[str, ...], Accumulator[R]]],
    ) -> None:
        results, reports = {}, []
        with self._ranks.failing_together():
            for task, place, total in totals:
                result = results["_".join(place)] = total.compute(names=task.names)
                reports.append(self._publisher.report(task, result, place))
        with self._ranks.failing_together():
            self._publisher.require_own_keys(trainer, reports)
        self.results |= results
        # The bar has little room, and an epoch's last running values are nearly its own.
        on_bar = not ("train" in results and self._every_n_steps)
        is_running = "train_running" in results
        self._publisher.publish(trainer, reports, on_bar=on_bar, is_running=is_running)


def _stage(trainer: Trainer) -> str:
    return "test" if trainer.testing else "val"
