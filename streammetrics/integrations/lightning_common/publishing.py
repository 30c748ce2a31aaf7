"""Results to Lightning's monitors, loggers and progress bar.

`self.log` costs about 0.4 ms for each key, and a result may have hundreds. Within `fit` the values
therefore go straight to the Trainer's dicts and loggers, as its own LearningRateMonitor's do.
`validate` and `test` return only what passed through `self.log`, so there they take that way.
"""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from math import isnan
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from streammetrics.inputs import settings
from streammetrics.integrations import templates
from streammetrics.integrations.lightning_common import packages
from streammetrics.integrations.lightning_common.tasks import LoaderTask
from streammetrics.results.base import Result
from streammetrics.results.metrics.names import logger_key

if TYPE_CHECKING:
    from lightning.pytorch import Trainer

_FIGURES = "streammetrics.integrations.lightning_common.figures"


class LoggedResult(NamedTuple):
    """One result as it is logged. Every key begins with `stem`."""

    task: LoaderTask[Any]
    result: Result
    stem: str
    scalars: dict[str, float]


@dataclass
class _Unsent:
    scalars: dict[str, float]
    with_figures: list[LoggedResult]
    step: int


class Publisher:
    """Logs results under their keys.

    `step` is where the loggers' x axis stands in `fit`, once a training batch has begun.
    """

    def __init__(
        self,
        tasks: Sequence[LoaderTask[Any]],
        name: str,
        separator: str,
        prog_bar: bool | Iterable[str],
    ) -> None:
        if not isinstance(name, str):
            raise ValueError(
                f"name must be a string, got {settings.shown(name)}; classes are named by names="
            )
        self.name = name
        self._separator = settings.choice("separator", separator, ("_", "/", ".", "-"))
        self._bar = _bar_keys(prog_bar)
        self._draws = any(task.figures for task in tasks)
        if self._draws:
            import_module(_FIGURES)  # without matplotlib, fail now and not after an epoch
        self.step: int | None = None
        self._logged: dict[str, float] = {}
        self._unsent: list[_Unsent] = []
        self._unmatched_bar_keys: set[str] = set()

    def start_run(self, trainer: "Trainer") -> None:
        self.step, self._logged, self._unsent = None, {}, []
        self._unmatched_bar_keys = set() if isinstance(self._bar, bool) else set(self._bar)
        is_trial = trainer.fast_dev_run  # type: ignore[attr-defined]
        if self._draws and not is_trial and not _tensorboards(trainer):
            warn(trainer, "figures are not drawn, as the Trainer has no TensorBoardLogger")

    def start_training_batch(self, trainer: "Trainer") -> None:
        self.step = _logger_step(trainer)

    def report(self, task: LoaderTask[Any], result: Result, place: Sequence[str]) -> LoggedResult:
        stem = "".join(part + self._separator for part in (*place, self.name) if part)
        return LoggedResult(task, result, stem, templates.to_log(result, task.scalars, stem))

    def require_own_keys(
        self, trainer: "Trainer", reports: Sequence[LoggedResult] | None = None
    ) -> None:
        """Lightning lets two hooks log one key, and keeps whichever came last.

        Without `reports`, it checks all the keys logged so far.
        """
        keys = list(self._logged) if reports is None else [x for r in reports for x in r.scalars]
        if len(set(keys)) < len(keys):
            key = next(key for key in keys if keys.count(key) > 1)
            raise ValueError(f"two loaders would both log {key!r}; give one another name")
        found = {**trainer.logged_metrics, **trainer.callback_metrics}
        for key in filter(found.__contains__, keys):
            if key not in self._logged or not _same(float(found[key]), self._logged[key]):
                raise ValueError(
                    f"{key!r} is also logged by the module or another callback; remove that "
                    "self.log, or give these keys a name with MetricsCallback(..., name=...)"
                )

    def publish(
        self, trainer: "Trainer", reports: Sequence[LoggedResult], *, on_bar: bool, is_running: bool
    ) -> None:
        """Monitors see the values at once. Loggers get an epoch's at the next `send`."""
        scalars = {key: value for report in reports for key, value in report.scalars.items()}
        self._logged |= scalars
        bar = {key: scalars[key] for r in reports for key in self._bar_of(r)} if on_bar else {}
        # Lightning would round a Python float to float32, and a count past 2**24 with it.
        values = torch.tensor(list(scalars.values()), dtype=torch.float64, device="cpu").unbind()
        tensors = dict(zip(scalars, values, strict=True))
        if trainer.state.fn == "fit":
            trainer.callback_metrics.update(tensors)
            trainer.logged_metrics.update(tensors)
            trainer.progress_bar_metrics.update(bar)
            # An evaluation that is resumed has seen no training batch begin.
            step = max(trainer.global_step - 1, 0) if self.step is None else self.step
            for_loggers = scalars | {"epoch": trainer.current_epoch}
        else:
            _log_by_module(trainer, tensors, bar)
            step, for_loggers = trainer.global_step, {}
        with_figures = [] if is_running else [report for report in reports if report.task.figures]
        self._unsent.append(_Unsent(for_loggers, with_figures, step))
        if is_running:
            self.send(trainer, may_take_users_step=False)
        elif trainer.evaluating:
            self._warn_of_unmatched(trainer, reports)

    def send(self, trainer: "Trainer", *, may_take_users_step: bool = True) -> None:
        """Hand over to the loggers. By now the module has logged its own "step", if it does."""
        waiting, self._unsent = self._unsent, []
        for unsent in waiting:
            own = trainer.logged_metrics if may_take_users_step else {}
            step = int(own.get("step", unsent.step))
            for logger in trainer.loggers if unsent.scalars else ():
                logger.log_metrics(dict(unsent.scalars), step)
                logger.save()
            if trainer.is_global_zero and unsent.with_figures:
                writers = [logger.experiment for logger in _tensorboards(trainer)]
                for task, result, stem, _ in unsent.with_figures if writers else ():
                    import_module(_FIGURES).write(writers, result, task.figures, stem, step)

    def _bar_of(self, report: LoggedResult) -> list[str]:
        if isinstance(self._bar, bool):
            if not self._bar:
                return []
            if report.task.scalars is not None:
                return list(report.scalars)
        keys = []
        for name in _first_metrics(report.result) if self._bar is True else self._bar:
            for key in filter(report.scalars.__contains__, (logger_key(report.stem + name), name)):
                self._unmatched_bar_keys.discard(name)
                keys.append(key)
        return keys

    def _warn_of_unmatched(self, trainer: "Trainer", reports: Sequence[LoggedResult]) -> None:
        """No error, as a class may yet occur, and a run is worth more than its progress bar."""
        others = {"train", "val", "test"} - {"test" if trainer.testing else "val"}
        unmatched = sorted(
            name for name in self._unmatched_bar_keys if not name.startswith(tuple(others))
        )
        if unmatched and reports:
            self._unmatched_bar_keys -= set(unmatched)
            logged = settings.shown([key for report in reports for key in report.scalars])
            warn(trainer, f"prog_bar has {unmatched}, but the keys that are logged are {logged}")


