"""A Python table as a log: a data frame, a relation or an Arrow stream."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from streammetrics.replay.reading import opening
from streammetrics.replay.reading.request import Request
from streammetrics.replay.reading.table import RowTable
from streammetrics.replay.sources.identity import landmarks, samples
from streammetrics.replay.sources.identity.fingerprints import Excerpt, Source
from streammetrics.replay.sources.identity.samples import RowSamples
from streammetrics.replay.sources.logs import Log, blamed


class TableLog(Log):
    """It has no bytes, so its fingerprint is that of a text with each row's hash on a line."""

    table: RowTable

    def __init__(self, thing: Any, request: Request) -> None:
        package = type(thing).__module__.partition(".")[0].strip("_")
        self.name = f"<{package}.{type(thing).__name__}>"
        self.source = Source(self.name)
        self._excerpt = Excerpt()
        with blamed(self.name):
            self.table = opening.open_object(thing, request)
        self.rereadable = self.table.rereadable

    def close(self) -> None:
        self.table.close()

    def chunks(self) -> Iterator[Any]:
        with blamed(self.name):
            yield from self.table.chunks(0)

    def _sample_text(self, chunk: Any) -> tuple[bytes, RowSamples]:
        hashes = np.zeros(len(chunk), "<u8")
        for column in self.table.content(chunk):
            hashes = hashes * landmarks.MIXER + np.frombuffer(column, np.uint64)
        text = (hashes.tobytes().hex("\n", 8) + "\n" * bool(len(chunk))).encode()
        return text, samples.of_text(text, self.source)

    def _add_text(self, chunk: Any, sampled: tuple[bytes, RowSamples] | None) -> None:
        if sampled is not None:
            self._excerpt.add_rows(self.source, *sampled)
