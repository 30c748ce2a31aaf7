import pickle
import tracemalloc

import numpy as np
import pytest

pytest.importorskip("accelerate")
pytest.importorskip("transformers")

import torch
import transformers
from sklearn import metrics
from transformers import EvalPrediction

from streammetrics import (
    CalibrationAccumulator,
    Collection,
    ConfusionAccumulator,
    Grouped,
    Jackknife,
    MeanAccumulator,
    MulticlassROCAccumulator,
    MultilabelConfusionAccumulator,
    MultilabelROCAccumulator,
    ROCAccumulator,
    TopKAccumulator,
    Window,
)
from streammetrics.integrations.transformers import ComputeMetrics
from tests.training.devices import DEVICES
from tests.training.own_kinds import AbsoluteError
from tests.training.ranks import on_each_rank

MODES = {
    "whole": {},
    "batches": {"batch_eval_metrics": True},
    "unjoined": {"eval_do_concat_batches": False},
}
ROWS = 45


@pytest.fixture(params=MODES)
def mode(request):
    return MODES[request.param]


def bert(kind, classes, **options):
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=30,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
        initializer_range=0.5,
        num_labels=classes,
        **options,
    )
    return getattr(transformers, f"BertFor{kind}Classification")(config)


def sequences(label_of, rows=ROWS):
    tokens = np.random.default_rng(0).integers(1, 30, (rows, 6))
    return [{"input_ids": row.tolist(), "labels": label_of(row)} for row in tokens]


def trainer(folder, model, data, compute, collate=None, device="cpu", **options):
    arguments = transformers.TrainingArguments(
        folder,
        per_device_eval_batch_size=7,
        report_to=[],
        use_cpu=device == "cpu",
        disable_tqdm=True,
        dataloader_pin_memory=False,
        **options,
    )
    return transformers.Trainer(
        model, arguments, collate, train_dataset=data, eval_dataset=data, compute_metrics=compute
    )


def logits_of(run):
    """Each batch's truth and logits, straight from the model."""
    with torch.no_grad():
        return [
            (batch.pop("labels").cpu(), run.model.eval()(batch["input_ids"]).logits.double().cpu())
            for batch in run.get_eval_dataloader()
        ]


def joined(run):
    return map(torch.cat, zip(*logits_of(run), strict=True))


def assert_found(found, **wanted):
    assert {key: found[f"eval_{key}"] for key in wanted} == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize("device", DEVICES)
def test_sequence_classification(tmp_path, mode, device):
    template = Collection(
        labels=ConfusionAccumulator(),
        roc=MulticlassROCAccumulator(scale="logit"),
        top=TopKAccumulator(2),
    )
    compute, data = ComputeMetrics(template), sequences(lambda row: int(row[0] % 3))
    model = bert("Sequence", 3)
    run = trainer(tmp_path, model, data, compute, device=device, num_train_epochs=1, **mode)
    run.train()
    truth, logits = joined(run)
    for _ in range(2):  # the second evaluation starts from nothing
        assert_found(
            run.evaluate(),
            labels_n=ROWS,
            labels_macro_f1=metrics.f1_score(truth, logits.argmax(1), average="macro"),
            roc_macro_auc=metrics.roc_auc_score(truth, logits.softmax(1), multi_class="ovr"),
        )
    assert compute.result["top"][2] == metrics.top_k_accuracy_score(truth, logits, k=2)
    matrix = metrics.confusion_matrix(truth, logits.argmax(1))
    assert compute.result["labels"].matrix.tolist() == matrix.tolist()
    assert run.predict(data[:20]).metrics["test_labels_n"] == 20


def test_two_logits_give_a_binary_roc(tmp_path, mode):
    template = Collection(
        roc=ROCAccumulator(),
        labels=ConfusionAccumulator(),
        fit=CalibrationAccumulator(scale="logit"),
    )
    data = sequences(lambda row: int(row[0] % 2))
    run = trainer(tmp_path, bert("Sequence", 2), data, ComputeMetrics(template), **mode)
    truth, logits = joined(run)
    assert_found(
        run.evaluate(),
        roc_n=ROWS,
        roc_auc=metrics.roc_auc_score(truth, logits.softmax(1)[:, 1]),
        labels_accuracy=metrics.accuracy_score(truth, logits.argmax(1)),
        fit_log_loss=metrics.log_loss(truth, logits.softmax(1)),
    )


