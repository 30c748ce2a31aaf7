import pickle

import numpy as np
import pytest

pytest.importorskip("lightning")

import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint, OnExceptionCheckpoint
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.utilities import CombinedLoader
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from sklearn import metrics
from torch.utils.data import DataLoader, RandomSampler

from streammetrics import (
    Collection,
    ConfusionAccumulator,
    Grouped,
    Jackknife,
    MeanAccumulator,
    ROCAccumulator,
    Window,
)
from streammetrics.integrations.lightning import MetricsCallback
from tests.training.devices import DEVICES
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
from tests.training.own_kinds import AbsoluteError

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning:lightning", "ignore::FutureWarning:lightning"
)


def trained_on(*batches):
    _, truth, scores = map(torch.cat, zip(*batches, strict=True))
    return expected("train", truth, scores)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("batch_size", [1, 7, 1000])
def test_each_stage_equals_scikit_learn(batch_size, device):
    model, callback = Classifier(), MetricsCallback(template(), train=True)
    run = trainer(callback, max_epochs=2, accelerator=device)
    run.fit(model, loader(100, 25), loader(53, batch_size, seed=1))
    assert_logged(logged(run), expected_of(model, "val", dataset(53, seed=1)))
    assert_logged(logged(run), trained_on(*model.trained_on[4:]))
    (returned,) = run.test(model, loader(41, batch_size, seed=2), verbose=False)
    assert_logged(returned, expected_of(model, "test", dataset(41, seed=2)))
    assert {key: result.n for key, result in callback.results.items()} == {
        "train": 100,
        "val": 53,
        "test": 41,
    }
    assert callback.results["test"]["labels"].matrix.sum() == 41


def test_training_is_logged_only_when_asked():
    run = trainer(MetricsCallback(ROCAccumulator()))
    run.fit(Classifier(), loader(64), loader(20))
    assert set(logged(run)) == {f"val_{key}" for key in ROCAccumulator().compute().scalars()}


def test_scalars_picks_what_is_logged():
    callback = MetricsCallback(ROCAccumulator(), scalars=lambda result: {"ks": result.ks})
    found = trainer(callback).validate(Classifier(), loader(20), verbose=False)
    assert found == [{"val_ks": callback.results["val"].ks}]
    callback = MetricsCallback(ROCAccumulator(), scalars=lambda result: result.auc)
    with pytest.raises(ValueError, match="must return a dict of numbers"):
        trainer(callback).validate(Classifier(), loader(20))


def test_the_sanity_check_publishes_nothing_and_leaves_no_rows():
    callback = MetricsCallback(ROCAccumulator())

    class Watcher(Classifier):
        def on_train_start(self):
            self.before_training = dict(self.trainer.callback_metrics), dict(callback.results)

    model, run = Watcher(), trainer(callback, num_sanity_val_steps=2)
    run.fit(model, loader(64), loader(100))
    assert model.before_training == ({}, {})
    assert logged(run)["val_n"] == 100


def test_monitors_and_loggers_see_each_validation(tmp_path):
    saver = ModelCheckpoint(tmp_path, monitor="val_auc", mode="max")
    stopper = EarlyStopping("val_auc", mode="max", min_delta=1, patience=2)
    logger = CSVLogger(tmp_path)
    # The callback comes last, to show that its place in the list does not matter.
    run = trainer(
        saver,
        stopper,
        MetricsCallback(ROCAccumulator()),
        max_epochs=9,
        val_check_interval=0.5,
        logger=logger,
    )
    run.fit(Classifier(), loader(128), loader(77, seed=1))
    rows = np.genfromtxt(f"{logger.log_dir}/metrics.csv", delimiter=",", names=True)
    assert rows["val_n"].tolist() == [77] * 3
    assert rows["val_auc"][0] < rows["val_auc"].max() == saver.best_model_score.item()
    best = Classifier.load_from_checkpoint(saver.best_model_path, map_location="cpu")
    wanted = expected_of(best, "val", dataset(77, seed=1))["val_roc_auc"]
    assert saver.best_model_score.item() == pytest.approx(wanted, abs=1e-12)


