"""From `n_jobs` to a network's `threads`."""

import sys

from joblib import cpu_count
from joblib.parallel import get_active_backend


def thread_limit(n_jobs: int | None) -> int | None:
    if n_jobs is None:
        # The cores of a search are taken by its other workers. Only joblib's processes would tell Numba so.
        return 1 if get_active_backend()[0].nesting_level or _in_dask_worker() else None
    return int(n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs))


def _in_dask_worker() -> bool:
    get_worker = getattr(sys.modules.get("distributed"), "get_worker", None)  # a worker has imported it
    try:
        return get_worker is not None and get_worker() is not None
    except ValueError:
        return False