@pytest.mark.parametrize(
    "template",
    [
        ROCAccumulator(pos_label=0),
        Collection(roc=ROCAccumulator(), labels=ConfusionAccumulator(threshold=0.5)),
        Collection(roc=ROCAccumulator(), fit=CalibrationAccumulator()),
    ],
    ids=repr,
)
def test_a_margin_is_not_given_to_what_would_misread_it(template):
    scores = np.array([[0.4, 0.6], [0.3, 0.7], [0.1, 0.9]])
    with pytest.raises(ValueError, match=r"has shape \(3, 2\)"):
        ComputeMetrics(template)(EvalPrediction(scores, np.array([0, 1, 1])))


@pytest.mark.parametrize("device", DEVICES)
def test_one_hot_truth(tmp_path, mode, device):
    template = Collection(roc=ROCAccumulator(), labels=ConfusionAccumulator())
    data = sequences(lambda row: np.eye(2)[row[0] % 2].tolist())
    run = trainer(
        tmp_path, bert("Sequence", 2), data, ComputeMetrics(template), None, device, **mode
    )
    truth, logits = joined(run)
    assert_found(
        run.evaluate(),
        roc_n=ROWS,
        roc_auc=metrics.roc_auc_score(truth[:, 1], logits.softmax(1)[:, 1]),
        labels_accuracy=metrics.accuracy_score(truth[:, 1], logits.argmax(1)),
    )


def test_two_labels_a_row_are_not_taken_for_one_hot(tmp_path, mode):
    compute = ComputeMetrics(ROCAccumulator())
    data = sequences(lambda row: (row[:2] % 2).astype(float).tolist())
    with pytest.raises(ValueError, match=r"not one-hot.*multilabel"):
        trainer(tmp_path, bert("Sequence", 2), data, compute, **mode).evaluate()
    assert compute.result is None


def test_predicted_tags_count_by_token():
    tags = np.array([[0, 1], [1, 0], [1, 1]])
    assert ComputeMetrics(ConfusionAccumulator())(EvalPrediction(tags, tags))["n"] == 6


def test_dropping_the_last_batch_is_refused(tmp_path, mode):
    compute, data = ComputeMetrics(ROCAccumulator()), sequences(lambda row: int(row[0] % 2))
    run = trainer(tmp_path, bert("Sequence", 2), data, compute, dataloader_drop_last=True, **mode)
    with pytest.raises(ValueError, match=r"dataloader_drop_last=True .* kept 42 samples of 45"):
        run.evaluate()
    assert compute.result is None
    assert run.evaluate(data[:42])["eval_n"] == 42


def test_a_causal_model_is_refused_until_its_labels_are_shifted(tmp_path, mode):
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=30, n_embd=8, n_layer=1, n_head=1, use_cache=False)
    model, data = transformers.GPT2LMHeadModel(config), sequences(lambda row: row.tolist())
    run = trainer(tmp_path, model, data, ComputeMetrics(ConfusionAccumulator()), **mode)
    with pytest.raises(ValueError, match=r"causal language model .* extract="):
        run.evaluate()
    run.compute_metrics = ComputeMetrics(
        ConfusionAccumulator(), extract=lambda p: (p.label_ids[:, 1:], p.predictions[:, :-1])
    )
    truth, logits = joined(run)
    right = (logits[:, :-1].argmax(-1) == truth[:, 1:]).double().mean().item()
    assert_found(run.evaluate(), n=ROWS * 5, accuracy=right)


def test_a_key_that_trainer_logs_too_is_refused():
    compute = ComputeMetrics(ConfusionAccumulator(), scalars=lambda r: {"loss": 1 - r.accuracy})
    with pytest.raises(ValueError, match="Trainer logs its own 'loss'"):
        compute(EvalPrediction(np.array([0, 1]), np.array([0, 1])))


def padded(samples):
    def column(name, padding):
        rows = [torch.tensor(sample[name]) for sample in samples]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=padding)

    return {"input_ids": column("input_ids", 0), "labels": column("labels", -100)}


