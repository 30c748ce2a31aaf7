"""Taggers and regressors under the real Trainer and Lightning."""

import numpy as np
import pytest
from seqeval.metrics import f1_score
from sklearn.metrics import mean_squared_error, r2_score

import streammetrics as sm
from tests.spans.tagged import TAGS, logits, padded, sequences, words

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
lightning = pytest.importorskip("lightning")

from streammetrics.integrations.lightning import MetricsCallback  # noqa: E402
from streammetrics.integrations.transformers import ComputeMetrics  # noqa: E402

TRUTH, PREDICTED = sequences(21)
F1 = f1_score(words(TRUTH), words(PREDICTED))
TOKENS = logits(padded(PREDICTED, 0)), padded(TRUTH)


class Echo(torch.nn.Module):
    def forward(self, outputs, labels):
        return {"loss": outputs[labels != -100].mean(), "logits": outputs}


def trimmed(samples):
    """Each batch is as wide as its longest sequence, so Trainer pads again to join them."""
    batch = torch.utils.data.default_collate(samples)
    if batch["labels"].ndim < 2:
        return batch
    width = int((batch["labels"] != -100).nonzero()[:, 1].max()) + 1
    return {name: column[:, :width] for name, column in batch.items()}


def evaluated(metrics, outputs, labels, folder, **options):
    arguments = transformers.TrainingArguments(
        folder, per_device_eval_batch_size=4, report_to=[], disable_tqdm=True, **options
    )
    trainer = transformers.Trainer(Echo(), arguments, trimmed, compute_metrics=metrics)
    pairs = zip(torch.tensor(outputs), torch.tensor(labels), strict=True)
    return trainer.evaluate([{"outputs": own, "labels": truth} for own, truth in pairs])


@pytest.mark.parametrize("each_batch", [False, True])
def test_trainer_scores_spans(each_batch, tmp_path):
    both = sm.Collection(spans=sm.SpanAccumulator(TAGS), tokens=sm.ConfusionAccumulator())
    logged = evaluated(ComputeMetrics(both), *TOKENS, tmp_path, batch_eval_metrics=each_batch)
    assert logged["eval_spans_micro_f1"] == pytest.approx(F1)
    assert logged["eval_spans_token_accuracy"] == logged["eval_tokens_accuracy"]


@pytest.mark.parametrize("each_batch", [False, True])
def test_trainer_gives_its_loss_to_a_mean_beside_spans_or_errors(each_batch, tmp_path):
    options = {"batch_eval_metrics": each_batch, "include_for_metrics": ["loss"]}
    truth, tokens = np.random.default_rng(0).normal(size=(21, 3)), sum(map(len, TRUTH))
    numbers = padded(PREDICTED, 0) * 1.0, padded(TRUTH) * 1.0
    for own, (outputs, labels), rows in (
        (sm.SpanAccumulator(TAGS), TOKENS, tokens),
        (sm.RegressionAccumulator(), (truth / 2, truth), 21),
        (sm.RegressionAccumulator(outputs=1), numbers, tokens),
    ):
        metrics = ComputeMetrics(sm.Collection(own=own, loss=sm.MeanAccumulator("loss")))
        logged = evaluated(metrics, outputs, labels, tmp_path, **options)
        values = outputs[labels != -100] if rows == tokens else outputs
        assert (logged["eval_loss_n"], logged["eval_loss_mean"]) == pytest.approx(
            (rows, values.mean())
        )


def test_trainer_takes_lists_of_tags_from_extract(tmp_path):
    metrics = ComputeMetrics(sm.SpanAccumulator(), lambda _: (words(TRUTH), words(PREDICTED)))
    assert evaluated(metrics, *TOKENS, tmp_path)["eval_micro_f1"] == pytest.approx(F1)


@pytest.mark.parametrize("each_batch", [False, True])
@pytest.mark.parametrize("width", [1, 3])
def test_trainer_counts_a_target_of_minus_100(width, each_batch, tmp_path):
    truth = np.random.default_rng(0).normal(size=(10, width))
    truth[3, 0] = -100
    labels, metrics = truth.squeeze(), ComputeMetrics(sm.RegressionAccumulator())
    logged = evaluated(metrics, truth / 2, labels, tmp_path, batch_eval_metrics=each_batch)
    assert (logged["eval_n"], logged["eval_r2"]) == pytest.approx((10, r2_score(truth, truth / 2)))


def test_trainer_drops_the_padding_of_a_target_for_each_token(tmp_path):
    metrics = ComputeMetrics(sm.RegressionAccumulator(outputs=1))
    logged = evaluated(metrics, padded(PREDICTED, 0) * 1.0, padded(TRUTH) * 1.0, tmp_path)
    wanted = mean_squared_error(np.concatenate(TRUTH), np.concatenate(PREDICTED))
    assert logged["eval_mse"] == pytest.approx(wanted)


def validated(template, outputs, labels):
    class Module(lightning.LightningModule):
        def validation_step(self, batch):
            return {"y_true": batch[1], "y_pred": batch[0], "loss": batch[0].mean()}

    both = sm.Collection(own=template, loss=sm.MeanAccumulator("loss"))
    data = torch.utils.data.TensorDataset(torch.tensor(outputs), torch.tensor(labels))
    trainer = lightning.Trainer(
        logger=False, callbacks=[MetricsCallback(both)], devices=1, enable_progress_bar=False
    )
    (logged,) = trainer.validate(Module(), torch.utils.data.DataLoader(data, 4), verbose=False)
    assert logged["val_loss_mean"] == pytest.approx(outputs.mean())
    return logged


def test_lightning_logs_spans_and_errors_beside_the_loss():
    assert validated(sm.SpanAccumulator(TAGS), *TOKENS)["val_own_micro_f1"] == pytest.approx(F1)
    truth, predicted = np.random.default_rng(0).normal(1e9, 1, (2, 21))
    logged = validated(sm.RegressionAccumulator(), predicted, truth)
    assert logged["val_own_r2"] == pytest.approx(r2_score(truth, predicted))
