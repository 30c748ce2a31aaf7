"""What is known of each metric, such as whether higher or lower is better."""

import math
import re

_HIGHER_IS_BETTER = {
    **dict.fromkeys(("accuracy", "balanced_accuracy", "subset_accuracy", "top_k"), True),
    **dict.fromkeys(("mcc", "kappa", "f1", "jaccard", "fowlkes_mallows"), True),
    **dict.fromkeys(("precision", "recall", "specificity", "npv"), True),
    **dict.fromkeys(("informedness", "markedness", "lift"), True),
    **dict.fromkeys(("positive_likelihood_ratio", "diagnostic_odds_ratio"), True),
    **dict.fromkeys(("auc", "average_precision", "ks"), True),
    **dict.fromkeys(("fpr", "fnr", "fdr", "false_omission_rate", "eer", "fp", "fn"), False),
    **dict.fromkeys(("negative_likelihood_ratio", "prevalence_threshold"), False),
    **dict.fromkeys(("hamming_loss", "log_loss", "brier", "ece", "normalized_entropy"), False),
    **dict.fromkeys(("token_accuracy", "r2", "variance_weighted_r2", "explained_variance"), True),
    **dict.fromkeys(("mae", "mse", "rmse"), False),
}
_FROM_BINS = ("auc", "average_precision", "ks", "eer")
_TOTALS = ("n", "support", "correct", "tp", "fp", "fn", "tn", "sum")
_SIGNED = ("mcc", "kappa", "informedness", "markedness")
_NEUTRAL_SHARES = ("prevalence", "selection_rate")
_UNBOUNDED_ABOVE = (
    *("positive_likelihood_ratio", "negative_likelihood_ratio", "diagnostic_odds_ratio", "lift"),
    *("log_loss", "brier", "normalized_entropy", "predicted_to_observed"),
    *("mae", "mse", "rmse"),
)
_UNBOUNDED_BELOW = ("r2", "variance_weighted_r2", "explained_variance")


def known_direction(quantity: str) -> bool | None:
    """Whether higher is better for a quantity such as "macro_f1"; None if that is not known."""
    return _HIGHER_IS_BETTER.get(_without_average(re.sub(r"_(low|high|bounds)$", "", quantity)))


def direction(known: bool | None, given: bool | None, metric: object) -> bool:
    """Whether higher is better: as the caller has `given`, or else as `known`."""
    chosen = known if given is None else given
    if chosen is None:
        name = repr(metric) if isinstance(metric, str) else "a function"
        raise ValueError(
            f"it is not known whether higher or lower is better for {name}; "
            "pass higher_is_better=True or False"
        )
    return chosen


def natural_range(quantity: str) -> tuple[float, float]:
    """The lowest and highest value that a quantity can take."""
    plain = _without_average(quantity)
    if plain in _UNBOUNDED_ABOVE or (is_total(plain) and plain != "sum"):
        return 0.0, math.inf
    if plain in _UNBOUNDED_BELOW:
        return -math.inf, 1.0
    if plain in _HIGHER_IS_BETTER or plain in _NEUTRAL_SHARES:
        return -1.0 if plain in _SIGNED else 0.0, 1.0
    return -math.inf, math.inf


def can_have_bounds(quantity: str) -> bool:
    return _without_average(quantity) in _FROM_BINS


def is_total(quantity: str) -> bool:
    """Whether it grows with the rows."""
    return quantity in _TOTALS


def _without_average(quantity: str) -> str:
    return re.sub(
        r"^top_\d+$", "top_k", re.sub(r"^(ovo_)?(macro|weighted|micro|samples)_", "", quantity)
    )
