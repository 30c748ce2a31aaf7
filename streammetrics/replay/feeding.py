"""Chunks of logs to the counter: parsed side by side, and counted in order."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from streammetrics.replay.query.hashes import row_hashes
from streammetrics.replay.query.parsed import THREADS, Parsed
from streammetrics.replay.query.parser import Parser
from streammetrics.replay.sources.logs import FileLog, Log, blamed


class _Prepared(NamedTuple):
    parser: Parser
    chunk: Any
    parsing: Future[tuple[Parsed, Any]]


class Feeder:
    """Between any two steps of `feed`, a log's source has exactly the chunks that were taken.

    Args:
        admit: Called once for each log, in order, before any chunk of it is taken.
        parser_for: Called once for each log, after `admit` unless the log is prepared.
        take: Given each parsed chunk, in order. It takes all of it, or raises.
        sampled: Whether sources get their full fingerprint, which only a comparison needs.
    """

    def __init__(
        self,
        pool: ThreadPoolExecutor,
        admit: Callable[[Log], None],
        parser_for: Callable[[Log], Parser],
        take: Callable[[Parsed], None],
        *,
        sampled: bool,
    ) -> None:
        self._pool = pool
        self._admit = admit
        self._parser_for = parser_for
        self._take = take
        self._sampled = sampled
        self._parsers: WeakKeyDictionary[Log, Parser] = WeakKeyDictionary()
        self._prepared: WeakKeyDictionary[Log, _Prepared] = WeakKeyDictionary()

    def prepare(self, log: FileLog) -> None:
        """Parse the first chunk of a log whose turn has not come. Any thread may call it."""
        if chunk := log.first_chunk():
            parser, parsing = self._parser_for(log), Future[tuple[Parsed, Any]]()
            parsing.set_result(self._parse(parser, log, chunk))
            self._prepared[log] = _Prepared(parser, chunk, parsing)

    def _parse(self, parser: Parser, log: Log, chunk: Any) -> tuple[Parsed, Any]:
        with blamed(log.name):
            parsed = parser.parse(chunk)
            return parsed, log.sample(chunk, row_hashes(parsed)) if self._sampled else None

    def feed(self, log: Log) -> Generator[None, None, None]:
        """Take what the log holds now, pausing after each chunk."""
        prepared = self._prepared.pop(log, None)
        if log not in self._parsers:
            self._admit(log)
            self._parsers[log] = prepared.parser if prepared else self._parser_for(log)
        parser = self._parsers[log]
        waiting: deque[tuple[Any, Future[tuple[Parsed, Any]]]] = deque()
        ahead = 0  # what the first chunk shows makes the others quicker to parse

        def take_until(left: int) -> Generator[None, None, None]:
            while len(waiting) > left:
                chunk, parsing = waiting.popleft()
                parsed, sampled = parsing.result()
                parsed.placed(log.name, log.source.lines)
                self._take(parsed)
                log.advance(chunk, parsed.lines, sampled)
                yield

        try:
            for chunk in log.chunks():
                if prepared and chunk == prepared.chunk:
                    waiting.append((chunk, prepared.parsing))
                elif chunk is not None:
                    waiting.append((chunk, self._pool.submit(self._parse, parser, log, chunk)))
                prepared = None
                yield from take_until(0 if chunk is None else ahead)
                ahead = THREADS + 1
            yield from take_until(0)
        finally:
            for _, parsing in waiting:
                if not parsing.cancel():
                    parsing.exception()  # wait, as it may be reading the log's file
