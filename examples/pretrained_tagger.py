"""A pretrained tagger under Hugging Face Trainer, scored by entity as seqeval scores it.

It downloads dslim/bert-base-NER (430 MB). The sentences and their labels were written for this
example by a language model, so they are model-labelled and are no benchmark.
"""

import re
import tempfile

from seqeval.metrics import classification_report
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    DataCollatorForTokenClassification,
    Trainer,
    TrainingArguments,
)

from streammetrics import SpanAccumulator
from streammetrics.integrations.transformers import ComputeMetrics

SENTENCES = """\
[PER Marie Curie] left [LOC Warsaw] to study in [LOC Paris] .
The [ORG European Space Agency] launches its rockets from [LOC Kourou] .
A [MISC Norwegian] team under [PER Roald Amundsen] reached the [LOC South Pole] first .
[ORG Toyota] and [ORG Siemens] both buy copper from [LOC Chile] .
[ORG Liverpool] flew from [LOC Liverpool] to [LOC Istanbul] for the [MISC Champions League] final .
Nothing was decided before lunch .
[PER Chinua Achebe] wrote [MISC Things Fall Apart] in [MISC English] .
The ferry crosses [LOC Lake Titicaca] between [LOC Peru] and [LOC Bolivia] .
we changed trains in [LOC zurich] and slept in [LOC milan] .
[PER Darwin] sailed on the [MISC Beagle] , long before [LOC Darwin] had its name .
The [ORG Bank of Japan] kept its rate , and the [MISC Nikkei] rose .
"""

tokenizer = AutoTokenizer.from_pretrained("dslim/bert-base-NER")
model = AutoModelForTokenClassification.from_pretrained("dslim/bert-base-NER")
tags = model.config.id2label


def sample(sentence):
    """A word's tag goes on its first piece. The other pieces get -100."""
    words, ids = [], []
    for name, span, word in re.findall(r"\[(\w+) (.*?)\]|(\S+)", sentence):
        for place, each in enumerate((span or word).split()):
            words.append(each)
            ids.append(model.config.label2id[f"{'I' if place else 'B'}-{name}" if name else "O"])
    pieces = tokenizer(words, is_split_into_words=True)
    owners = pieces.word_ids()
    labels = [-100 if x is None or x in owners[:i] else ids[x] for i, x in enumerate(owners)]
    return {**pieces, "labels": labels}


metrics = ComputeMetrics(SpanAccumulator(tags))
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(folder, per_device_eval_batch_size=4, report_to=[])
    collator = DataCollatorForTokenClassification(tokenizer)
    trainer = Trainer(model, arguments, collator, compute_metrics=metrics)
    logits, labels, logged = trainer.predict(list(map(sample, SENTENCES.splitlines())))
print(f"entity F1 {logged['test_micro_f1']:.4f} over {logged['test_n']:.0f} sentences")
print(metrics.result.report(4))

# The same with seqeval, which needs the padding removed and the ids turned into lists of tags.
truth, predicted = (
    [[tags[x] for x in row[kept]] for row, kept in zip(ids, labels != -100, strict=True)]
    for ids in (labels, logits.argmax(-1))
)
assert metrics.result.report(8) == classification_report(truth, predicted, digits=8)
