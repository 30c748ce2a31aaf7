"""What the Lightning callback logs, under which keys, and where it shows up."""

import io
import subprocess
import sys

import pytest

pytest.importorskip("lightning")
pytest.importorskip("pytorch_lightning")

import pandas as pd
import pytorch_lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from matplotlib import image, pyplot
from sklearn import metrics

import streammetrics as sm
from streammetrics import plots
from streammetrics.integrations.lightning import MetricsCallback
from streammetrics.integrations.pytorch_lightning import MetricsCallback as OldCallback
from tests.training import lightning_models as models
from tests.training.lightning_models import (
    Classifier,
    Crash,
    assert_logged,
    dataset,
    expected,
    expected_of,
    loader,
    logged,
    template,
    trainer,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning:.*lightning", "ignore::FutureWarning:.*lightning"
)


def table(logger):
    return pd.read_csv(f"{logger.log_dir}/metrics.csv")


def places(logger, key):
    """The epoch and the step of each value of a key."""
    return table(logger).dropna(subset=key)[["epoch", "step"]].to_numpy().tolist()


class Marker(Classifier):
    """Logs a key of its own wherever the callback logs some."""

    def on_train_batch_end(self, *_):
        self.log("step_mark", 1.0)

    def on_validation_epoch_end(self):
        self.log("val_mark", 1.0)

    def on_train_epoch_end(self):
        self.log("train_mark", 1.0)


class TwoOptimizers(Marker):
    automatic_optimization = False

    def training_step(self, batch, batch_idx):
        for optimizer in self.optimizers():
            optimizer.step()
        return super().training_step(batch, batch_idx)

    def configure_optimizers(self):
        return [torch.optim.SGD(self.parameters(), lr=0.1) for _ in range(2)]


@pytest.mark.parametrize(
    ("module", "options"),
    [
        (Marker, {}),
        (Marker, {"accumulate_grad_batches": 3, "val_check_interval": 2}),
        (Marker, {"max_steps": 10}),
        (TwoOptimizers, {"val_check_interval": 3}),
    ],
)
def test_loggers_get_the_steps_that_self_log_would(tmp_path, module, options):
    logger, callback = CSVLogger(tmp_path), MetricsCallback(sm.ROCAccumulator(), every_n_steps=2)
    run = trainer(callback, max_epochs=2, logger=logger, log_every_n_steps=2, **options)
    run.fit(module(), loader(70, 10), loader(20))
    assert places(logger, "val_auc") == places(logger, "val_mark") != []
    assert places(logger, "train_auc") == places(logger, "train_mark") != []
    assert places(logger, "train_running_auc") == places(logger, "step_mark") != []
    assert run.logged_metrics["val_auc"] == callback.results["val"].auc


def test_a_step_that_the_module_logs_is_the_x_axis(tmp_path):
    class ByEpoch(Classifier):
        def on_train_epoch_end(self):
            self.log("step", 100.0 + self.current_epoch)

        on_validation_epoch_end = on_train_epoch_end

    logger = CSVLogger(tmp_path)
    run = trainer(MetricsCallback(sm.ROCAccumulator(), train=True), max_epochs=2, logger=logger)
    run.fit(ByEpoch(), loader(70, 10), loader(20))
    assert places(logger, "val_auc") == places(logger, "train_auc") == [[0, 100], [1, 101]]


def test_loggers_get_an_epoch_after_which_the_run_fails(tmp_path):
    class Pruned(Classifier):
        def on_validation_epoch_end(self):
            raise RuntimeError("pruned")

    logger = CSVLogger(tmp_path)
    run = trainer(MetricsCallback(sm.ROCAccumulator()), logger=logger, num_sanity_val_steps=0)
    with pytest.raises(RuntimeError, match="pruned"):
        run.fit(Pruned(), loader(70, 10), loader(20))
    assert table(logger)["val_n"].tolist() == [20]


def test_a_plateau_scheduler_sees_the_values():
    class Scheduled(Classifier):
        def configure_optimizers(self):
            optimizer = super().configure_optimizers()
            plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "max", patience=0)
            return {"optimizer": optimizer, "lr_scheduler": plateau, "monitor": "val/n"}

    run = trainer(MetricsCallback(sm.ROCAccumulator(), separator="/"), max_epochs=2)
    run.fit(Scheduled(), loader(20), loader(20))
    assert run.optimizers[0].param_groups[0]["lr"] == pytest.approx(0.005)


def running_values(callback, model=None, **options):
    model, seen = model or Classifier(), {}
    run = trainer(callback, **options)

    def note(*_):
        if (result := callback.results.pop("train_running", None)) is not None:
            assert logged(run)["train_running_roc_n"] == result.n
            seen[len(model.trained_on)] = logged(run)

    model.on_train_batch_end = note
    run.fit(model, loader(75, 10))
    return model, seen