@pytest.mark.parametrize("device", DEVICES)
def test_token_classification_drops_padding(tmp_path, mode, device):
    rng = np.random.default_rng(0)
    texts = [rng.integers(1, 30, rng.integers(2, 14)) for _ in range(ROWS)]
    data = [{"input_ids": row.tolist(), "labels": [-100, *(row[1:] % 4).tolist()]} for row in texts]
    compute = ComputeMetrics(ConfusionAccumulator())
    run = trainer(tmp_path, bert("Token", 4), data, compute, padded, device, **mode)
    pairs = [(y[y != -100], logits.argmax(-1)[y != -100]) for y, logits in logits_of(run)]
    truth, predicted = map(torch.cat, zip(*pairs, strict=True))
    assert_found(
        run.evaluate(),
        n=sum(len(row) - 1 for row in texts),
        macro_f1=metrics.f1_score(truth, predicted, average="macro"),
    )
    assert compute.result.matrix.tolist() == metrics.confusion_matrix(truth, predicted).tolist()


def test_a_users_own_kind_gets_extra_columns_and_a_mask_for_padding(tmp_path, mode):
    def extract(prediction):
        scores = prediction.predictions[..., 1]
        return {"y_true": prediction.label_ids, "y_pred": scores, "size": abs(scores), "one": 1}

    data = sequences(lambda row: [-100, *(row[1:] % 2).tolist()])
    means = {name: MeanAccumulator(name) for name in ("size", "one")}
    compute = ComputeMetrics(Collection(own=AbsoluteError(), **means), extract)
    run = trainer(tmp_path, bert("Token", 2), data, compute, **mode)
    truth, logits = joined(run)
    truth, scores = truth[:, 1:], logits[:, 1:, 1]
    assert_found(
        run.evaluate(),
        own_n=ROWS * 5,
        own_mae=abs(truth - scores).mean().item(),
        size_mean=abs(scores).mean().item(),
        one_sum=ROWS * 5,
    )


def test_a_users_own_kind_on_a_regression_model(tmp_path, mode):
    data = sequences(lambda row: float(row[0] / 8))
    run = trainer(tmp_path, bert("Sequence", 1), data, ComputeMetrics(AbsoluteError()), **mode)
    assert_found(run.evaluate(), n=ROWS, mae=metrics.mean_absolute_error(*joined(run)))


def test_the_mean_of_the_losses(tmp_path, mode):
    compute = ComputeMetrics(MeanAccumulator(), lambda prediction: prediction.losses)
    data = sequences(lambda row: int(row[0] % 3))
    run = trainer(
        tmp_path, bert("Sequence", 3), data, compute, include_for_metrics=["loss"], **mode
    )
    truth, logits = joined(run)
    found, loss = run.evaluate(), torch.nn.functional.cross_entropy(logits, truth).item()
    assert (found["eval_n"], found["eval_mean"]) == (ROWS, pytest.approx(loss))


def test_multilabel_with_extra_model_outputs(tmp_path, mode):
    model = bert(
        "Sequence", 3, problem_type="multi_label_classification", output_hidden_states=True
    )
    template = Collection(
        roc=MultilabelROCAccumulator(), labels=MultilabelConfusionAccumulator(threshold=0)
    )
    data = sequences(lambda row: (row[:3] % 2).astype(float).tolist())
    run = trainer(tmp_path, model, data, ComputeMetrics(template), **mode)
    truth, logits = joined(run)
    assert_found(
        run.evaluate(),
        roc_n=ROWS,
        roc_macro_auc=metrics.roc_auc_score(truth, logits),
        labels_micro_f1=metrics.f1_score(truth, logits >= 0, average="micro"),
    )


class Stream(torch.utils.data.IterableDataset):
    def __init__(self, samples):
        self.samples = samples

    def __iter__(self):
        return iter(self.samples)


GATHER = {"eval_use_gather_object": True}
ON_TWO_PROCESSES = {
    **MODES,
    "objects": GATHER,
    "objects, batches": GATHER | MODES["batches"],
    "objects, unjoined": GATHER | MODES["unjoined"],
    "objects, several outputs": GATHER | MODES["batches"],
    "drop last": {"dataloader_drop_last": True} | MODES["batches"],
    "drop last, whole": {"dataloader_drop_last": True},
    "stream": {},
    "stream, sharded, whole": {"accelerator_config": {"dispatch_batches": False}},
    "stream, batches": MODES["batches"],
    "stream, sharded": {"accelerator_config": {"dispatch_batches": False}} | MODES["batches"],
}


def evaluate_each_way(folder):
    def evaluate(name, options):
        data = sequences(lambda row: int(row[0] % 2))
        compute = ComputeMetrics(ROCAccumulator())
        model = bert("Sequence", 2, output_hidden_states=name.endswith("several outputs"))
        run = trainer(folder, model, data, compute, **options)
        try:
            found = run.evaluate(Stream(data) if name.startswith("stream") else data)
        except ValueError as error:
            return str(error)
        return found | {"ranks": run.args.world_size}

    return {name: evaluate(name, options) for name, options in ON_TWO_PROCESSES.items()}


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    return on_each_rank(evaluate_each_way, tmp_path_factory.mktemp("ranks"))


