"""Damaged state with a valid checksum loads as a working accumulator or raises ValueError.

FUZZ_ROUNDS sets the mutations per saved file.
"""

import contextlib
import json
import os
import random
import struct
import subprocess
import sys
import warnings
import zlib
from pathlib import Path

import pytest

import streammetrics as sm
from tests.core.saved_states import FOLDER

ODD_VALUES = [
    *(
        None,
        True,
        0,
        1,
        -1,
        2,
        3,
        64,
        -34,
        10**6,
        2**28,
        2**63,
        10**400,
        0.5,
        float("nan"),
        float("inf"),
    ),
    *("", "a", "3", "roc", "window", "<f8", "O", [], {}, [[]], [0, 1], ["a", 1]),
    *({"array": ["<f8", 0]}, {"array": ["<u4", 2**60]}, {"kind": "roc", "settings": []}),
]


def slots(node):
    """Every (container, key) in a JSON tree."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    return [slot for key in keys for slot in [(node, key), *slots(node[key])]]


def mutated(data, rng):
    length = struct.unpack_from("<Q", data, 12)[0]
    tree, arrays = json.loads(data[28 : 28 + length]), bytearray(data[28 + length : -4])
    for _ in range(rng.choice([1, 1, 2, 3])):
        places = slots(tree) or [([0], 0)]
        (node, key), (other, other_key) = rng.choice(places), rng.choice(places)
        action = rng.randrange(6)
        if action == 0:
            del node[key]
        elif action == 1:
            node[key] = json.loads(json.dumps(other[other_key]))
        elif action == 2 and arrays:
            arrays[rng.randrange(len(arrays))] = rng.choice([0, 1, 0x7F, 0x80, 0xFF])
        elif action == 3 and arrays:
            start = rng.randrange(len(arrays)) & ~3
            arrays[start : start + 4] = rng.choice([bytes(4), b"\xff" * 4, b"\0\0\xf0\x7f"])
        else:
            node[key] = json.loads(json.dumps(rng.choice(ODD_VALUES)))
    header = json.dumps(tree).encode()
    body = data[:12] + struct.pack("<QQ", len(header), len(arrays)) + header + arrays
    return body + struct.pack("<I", zlib.crc32(body))


def exercise(accumulator):
    data = accumulator.to_bytes()
    assert sm.from_bytes(data).to_bytes() == accumulator.copy().to_bytes() == data
    with contextlib.suppress(ValueError):  # a total may be past float64
        result = (accumulator + accumulator).compute()
        assert str(result) and result.scalars()
        json.dumps(result.to_dict())


def fuzz(rounds):
    """Every saved file, of each format; and each older one as it is saved again today."""
    warnings.simplefilter("ignore", sm.CrowdedScoresWarning)
    states = {path.read_bytes(): path.stem for path in sorted(FOLDER.glob("*/*.state"))}
    states |= {sm.from_bytes(data).to_bytes(): name for data, name in states.items()}
    loaded = 0
    for data, name in states.items():
        rng = random.Random(name)
        for _ in range(rounds):
            try:
                accumulator = sm.from_bytes(mutated(data, rng))
            except ValueError:
                continue
            exercise(accumulator)
            loaded += 1
    return loaded


def test_fuzzed_state_under_a_cap_on_memory_and_time():
    rounds = int(os.environ.get("FUZZ_ROUNDS", 200))
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30));"
        f"from tests.core.test_fuzz import fuzz; print(fuzz({rounds}))"
    )
    run = subprocess.run(
        [sys.executable, "-W", "error", "-c", code],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=60 + rounds / 2,
    )
    assert run.returncode == 0, run.stderr
    assert int(run.stdout) > rounds / 2  # enough mutants got past the checks to be exercised


def test_deeply_nested_state_is_refused():
    for header in (
        b"[" * 100_000,
        b'{"accumulator":'
        + b'{"kind":"collection","settings":[["a",' * 250
        + b"1"
        + b"]]}" * 250
        + b"}",
    ):
        body = sm.ROCAccumulator().to_bytes()[:12] + struct.pack("<QQ", len(header), 0) + header
        with pytest.raises(ValueError, match="damaged"):
            sm.from_bytes(body + struct.pack("<I", zlib.crc32(body)))