def of_batches(batches):
    return expected("train_running", *list(map(torch.cat, zip(*batches, strict=True)))[1:])


def test_running_values_cover_the_epoch_so_far():
    model, seen = running_values(MetricsCallback(template(), every_n_steps=3), max_epochs=2)
    assert list(seen) == [3, 6, 9, 12, 15]
    for done, found in seen.items():
        assert_logged(found, of_batches(model.trained_on[8 * (done > 8) : done]))
    assert "train_roc_n" not in seen[6]  # so that no monitor takes a part for an epoch
    assert seen[9]["train_roc_n"] == 75


def test_running_values_of_a_window_cover_the_latest_optimizer_steps():
    callback = MetricsCallback(sm.Window(template(), 1), every_n_steps=2)
    model, seen = running_values(callback, accumulate_grad_batches=2)
    assert list(seen) == [4, 8]
    for done, found in seen.items():
        assert_logged(found, of_batches(model.trained_on[done - 2 : done]))


def test_running_values_go_on_after_a_resume(tmp_path):
    first, saver = Classifier(), ModelCheckpoint(tmp_path, every_n_train_steps=4)
    with pytest.raises(RuntimeError, match="crash"):
        trainer(MetricsCallback(template(), every_n_steps=3), saver, Crash("train", 5)).fit(
            first, loader(75, 10)
        )
    second, run = Classifier(), trainer(MetricsCallback(template(), every_n_steps=3))
    run.fit(second, loader(75, 10), ckpt_path=saver.best_model_path)
    assert_logged(logged(run), of_batches(first.trained_on[:4] + second.trained_on[:2]))


def test_steps_between_running_values_read_nothing_from_the_device():
    """A `meta` tensor has no values, so the first read of one raises."""

    class OnDevice(Classifier):
        def training_step(self, batch, batch_idx):
            outputs = super().training_step(batch, batch_idx)
            scores = torch.empty(len(batch[1]), 2, device="meta")
            return outputs | {"y_true": batch[1].to("meta"), "y_score": scores}

    members = sm.Collection(roc=sm.ROCAccumulator(), labels=sm.ConfusionAccumulator())
    model, run = OnDevice(), trainer(MetricsCallback(members, every_n_steps=5, prog_bar=True))
    with pytest.raises((RuntimeError, NotImplementedError), match=r"(?i)meta"):
        run.fit(model, loader(75, 10))
    assert len(model.trained_on) == 5


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        ({}, []),
        ({"prog_bar": True}, ["val_auc"]),
        ({"prog_bar": True, "template": template()}, ["val_labels_accuracy", "val_roc_auc"]),
        ({"prog_bar": True, "scalars": lambda result: {"ks": result.ks}}, ["val_ks"]),
        ({"prog_bar": "n", "train": True}, ["train_n", "val_n"]),
        (
            {"prog_bar": ["auc", "train/n"], "train": True, "separator": "/"},
            ["train/auc", "train/n", "val/auc"],
        ),
        ({"prog_bar": ["auc"], "every_n_steps": 1}, ["train_running_auc", "val_auc"]),
    ],
)
@pytest.mark.filterwarnings("error:prog_bar has")
def test_the_progress_bar_shows_what_is_asked(options, keys, capsys):
    callback = MetricsCallback(**{"template": sm.ROCAccumulator()} | options)
    run = trainer(callback, TQDMProgressBar(), enable_progress_bar=True)
    run.fit(Classifier(), loader(64), loader(20))
    assert run.progress_bar_metrics == {key: logged(run)[key] for key in keys}
    printed = capsys.readouterr().out
    assert all(f"{key}=" in printed for key in keys)
    run.validate(Classifier(), loader(20), verbose=False)
    assert sorted(run.progress_bar_metrics) == [key for key in keys if key.startswith("val")]


def test_a_key_for_the_progress_bar_that_is_not_logged_is_pointed_out():
    run = trainer(MetricsCallback(template(), prog_bar=["auc", "labels_accuracy"]))
    with pytest.warns(UserWarning, match=r"prog_bar has \['auc'\], but the keys"):
        run.fit(Classifier(), loader(64), loader(20))
    assert list(run.progress_bar_metrics) == ["val_labels_accuracy"]