@pytest.mark.parametrize(
    "way", [*MODES, "objects, batches", "objects, unjoined", "stream", "stream, batches"]
)
def test_two_processes_count_an_odd_set_once(tmp_path, ranks, way):
    data = sequences(lambda row: int(row[0] % 2))
    truth, logits = joined(trainer(tmp_path, bert("Sequence", 2), data, None))
    auc = metrics.roc_auc_score(truth, logits.softmax(1)[:, 1])
    for seen in ranks:
        assert seen[way]["ranks"] == 2
        assert_found(seen[way], n=ROWS, auc=auc)


@pytest.mark.parametrize(
    ("way", "cause"),
    [
        ("objects", "eval_use_gather_object"),
        ("objects, several outputs", "eval_use_gather_object"),
        ("drop last", "kept 42 samples of 45"),
        ("drop last, whole", "kept 42 samples of 45"),
        ("stream, sharded, whole", "dispatch_batches"),
        ("stream, sharded", "dispatch_batches"),
    ],
)
def test_two_processes_refuse_when_rows_are_lost_or_repeated(ranks, way, cause):
    for seen in ranks:
        assert cause in seen[way]


def test_the_best_model_is_chosen_by_a_logged_key(tmp_path):
    run = trainer(
        tmp_path,
        bert("Sequence", 2),
        sequences(lambda row: int(row[0] % 2)),
        ComputeMetrics(ROCAccumulator()),
        learning_rate=0.01,
        eval_strategy="epoch",
        save_strategy="epoch",
        metric_for_best_model="auc",
        batch_eval_metrics=True,
    )
    run.train()
    epochs = [entry for entry in run.state.log_history if "eval_auc" in entry]
    assert [entry["eval_n"] for entry in epochs] == [ROWS] * 3
    assert run.state.best_metric == max(entry["eval_auc"] for entry in epochs)


@pytest.mark.parametrize("same_loader", [False, True])
def test_an_interrupted_evaluation_leaves_no_rows(tmp_path, same_loader):
    class Interrupt(transformers.TrainerCallback):
        steps = 0

        def on_prediction_step(self, *arguments, **others):
            self.steps += 1
            if self.steps == 3:
                raise KeyboardInterrupt

    compute, data = ComputeMetrics(ConfusionAccumulator()), sequences(lambda row: int(row[0] % 2))
    run = trainer(tmp_path, bert("Sequence", 2), data, compute, batch_eval_metrics=True)
    if same_loader:  # as with dataloader_persistent_workers
        loader = run.get_eval_dataloader()
        run.get_eval_dataloader = lambda dataset: loader
    run.add_callback(Interrupt())
    with pytest.raises(KeyboardInterrupt):
        run.evaluate()
    assert pickle.loads(pickle.dumps(compute)).result is None
    assert run.evaluate()["eval_n"] == ROWS


def test_a_refused_batch_ends_its_evaluation():
    compute, good = ComputeMetrics(ROCAccumulator()), EvalPrediction(np.ones(2), np.array([0, 1]))
    assert compute(good, compute_result=False) == {}
    with pytest.raises(ValueError, match="NaN"):
        compute(EvalPrediction(np.full(2, np.nan), np.array([0, 1])), compute_result=False)
    assert compute(good)["n"] == 2


def test_scalars_picks_what_is_returned():
    compute = ComputeMetrics(ConfusionAccumulator(), scalars=lambda r: {"right": r.correct})
    assert compute(EvalPrediction(np.array([0, 1, 1]), np.array([0, 1, 0]))) == {"right": 2}


def test_groups_travel_as_a_second_label_column(tmp_path, mode):
    class WithGroups(transformers.BertForSequenceClassification):
        def forward(self, input_ids, labels=None, group=None):
            return super().forward(input_ids, labels=labels)

    data = sequences(lambda row: int(row[0] % 2))
    data = [sample | {"group": number % 2} for number, sample in enumerate(data)]
    model, options = WithGroups(bert("Sequence", 2).config), {"label_names": ["labels", "group"]}
    run = trainer(tmp_path, model, data, ComputeMetrics(ConfusionAccumulator()), **options, **mode)
    with pytest.raises(ValueError, match=r"2 label columns.*extract="):
        run.evaluate()
    run.compute_metrics = ComputeMetrics(
        Grouped(ConfusionAccumulator()),
        lambda p: {"y_true": p.label_ids[0], "y_pred": p.predictions, "by": p.label_ids[1]},
    )
    assert_found(run.evaluate(), **{"n": ROWS, "0_n": 23, "1_n": 22})


