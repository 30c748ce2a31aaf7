"""Each line of text is a row, part of one, blank or rejected, whatever the chunks."""

import csv
import io
import json
import os
import random

import pytest

from streammetrics.replay.reading.table import OTHER_HEADER
from streammetrics.replay.reading.text.quotes import Quotes
from tests.replay.reading.helpers import read

TAGGED = 'token label pred\n" O O\nOslo LOC PER\nwins O LOC\n" O O\nAda PER PER\n'
TAGS = [("O", "O"), ("LOC", "PER"), ("O", "LOC"), ("O", "O"), ("PER", "PER")]


@pytest.mark.parametrize("separator", "\t ")
@pytest.mark.parametrize("step", [1, 1000])
def test_a_taggers_quotes_are_tokens(separator, step):
    result = read(TAGGED.replace(" ", separator), step=step)
    assert (result.rows, result.lines, result.rejects) == (TAGS, [2, 3, 4, 5, 6], [])


@pytest.mark.parametrize("separator", "\t ")
def test_a_quote_may_be_a_tag(separator):
    text = 'token label pred\n" " "\n" O "\n"Hi O O\n\nyou" O X\n" " O\n'.replace(" ", separator)
    assert read(text).rows == [('"', '"'), ("O", '"'), ("O", "O"), ("O", "X"), ('"', "O")]


def test_quotes_in_two_cells_of_a_tab_separated_line_do_not_join_them():
    assert read('a\tb\tlabel\tpred\n"Go\thome"\t1\t0\n').rows == [("1", "0")]


@pytest.mark.parametrize("closing", ['x"', "x", '"x"'])
@pytest.mark.parametrize("row", ["{},1,0.5\n", "1,0.5,{}\n"])
def test_a_quote_does_not_swallow_rows(row, closing):
    cells = ["x"] * 300
    cells[10], cells[280] = '"x', closing
    header = row.format("text").replace("1,0.5", "label,score")
    result = read(header + "".join(map(row.format, cells)), step=500)
    assert (result.rows, result.rejects) == ([("1", 0.5)] * 300, [])


def test_a_few_rows_between_quotes_are_in_doubt():
    result = read(TAGGED.replace(" ", ","))
    assert [line for line, reason in result.rejects if "in doubt" in reason] == [2, 3, 4, 5]
    assert result.lines == [6]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("place", [0, 2])
def test_cells_with_line_ends_are_read(separator, place):
    texts = ["Hello\nwell, yes, no", 'a "b"\n\nc,', "roses,\n" * 30, "\n", '",\n"', "1,\n2;\n3\t"]
    rows = [["label", "pred"], *[["cat", "dog"] for _ in texts]]
    for row, text in zip(rows, ["text", *texts], strict=True):
        row.insert(place, text)
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator="\n").writerows(rows)
    result = read(file.getvalue(), by="text", step=7)
    assert (result.rows, result.rejects) == ([("cat", "dog", text) for text in texts], [])


def test_quotes_may_be_escaped_with_backslashes():
    cells = [r'"a \"b\", c"', r'"5\""', r'"C:\"', r'"\\\", x"']
    result = read("text,label,pred\n" + "".join(f"{cell},1,0\n" for cell in cells), by="text")
    assert [row[2] for row in result.rows] == ['a "b", c', '5"', "C:\\", '\\", x']


CSV_LINES = [
    *("x,1,0.5", "y,0,0.25", '"x, y",1,1e-1', '"a" "b",1,0.5', 'x,"1" "0",0.5', '"open,1,0.5'),
    *('shut",0,0.5', '"two\nlines",1,0.5', "", ",,", " ", '"",""', "x,1", "x,1,0.5,9", "x,1,0.5,"),
    *("TEXT,Label,score", "label,text,score", "x,1,0_5", "x,1,50%", "x,1,", "\udce9,1,0.5"),
    *(
        "x,\udce9,0.5",
        '  "x",  "1" ,0.5',
        '5" nail,1,0.5',
        '",0,0.5',
        "Total,12,7.5",
        "\ufeffx,1,1",
    ),
    *('x,1,"0.5', '"', "\0,1,0.5", '"x""",1,0.5', "x,1,0.5,,", 'x,1,0.5,""', "x,\udce9"),
]
JSON_LINES = [
    *('{"label": 1, "p": {"s": 0.5}}', '{"label": "a", "p": {"s": "0.25"}, "z": [1]}', "", " "),
    *('{"label": 1, "p": {"s": 0.5},}', '{"label": 1,', '"p": {"s": 0.5}}', "null", "[1]", "{}"),
    *('{"label": 1}{"label": 0}', '{"label": 1, "label": 0}', '{"label": 1, "p": 7}', "{"),
    *('{"label": 1.0, "p": {"s": true}}', '{"label": 1, "p": {"s": "0_5"}}', '{"label": "\udce9"}'),
    *('{"p": {"s": 1, "s": 0}}', '{"label": NaN, "p": {"s": 1e2}}', ' {"label": 1} ', '{"label":'),
    *('{"z": 1, "z": 2, "label": 0}', '{"label": 1},', '{"label": "a', '{"label": {"a": 1}}'),
    *('{"Label": 1, "p": {"s": [1]}}', '{"label": 1, "p": {"s": "1,5"}}', '{"label": 1}\0'),
]
CSV_HEAD = "text,label,score\n" + "x,1,0.5\nx,0,0.5\n" * 2
JSON_HEAD = '{"label": 1, "p": {"s": 0.5}}\n' * 4