def test_keys_with_slashes_names_and_bands(tmp_path):
    def with_band(outputs, batch):
        return outputs | {"by": pd.cut(batch[2].numpy(), [-1, 50, 80])}

    callback = MetricsCallback(
        sm.Grouped(sm.ConfusionAccumulator(threshold=0)),
        names=["N/A", "positive"],
        name="head",
        separator="/",
    )
    saver = ModelCheckpoint(tmp_path, monitor="val/clean/head/f1_positive", mode="max")
    run = trainer(callback, saver)
    run.fit(Classifier(with_band), loader(64), {"clean": loader(81), "small": loader(9)})
    result = callback.results["val_clean"]
    assert saver.best_model_score == result.overall["positive"].f1
    assert logged(run)["val/clean/head/50_to_80_f1_N/A"] == result["(50, 80]"]["N/A"].f1


def test_names_that_do_not_fit_fail_before_training():
    model, callback = Classifier(), MetricsCallback(template(), names=["only"])
    with pytest.raises(ValueError, match="names the labels 0 to 0"):
        trainer(callback).fit(model, loader(64), loader(20))
    assert not model.trained_on


ROC, LABELS = sm.ROCAccumulator(), sm.ConfusionAccumulator(threshold=0)


@pytest.mark.parametrize(
    ("templates", "names", "wrap"),
    [
        ([ROC, LABELS, None], [None, ["no", "yes"]], list),
        ({"val": ROC, 1: LABELS, "val_2": None}, {1: ["no", "yes"]}, list),
        (
            {"2": None, "1": LABELS, "0": ROC},
            {1: {1: "yes"}},
            lambda x: dict(zip("012", x, strict=True)),
        ),
    ],
)
def test_a_template_for_each_loader(templates, names, wrap):
    model, callback = Classifier(), MetricsCallback(templates, names=names)
    run = trainer(callback)
    run.fit(model, loader(64), wrap([loader(50, seed=1), loader(31), loader(9, 4, drop_last=True)]))
    assert list(callback.results) == ["val_0", "val_1"]
    features, truth, _ = dataset(31).tensors
    auc = expected_of(model, "val", dataset(50, seed=1))["val_roc_auc"]
    f1 = metrics.f1_score(truth, model(features) >= 0)
    assert_logged(logged(run), {"val_0_auc": auc, "val_1_f1_yes": f1})
    assert not {"val_0_accuracy", "val_1_auc"} & logged(run).keys()


def test_a_template_for_each_stage():
    callback = MetricsCallback(
        {"train": sm.MeanAccumulator(), "val": ROC, "test": LABELS},
        {"train": lambda outputs, batch: batch[2]},
        scalars={"test": lambda result: {"mcc": result.mcc}},
        train=True,
    )
    run = trainer(callback)
    run.fit(Classifier(), loader(65), loader(20))
    assert_logged(logged(run), {"train_mean": 32, "val_auc": callback.results["val"].auc})
    assert list(run.test(Classifier(), loader(20), verbose=False)[0]) == ["test_mcc"]


@pytest.mark.parametrize(
    ("templates", "loaders", "cause"),
    [
        ([ROC, ROC], [0], r"2 templates, but validation_step reads from 1 loaders.*\['val'\]"),
        ({"clean": ROC}, {"clean": 0, "noisy": 0}, "the loader 'noisy' of validation_step has no"),
        ({"test": ROC}, [0], "has no template among"),
    ],
)
def test_a_loader_without_a_template_is_refused(templates, loaders, cause):
    data = dict.fromkeys(loaders, loader(9)) if isinstance(loaders, dict) else loader(9)
    with pytest.raises(ValueError, match=cause):
        trainer(MetricsCallback(templates)).validate(Classifier(), data)


def test_two_loaders_may_not_share_a_key():
    callback = MetricsCallback(template(), scalars=lambda result: {"b_n": 1, "n": result.n})
    with pytest.raises(ValueError, match="two loaders would both log 'val_a_b_n'"):
        trainer(callback).validate(Classifier(), {"a": loader(9), "a_b": loader(20)})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"template": []}, "template must be an accumulator"),
        ({"template": [ROC, "auc"]}, "template must be an accumulator"),
        ({"template": [None]}, "every template is None"),
        ({"template": [ROC, ROC], "train": True}, 'with one under "train"'),
        ({"template": {"a": ROC}, "names": {"b": ["x"]}}, "names has an entry for the loader 'b'"),
        ({"names": {"no": 0, "yes": 1}}, "id2label and not label2id"),
        ({"name": ["no", "yes"]}, "classes are named by names="),
        ({"every_n_steps": 0}, "every_n_steps"),
        ({"separator": ""}, "separator must be one of"),
        ({"prog_bar": 1.5}, "prog_bar must be"),
        ({"scalars": ["auc"]}, "scalars must be a function"),
        ({"figures": "roc"}, "figures must be"),
    ],
)
def test_bad_arguments_are_refused_at_once(options, cause):
    with pytest.raises(ValueError, match=cause):
        MetricsCallback(**{"template": ROC} | options)


def two_columns(scores):
    return torch.stack([3 - scores / 2, 3 + scores / 2], 1).double()


