"""What a person calls each metric."""

import re

_WORDS = {
    **{word: word.upper() for word in ("auc", "f1", "mcc", "ks", "eer", "ece", "npv", "fdr")},
    **{word: word.upper() for word in ("fpr", "fnr", "mae", "mse", "rmse", "tp", "fp", "fn", "tn")},
    "ovo": "one-against-one",
    "r2": "R2",
    "roc": "ROC",
}
_WHOLE = {
    "n": "Rows",
    "ovo_macro_auc": "One-against-one AUC",
    "predicted_to_observed": "Predicted / observed",
    "ece": "Calibration error",
    "brier": "Brier score",
    "youden": "Youden's J",
}
_MEMBERS = re.compile(r"^(confusion|roc|calibration|top_k)[._](?=.)")


def in_a_sentence(name: str) -> str:
    """A metric's name without the capital that it has only as a heading."""
    is_common = name[1:2].islower() and not name.startswith("Brier")
    return name[0].lower() + name[1:] if is_common else name


def name_of(metric: str) -> str:
    """From a key or a path: "roc.macro_auc" is "Macro AUC". A class keeps its spelling."""
    metric = _MEMBERS.sub("", metric)
    if of_class := re.fullmatch(r"classes\.(.*)\.(\w+)", metric, re.DOTALL):
        return f"{name_of(of_class[2])} of {of_class[1]}"
    if top := re.fullmatch(r"top_(\d+)", metric):
        return f"Top-{top[1]} accuracy"
    words = " ".join(_WORDS.get(word, word) for word in re.split("[._]", metric))
    return _WHOLE.get(metric) or words[:1].upper() + words[1:]