def damaged(head, lines, end="\n", **options):
    text = (head + "".join(line + "\n" for line in lines)).replace("\n", end)
    size = len(head.replace("\n", end)) + 1
    return read(text.encode(errors="surrogateescape"), head=size, **options)


def fates(result):
    return dict(zip(result.lines, result.rows, strict=True)) | dict(result.rejects)


@pytest.mark.parametrize("seed", range(12))
def test_no_line_is_lost_and_chunks_change_nothing(seed):
    rng = random.Random(seed)
    separator, end = rng.choice(",,\t; "), rng.choice(["\n", "\r\n"])
    pool = rng.sample(CSV_LINES, 8) + CSV_LINES[:2] * rng.choice([1, 8])
    lines = [line.replace(",", separator) for line in rng.choices(pool, k=60)]
    head = CSV_HEAD.replace(",", separator)
    whole = damaged(head, lines, end)
    assert damaged(head, lines, end, step=rng.randint(1, 90))[:3] == whole[:3]
    assert len(fates(whole)) == len(whole.lines) + len(whole.rejects)


@pytest.mark.parametrize(
    ("head", "pool", "options"),
    [
        (CSV_HEAD, [x for x in CSV_LINES if x.count('"') % 2 == 0 and "\n" not in x], {}),
        (JSON_HEAD, JSON_LINES, {"score": "p.s"}),
    ],
    ids=["csv", "json"],
)
def test_a_lines_fate_does_not_depend_on_its_neighbours(head, pool, options):
    first = head.count("\n") + 1
    alone = {line: fates(damaged(head, [line], **options)).get(first) for line in pool}
    passed_over = {line for line, fate in alone.items() if fate is None}
    assert passed_over <= {"", " ", ",,", '"",""', "TEXT,Label,score"}
    rng = random.Random(0)
    for count in (2, 2, 3, 3, 5, 8, 300, 9000):
        lines = rng.choices(pool, k=count)
        together = fates(damaged(head, lines, **options))
        assert [together.get(first + at) for at in range(count)] == [alone[x] for x in lines]


@pytest.mark.parametrize(
    ("line", "fate"),
    [
        ('"a" "b",1,0.5', ("1", 0.5)),
        ('x,"1" "0",0.5', "a quote is not closed"),
        ("x,1", "the row should have 3 cells, and has 2"),
        ("x,1,0.5,9,9", "the row should have 3 cells, and has 5"),
        ("label,TEXT,score", OTHER_HEADER),
        ("Total,12,7.5", "it is a row of totals, and not a prediction"),
        ("total,1,0.5", ("1", 0.5)),
        ("x,1,0_5", ("1", None)),
        ("x,1,0.true", ("1", None)),
        ("x,1,5%%", ("1", None)),
        ("x,1,TRUE", ("1", 1.0)),
        ('x,1,"\N{MINUS SIGN}1 234.5"', ("1", -1234.5)),
    ],
)
def test_the_fate_of_a_line(line, fate):
    assert fates(damaged(CSV_HEAD, [line]))[6] == fate


@pytest.mark.parametrize(
    ("line", "fate"),
    [
        ('{"label": 1, "p": {"s": 0.5},}', ("1", 0.5)),
        ('{"label": 1, "label": 0}', "the object has a field twice"),
        ('{"label": 1}{"label": 0}', "the line is not one JSON object"),
        ("null", "the line is not one JSON object"),
    ],
)
def test_the_fate_of_a_json_line(line, fate):
    assert fates(damaged(JSON_HEAD, [line], score="p.s"))[5] == fate


@pytest.mark.parametrize(
    ("other", "weights"),
    [("0,5", [950, 1200]), ("0.5", [950, 1.2]), ("1.250,75", [950, 1200]), ("x", [950, 1.2])],
)
def test_any_column_shows_the_decimal_mark(other, weights):
    text = f"label;pred;other;w\n1;1;{other};950\n1;1;{other};1.200\n"
    assert [row[2] for row in read(text, weight="w").rows] == weights


