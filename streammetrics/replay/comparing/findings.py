"""All the differences that a report shows, each worked out when it is first needed."""

from collections.abc import Iterable, Sequence

from streammetrics.replay.comparing.differences import Difference, estimated, together
from streammetrics.replay.comparing.likeness import Pairing
from streammetrics.replay.comparing.places import Places
from streammetrics.replay.comparing.questions import ComparedMetric, Questions
from streammetrics.results.caching import cached_property

_FEW_SLICES = 30


class Findings:
    """Only the `primary` metric makes the verdict, and the others' allow for how many they are.

    Attributes:
        chosen: The metrics that slices show, starting with the primary one.
        headline: Those, and the others of the first screen.
    """

    def __init__(
        self,
        places: Places,
        questions: Questions,
        pairing: Pairing,
        metrics: Sequence[str],
        min_rows: int,
    ) -> None:
        self.places, self.questions, self.pairing = places, questions, pairing
        self.min_rows = min_rows
        self.slicings = places.slicings(min_rows)
        self._are_few = sum(len(each.places) for each in self.slicings) <= _FEW_SLICES
        self.chosen = _distinct(questions.chosen(metrics, with_point=self._are_few))
        self.primary = self.chosen[0]
        self.headline = _distinct([*self.chosen, *questions.headline()])
        self._all = _distinct([*self.headline, *questions.others()])
        self._in_slices: dict[str, list[Difference]] = {}

    @cached_property
    def overall(self) -> list[Difference]:
        """Over all rows, with the primary metric first and then the rest of the headline."""
        each = estimated(self.places.whole, self._all)
        return [self._judged(together([one], self.pairing)[0]) for one in each]

    def in_slices(self, questions: Sequence[ComparedMetric]) -> list[list[Difference]]:
        """For each metric, the slices of all the slicings, which make one family."""
        if new := [each for each in questions if each.path not in self._in_slices]:
            table = [estimated(place, new) for slicing in self.slicings for place in slicing.places]
            for column, question in enumerate(new):
                family = together([row[column] for row in table], self.pairing)
                self._in_slices[question.path] = list(map(self._judged, family))
        return [self._in_slices[question.path] for question in questions]

    def everything(self) -> list[Difference]:
        """For a program. Many slices have only the chosen metrics, as each takes time."""
        questions = self.chosen
        if self._are_few:  # but an operating point takes far longer
            questions = _distinct([*questions, *(x for x in self._all if x.in_slices is x.overall)])
        by_slice = zip(*self.in_slices(questions), strict=True)
        return [*self.overall, *(difference for own in by_slice for difference in own)]

    def _judged(self, difference: Difference) -> Difference:
        is_primary = difference.question is self.primary
        return difference if is_primary else difference.among(len(self._all) - 1)


def _distinct(questions: Iterable[ComparedMetric]) -> list[ComparedMetric]:
    found: dict[str, ComparedMetric] = {}
    for question in questions:
        found.setdefault(question.path, question)
    return list(found.values())
