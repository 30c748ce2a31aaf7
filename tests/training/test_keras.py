import os
import subprocess
import sys

import numpy as np
import pytest

# Keras picks its backend once, at import. The last test runs this file again under JAX.
os.environ.setdefault("KERAS_BACKEND", "torch")
pytest.importorskip("torch")
pytest.importorskip("keras")

import keras
import pandas as pd
import torch
from sklearn import metrics

from streammetrics import (
    CalibrationAccumulator,
    Collection,
    ConfusionAccumulator,
    Grouped,
    Jackknife,
    MeanAccumulator,
    MultilabelROCAccumulator,
    RegressionAccumulator,
    ROCAccumulator,
    SpanAccumulator,
    Window,
)
from streammetrics.integrations.keras import MetricsCallback
from tests.training.own_kinds import AbsoluteError

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:keras")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(101, 4)).astype(np.float32)
NOISY = X[:, :3] + RNG.normal(size=(101, 3))
BINARY, CLASSES, TAGS = (NOISY[:, 0] > 0).astype(int), NOISY.argmax(1), (NOISY > 0).astype(int)
WEIGHTS = RNG.random(101)


def network(outputs=1, activation="sigmoid", loss="binary_crossentropy", shape=(4,)):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(shape), keras.layers.Dense(outputs, activation)])
    model.compile(keras.optimizers.Adam(0.05), loss)
    return model


def last_logs(model, x, y, callback):
    history = model.fit(x, y, epochs=2, verbose=0, callbacks=[callback]).history
    return {key: values[-1] for key, values in history.items()}


def assert_found(logs, **wanted):
    assert {key: logs[f"val_{key}"] for key in wanted} == pytest.approx(wanted, abs=1e-12)


class Batches(keras.utils.PyDataset):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return X[index::3], BINARY[index::3]


def data_loader(**options):
    tensors = torch.utils.data.TensorDataset(torch.from_numpy(X), torch.from_numpy(BINARY))
    return torch.utils.data.DataLoader(tensors, 40, **options)


FORMS = {
    "arrays": lambda: (X, BINARY),
    "a list of arrays": lambda: [X, BINARY[:, None], None],
    "lists": lambda: (X.tolist(), BINARY.tolist()),
    "pandas": lambda: (pd.DataFrame(X, range(500, 601)), pd.Series(BINARY, range(500, 601))),
    "a list of batches": lambda: [(X[:60], BINARY[:60]), (X[60:], BINARY[60:])],
    "PyDataset": Batches,
    "DataLoader": data_loader,
}


def test_names_go_into_the_keys():
    model, names = network(3, "softmax", "sparse_categorical_crossentropy"), ["cat", "dog", "N/A"]
    callback = MetricsCallback(ConfusionAccumulator(), (X, CLASSES), names=names)
    logs = last_logs(model, X, CLASSES, callback)
    f1 = metrics.f1_score(CLASSES, model.predict(X, verbose=0).argmax(1), average=None)
    assert_found(logs, **{f"f1_{name}": value for name, value in zip(names, f1, strict=True)})
    with pytest.raises(ValueError, match="names must map labels"):
        MetricsCallback(ConfusionAccumulator(), (X, CLASSES), names="cat")


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_data_equals_scikit_learn(form):
    template = Collection(roc=ROCAccumulator(), labels=ConfusionAccumulator(threshold=0.5))
    model, callback = network(), MetricsCallback(template, FORMS[form]())
    logs, scores = last_logs(model, X, BINARY, callback), model.predict(X, verbose=0)[:, 0]
    assert_found(logs, roc_n=101, roc_auc=metrics.roc_auc_score(BINARY, scores))
    matrix = metrics.confusion_matrix(BINARY, scores >= 0.5)
    assert callback.result["labels"].matrix.tolist() == matrix.tolist()