def test_a_column_with_both_marks_leaves_thousands_in_doubt():
    text = "label;score\n1;0,5\n1;0.5\n1;1.200\n1;1,200\n1;7\n"
    assert [row[1] for row in read(text).rows] == [0.5, 0.5, None, None, 7]


@pytest.mark.parametrize("mark", ".,")
def test_many_columns_of_numbers_are_spelled_like_one(mark):
    header = ";".join(f"p{index}" for index in range(12))
    text = f"label;{header}\n1;{'0.5;' * 9}25%;0_5;1 200.5\n".replace(".", mark)
    assert read(text, score="p*").rows == [("1", *[0.5] * 9, 0.25, None, 1200.5)]


def test_a_header_may_have_a_line_break():
    result = read('"True\r\nlabel","Predicted\nlabel"\na,b\n')
    assert (result.rows, result.lines) == ([("a", "b")], [4])


def test_a_header_is_passed_over_in_any_case():
    text = 'Étiquette,pred\na,b\n"ÉTIQUETTE", Pred\n\ufeffétiquette,PRED\nÉtiquette,b\n'
    assert read(text, true="étiquette").rows == [("a", "b"), ("Étiquette", "b")]


def test_a_field_may_first_appear_late():
    text = '{"label": 1, "pred": 1}\n' * 50 + '{"label": 0, "pred": 1, "a": {"City": "Oslo"}}\n'
    assert read(text, by="a.city", head=100).rows[-2:] == [("1", "1", None), ("0", "1", "Oslo")]
    with pytest.raises(ValueError, match=r"--by 'town' is not a column.*'a\.City'"):
        read(text, by="town", head=100)


@pytest.mark.parametrize(("score", "prefix"), [("p.*", None), ("p", None), ("p_*", "p_")])
def test_a_class_that_first_appears_late_is_refused(score, prefix):
    def line(scores):
        fields = {prefix + name: s for name, s in scores.items()} if prefix else {"p": scores}
        return json.dumps({"label": "a", **fields}) + "\n"

    text = line({"a": 0.6, "b": 0.4}) * 9 + line({"a": 0.06, "b": 0.04, "c": 0.9})
    result = read(text, score=score, head=200)
    assert result.rows == [("a", 0.6, 0.4)] * 9
    assert [line for line, reason in result.rejects if "class that the first" in reason] == [10]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1,1,0.9\n0,0,0.1\n", "no header.*--no-header"),
        ("cat,dog\ncat,cat\n", "no header.*--no-header"),
        ("1,0\n0,0\nlabel,pred\n1,1\n", "'1,0' reads as a row, but is above the header"),
        ("标签,预测\n1,1\n".encode("gbk"), "header is not UTF-8.*--encoding"),
        ('2024-01-31 INFO {"label": 1, "pred": 1}\n' * 3, "text before their JSON"),
        ('ts=5 msg="a b" label=1 pred=0\n' * 3, "logfmt"),
        ("% Iris\n@RELATION iris\n@ATTRIBUTE label {a,b}\n@DATA\na\n", "ARFF"),
        ('// run 7\n[\n {\n  "label": 1,\n  "pred": 1\n }\n]', "does not start with it"),
        (b"ORC\x0a\x06", "an ORC file"),
        (b"Obj\x01\x04", "an Avro file"),
        (b"\x80\x04\x95", "a pickle"),
        (b"BZh91AY&SY", "bzip2"),
        (b"PK\x03\x04\0\0log.csv", "zip archive"),
        (b"\x01\0\x02\0", "it is binary"),
    ],
)
def test_what_cannot_be_read_is_named(content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


USUAL_NOTES = ["a", '"a\nb"', '"\n\n"', '"a ""b""\n,c"', '"x,y"', '""', '"\ntotal,1,2\n"']
ODD_NOTES = ['"', 'a"b', '"a\n1,0,b\n0,1,c"', '"a\\"\nb"', '"\nnote,label,pred\n"', '"a" b', '"x\n']


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_ROUNDS", 60))))
def test_rows_that_span_lines_are_the_same_in_bulk_and_one_by_one(seed, monkeypatch):
    rng = random.Random(seed)
    notes, place = USUAL_NOTES * rng.choice([3, 30]) + ODD_NOTES, rng.randrange(3)
    rows = [["label", "pred"], *([rng.choice("01"), rng.choice("01")] for _ in range(30))]
    for number, row in enumerate(rows):
        row.insert(place, rng.choice(notes) if number else "note")
    rows.insert(rng.randrange(9, 30), rng.choice([["", "", ""], rows[0], ["total", '"\n"', "9"]]))
    text, step = "".join(",".join(row) + "\n" for row in rows), rng.choice([23, 1000])
    in_bulk = read(text, step=step)[:3]
    monkeypatch.setattr(Quotes, "_plain_lines", lambda *_: 0)
    assert in_bulk == read(text, step=step)[:3]
