import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from streammetrics.replay import replay

HEADER = "label,pred,score\n"
COMMAND = [sys.executable, "-m", "streammetrics"]
FIXTURES = Path(__file__).parent / "fixtures"


def columns(count, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=count)
    scores = (1 / (1 + np.exp(0.5 - truth - rng.normal(size=count)))).round(5)
    return truth, (scores > 0.55).astype(int), scores


def rows(count, seed=0):
    return list(zip(*(column.tolist() for column in columns(count, seed)), strict=True))


def lines(count, seed=0):
    return "".join(f"{true},{pred},{score}\n" for true, pred, score in rows(count, seed))


def write(name, content, mode="wb"):
    with open(name, mode) as file:
        file.write(content if isinstance(content, bytes) else content.encode())
    return name


def append(name, content):
    return write(name, content, "ab")


def replayed(content, **options):
    return replay(write("content.txt", content), **options)


def state_of(content, **options):
    return replayed(content, **options).accumulator


def command(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, timeout=120, **options
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)
