"""Shows mrtools' log on stderr: messages as lines, and progress as a bar on a terminal."""

import contextlib
import logging
import os
import sys
import textwrap
import time
from collections.abc import Iterator
from typing import Any

import click

from mrtools.cli.units import format_size
from mrtools.progress import Progress
from mrtools.stdio import escape_unprintable

_logger = logging.getLogger("mrtools")

DEFAULT_WIDTH = 80


def get_terminal_width(descriptor: int = 2) -> int:
    """Return COLUMNS, or else the width of the terminal at `descriptor`, or else 80."""
    with contextlib.suppress(KeyError, ValueError):
        if (width := int(os.environ["COLUMNS"])) > 0:
            return width
    with contextlib.suppress(OSError):
        return os.get_terminal_size(descriptor).columns or DEFAULT_WIDTH
    return DEFAULT_WIDTH


def print_message(message: str) -> None:
    """Print to stderr. A terminal would break a long line in the middle of a word."""
    if sys.stderr.isatty() and "\n" not in message:
        width = get_terminal_width()
        lines = textwrap.wrap(
            message, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
        message = "\n".join(lines)
    click.echo(message, err=True)


class LineHandler(logging.Handler):
    UPDATE_SECONDS = 5.0

    def __init__(self) -> None:
        super().__init__()
        self._stage, self._stage_start_time, self._update_time = "", 0.0, time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if progress := getattr(record, "progress", None):
            self._update_progress(progress)
        else:
            self._print_message(record.getMessage())

    def _print_message(self, message: str) -> None:
        self.flush()
        self._update_time = time.monotonic()
        print_message(escape_unprintable(message))

    def _update_progress(self, progress: Progress) -> None:
        now = time.monotonic()
        if progress.stage != self._stage:
            self._stage, self._stage_start_time = progress.stage, now
        if now - self._update_time < self.UPDATE_SECONDS:
            return
        self._update_time, elapsed = now, now - self._stage_start_time
        fraction = min(progress.completed / progress.total, 1) if progress.total else 0
        details = [f"{fraction:.0%}"]
        if fraction and elapsed:
            if progress.is_in_bytes:
                details.append(f"{format_size(progress.completed / elapsed)}/s")
            minutes, seconds = divmod(round(elapsed / fraction - elapsed), 60)
            details.append(f"{minutes}:{seconds:02d} left")
        self._draw_progress(progress.stage, fraction, ", ".join(details))

    def _draw_progress(self, stage: str, fraction: float, details: str) -> None:
        self._print_message(f"{stage}: {details}")


class TerminalHandler(LineHandler):
    UPDATE_SECONDS = 0.2
    _live: Any = None

    def __init__(self) -> None:
        super().__init__()
        self._update_time += 0.3  # a short job finishes before rich would have been imported

    def _draw_progress(self, stage: str, fraction: float, details: str) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        if not self._live:
            # No refresh thread, since tasks are forked.
            self._live = Live(
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        row = Table.grid(padding=(0, 1))
        row.add_row(stage, ProgressBar(total=1, completed=fraction, width=30), details)
        self._live.update(row, refresh=True)

    def flush(self) -> None:
        """Remove the progress bar."""
        if self._live:
            self._live.stop()
        self._live = None


def set_verbosity(quiet: bool = False, verbose: bool = False) -> None:
    _logger.setLevel(logging.WARNING if quiet else logging.DEBUG if verbose else logging.INFO)
    logging.getLogger("mrtools.progress").setLevel(logging.WARNING if quiet else logging.DEBUG)


def clear_progress() -> None:
    for handler in _logger.handlers:
        handler.flush()


@contextlib.contextmanager
def configure_logging() -> Iterator[None]:
    handler = TerminalHandler() if sys.stderr.isatty() else LineHandler()
    _logger.addHandler(handler)
    _logger.propagate = False  # a job file may configure the root logger for its own messages
    set_verbosity()
    try:
        yield
    finally:
        handler.flush()
        _logger.removeHandler(handler)
