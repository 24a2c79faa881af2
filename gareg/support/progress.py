"""The progress bar of a long call."""

import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

_QUIET_SECONDS = 2.0
_TICK = 0.2


@dataclass(eq=False)
class Progress:
    """A running call and its steps."""

    description: str = ""
    start: float = field(default_factory=time.time)
    total: int = 0
    done: int = 0
    finished: threading.Event = field(default_factory=threading.Event)
    drawing: threading.Lock = field(default_factory=threading.Lock)


@dataclass
class _Display:
    """State shared by all calls in this process."""

    on: bool = True
    calls: list[Progress] = field(default_factory=list)
    watcher: threading.Thread | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


_display = _Display()


def show_progress(on: bool = True) -> None:
    """Turn on or off the progress bar that appears when a call lasts over two seconds.

    It is drawn in terminals and in Jupyter, never where stderr goes to a file or a pipe.

    Examples
    --------
    >>> import gareg
    >>> gareg.show_progress(False)
    >>> gareg.show_progress(True)
    """
    _display.on = bool(on)


@contextmanager
def shown(progress: Progress) -> Iterator[None]:
    """Draw `progress` if the block lasts long enough."""
    with _display.lock:
        _display.calls.append(progress)
        # A thread draws the bar, because compiling and single long steps never report back.
        if _display.on and not (_display.watcher and _display.watcher.is_alive()):
            _display.watcher = threading.Thread(target=_watch, daemon=True)
            _display.watcher.start()
    try:
        yield
    finally:
        progress.finished.set()
        with progress.drawing, _display.lock:  # The bar is wiped before the caller prints.
            _display.calls.remove(progress)


def _watch() -> None:
    """Draw the oldest call's bar once it is due; end when no call runs."""
    while True:
        time.sleep(_TICK)
        with _display.lock:
            if not (_display.calls and _display.on):
                _display.watcher = None
                return
            progress = _display.calls[0]
        with progress.drawing:
            due = time.time() - progress.start > _QUIET_SECONDS
            if due and not progress.finished.is_set() and _on_a_screen():
                _draw(progress)


def _on_a_screen() -> bool:
    """Whether stderr is a terminal or a notebook, either of which can redraw a line."""
    jupyter = sys.modules.get("ipykernel.iostream")
    if jupyter and isinstance(sys.stderr, jupyter.OutStream):
        return True
    # stderr is None under pythonw, and a logger that stands in for it may only have `write`.
    return hasattr(sys.stderr, "isatty") and sys.stderr.isatty()


# tqdm's text bar serves as well. Set in the drawing thread, another could undo the filter.
warnings.filterwarnings("ignore", "IProgress not found")


def _draw(progress: Progress) -> None:
    from tqdm.auto import tqdm

    layout = "{desc}: {n_fmt}/{total_fmt} steps |{bar}| {elapsed}"
    bar = tqdm(desc=progress.description, total=progress.total, leave=False, bar_format=layout)
    with bar:
        bar.start_t = progress.start
        while not progress.finished.is_set():
            bar.total, bar.n = progress.total, progress.done
            bar.refresh()
            progress.finished.wait(_TICK)
