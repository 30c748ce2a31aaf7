"""The bytes of a log: compression, and files that change while they are read."""

import gzip
import os
import signal
import struct

import pytest

from streammetrics.replay import replay
from streammetrics.replay.sources.streams import zstd
from tests.replay.helpers import HEADER, lines, replayed, state_of, write

TEXT = (HEADER + lines(300)).encode()


@pytest.mark.parametrize("magic", [0x184D2A50, 0x184D2A57, 0x184D2A5F])
def test_skippable_zstd_frames_are_passed_over(magic):
    frame = struct.pack("<II", magic, 5) + b"hello"
    data = frame + zstd.compress(TEXT[:999]) + frame + zstd.compress(TEXT[999:]) + frame
    assert state_of(data) == state_of(TEXT)


def test_zstd_with_a_long_window_is_read():
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    data = compressor.compress(TEXT) + compressor.flush()
    with pytest.raises(zstd.ZstdError, match="memory"):
        zstd.decompress(data)
    assert state_of(data) == state_of(TEXT)


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_rows_after_the_compressed_data_are_not_lost(compress):
    with pytest.raises(ValueError, match="damaged"):
        replayed(compress(TEXT) + b"1,1,0.5\n")


def test_text_that_ends_inside_a_character_is_refused():
    with pytest.raises(ValueError, match=r"content\.txt.*truncated"):
        replayed("label,pred\na,a\nb,bc".encode("utf-16")[:-1])


@pytest.mark.parametrize("after", ["", HEADER + lines(30_000, 1)], ids=["empty", "refilled"])
def test_a_log_that_is_truncated_while_it_is_read_is_refused(after, small_chunks):
    write("log.csv", HEADER + lines(20_000))

    def truncate(share, rows):
        if rows < 100:
            write("log.csv", after)

    with pytest.raises(ValueError, match="truncated or overwritten while"):
        replay("log.csv", progress=truncate)


def test_a_replay_leaves_signals_and_open_files_as_they_were():
    handlers, during = [signal.getsignal(kind) for kind in (signal.SIGINT, signal.SIGTERM)], []

    def look(share, rows):
        during.append([signal.getsignal(kind) for kind in (signal.SIGINT, signal.SIGTERM)])

    def free_descriptor():
        os.close(descriptor := os.open(os.devnull, os.O_RDONLY))
        return descriptor

    before = free_descriptor()
    replay(write("log.csv", TEXT), checkpoint="checkpoint", progress=look)
    assert (during, free_descriptor()) == ([handlers], before)
