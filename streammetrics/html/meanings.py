"""What each figure means, in a phrase for a reader who is no statistician."""

import re

from streammetrics.describing.model import Figure

_MEANINGS = {
    "accuracy": "The share of rows answered correctly.",
    "balanced_accuracy": "Accuracy if every class were equally common.",
    "subset_accuracy": "The share of rows with every label right.",
    "token_accuracy": "The share of tokens tagged correctly.",
    "hamming_loss": "The share of single labels that are wrong. Lower is better.",
    "precision": "Of what the model flags, the share that is right.",
    "recall": "Of the real cases, the share that the model finds.",
    "f1": "Precision and recall in one number. 1 is perfect.",
    "jaccard": "The overlap of the predicted and the real cases. 1 is perfect.",
    "specificity": "Of the negatives, the share that is left alone.",
    "fpr": "Of the negatives, the share that is flagged by mistake.",
    "fnr": "Of the real cases, the share that the model misses.",
    "selection_rate": "The share of all rows that is flagged.",
    "prevalence": "The share of rows that are positive.",
    "lift": "How many times better than picking rows at random.",
    "threshold": "Rows that score this or more are flagged.",
    "mcc": "How well the answers follow the truth: 0 is chance, 1 is perfect.",
    "kappa": "Agreement beyond chance: 0 is none, 1 is perfect.",
    "auc": "How often a positive scores above a negative: 0.5 is chance.",
    "average_precision": "Precision averaged over all levels of recall. 1 is perfect.",
    "ks": "The widest gap between the scores of positives and negatives.",
    "eer": "The error rate where misses and false alarms balance. Lower is better.",
    "log_loss": "A penalty for confident mistakes. Lower is better.",
    "brier": "The squared error of the probabilities. Lower is better.",
    "ece": "The usual gap between a stated probability and what happens.",
    "normalized_entropy": "Log loss against always giving the base rate. Under 1 is better.",
    "predicted_to_observed": "Positives expected for each one seen. 1 is right.",
    "mae": "The size of the average error. Lower is better.",
    "mse": "The average squared error. Lower is better.",
    "rmse": "The usual error, with large ones counting more. Lower is better.",
    "bias": "The average error, with its sign. 0 is right.",
    "r2": "The share of the variation that is explained. 1 is perfect.",
    "explained_variance": "The share of the variation explained, apart from any bias.",
}
_AVERAGES = {
    "macro": "Each class counts equally.",
    "weighted": "Each class counts by its size.",
    "micro": "All classes are pooled.",
    "samples": "Each row counts equally.",
    "ovo_macro": "Each pair of classes counts equally.",
}
_AVERAGED = re.compile(rf"(?:^|\.)(?:({'|'.join(_AVERAGES)})[._])?(\w+)$")


def of(figure: Figure) -> str:
    """Nothing for a metric of the user's own."""
    match = _AVERAGED.search(figure.path)
    average, metric = match.groups() if match else (None, "")
    if top := re.fullmatch(r"top_(\d+)", metric):
        answers = "first answer" if top[1] == "1" else f"{top[1]} best answers"
        return f"The share of rows with the truth in the model's {answers}."
    if metric not in _MEANINGS:
        return ""
    return f"{_MEANINGS[metric]} {_AVERAGES[average]}" if average else _MEANINGS[metric]
