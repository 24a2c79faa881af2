"""The bar shows for long work, where somebody can see it."""

import io
import sys
import time

import nbformat
import pytest
from nbclient import NotebookClient

import gareg
from gareg.support import progress
from gareg.support.threads import each, working


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Logger:
    """What people put in the place of stderr to send it to `logging`."""

    text = ""

    def write(self, text):
        self.text += text

    def getvalue(self):
        return self.text


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize(
    ("stream", "quiet", "on", "shown"),
    [
        (Terminal, 0.01, True, True),
        (Terminal, 0.01, False, False),
        (Terminal, 60, True, False),
        (io.StringIO, 0.01, True, False),
        (Logger, 0.01, True, False),
    ],
)
def test_the_bar_shows_only_for_long_work_on_a_screen(stream, quiet, on, shown, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet)
    monkeypatch.setattr(sys, "stderr", stream())
    gareg.show_progress(on)
    try:
        with working("waiting"):
            list(each(time.sleep, [0.6, 0.6]))
    finally:
        gareg.show_progress(True)
    assert ("waiting" in sys.stderr.getvalue()) == shown


def test_the_bar_shows_in_jupyter():
    cell = nbformat.v4.new_code_cell(
        "import time\n"
        "from gareg.support import progress, threads\n"
        "progress._QUIET_SECONDS = 0.01\n"
        "with threads.working('waiting'):\n"
        "    time.sleep(1)\n"
    )
    notebook = NotebookClient(nbformat.v4.new_notebook(cells=[cell]), timeout=300).execute()
    assert "waiting" in str(notebook.cells[0].outputs)
