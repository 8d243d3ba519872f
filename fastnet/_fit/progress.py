"""The bar that `fit` shows."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .._history import History

Show = Callable[[History, int], None]  # the latest figures, and how many epochs are done


def shows_bar(wanted: bool | None) -> bool:
    if wanted is None:
        return "ipykernel" in sys.modules or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())
    return wanted


@contextmanager
def progress_bar(epochs: int | None, wanted: bool | None) -> Iterator[Show]:
    if not shows_bar(wanted):
        yield lambda history, done: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=epochs, unit="epoch") as bar:

        def show(history: History, done: int) -> None:
            latest = {name: getattr(history, name)[-1] for name in ("loss", "val_loss", "val_accuracy") if history}
            bar.set_postfix({name: value for name, value in latest.items() if not math.isnan(value)}, refresh=False)
            bar.update(done - bar.n)

        yield show
