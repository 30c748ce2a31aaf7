"""The result of a MulticlassROCAccumulator or a MultilabelROCAccumulator."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from streammetrics.counting.histogram.bins import Bins
from streammetrics.inputs import settings
from streammetrics.inputs.labels.columns import Label
from streammetrics.results import crowding, text
from streammetrics.results.base import MOST_LISTED, Frozen, PerLabel, Reader, UnknownKeyError
from streammetrics.results.caching import cached_property
from streammetrics.results.crowding import Bounds, Remedy
from streammetrics.results.intervals import Weighting
from streammetrics.results.metrics.names import split_label_key
from streammetrics.results.rates import AVERAGES
from streammetrics.results.records import UndefinedError
from streammetrics.results.roc.areas.class_ranking import PAIR_AVERAGES, ClassRanking, Scalar
from streammetrics.results.roc.areas.pair_ranking import PairRanking
from streammetrics.results.roc.areas.ranking import METRICS, require_finite
from streammetrics.results.roc.operating.merit import PointMetric
from streammetrics.results.roc.operating.points import OperatingPoint
from streammetrics.results.roc.result import ESTIMATE_FIELDS, ROCResult, bounds_text


class AverageAUC(Frozen):
    """The AUC, averaged over the classes, or pairs of classes, for which it is defined.

    Examples:
        >>> import streammetrics as sm
        >>> scores = [[0.6, 0.3, 0.1], [0.5, 0.4, 0.1], [0.2, 0.2, 0.6]]
        >>> sm.MulticlassROCAccumulator(ovo=True).update([0, 1, 2], scores).compute().ovo_macro
        AverageAUC(auc=1.0000)
    """

    _metrics: tuple[str, ...] = ("auc",)
    _classes: ClassRanking
    _average: str

    def __init__(self, classes: ClassRanking, average: str) -> None:
        """Internal: these come from a result."""
        self._set(_classes=classes, _average=average)

    @property
    def auc(self) -> float:
        """The mean AUC."""
        return _value(self._classes, Scalar(self._average, "auc"))

    @property
    def auc_bounds(self) -> Bounds:
        """The exact mean AUC lies in this range, whatever binning has hidden."""
        return _bounds(self._classes, Scalar(self._average, "auc"))

    def __repr__(self) -> str:
        crowded = self._classes.crowding("crowded_ranges").size
        values = {name: getattr(self, name) for name in self._metrics}
        bounds = {name: getattr(self, f"{name}_bounds") for name in self._metrics if crowded}
        return f"{type(self).__name__}({crowding.figures(values, bounds)})"


class AverageROC(AverageAUC):
    """AUC and average precision, averaged over the classes for which they are defined.

    Examples:
        >>> import streammetrics as sm
        >>> sm.MulticlassROCAccumulator().update([0, 1], [[0.6, 0.4], [0.3, 0.7]]).compute().macro
        AverageROC(auc=1.0000, average_precision=1.0000)
    """

    _metrics = METRICS

    @property
    def average_precision(self) -> float:
        """The mean of the classes' average precision, often called mAP."""
        return _value(self._classes, Scalar(self._average, "average_precision"))

    @property
    def average_precision_bounds(self) -> Bounds:
        """The exact mean average precision lies in this range, whatever binning has hidden."""
        return _bounds(self._classes, Scalar(self._average, "average_precision"))


