"""What each figure means, in a phrase for a reader who is no statistician."""

import re

from streammetrics.describing.model import Figure

_MEANINGS = {
    "accuracy": "Share of rows answered correctly",
    "balanced_accuracy": "Accuracy if all classes were equally common",
    "subset_accuracy": "Share of rows with every label right",
    "token_accuracy": "Share of tokens tagged correctly",
    "hamming_loss": "Share of single labels that are wrong",
    "precision": "Share of flagged cases that are real",
    "recall": "Share of real cases that are found",
    "f1": "Precision and recall in one number",
    "jaccard": "Overlap of flagged and real cases",
    "specificity": "Share of negatives left alone",
    "fpr": "Share of negatives flagged by mistake",
    "fnr": "Share of real cases that are missed",
    "selection_rate": "Share of all rows that are flagged",
    "prevalence": "Share of rows that are positive",
    "lift": "Times better than picking at random",
    "mcc": "Correlation with the truth; 0 is chance",
    "kappa": "Agreement with the truth; 0 is chance",
    "auc": "How often a positive outscores a negative",
    "average_precision": "Precision over all levels of recall",
    "ks": "Widest gap between the two outcomes' scores",
    "eer": "Error rate where misses and false alarms balance",
    "log_loss": "Penalty for confident mistakes; lower is better",
    "brier": "Squared error of the probabilities; lower is better",
    "ece": "Usual gap between a probability and what happens",
    "normalized_entropy": "Log loss over that of the base rates; under 1 is good",
    "predicted_to_observed": "Positives expected for each one seen; 1 is right",
    "mae": "Average size of an error",
    "mse": "Average squared error",
    "rmse": "Usual error, where large ones count more",
    "bias": "Average error with its sign; 0 is right",
    "r2": "Share of the variation that is explained",
    "explained_variance": "Share of the variation explained, bias apart",
}
_AVERAGES = {
    "macro": "mean of classes",
    "weighted": "mean of classes by size",
    "micro": "all classes pooled",
    "samples": "mean of rows",
    "ovo_macro": "mean of pairs of classes",
}
_AVERAGED = re.compile(rf"(?:^|\.)(?:({'|'.join(_AVERAGES)})[._])?(\w+)$")


def of(figure: Figure) -> str:
    """Nothing for a metric of the user's own."""
    match = _AVERAGED.search(figure.path)
    average, metric = match.groups() if match else (None, "")
    if top := re.fullmatch(r"top_(\d+)", metric):
        answers = "first answer" if top[1] == "1" else f"first {top[1]} answers"
        return f"Truth is in the {answers}"
    if metric not in _MEANINGS:
        return ""
    return f"{_MEANINGS[metric]}; {_AVERAGES[average]}" if average else _MEANINGS[metric]