@pytest.mark.parametrize(
    ("wrap", "prefixes"),
    [
        (list, ["val_0", "val_1"]),
        (lambda pair: dict(zip(["clean", "noisy"], pair, strict=True)), ["val_clean", "val_noisy"]),
    ],
)
def test_several_loaders_are_kept_apart(wrap, prefixes):
    model, callback = Classifier(), MetricsCallback(template())
    run = trainer(callback)
    run.fit(model, loader(64), wrap([loader(50, seed=1), loader(31, seed=2)]))
    assert list(callback.results) == prefixes
    assert_logged(logged(run), expected_of(model, prefixes[0], dataset(50, seed=1)))
    assert_logged(logged(run), expected_of(model, prefixes[1], dataset(31, seed=2)))


def test_a_validation_after_a_fit_goes_by_its_own_loaders():
    run = trainer(MetricsCallback(ROCAccumulator()))
    run.fit(Classifier(), loader(64), [loader(50), loader(31)])
    assert run.validate(Classifier(), loader(9), verbose=False)[0]["val_n"] == 9


def test_loaders_combined_into_one_batch_are_one_stream():
    class Pairs(Classifier):
        def validation_step(self, batch, batch_idx):
            return super().validation_step(batch["a"], batch_idx)

    model, run = Pairs(), trainer(MetricsCallback(template()))
    run.validate(model, CombinedLoader({"a": loader(50), "b": loader(50)}, "min_size"), None, False)
    assert_logged(logged(run), expected_of(model, "val", dataset(50)))


@pytest.mark.parametrize(
    "extract",
    [
        lambda scores, batch: (batch[1], scores, batch[2] / 7),
        lambda scores, batch: {
            "y_true": batch[1],
            "y_score": scores,
            "sample_weight": batch[2] / 7,
        },
    ],
)
def test_extract_and_weights(extract):
    model = Classifier(lambda outputs, batch: outputs["y_score"])
    run = trainer(MetricsCallback(ROCAccumulator(), extract))
    (found,) = run.validate(model, loader(90), verbose=False)
    features, truth, numbers = dataset(90).tensors
    weights = (numbers / 7).double()
    auc = metrics.roc_auc_score(truth, model(features).detach(), sample_weight=weights)
    assert_logged(found, {"val_n": 89, "val_auc": auc})  # row 0 weighs nothing


def test_groups_come_from_the_step():
    model = Classifier(lambda outputs, batch: outputs | {"by": batch[2] % 3})
    (found,) = trainer(MetricsCallback(Grouped(ROCAccumulator()))).validate(
        model, loader(100), verbose=False
    )
    features, truth, _ = dataset(100)[1::3]
    auc = metrics.roc_auc_score(truth, model(features).detach())
    assert_logged(found, {"val_n": 100, "val_0_n": 34, "val_1_n": 33, "val_1_auc": auc})


