import logging

import pytest

from sarfocus._cli.main import main


@pytest.fixture
def said(caplog):
    """Gives the notices so far."""
    caplog.set_level(logging.INFO, "sarfocus")
    return lambda: caplog.text


@pytest.fixture
def command(capsys):
    """Runs the command, which must end with this status, and gives all that it printed."""

    def run(*words, status=0):
        with pytest.raises(SystemExit) as end:
            main([str(word) for word in words])
        printed = "".join(capsys.readouterr())
        assert end.value.code == status, printed
        return printed

    return run