class ClassROCResult(PerLabel[ROCResult]):
    """The result of a `MulticlassROCAccumulator` or a `MultilabelROCAccumulator`.

    `result[label]` is the `ROCResult` of that class against the rest. `macro`, `weighted` and
    `micro` sum the classes up.

    Attributes:
        labels: The classes, in the order of the score columns.
        exact: Whether the result of every class, and of every pair, is exact.

    Examples:
        >>> import streammetrics as sm
        >>> truth, scores = [[1, 0], [1, 1], [0, 1]], [[0.9, 0.5], [0.8, 0.7], [0.1, 0.4]]
        >>> result = sm.MultilabelROCAccumulator(["news", "sport"]).update(truth, scores).compute()
        >>> result["sport"].auc, result.macro.auc
        (0.5, 0.75)
        >>> result.best_thresholds("f1")
        {'news': 0.8, 'sport': 0.4}
    """

    _label_metrics = METRICS
    exact: bool
    _bins: Bins
    _by_class: Bins | None

    def __init__(
        self,
        n: int,
        labels: tuple[Label, ...],
        bins: Bins,
        ignore: Sequence[Label],
        by_class: Bins | None = None,
    ) -> None:
        """Internal: results come from `compute`."""
        require_finite(bins)
        exact = bins.exact and (by_class is None or by_class.exact)
        self._set(n=n, labels=labels, exact=exact, _bins=bins, _ignore=ignore, _by_class=by_class)

    @cached_property
    def _classes(self) -> ClassRanking:
        return ClassRanking(self._bins, 1, self.labels, self._ignore, self._by_class)

    @cached_property
    def macro(self) -> AverageROC:
        """The mean AUC and average precision, in which the classes count equally."""
        return AverageROC(self._classes, "macro")

    @cached_property
    def weighted(self) -> AverageROC:
        """The mean AUC and average precision, in which each class counts by its positive rows."""
        return AverageROC(self._classes, "weighted")

    @property
    def ovo_macro(self) -> AverageAUC:
        """The one-against-one AUC, in which all pairs count equally. It needs `ovo=True`."""
        self._pairs()
        return AverageAUC(self._classes, "ovo_macro")

    @property
    def ovo_weighted(self) -> AverageAUC:
        """The one-against-one AUC, in which each pair counts by its rows. It needs `ovo=True`."""
        self._pairs()
        return AverageAUC(self._classes, "ovo_weighted")

    def pair(self, positive: Label, negative: Label) -> ROCResult:
        """Return how one class's scores rank its own rows above those of one other class.

        Args:
            positive: The class whose scores are ranked.
            negative: The other class.

        Raises:
            KeyError: There is no such class.
            ValueError: They are one class, or the rows were not counted with `ovo=True`.
        """
        for label in (positive, negative):
            if label not in self:
                raise UnknownKeyError(label, "label", self.labels)
        if positive == negative:
            raise ValueError(f"a pair needs two classes, got {settings.shown(positive)} twice")
        first, second = (np.array([self._indices[label]]) for label in (positive, negative))
        return ROCResult(self._pairs().bins(first, second), self._dependence)

    def _pairs(self) -> PairRanking:
        if self._classes.pairs is None:
            raise UndefinedError(
                "classes are ranked one against one only by MulticlassROCAccumulator(ovo=True)"
            )
        return self._classes.pairs

    @property
    def _pair_averages(self) -> dict[str, AverageAUC]:
        return {x: getattr(self, x) for x in PAIR_AVERAGES if self._by_class is not None}

    def _part(self, index: int) -> ROCResult:
        return ROCResult(self._classes.bins.between(index, index + 1), self._dependence)

    @cached_property
    def micro(self) -> ROCResult:
        """The result of every score of every class in one ranking."""
        bins, averaged = self._classes.bins, self._classes.averaged
        pooled = (bins if averaged.all() else bins.take(averaged.nonzero()[0])).pooled()
        return ROCResult(pooled, self._dependence or Weighting.POOLED)

    @cached_property
    def crowded(self) -> tuple[float, ...]:
        """The scores of every class's `crowded`, and of every pair's."""
        if self.exact:
            return ()
        return crowding.focus_scores(self._classes.crowding("crowded_ranges"))

    def remedy(self) -> Remedy:
        if not self.crowded:
            return Remedy()
        ranges, needed = map(self._classes.crowding, ("crowded_ranges", "bins_needed"))
        return Remedy.of(ranges, needed, self._classes.bins.focus)

    def best_thresholds(
        self,
        metric: PointMetric | None = None,
        *,
        higher_is_better: bool | None = None,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
        default: float | None = None,
    ) -> dict[Label, float]:
        """Return each label's best threshold, as `MultilabelConfusionAccumulator` takes them.

        Args:
            metric: What to make best, as in `ROCResult.best_threshold`. By default it is "f1".
            higher_is_better: The metric's direction, if that is not known.
            fp_cost: The cost of a false positive. The two costs take the place of a metric.
            fn_cost: The cost of a false negative.
            default: The threshold for a label that has none, as when it has no positive rows.

        Raises:
            ValueError: Some label has no such threshold, and there is no `default`.
        """
        return self._chosen(
            lambda part: part.best_threshold(
                metric, higher_is_better=higher_is_better, fp_cost=fp_cost, fn_cost=fn_cost
            ),
            default,
        )

    def thresholds_at(
        self,
        *,
        top: float | None = None,
        max_fpr: float | None = None,
        min_recall: float | None = None,
        min_precision: float | None = None,
        default: float | None = None,
    ) -> dict[Label, float]:
        """Return each label's threshold at a share of the rows or within limits, as `at` finds it.

        Args:
            top: The share of the rows to select.
            max_fpr: The highest false positive rate allowed.
            min_recall: The lowest recall allowed.
            min_precision: The lowest precision allowed.
            default: The threshold for a label that has none, as when it has no positive rows.

        Raises:
            ValueError: Some label has no such threshold, and there is no `default`.
        """
        return self._chosen(
            lambda part: part.at(
                top=top, max_fpr=max_fpr, min_recall=min_recall, min_precision=min_precision
            ),
            default,
        )

    def _chosen(
        self, choose: Callable[[ROCResult], OperatingPoint], default: float | None
    ) -> dict[Label, float]:
        default = None if default is None else settings.threshold(default, "default")
        thresholds = {}
        for label in self.labels:
            try:
                thresholds[label] = choose(self[label]).threshold
            except UndefinedError as error:
                if default is None:
                    raise UndefinedError(
                        f"label {settings.shown(label)}: {error}. Pass default= as the threshold "
                        "of such labels; with default=math.inf they are never predicted"
                    ) from None
                thresholds[label] = default
        return thresholds

    def headline(self) -> dict[str, float]:
        of_pairs = {} if self._by_class is None else {"ovo_macro_auc": self.ovo_macro.auc}
        return {f"macro_{name}": getattr(self.macro, name) for name in METRICS} | of_pairs

    def bounds(self) -> dict[str, Bounds]:
        """Return the range of each metric in `scalars()`, while any class has crowded bins."""
        scalars = self._classes.scalars if self.crowded else {}
        return {key: _bounds(self._classes, scalar) for key, scalar in scalars.items()}

    def scalars(self) -> dict[str, float]:
        values = {key: _value(self._classes, s) for key, s in self._classes.scalars.items()}
        return crowding.with_bounds({"n": float(self.n), **values}, self.bounds())

    def _reader(self, name: str) -> Reader | None:
        """A key may also be followed by the path to its bounds, as in "macro_auc_bounds.0"."""
        key, is_bound, end = name.partition("_bounds.")
        if is_bound and (found := split_label_key(key, METRICS, self.labels)):
            name = f"classes.{self.labels[found[1]]}.{found[0]}_bounds.{end}"
        elif is_bound and key.partition("_")[0] in AVERAGES:
            name = name.replace("_", ".", 1)
        elif is_bound and key.removesuffix("_auc") in PAIR_AVERAGES:
            name = name.replace("_auc", ".auc", 1)
        return super()._reader(name)

    def _fields(self) -> dict[str, Any]:
        averages = {
            average: {name: getattr(getattr(self, average), name) for name in ESTIMATE_FIELDS}
            for average in AVERAGES
        }
        for name, average in self._pair_averages.items():
            averages[name] = {"auc": average.auc, "auc_bounds": average.auc_bounds}
        classes = [{"label": label, **self[label]._fields()} for label in self.labels]
        return {
            "n": self.n,
            "labels": self.labels,
            "exact": self.exact,
            "crowded": self.crowded,
            **averages,
            "classes": classes,
        }

    def __str__(self) -> str:
        def line(name: str, part: Any, support: str, crowded: Sequence[float]) -> list[str]:
            ranges = {m: getattr(part, f"{m}_bounds") for m in METRICS if crowded}
            figures = (crowding.figure(getattr(part, m), ranges.get(m)) for m in METRICS)
            return [name, *figures, support]

        # Pooling joins the bins that overlap, so the micro average can be crowded on its own.
        crowded = self.crowded or self.micro.crowded
        lines = [["", *METRICS, "support"]]
        for label in self.labels if len(self.labels) <= MOST_LISTED else ():
            part = self[label]
            lines.append(line(text.printable(label), part, text.count(part.support), crowded))
        lines += [line(f"{name} avg", getattr(self, name), "", crowded) for name in AVERAGES]
        for name, average in self._pair_averages.items():
            auc = crowding.figure(average.auc, average.auc_bounds if crowded else None)
            lines.append([f"{name.replace('_', ' ')} avg", auc, "", ""])
        averages = ("macro", "micro", *list(self._pair_averages)[:1])
        bounds = (
            f"{a.replace('_', ' ')} auc {bounds_text(*getattr(self, a).auc_bounds)}"
            for a in averages
        )
        note = "exact" if self.exact else ", ".join(bounds)
        note += self._unaveraged_note()
        note += crowding.footnote((self if self.crowded else self.micro).remedy())
        return f"{text.grid(lines)}\n{self.n:,} rows, {len(self.labels):,} classes; {note}"

    def __repr__(self) -> str:
        return f"ClassROCResult(n={self.n}, {crowding.figures(self.headline(), self.bounds())})"


def _value(classes: ClassRanking, scalar: Scalar) -> float:
    return float(classes.values(scalar)[0])


def _bounds(classes: ClassRanking, scalar: Scalar) -> Bounds:
    low, high = classes.bounds(scalar)[:, 0].tolist()
    return low, high
