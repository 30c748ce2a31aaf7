"""The library's refusals in the command's terms, where settings are flags and values are cells."""

import re

from streammetrics.inputs.errors import BadValueError
from streammetrics.replay.counting.plan import CountingPlan
from streammetrics.replay.reading.columns import listing

ROLES = {"y_true": "true", "y_pred": "pred", "y_score": "score", "sample_weight": "weight"}
NOT_A_NUMBER = "expected a number"
_NOT_A_PROBABILITY = (
    "a probability is from 0 to 1; for other scores pass --scale logit or --scale raw"
)
_NOT_A_DISTRIBUTION = "class probabilities must sum to 1; for other scores pass --scale raw"
WRONG_SCALE = (_NOT_A_PROBABILITY, _NOT_A_DISTRIBUTION)

# By a phrase of the library's reason. None of these quotes a value, as skipped rows go by reason.
_REWORDED = {
    "a probability is between": _NOT_A_PROBABILITY,
    "must sum to 1": _NOT_A_DISTRIBUTION,
    "without pos_label=": (
        "with one score, the truth is 0/1 or -1/+1; name the positive label with --pos-label, "
        "or leave the score out with --score ''"
    ),
    "both 0 and -1": "the truth has both 0 and -1; pass --pos-label 1, or drop one with --ignore",
}


def reason_for(error: BadValueError, plan: CountingPlan) -> str:
    """Why the rows of a refusal are bad, and which flag would take them."""
    is_label = error.argument in ("y_true", "y_pred") and not plan.multilabel
    if is_label and error.value is None:
        advice = "; --no-answer-is-wrong counts a missing prediction as a mistake"
        return "the label is missing" + advice * (error.argument == "y_pred")
    if is_label and isinstance(error.value, float):
        return "a label cannot be a fraction (scores go in --score; such a class, in --labels)"
    if error.argument == "y_score" and error.value != error.value:
        return NOT_A_NUMBER
    if error.reason.startswith("it is not in labels="):
        if plan.options.labels:
            return "the label is not in --labels"
        return (
            f"the score columns are for the classes {listing(plan.classes or ())}; "
            "name them otherwise with --labels, or drop this label with --ignore"
        )
    for phrase, reason in _REWORDED.items():
        if phrase in error.reason:
            return reason
    reason = error.reason.replace("set threshold=", "use --score")
    return re.sub(r"\b(\w+)=", lambda setting: f"--{setting[1].replace('_', '-')} ", reason).strip()
