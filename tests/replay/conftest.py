import pytest

pytest.importorskip("duckdb")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_chunks(monkeypatch):
    """So that a short log is read in many chunks."""
    monkeypatch.setattr("streammetrics.replay.sources.logs.HEAD_BYTES", 1024)
    monkeypatch.setattr("streammetrics.replay.sources.logs.CHUNK_BYTES", 701)
