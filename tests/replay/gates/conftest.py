import pytest

from streammetrics.cli import main


@pytest.fixture
def run(capsys):
    def run(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run
