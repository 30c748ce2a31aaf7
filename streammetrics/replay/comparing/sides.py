"""From what a user names as A and B to two states that are ready to be compared."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

from streammetrics.replay import state as states
from streammetrics.replay.comparing.matching import KeepingCounter, Overlap, keep_shared_rows
from streammetrics.replay.comparing.two_models import TwoModels
from streammetrics.replay.counting.counter import RowCounter
from streammetrics.replay.options import Options
from streammetrics.replay.query.joining.spill import Spill
from streammetrics.replay.run import Progress, Run, as_logs
from streammetrics.replay.sources import folders, paths
from streammetrics.replay.state import ReplayState


class Side(NamedTuple):
    """`name` is short, and has no absolute path. `files` are its saved states, if it has any."""

    name: str
    state: ReplayState
    files: Sequence[str] = ()


class Sides(NamedTuple):
    """`overlap` is known only for two logs with --id."""

    a: Side
    b: Side
    in_one_log: bool = False
    overlap: Overlap | None = None


@dataclass
class SideReader:
    """Reads the sides of one comparison."""

    options: Options
    progress: Progress | None
    exclude: Sequence[str]

    def sides(self, a: Any, b: Any) -> Sides:
        """`b` is None if `a` holds both models."""
        first, second = as_logs(a), None if b is None else as_logs(b)
        if second is None or (self.options.has_two_models and _are_same(first, second)):
            return self._of_one_log(first)
        given = [x for x in (*first, *second, *self.options.truth_files * 2) if isinstance(x, str)]
        if given.count(paths.STANDARD_INPUT) > 1:
            raise ValueError(
                "standard input can be read only once, so it cannot serve both A and B"
            )
        saved = [self._saved_files(first), self._saved_files(second)]
        if any(saved) and self.options.has_two_models:
            raise ValueError("a saved state holds one model, so give --score and --pred only once")
        if self.options.id and not any(saved):
            (a, b), overlap = self._by_id([first, second])
        else:
            a, b, overlap = *map(self._alone, (first, second), saved, "ab"), None
        if all(saved):
            _require_no_flags(self.options, a, b)
        names = _names(first, second)
        return Sides(Side(names[0], a, saved[0]), Side(names[1], b, saved[1]), overlap=overlap)

    def _saved_files(self, given: list[Any]) -> list[str]:
        """Empty for logs. A folder is one of saved states only if it has no logs."""
        if not all(isinstance(each, str) and each != paths.STANDARD_INPUT for each in given):
            return []
        exclude = self.exclude
        found = [
            path
            for each in given
            for path in paths.matching(each, exclude) or paths.matching(each, exclude, states=True)
        ]
        are_saved = found and all(map(folders.is_saved_state, found))
        return paths.expand(given, exclude, states=True) if are_saved else []

    def _alone(self, logs: list[Any], saved: list[str], model: str) -> ReplayState:
        if saved:
            return states.merged(saved, allow_repeats=self.options.allow_repeats)
        return self._replayed(logs, self.options.of_model(model), RowCounter)[0]

    def _replayed(
        self, logs: list[Any], options: Options, counting: Callable[..., Any]
    ) -> tuple[ReplayState, Any]:
        """The state, and the counter of the pass that it is from."""
        counters = []

        def new_counter(*arguments: Any) -> Any:
            counters.append(counting(*arguments))
            return counters[-1]

        options = replace(options, for_comparing=True)
        run = Run(
            logs, options, None, None, self.progress, None, self.exclude, counting=new_counter
        )
        state = run.once().state
        # A pass with more focus is given up if the logs have changed meanwhile.
        settings = state.accumulator.empty()
        used = (
            x for x in counters if x.accumulator is not None and x.accumulator.empty() == settings
        )
        return state, next(used)

    def _by_id(self, both: list[list[Any]]) -> tuple[list[ReplayState], Overlap]:
        with ExitStack() as stack:
            keeping = partial(KeepingCounter, stack.enter_context(closing(Spill())))
            options = map(self.options.of_model, "ab")
            runs = list(map(partial(self._replayed, counting=keeping), both, options))
            overlap = keep_shared_rows(*(counter for _, counter in runs))
        own = [replace(x, accumulator=last.accumulator, accounts=last.accounts) for x, last in runs]
        return own, overlap

    def _of_one_log(self, logs: list[Any]) -> Sides:
        options = self.options
        if not options.has_two_models:
            raise ValueError(
                "name two logs or saved states, or one log with --score twice or --pred twice "
                "(in Python, score= and score_b=, or pred= and pred_b=)"
            )
        if self._saved_files(logs):
            raise ValueError("a saved state holds one model; name two states, or a log with both")
        for role in ("score", "pred"):
            if getattr(options, f"{role}_b") is None:
                if getattr(options, role):
                    raise ValueError(
                        f"--{role} is given once, so it is not clear whose it is; "
                        "give it for A and then for B, or leave it out"
                    )
                unset: dict[str, Any] = {role: ""}  # a usual column is neither model's
                options = replace(options, **unset)
        both, counter = self._replayed(logs, options, TwoModels)
        models = zip(map(options.of_model, "ab"), counter.states(both), strict=True)
        a, b = (Side(_model_name(own, state), state) for own, state in models)
        return Sides(a, b, in_one_log=True)


def _are_same(first: list[Any], second: list[Any]) -> bool:
    a, b = (
        [paths.identity(x) if isinstance(x, str) else id(x) for x in y] for y in (first, second)
    )
    return a == b


def _require_no_flags(options: Options, *saved: ReplayState) -> None:
    """One that only repeats how both were saved does no harm."""
    for flag in options.flags():
        role = flag.removeprefix("--")
        if {str(getattr(options, role, ""))} != {
            state.accounts.columns.get(role) for state in saved
        }:
            raise ValueError(
                f"A and B are saved states, so {flag} has no rows to work on; "
                "pass it to `replay --save` when you make them"
            )


def _model_name(options: Options, state: ReplayState) -> str:
    """A pattern stays one, as its columns may be many."""
    role = "score" if "score" in state.accounts.columns else "pred"
    given = getattr(options, role)
    return given if isinstance(given, str) and given else state.accounts.columns[role]


def _names(*sides: list[Any]) -> list[str]:
    """The shortest ends of their paths that tell them apart."""
    firsts = [paths.shown(x[0]) if isinstance(x[0], str) else "a table" for x in sides]
    parts = [PurePath(os.path.splitdrive(x)[1].lstrip(os.sep)).parts or (x,) for x in firsts]
    sizes = range(1, max(map(len, parts)) + 1)
    size = next((n for n in sizes if parts[0][-n:] != parts[1][-n:]), 1)
    more = [f" and {len(logs) - 1:,} more" * (len(logs) > 1) for logs in sides]
    return ["/".join(own[-size:]) + others for own, others in zip(parts, more, strict=True)]
