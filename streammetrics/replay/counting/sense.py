"""Results that more likely show a mistake in the options than anything about the model."""

from streammetrics.replay.counting.accounts import Accounts
from streammetrics.replay.counting.wording import WRONG_SCALE
from streammetrics.replay.options import Options
from streammetrics.replay.reading.columns import listing
from streammetrics.results import ConfusionResult


def require_rows(accounts: Accounts, source: str, *, may_be_empty: bool) -> None:
    """For logs that were read to their end."""
    if accounts.skipped:
        count, reason = max((count, reason) for reason, count in accounts.skipped.items())
        if not accounts.counted or (reason.endswith(WRONG_SCALE) and count > accounts.counted):
            share = "most rows are" if accounts.counted else "every row is"
            raise ValueError(f"{share} bad ({reason})")
    if accounts.is_empty() and not may_be_empty:
        raise ValueError(f"{source} has a header and no rows")


def require_positives(
    accounts: Accounts, options: Options, confusion: ConfusionResult | None
) -> None:
    # A label in --labels is no typing slip, as any other label would have been refused.
    if options.pos_label is None or accounts.has_positive or options.labels:
        return
    labels = accounts.negatives if confusion is None else confusion.labels
    raise ValueError(
        f"--pos-label {options.pos_label!r} never occurs in {accounts.columns['true']!r}; "
        f"the labels are {listing(labels)}. If it is spelled right, list it in --labels"
    )


def require_shared_labels(accounts: Accounts, confusion: ConfusionResult) -> None:
    sides = [sorted(set(places.tolist())) for places in confusion.cells()[:2]]
    if min(map(len, sides)) > 1 and set(sides[0]).isdisjoint(sides[1]):
        truth, predicted = (listing(confusion.labels[i] for i in side[:8]) for side in sides)
        columns = accounts.columns
        raise ValueError(
            f"the truth and the predictions share no label: {columns['true']!r} has {truth}, "
            f"and {columns['pred']!r} has {predicted}. Are these the right columns?"
        )


def require_score_of_positive(accounts: Accounts, options: Options, classes: int) -> None:
    """One score is the positive class's, unless two classes and a flag let it be the winner's."""
    if options.score_is_confidence and classes > 2:
        raise ValueError(
            f"--score-is-confidence needs two classes, as the winner's confidence says nothing "
            f"of the others, and there are {classes:,}; leave the score out with --score ''"
        )
    if not accounts.extremes or classes < 2:
        return
    lowest_score, lowest_positive, highest_negative = (
        accounts.extremes.get(name, 0.0)
        for name in ("lowest", "lowest positive", "highest negative")
    )
    # The winner among K classes has at least 1/K.
    if lowest_score >= 1 / classes and highest_negative >= max(lowest_positive, 0.5):
        cure = "pass --score-is-confidence" if classes == 2 else "leave it out with --score ''"
        raise ValueError(
            f"{accounts.columns['score']!r} looks like the winner's confidence, and not the "
            f"positive class's probability: no score is under {1 / classes:.2g}, and no threshold "
            f"gives the predictions. If so, {cure}; if not, pass --pred '' or --scale raw"
        )