def test_units_travel_as_a_second_label_column(tmp_path, mode):
    class WithUsers(transformers.BertForTokenClassification):
        def forward(self, input_ids, labels=None, user=None):
            return super().forward(input_ids, labels=labels)

    data = sequences(lambda row: [-100, *(row[1:] % 2).tolist()])
    data = [sample | {"user": number // 5} for number, sample in enumerate(data)]
    compute = ComputeMetrics(
        Jackknife(ConfusionAccumulator()),
        lambda p: {"y_true": p.label_ids[0], "y_pred": p.predictions, "unit": p.label_ids[1]},
    )
    model, options = WithUsers(bert("Token", 2).config), {"label_names": ["labels", "user"]}
    assert_found(trainer(tmp_path, model, data, compute, **options, **mode).evaluate(), n=5 * ROWS)
    columns = {name: torch.tensor([sample[name] for sample in data]) for name in data[0]}
    logits = model(columns["input_ids"]).logits
    whole = Jackknife(ConfusionAccumulator(ignore=-100))
    whole.update(columns["labels"], logits, unit=columns["user"])
    assert compute.result.interval("accuracy") == whole.compute().interval("accuracy")


def test_padding_is_ignored_inside_containers_beside_the_templates_own():
    inner = Collection(all=ConfusionAccumulator(), some=ConfusionAccumulator(ignore=0))
    prediction = EvalPrediction(np.array([0, 1, 1, 1]), np.array([0, 1, -100, 1]))
    found = ComputeMetrics(Window(inner, 5))(prediction)
    assert (found["all_n"], found["some_n"], found["all_accuracy"]) == (3, 2, 1)
    assert ComputeMetrics(inner, ignore=None)(prediction)["all_n"] == 4


def test_multilabel_padding_is_ignored_entry_by_entry():
    compute = ComputeMetrics(MultilabelConfusionAccumulator(threshold=0))
    truth = np.array([[1, -100], [-100, -100], [1, 1]], np.float32)
    compute(EvalPrediction(np.ones((3, 2)), truth))
    assert (compute.result.n, compute.result[0].tp, compute.result[1].tp) == (2, 2, 1)


def test_memory_does_not_grow_in_batch_mode():
    rng = np.random.default_rng(0)

    def peak(batches):
        compute = ComputeMetrics(Collection(roc=ROCAccumulator(), labels=ConfusionAccumulator()))
        tracemalloc.start()
        for left in reversed(range(batches)):
            batch = EvalPrediction(rng.normal(size=(32, 512, 2)), rng.integers(2, size=(32, 512)))
            compute(batch, compute_result=not left)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert compute.result.n == batches * 32 * 512
        return most

    assert peak(500) < 1.25 * peak(100)


def test_names_and_the_loss_beside_a_binary_roc(tmp_path, mode):
    model = bert("Sequence", 2, id2label={0: "negative", 1: "positive"})
    members = {"labels": ConfusionAccumulator(), "roc": ROCAccumulator()}
    template = Collection(loss=MeanAccumulator("loss"), **members)
    compute = ComputeMetrics(template, names=model.config.id2label)
    data = sequences(lambda row: int(row[0] % 2))
    run = trainer(tmp_path, model, data, compute, include_for_metrics=["loss"], **mode)
    found, (truth, logits) = run.evaluate(), joined(run)
    assert_found(
        found,
        labels_f1_positive=metrics.f1_score(truth, logits.argmax(1)),
        roc_auc=metrics.roc_auc_score(truth, logits.softmax(1)[:, 1]),
        loss_n=ROWS,
    )
    assert found["eval_loss_mean"] == pytest.approx(metrics.log_loss(truth, logits.softmax(1)))
    assert compute.result["labels"].labels == ("negative", "positive")
    with pytest.raises(ValueError, match="include_for_metrics"):
        trainer(tmp_path, model, data, compute, **mode).evaluate()


def test_bad_names_are_refused_at_once():
    with pytest.raises(ValueError, match="id2label and not label2id"):
        ComputeMetrics(ConfusionAccumulator(), names={"negative": 0, "positive": 1})