def test_keras_own_monitors_read_the_logs(tmp_path):
    model, callback = network(), MetricsCallback(ROCAccumulator(), (X, BINARY))
    callbacks = [
        callback,
        keras.callbacks.EarlyStopping(
            "val_auc", mode="max", min_delta=1, patience=2, restore_best_weights=True
        ),
        keras.callbacks.ModelCheckpoint(
            tmp_path / "best.keras", "val_auc", mode="max", save_best_only=True
        ),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
    ]
    history = model.fit(X, BINARY, epochs=9, verbose=0, callbacks=callbacks).history
    assert history["val_n"] == pd.read_csv(tmp_path / "log.csv")["val_n"].tolist() == [101] * 3
    assert callback.evaluate(model).auc == history["val_auc"][0]
    best = keras.saving.load_model(tmp_path / "best.keras")
    assert callback.evaluate(best).auc == max(history["val_auc"]) > history["val_auc"][0]


def test_training_is_the_same_with_the_callback():
    def weights_after(callbacks):
        keras.utils.set_random_seed(0)
        layers = keras.layers.BatchNormalization(), keras.layers.Dropout(0.3), keras.layers.Dense(1)
        model = keras.Sequential([keras.Input((4,)), *layers])
        model.compile("adam", "mse")
        model.fit(X, BINARY, epochs=3, verbose=0, shuffle=False, callbacks=callbacks)
        return [weights.tolist() for weights in model.get_weights()]

    assert weights_after([MetricsCallback(ROCAccumulator(), (X, BINARY))]) == weights_after([])


@pytest.mark.parametrize(
    ("loss", "truth"),
    [
        ("sparse_categorical_crossentropy", CLASSES),
        ("categorical_crossentropy", np.eye(3)[CLASSES]),
        (keras.losses.CategoricalCrossentropy(name="mine"), np.eye(3)[CLASSES]),
        ("kl_divergence", np.eye(3)[CLASSES]),
        (keras.losses.categorical_crossentropy, np.eye(3)[CLASSES]),
    ],
)
def test_sparse_and_one_hot_truth_with_weights(loss, truth):
    model = network(3, "softmax", loss)
    callback = MetricsCallback(Window(ConfusionAccumulator(), 1), (X, truth, WEIGHTS), batch_size=7)
    logs = last_logs(model, X, truth, callback)
    # On a GPU a model's own outputs may vary with the batch size.
    predicted = model.predict(X, batch_size=7, verbose=0).argmax(1)
    f1 = metrics.f1_score(CLASSES, predicted, average="macro", sample_weight=WEIGHTS)
    assert_found(logs, n=101, macro_f1=f1)


def squared_error(truth, outputs):
    return keras.ops.mean((truth - outputs) ** 2, axis=-1)


@pytest.mark.parametrize("loss", ["categorical_crossentropy", "binary_crossentropy", squared_error])
def test_two_softmax_columns_give_a_binary_roc_and_blank_truth_is_dropped(loss):
    model, truth = network(2, "softmax", loss), np.eye(2)[BINARY]
    truth[:10] = 0
    logs = last_logs(model, X, truth, MetricsCallback(ROCAccumulator(), (X, truth)))
    auc = metrics.roc_auc_score(BINARY[10:], model.predict(X, verbose=0)[10:, 1])
    assert_found(logs, n=91, auc=auc)


def echo(shape, loss):
    """A model whose outputs are its inputs."""
    model = keras.Sequential([keras.Input(shape), keras.layers.Activation("linear")])
    model.compile("sgd", loss)
    return model


def test_a_samples_weight_covers_its_outputs_and_its_spans():
    outputs = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32)
    weights = np.arange(20) / 4
    callback = MetricsCallback(RegressionAccumulator(), (outputs, outputs + 1, weights))
    wanted = metrics.r2_score(outputs + 1.0, outputs, sample_weight=weights)
    assert callback.evaluate(echo((3,), "mse")).r2 == pytest.approx(wanted, abs=1e-6)
    data = np.eye(3)[[[1, 2], [1, 0]]], np.array([[1, 2], [1, 2]]), np.array([3.0, 1.0])
    callback = MetricsCallback(SpanAccumulator(["O", "B-A", "I-A"]), data)
    assert callback.evaluate(echo((2, 3), "mse")).micro.f1 == 0.75


