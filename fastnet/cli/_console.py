"""Talking to the terminal: news goes to stdout, and each warning or error is one line on stderr."""

import _thread
import io
import logging
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

# A shell reports death by a signal as 128 plus its number.
_FAILED, _MISUSED, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141
# Their messages explain themselves without the name of their type.
_EXPECTED = (ValueError, TypeError, OSError, ImportError, FloatingPointError, RuntimeError)
_RESEND_SECONDS = 0.05  # long enough to have left the callback


class UsageError(Exception):
    """Arguments that are wrong whatever the data."""


class _Printer(logging.Handler):
    """Unlike a `StreamHandler`, it lets a failed write raise, rather than print a traceback."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage())


@contextmanager
def printing(logger: logging.Logger) -> Iterator[None]:
    """Send a logger's news to stdout, in place of its own handlers."""
    handlers, level = logger.handlers, logger.level
    logger.handlers = [_Printer()]
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.handlers = handlers
        logger.setLevel(level)


@contextmanager
def _no_lost_interrupts() -> Iterator[None]:
    """Python drops a Ctrl-C that lands in a callback from C, as LLVM makes while compiling. Send it again."""

    def handle(unraisable: Any) -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(_RESEND_SECONDS, _thread.interrupt_main).start()
        else:
            _report("warning", f"ignored {unraisable.exc_value!r}")

    before, sys.unraisablehook = sys.unraisablehook, handle
    try:
        yield
    finally:
        sys.unraisablehook = before


def run(command: Callable[[], None]) -> int:
    """Run a command, report how it failed if it did, and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Epochs reach a pipe as they end, and no file name is unprintable.
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    try:
        with warnings.catch_warnings(), _no_lost_interrupts(), printing(logging.getLogger("fastnet")):
            warnings.showwarning = lambda message, *_, **__: _report("warning", str(message))
            with suppress(SystemExit):  # how argparse ends --help and --version
                command()
            print(end="", flush=True)
        return 0
    except (Exception, KeyboardInterrupt) as error:
        status, message = _explain(error)
        _report("error", message)
        _drain(sys.stdout)
        return status


def _explain(error: BaseException) -> tuple[int, str]:
    if isinstance(error, UsageError):
        return _MISUSED, str(error)
    if isinstance(error, KeyboardInterrupt):
        return _INTERRUPTED, "interrupted"
    if isinstance(error, BrokenPipeError):
        return _PIPE_CLOSED, "stopped, because the pipe that took the output was closed"
    if isinstance(error, MemoryError):
        return _FAILED, f"out of memory. {error}"
    if isinstance(error, OSError) and error.filename:
        return _FAILED, f"{error.filename}: {error.strerror}"
    return _FAILED, str(error) if isinstance(error, _EXPECTED) else f"{type(error).__name__}: {error}"


def _report(kind: str, message: str) -> None:
    with suppress(OSError):
        print(f"fastnet: {kind}:", *(line.strip() for line in message.splitlines()), file=sys.stderr)
    _drain(sys.stderr)


def _drain(stream: TextIO) -> None:
    """Drop what a stream cannot write, or Python would try again at exit and complain."""
    try:
        print(end="", file=stream, flush=True)
    except OSError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