def test_units_come_from_the_step():
    model = Classifier(lambda outputs, batch: outputs | {"unit": batch[2] // 4})
    callback = MetricsCallback(Jackknife(template()))
    (found,) = trainer(callback).validate(model, loader(100), verbose=False)
    assert_logged(found, expected_of(model, "val", dataset(100)))
    features, truth, numbers = dataset(100).tensors
    whole = Jackknife(template()).update(truth, model(features), unit=numbers // 4).compute()
    assert callback.results["val"].interval("roc.auc") == whole.interval("roc.auc")


def test_a_window_spans_optimizer_steps_and_all_of_a_validation():
    model = Classifier()
    run = trainer(MetricsCallback(Window(template(), 2), train=True), accumulate_grad_batches=2)
    run.fit(model, loader(100, 10), loader(90, 10))
    assert_logged(logged(run), trained_on(*model.trained_on[-4:]))
    assert_logged(logged(run), expected_of(model, "val", dataset(90)))


def test_a_count_past_float32_is_logged_exactly():
    pixels = torch.zeros(2**24 + 1, dtype=torch.uint8)
    run = trainer(MetricsCallback(ConfusionAccumulator(), lambda outputs, batch: (pixels, pixels)))
    assert run.validate(Classifier(), loader(1), verbose=False)[0]["val_n"] == 2**24 + 1


@pytest.mark.parametrize("device", DEVICES)
def test_bfloat16_outputs(device):
    model = Classifier(lambda outputs, batch: outputs | {"y_score": outputs["y_score"].bfloat16()})
    run = trainer(MetricsCallback(template()), accelerator=device, precision="bf16-mixed")
    (found,) = run.validate(model, loader(200), verbose=False)
    features, truth, _ = dataset(200).tensors
    assert_logged(found, expected("val", truth, model(features).detach().bfloat16().float()))


@pytest.mark.parametrize(
    ("returned", "described"),
    [
        (None, "None"),
        (torch.tensor(0.5), "a Tensor"),
        ((torch.ones(2), torch.ones(2)), "a tuple"),
        ({"y_true": [1], "logits": [0.5]}, r"the keys \['y_true', 'logits'\]"),
    ],
)
def test_a_step_without_predictions_is_told_what_to_return(returned, described):
    run, model = trainer(MetricsCallback(ROCAccumulator())), Classifier(lambda *_: returned)
    advice = 'End it with\n    return {"y_true": labels, "y_score": scores}'
    with pytest.raises(ValueError, match=f"validation_step returned {described}. {advice}"):
        run.fit(model, loader(64), loader(20))
    assert not model.trained_on  # the sanity check caught it


def test_a_training_step_that_returns_only_its_loss_is_told_what_to_return():
    class LossOnly(Classifier):
        def training_step(self, batch, batch_idx):
            return super().training_step(batch, batch_idx)["loss"]

    with pytest.raises(ValueError, match=r'(?s)training_step returned.*{"loss": loss, "y_true"'):
        trainer(MetricsCallback(ROCAccumulator(), train=True)).fit(LossOnly(), loader(64))


@pytest.mark.parametrize("automatic", [True, False])
def test_a_skipped_training_batch_is_left_out(automatic):
    class Skipper(Classifier):
        automatic_optimization = automatic

        def training_step(self, batch, batch_idx):
            return None if batch_idx == 1 else super().training_step(batch, batch_idx)

    model, run = Skipper(), trainer(MetricsCallback(template(), train=True))
    run.fit(model, loader(100, 25))
    assert logged(run)["train_roc_n"] == 75
    assert_logged(logged(run), trained_on(*model.trained_on))


@pytest.mark.parametrize("extract", [None, lambda outputs, batch: dict(outputs)])
def test_skipped_evaluation_batches_are_left_out(extract):
    # All that the sanity check reads is skipped.
    model = Classifier(lambda outputs, batch: outputs if batch[2][0] >= 20 else None)
    run = trainer(MetricsCallback(template(), extract))
    run.fit(model, loader(64), loader(55, 10))
    run_logged, (features, truth, _) = logged(run), dataset(55)[20:]
    assert_logged(run_logged, expected("val", truth, model(features).detach()))
    (found,) = run.test(model, loader(55, 10), verbose=False)
    assert_logged(found, expected("test", truth, model(features).detach()))


def test_a_loader_that_is_skipped_whole_logs_nothing():
    model = Classifier(lambda outputs, batch: outputs if len(batch[2]) == 20 else None)
    callback = MetricsCallback(ROCAccumulator())
    trainer(callback).validate(model, [loader(9), loader(20)], verbose=False)
    assert list(callback.results) == ["val_1"]


def test_an_epoch_that_is_skipped_whole_is_told_what_to_return():
    class Silent(Classifier):
        def training_step(self, batch, batch_idx):
            return None

    with pytest.raises(ValueError, match="training_step returned None"):
        trainer(MetricsCallback(ROCAccumulator(), train=True)).fit(Silent(), loader(64))
    with pytest.raises(ValueError, match="validation_step returned None"):
        trainer(MetricsCallback(ROCAccumulator())).fit(
            Classifier(lambda *_: None), loader(64), loader(100, 10)
        )


@pytest.mark.parametrize(
    ("hook", "key"),
    [
        ("on_validation_batch_end", "val_auc"),
        ("on_validation_epoch_start", "val_auc"),
        ("on_validation_epoch_end", "val_auc"),
        ("on_train_epoch_end", "val_auc"),
        ("on_train_batch_end", "train_auc"),
    ],
)
def test_a_key_that_the_module_logs_too_is_refused(hook, key):
    model = Classifier()
    setattr(model, hook, lambda *_: model.log(key, 0.25))
    run = trainer(MetricsCallback(ROCAccumulator(), train=True))
    # Within one hook, Lightning itself refuses.
    refusal = f"'{key}' is also logged by the module|{key}.* twice in `{hook}`"
    with pytest.raises((ValueError, MisconfigurationException), match=refusal):
        run.fit(model, loader(64), loader(20))
    run = trainer(MetricsCallback(ROCAccumulator(), train=True, name="own"), max_epochs=2)
    run.fit(model, loader(64), loader(20))
    assert logged(run)[key] == 0.25


def with_replacement():
    data = dataset(50)
    return DataLoader(data, 10, sampler=RandomSampler(data, replacement=True))


@pytest.mark.parametrize(
    ("data", "cause", "rows"),
    [
        (lambda: loader(55, 10, drop_last=True), "drop_last=True", 50),
        (with_replacement, "with replacement", 50),
        (lambda: CombinedLoader([loader(20, 10), loader(50, 10)], "max_size_cycle"), "lengths", 50),
        (lambda: CombinedLoader([loader(50, 10), loader(20, 10)], "min_size"), "lengths", 20),
    ],
)
def test_a_loader_that_drops_or_repeats_samples_is_refused(data, cause, rows):
    class First(Classifier):
        def validation_step(self, batch, batch_idx):
            return super().validation_step(batch[0] if len(batch) == 2 else batch, batch_idx)

    callback = MetricsCallback(ROCAccumulator())
    with pytest.raises(ValueError, match=f"would not see each sample once: .*{cause}"):
        trainer(callback).validate(First(), data())
    assert not callback.results
    run = trainer(MetricsCallback(ROCAccumulator(), drop_repeats=False))
    assert run.validate(First(), data(), verbose=False)[0]["val_n"] == rows


def test_drop_last_is_allowed_where_it_costs_no_evaluation_sample():
    run = trainer(MetricsCallback(ROCAccumulator(), train=True))
    run.fit(Classifier(), loader(55, 10, drop_last=True), loader(30, 10, drop_last=True))
    assert_logged(logged(run), {"train_n": 50, "val_n": 30})
    run = trainer(MetricsCallback(ROCAccumulator()), limit_val_batches=2)
    assert run.validate(Classifier(), loader(55, 10, drop_last=True), None, False)[0]["val_n"] == 20


@pytest.mark.parametrize("others", [{}, {"roc": ROCAccumulator()}])
def test_the_loss_that_the_step_returned_counts_once_for_each_sample(others):
    model, means = Classifier(), Collection(loss=MeanAccumulator("loss"), **others)
    run = trainer(MetricsCallback(means, train=True), accumulate_grad_batches=2)
    run.fit(model, loader(43, 10))
    loss = torch.nn.functional.binary_cross_entropy_with_logits
    total = sum(loss(x, truth.float()).item() * len(x) for _, truth, x in model.trained_on)
    assert_logged(logged(run), {"train_loss_n": 43, "train_loss_mean": total / 43})


def test_a_users_own_kind_by_crossed_keys():
    def with_keys(outputs, batch):
        return outputs | {"y_pred": outputs["y_score"], "odd": batch[2] % 2, "site": "north"}

    members = Collection(error=AbsoluteError(), roc=ROCAccumulator())
    model, callback = Classifier(with_keys), MetricsCallback(Grouped(members, ["site", "odd"]))
    trainer(callback).validate(model, loader(43, 10), verbose=False)
    features, truth, _ = dataset(43)[1::2]
    odd, scores = callback.results["val"]["north", 1], model(features).detach().double()
    assert odd["error"].mae == pytest.approx(metrics.mean_absolute_error(truth, scores))
    assert odd["roc"].auc == pytest.approx(metrics.roc_auc_score(truth, scores))


def test_extract_may_give_the_columns_that_the_template_takes_by_position():
    callback = MetricsCallback(MeanAccumulator(), lambda outputs, batch: batch[2])
    (found,) = trainer(callback).validate(Classifier(), loader(43, 10), verbose=False)
    assert (found["val_n"], found["val_mean"]) == (43, 21)


def test_two_callbacks_need_names():
    twins = MetricsCallback(ROCAccumulator()), MetricsCallback(ConfusionAccumulator(threshold=0))
    with pytest.raises(ValueError, match="its own name="):
        trainer(*twins).validate(Classifier(), loader(20))
    flipped = MetricsCallback(ROCAccumulator(pos_label=0), name="flipped")
    (found,) = trainer(twins[0], flipped).validate(Classifier(), loader(20), verbose=False)
    assert found["val_flipped_auc"] == pytest.approx(1 - found["val_auc"])


def test_the_template_is_checked_and_left_alone():
    with pytest.raises(ValueError, match="template must be an accumulator"):
        MetricsCallback(ROCAccumulator)
    used = ROCAccumulator().update([0, 1], [0.1, 0.2])
    callback = MetricsCallback(used)
    trainer(callback).validate(Classifier(), loader(20), verbose=False)
    assert (used.compute().n, callback.results["val"].n) == (2, 20)
    assert pickle.loads(pickle.dumps(callback)).results["val"].auc == callback.results["val"].auc


def crashed(tmp_path, saver, crash, **options):
    """The model of a run that crashed, and the checkpoint that it left."""
    model = Classifier()
    run = trainer(MetricsCallback(template(), **options), saver, crash, num_sanity_val_steps=0)
    with pytest.raises(RuntimeError, match="crash"):
        run.fit(model, loader(100, 10), loader(55, 10))
    (path,) = tmp_path.glob("*.ckpt")
    return model, path


def resumed(path, **options):
    model, run = Classifier(), trainer(MetricsCallback(template(), train=True), **options)
    run.fit(model, loader(100, 10), loader(55, 10), ckpt_path=path, weights_only=True)
    return model, logged(run)


def test_resuming_within_an_epoch_keeps_its_earlier_batches(tmp_path):
    saver = ModelCheckpoint(tmp_path, every_n_train_steps=4)
    first, path = crashed(tmp_path, saver, Crash("train", 6), train=True)
    second, found = resumed(path)
    assert found["train_roc_n"] == 100
    assert_logged(found, trained_on(*first.trained_on[:4], *second.trained_on))
    assert_logged(found, expected_of(second, "val", dataset(55)))


def test_resuming_without_the_earlier_counts_logs_no_part_of_an_epoch(tmp_path):
    _, path = crashed(tmp_path, ModelCheckpoint(tmp_path, every_n_train_steps=4), Crash("train", 6))
    with pytest.warns(UserWarning, match="train_ metrics are not logged for this epoch"):
        _, found = resumed(path)
    assert "train_roc_n" not in found
    assert found["val_roc_n"] == 55


def test_resuming_within_a_validation_scores_the_whole_set(tmp_path):
    first, path = crashed(tmp_path, OnExceptionCheckpoint(tmp_path), Crash("val", 3), train=True)
    second, found = resumed(path)
    assert_logged(found, expected_of(second, "val", dataset(55)))
    assert_logged(found, trained_on(*first.trained_on))


@pytest.mark.parametrize(
    "when", [{}, {"every_n_train_steps": 10}, {"save_on_train_epoch_end": False}], ids=str
)
@pytest.mark.parametrize("limit", [{"max_epochs": 2}, {"max_epochs": -1, "max_steps": 20}], ids=str)
def test_resuming_at_the_end_of_an_epoch_starts_the_next_afresh(tmp_path, when, limit):
    saver = ModelCheckpoint(tmp_path, **when)
    run = trainer(MetricsCallback(template(), train=True), saver)
    run.fit(Classifier(), loader(100, 10), loader(55, 10))
    model, found = resumed(saver.best_model_path, **limit)
    assert len(model.trained_on) == 10
    assert_logged(found, trained_on(*model.trained_on))
    assert_logged(found, expected_of(model, "val", dataset(55)))


def test_a_stream_that_turns_out_empty_has_no_rows():
    class Nothing(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(())

    callback = MetricsCallback(ROCAccumulator())
    trainer(callback).validate(Classifier(), DataLoader(Nothing()), verbose=False)
    assert callback.results["val"].n == 0


def test_any_loader_works_on_one_device():
    batches = list(loader(45))

    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(batches)

    model, run = Classifier(), trainer(MetricsCallback(template()))
    (found,) = run.validate(model, DataLoader(Stream(), batch_size=None), verbose=False)
    assert_logged(found, expected_of(model, "val", dataset(45)))