# As many classes as pixels a side, so that no shape gives the class axis away.
PIXELS = np.random.default_rng(1).integers(3, size=(20, 3, 3))
CHANNELS_FIRST = np.moveaxis(np.eye(3, dtype=np.float32)[PIXELS], -1, 1)


@pytest.mark.parametrize("truth", [CHANNELS_FIRST, PIXELS], ids=["one-hot", "sparse"])
@pytest.mark.parametrize(
    ("loss", "axis"),
    [
        (keras.losses.CategoricalCrossentropy(axis=1), -1),
        (keras.losses.CategoricalCrossentropy(axis=1), 1),
        (squared_error, 1),
    ],
)
def test_the_class_axis_comes_from_the_template_or_the_loss(truth, loss, axis):
    data = CHANNELS_FIRST * 0.7 + 0.1, truth, WEIGHTS[:20]
    result = MetricsCallback(ConfusionAccumulator(class_axis=axis), data).evaluate(
        echo((3, 3, 3), loss)
    )
    assert (result.n, result.accuracy) == (PIXELS.size, 1)


def test_a_model_need_not_be_compiled():
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)])
    assert MetricsCallback(ConfusionAccumulator(), (X, np.eye(3)[CLASSES])).evaluate(model).n == 101


def test_two_channels_first_give_a_binary_roc():
    truth, scores = BINARY[:100].reshape(20, 5), 1 / (1 + np.exp(-X[:100, 0].reshape(20, 5)))
    data = np.stack([1 - scores, scores], 1), np.stack([1 - truth, truth], 1)
    result = MetricsCallback(ROCAccumulator(), data).evaluate(echo((2, 5), squared_error))
    assert result.n == 100
    assert result.auc == pytest.approx(metrics.roc_auc_score(truth.ravel(), scores.ravel()))


@pytest.mark.parametrize("shape", [(25, 4), (5, 5, 4), (5, 5, 4, 1)])
def test_masks_and_token_tags_count_by_entry(shape):
    data = X[:100, 0].reshape(shape), BINARY[:100].reshape(shape)
    result = MetricsCallback(ROCAccumulator(), data).evaluate(echo(shape[1:], "mse"))
    assert result.n == 100
    assert result.auc == pytest.approx(metrics.roc_auc_score(BINARY[:100], X[:100, 0]))


@pytest.mark.parametrize(
    ("template", "truth", "complaint"),
    [
        (ConfusionAccumulator(), CHANNELS_FIRST, "not one-hot along axis -1.*class_axis="),
        (ROCAccumulator(), TAGS[:, :2], "not one-hot.*multilabel"),
        (CalibrationAccumulator(scale="logit"), TAGS, "not one-hot.*multilabel"),
        (ROCAccumulator(), np.eye(3)[CLASSES], "one-hot"),
    ],
)
def test_truth_that_does_not_fit_the_template_is_refused(template, truth, complaint):
    scores = np.random.default_rng(0).random(truth.shape)
    callback = MetricsCallback(template, (scores, truth))
    with pytest.raises(ValueError, match=complaint):
        callback.evaluate(echo(truth.shape[1:], squared_error))
    assert callback.result is None


