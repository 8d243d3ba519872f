"""Plans, buffers and threads: the only caller of the kernels. The rest of fastnet uses just the names here.

Its calls take a `Model`, and inputs and targets whose shapes were checked.
"""

from ..kernels.jit.linker import clock
from .data.examples import Examples, SharedInputs, checked_inputs
from .data.warp import warp
from .heuristics import is_small_step
from .inference.coded import FARTHEST, CodedNetworks, Lookup
from .inference.compiled import compile_row
from .inference.direct import predict_plain, predict_plain_by_each
from .inference.jacobian import jacobian
from .inference.many_rows import classify, predict, windows
from .threads.machine import allowed_threads, limit_threads, require_memory
from .threads.ranks import ALONE, Ranks
from .threads.sharing import own_claim, share_of_threads, unclaimed_cores
from .threads.side_by_side import run_each
from .training.gradient import FullBatch, gradient
from .training.linearised import LayerSlopes, Linearised
from .training.run import TrainingRun
from .training.session import Session
from .training.small import small_gradient, step, train_one_batch

__all__ = [
    "ALONE",
    "FARTHEST",
    "CodedNetworks",
    "Examples",
    "FullBatch",
    "LayerSlopes",
    "Linearised",
    "Lookup",
    "Ranks",
    "Session",
    "SharedInputs",
    "TrainingRun",
    "allowed_threads",
    "checked_inputs",
    "classify",
    "clock",
    "compile_row",
    "gradient",
    "is_small_step",
    "jacobian",
    "limit_threads",
    "own_claim",
    "predict",
    "predict_plain",
    "predict_plain_by_each",
    "require_memory",
    "run_each",
    "share_of_threads",
    "small_gradient",
    "step",
    "train_one_batch",
    "unclaimed_cores",
    "warp",
    "windows",
]
