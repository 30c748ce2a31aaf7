"""Following, with the logs changed at known moments and no waiting."""

import threading

import pytest

from streammetrics.replay import follow, run


class Script(threading.Event):
    """In place of each pause, runs a generator to its next `yield`; and stops when that ends."""

    def __init__(self, steps):
        super().__init__()
        self.steps = steps

    def wait(self, timeout=None):
        return next(self.steps, self) is self


def followed(logs, steps, **options):
    """The last report. `steps(reports)` changes the files, and yields to let them be looked at."""
    reports = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run._Pace, "run", lambda self, job: job() or True)
        return follow(logs, reports.append, stop=Script(steps(reports)), **options)