@pytest.mark.parametrize("one_hot", [False, True])
def test_masked_time_steps_are_dropped(one_hot):
    tokens, tags = np.random.default_rng(0).integers(4, size=(20, 5)), CLASSES[:100].reshape(20, 5)
    keras.utils.set_random_seed(0)
    embedding = keras.layers.Embedding(4, 4, mask_zero=True)
    model = keras.Sequential([keras.Input((5,)), embedding, keras.layers.Dense(3, "softmax")])
    model.compile(
        "adam", "categorical_crossentropy" if one_hot else "sparse_categorical_crossentropy"
    )
    truth = np.eye(3)[tags] if one_hot else tags
    callback = MetricsCallback(ConfusionAccumulator(), (tokens, truth), batch_size=10)
    logs = last_logs(model, tokens, truth, callback)
    right = model.predict(tokens, verbose=0).argmax(-1) == tags
    assert_found(logs, n=np.count_nonzero(tokens), accuracy=right[tokens > 0].mean())


def test_a_key_that_keras_logs_too_is_refused():
    model, callback = network(), MetricsCallback(ROCAccumulator(), (X, BINARY))
    model.compile("adam", "binary_crossentropy", metrics=[keras.metrics.AUC(name="auc")])
    with pytest.raises(ValueError, match=r"'val_auc' is already logged.*prefix="):
        model.fit(X, BINARY, validation_data=(X, BINARY), verbose=0, callbacks=[callback])
    assert callback.result is None


def test_multilabel():
    model, callback = network(3), MetricsCallback(MultilabelROCAccumulator(), (X, TAGS, WEIGHTS))
    logs = last_logs(model, X, TAGS, callback)
    auc = metrics.roc_auc_score(TAGS, model.predict(X, verbose=0), sample_weight=WEIGHTS)
    assert_found(logs, n=101, macro_auc=auc)


def test_multilabel_with_channels_first():
    x, y = X[:99].reshape(33, 3, 4), TAGS[:66].reshape(33, 2, 3).transpose(0, 2, 1)
    model, template = network(2, shape=(3, 4)), MultilabelROCAccumulator(class_axis=1)
    logs = last_logs(model, x, y, MetricsCallback(template, (x, y, WEIGHTS[:33])))
    scores = model.predict(x, verbose=0).transpose(0, 2, 1).reshape(66, 3)
    auc = metrics.roc_auc_score(TAGS[:66], scores, sample_weight=WEIGHTS[:33].repeat(2))
    assert_found(logs, n=66, macro_auc=auc)


def test_a_samples_weight_covers_its_tokens():
    x, y, weights = X[:100].reshape(20, 5, 4), CLASSES[:100].reshape(20, 5), WEIGHTS[:20]
    model = network(3, "softmax", "sparse_categorical_crossentropy", (5, 4))
    logs = last_logs(model, x, y, MetricsCallback(ConfusionAccumulator(), (x, y, weights)))
    right = model.predict(x, verbose=0).argmax(-1) == y
    assert_found(logs, n=100, accuracy=np.average(right.mean(1), weights=weights))


def test_several_inputs_and_outputs_and_groups():
    inputs = {name: keras.Input((2,), name=name) for name in "ab"}
    both = keras.layers.Concatenate()(list(inputs.values()))
    model = keras.Model(inputs, [keras.layers.Dense(1)(both), keras.layers.Dense(3)(both)])
    model.compile("sgd", ["mse", "mse"])
    x, y, sites = (
        {"a": X[:, :2], "b": X[:, 2:]},
        [BINARY, TAGS],
        ["north", "south"] * 50 + ["north"],
    )
    with pytest.raises(ValueError, match=r"several outputs.*extract="):
        last_logs(model, x, y, MetricsCallback(ROCAccumulator(), (x, y)))
    callback = MetricsCallback(
        Grouped(ROCAccumulator()),
        (x, y, sites),
        lambda outputs, batch: {"y_true": batch[1][0], "y_score": outputs[0], "by": batch[2]},
    )
    logs, scores = last_logs(model, x, y, callback), model.predict(x, verbose=0)[0]
    auc = metrics.roc_auc_score(BINARY[1::2], scores[1::2])
    assert_found(logs, n=101, north_n=51, south_auc=auc)


