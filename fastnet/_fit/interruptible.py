"""Long NumPy calls that Ctrl-C need not wait for."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

Result = TypeVar("Result")

_LONG_ROWS = 1_000_000
_POLL_SECONDS = 0.05  # on Windows, Ctrl-C does not end a wait


def interruptible(rows: int, work: Callable[[], Result]) -> Result:
    """`work()`, on another thread if it is over many rows. After Ctrl-C it runs on, and its result is dropped.

    A shuffle cannot be cut into pieces without changing it, but NumPy lets go of the GIL meanwhile.
    """
    main = threading.main_thread()  # only it gets Ctrl-C. Once it has ended, as in `atexit`, no thread can start.
    if rows < _LONG_ROWS or threading.current_thread() is not main or not main.is_alive():
        return work()
    executor = ThreadPoolExecutor(1)
    future = executor.submit(work)
    executor.shutdown(wait=False)
    while not future.done():
        wait([future], _POLL_SECONDS)
    return future.result()