@pytest.mark.parametrize("key", ["y_score", "y_pred"])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1), (-1, 5), (-1, 1, 5)])
def test_two_score_columns_rank_as_their_softmax(key, shape):
    def as_logits(outputs, batch):
        logits = two_columns(outputs["y_score"].reshape(shape if 5 in shape else -1))
        return {"y_true": batch[1].reshape(shape), key: logits, "loss": torch.tensor(2.0)}

    members = sm.Collection(
        roc=sm.ROCAccumulator(),
        labels=sm.ConfusionAccumulator(class_axis=1),
        loss=sm.MeanAccumulator("loss"),
    )
    model = Classifier(as_logits)
    (found,) = trainer(MetricsCallback(members)).validate(model, loader(50, 20), verbose=False)
    assert_logged(found, expected_of(model, "val", dataset(50)) | {"val_loss_mean": 2})


def test_two_score_columns_from_extract_are_calibrated_as_their_softmax():
    members = sm.Collection(roc=ROC, fit=sm.CalibrationAccumulator(scale="logit"))
    callback = MetricsCallback(members, lambda out, batch: (batch[1], two_columns(out["y_score"])))
    (found,) = trainer(callback).validate(model := Classifier(), loader(50), verbose=False)
    features, truth, _ = dataset(50).tensors
    loss = metrics.log_loss(truth, two_columns(model(features).detach()).softmax(1))
    assert found["val_fit_log_loss"] == pytest.approx(loss)


def test_figures_reach_tensorboard_at_the_step_of_their_numbers(tmp_path):
    members = sm.Collection(
        roc=ROC, labels=sm.Grouped(LABELS), odds=sm.CalibrationAccumulator(scale="logit")
    )
    model = Classifier(lambda outputs, batch: outputs | {"by": batch[2] % 2, "unit": batch[2]})
    logger = TensorBoardLogger(tmp_path)
    callback = MetricsCallback(sm.Jackknife(members), figures=True, separator="/")
    trainer(callback, logger=[CSVLogger(tmp_path), logger]).fit(model, loader(70, 10), loader(50))
    events = models.events_of(logger)
    steps = [value.step for value in events.Scalars("val/roc_auc")]
    tags = ["labels_matrix", "odds_reliability", "roc_roc_curve", "roc_pr_curve"]
    assert models.figures_in(logger) == {f"val/{tag}": steps for tag in tags}
    picture = image.imread(io.BytesIO(events.Images("val/labels_matrix")[0].encoded_image_string))
    assert picture.std() > 0.1


def test_figures_of_ones_own(tmp_path):
    logger, open_before = TensorBoardLogger(tmp_path), pyplot.get_fignums()
    callback = MetricsCallback(ROC, figures=lambda result: {"det": plots.det(result)})
    trainer(callback, logger=logger).test(Classifier(), loader(50), verbose=False)
    assert models.figures_in(logger) == {"test_det": [0]}
    assert pyplot.get_fignums() == open_before
    with pytest.raises(ValueError, match="figures must return a dict"):
        trainer(MetricsCallback(ROC, figures=str), logger=logger).test(Classifier(), loader(9))
    with pytest.warns(UserWarning, match="no TensorBoardLogger"):
        trainer(callback).test(Classifier(), loader(9), verbose=False)


def test_under_pytorch_lightning(tmp_path):
    model, logger = models.OldClassifier(), pytorch_lightning.loggers.TensorBoardLogger(tmp_path)
    saver = pytorch_lightning.callbacks.ModelCheckpoint(tmp_path, monitor="val_1_auc", mode="max")
    callback = OldCallback(ROC, every_n_steps=2, figures=True)
    run = models.old_trainer(callback, saver, logger=logger, enable_checkpointing=True)
    run.fit(model, loader(64), [loader(9), loader(50)])
    auc = expected_of(model, "val", dataset(50))["val_roc_auc"]
    assert saver.best_model_score.item() == pytest.approx(auc, abs=1e-12)
    assert logged(run)["train_running_n"] == 64
    assert "val_1_roc_curve" in models.figures_in(logger)


def test_pytorch_lightning_needs_no_lightning():
    code = """
import sys, torch, pytorch_lightning as pl, streammetrics as sm
from streammetrics.integrations.pytorch_lightning import MetricsCallback

class Model(pl.LightningModule):
    def validation_step(self, batch):
        return {"y_true": batch % 2, "y_score": batch}

trainer = pl.Trainer(callbacks=[MetricsCallback(sm.ROCAccumulator())], logger=False, devices=1)
assert trainer.validate(Model(), torch.utils.data.DataLoader(range(4), 2))[0]["val_auc"] == 0.75
assert "lightning" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