def test_units_come_from_the_validation_data():
    model, users = network(), np.array([f"user {row // 3}" for row in range(len(X))])
    callback = MetricsCallback(
        Jackknife(ROCAccumulator()),
        (X, BINARY, users),
        lambda outputs, batch: {"y_true": batch[1], "y_score": outputs, "unit": batch[2]},
        scalars=lambda result: {"floor": result.interval("auc").low},
    )
    logs = last_logs(model, X, BINARY, callback)
    expected = Jackknife(ROCAccumulator()).update(BINARY, model.predict(X, verbose=0), unit=users)
    assert_found(logs, floor=expected.compute().interval("auc").low)


def test_a_users_own_kind_needs_no_extract():
    model, truth = network(activation=None, loss="mse"), NOISY[:, 0]
    callback = MetricsCallback(AbsoluteError(), (X, truth, WEIGHTS))
    logs, predicted = last_logs(model, X, truth, callback), model.predict(X, verbose=0)
    error = metrics.mean_absolute_error(truth, predicted.astype(float), sample_weight=WEIGHTS)
    assert_found(logs, n=101, mae=error)


def test_crossed_keys_and_a_mean_by_their_names():
    def extract(outputs, batch):
        _, truth, sex, age = batch
        return {"y_true": truth, "y_score": outputs, "sex": sex, "age": age, "loss": 0.25}

    members = Collection(roc=ROCAccumulator(), loss=MeanAccumulator("loss"))
    data = X, BINARY, np.array(["f", "m"])[TAGS[:, 1]], CLASSES
    result = MetricsCallback(Grouped(members, ["sex", "age"]), data, extract).evaluate(network())
    rows = np.count_nonzero((TAGS[:, 1] == 0) & (CLASSES == 2))
    assert (result["f", 2]["roc"].n, result["f", 2]["loss"].sum) == (rows, rows / 4)


def test_prefix_and_scalars_name_what_is_logged():
    callback = MetricsCallback(
        ROCAccumulator(), (X[:30], BINARY[:30]), prefix="holdout", scalars=lambda r: {"rows": r.n}
    )
    logs = last_logs(network(), X, BINARY, callback)
    assert (set(logs), logs["holdout_rows"]) == ({"loss", "holdout_rows"}, 30)


class Endless(keras.utils.PyDataset):
    num_batches = None


@pytest.mark.parametrize(
    ("template", "data", "complaint"),
    [
        (ROCAccumulator(), iter([(X, BINARY)]), "used up after one epoch"),
        (ROCAccumulator(), Endless(), "endless"),
        (ROCAccumulator(), data_loader(drop_last=True), "drop_last=False"),
        (
            ROCAccumulator(),
            data_loader(sampler=torch.utils.data.WeightedRandomSampler(WEIGHTS, 101)),
            "with replacement",
        ),
        (ROCAccumulator(), X, "got a ndarray"),
        (ROCAccumulator(), None, "got a NoneType"),
        (ROCAccumulator(), (X,), "got 1 items"),
        (ROCAccumulator(), (X, BINARY[:64]), r"differ in length: \[101, 64\]"),
        (Grouped(ROCAccumulator()), (X, BINARY), "pass extract="),
        (Jackknife(ROCAccumulator()), (X, BINARY), "each sample's 'unit'.*extract="),
        (Grouped(ROCAccumulator(), ["sex", "age"]), (X, BINARY), "'age' and 'sex'.*extract="),
        (MeanAccumulator("loss"), (X, BINARY), r'extract=.*"loss": batch\[2\]'),
        ("auc", (X, BINARY), "template must be an accumulator"),
    ],
)
def test_bad_arguments_are_refused_before_training(template, data, complaint):
    with pytest.raises(ValueError, match=complaint):
        MetricsCallback(template, data)


if keras.backend.backend() != "jax":

    def test_all_of_this_under_jax():
        pytest.importorskip("jax")
        run = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__],
            env=os.environ | {"KERAS_BACKEND": "jax"},
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout
