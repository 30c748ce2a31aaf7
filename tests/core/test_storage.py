import errno
import json
import os
import signal
import struct
import subprocess
import sys
import time
import zlib

import pytest

import streammetrics as sm
from streammetrics import state_format
from tests.core.saved_states import FOLDER, accumulators
from tests.core.subjects import BUILT_IN_KINDS

SAVED = sorted(FOLDER.glob("v*/*.state"))


def roc():
    return sm.ROCAccumulator().update([0, 1], [0.2, 0.7])


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_saved_files_keep_opening(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    loaded = sm.load(path)
    scalars = (loaded + loaded.empty()).compute().scalars()
    assert {key: scalars[key] for key in expected} == pytest.approx(expected, nan_ok=True)
    if path.parent.name == f"v{state_format.VERSION}":
        assert loaded.to_bytes() == path.read_bytes()


@pytest.mark.parametrize("accumulator", accumulators(), ids=lambda accumulator: accumulator.kind)
def test_the_same_rows_still_give_the_saved_state(accumulator):
    saved = sm.load(FOLDER / f"v{state_format.VERSION}" / f"{accumulator.kind}.state")
    if accumulator.kind == "calibration":  # the last bit of a logarithm varies by processor
        assert saved.compute().scalars() == pytest.approx(accumulator.compute().scalars())
    else:
        assert saved == accumulator


def test_every_kind_has_a_saved_file():
    assert {path.stem for path in SAVED} == BUILT_IN_KINDS


def test_every_truncation_and_every_flipped_byte_is_refused():
    data = roc().to_bytes()
    for position in range(1, len(data)):
        with pytest.raises(ValueError, match="truncated"):
            sm.from_bytes(data[:position])
        with pytest.raises(ValueError):
            sm.from_bytes(data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :])
    with pytest.raises(ValueError, match="damaged"):
        sm.from_bytes(data + b"\n")


def test_a_newer_file_says_to_upgrade():
    data = roc().to_bytes()
    body = data[:8] + struct.pack("<I", state_format.VERSION + 1) + data[12:-4]
    with pytest.raises(ValueError, match=r"newer .* upgrade"):
        sm.from_bytes(body + struct.pack("<I", zlib.crc32(body)))


@pytest.mark.parametrize("content", [b"", b"y_true,y_pred\n0,1\n"])
def test_another_kind_of_file_is_named(tmp_path, content):
    (tmp_path / "log.csv").write_bytes(content)
    with pytest.raises(ValueError, match=r"log\.csv.*not a streammetrics state"):
        sm.load(tmp_path / "log.csv")


def test_a_loaded_state_does_not_share_the_buffer():
    data = bytearray(roc().to_bytes())
    loaded = sm.from_bytes(data)
    data[:] = bytes(len(data))
    assert loaded == roc()


def test_a_state_dict_is_plain():
    assert sm.ROCAccumulator().load_state_dict(json.loads(json.dumps(roc().state_dict()))) == roc()


def test_a_subclass_survives_copying():
    class Mine(sm.ROCAccumulator):
        def __init__(self):
            super().__init__(max_bins=9)

    mine = Mine().update([1], [0.5])
    assert type(mine + mine) is Mine and (mine + mine).compute().n == 2


def test_saving_keeps_permissions_and_links(tmp_path):
    target, link = tmp_path / "state", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    roc().save(link)
    assert link.is_symlink() and sm.load(target) == roc() and target.stat().st_mode & 0o777 == 0o600


def save_in_another_process(path, setup):
    code = (
        "import os, resource, signal, sys, numpy as np, streammetrics as sm\n"
        "big = sm.ROCAccumulator().update(np.arange(60000) % 2, np.arange(60000))\n"
        f"{setup}\n"
        "try:\n    big.save(sys.argv[1])\nexcept OSError as error:\n    sys.exit(error.errno)"
    )
    return subprocess.Popen(
        [sys.executable, "-c", code, path.name], cwd=path.parent, stdout=subprocess.PIPE
    )


def test_a_write_that_runs_out_of_room_leaves_the_previous_file(tmp_path):
    roc().save(tmp_path / "state")
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"
    assert save_in_another_process(tmp_path / "state", limit).wait() == errno.EFBIG
    assert sm.load(tmp_path / "state") == roc() and os.listdir(tmp_path) == ["state"]


def test_a_read_only_folder_leaves_the_previous_file(tmp_path):
    roc().save(tmp_path / "state")
    tmp_path.chmod(0o555)
    unprivileged = "os.geteuid() or os.setuid(65534)"
    assert save_in_another_process(tmp_path / "state", unprivileged).wait() == errno.EACCES
    tmp_path.chmod(0o755)
    assert sm.load(tmp_path / "state") == roc()


@pytest.mark.parametrize("delay", [0, 0.003, 0.011])
def test_a_kill_leaves_a_whole_file(tmp_path, delay):
    loop = "while True: big.save(sys.argv[1]); print(flush=True)"
    with save_in_another_process(tmp_path / "state", loop) as process:
        process.stdout.readline()
        time.sleep(delay)
        process.send_signal(signal.SIGKILL)
    assert sm.load(tmp_path / "state").compute().n == 60000