def _logger_step(trainer: "Trainer") -> int:
    """As a batch begins. Lightning counts the batches that stepped, however many optimizers did."""
    if trainer.lightning_module.automatic_optimization:
        return trainer.global_step
    return trainer.fit_loop.total_batch_idx


def _log_by_module(
    trainer: "Trainer", tensors: Mapping[str, torch.Tensor], bar: Mapping[str, float]
) -> None:
    for key, value in tensors.items():
        # All ranks hold the same value. With both flags, Lightning neither reduces it nor warns.
        trainer.lightning_module.log(
            key,
            value,
            prog_bar=key in bar,
            reduce_fx="max",
            sync_dist=True,
            rank_zero_only=True,
            add_dataloader_idx=False,
        )


def _first_metrics(result: Result) -> list[str]:
    """One for each member, as a bar has little room."""
    first: dict[Any, str] = {}
    for record in result.headline_records():
        first.setdefault(record.member, record.name)
    return list(first.values())


def _bar_keys(prog_bar: Any) -> bool | tuple[str, ...]:
    if isinstance(prog_bar, bool):
        return prog_bar
    is_listed = isinstance(prog_bar, Iterable) and not isinstance(prog_bar, str)
    keys = tuple(prog_bar) if is_listed else (prog_bar,)
    if not all(isinstance(key, str) for key in keys):
        raise ValueError(
            f'prog_bar must be True, False or keys such as ["auc"], got {settings.shown(prog_bar)}'
        )
    return keys


def _tensorboards(trainer: "Trainer") -> list[Any]:
    kinds = packages.tensorboard_loggers()
    return [logger for logger in trainer.loggers if isinstance(logger, kinds)]


def _same(first: float, second: float) -> bool:
    return first == second or (isnan(first) and isnan(second))


def warn(trainer: "Trainer", message: str) -> None:
    if trainer.is_global_zero:
        warnings.warn(message, stacklevel=2)
