"""What is timed, and the rows of the main comparison."""

from dataclasses import dataclass
from typing import Literal

SEED = 0
ETA = 3.0  # of `SGD` and `update_mini_batch`
ADAM_RATE, BETA1, BETA2, EPSILON = 1e-3, 0.9, 0.999, 1e-8  # of `fit`: every library's defaults

Task = Literal["SGD", "fit", "predict", "update_mini_batch"]


@dataclass(frozen=True)
class Workload:
    """A task on one network and data set.

    `fit` is ReLU, softmax cross-entropy and Adam; the other tasks use the reference's sigmoid network.
    An epoch of `predict` is one call, on `batch_size` rows.
    """

    task: Task
    sizes: tuple[int, ...]
    batch_size: int
    epochs: int
    dtype: str = "float64"
    density: float | None = None  # the share of nonzeros in normal inputs; None: MNIST
    rows: int = 60_000  # at most: MNIST's sample has fewer
    precision: str | None = None  # "bfloat16": the products of `fit` may round their factors

    @property
    def shape(self) -> str:
        return "-".join(map(str, self.sizes))

    @property
    def name(self) -> str:
        """For example `SGD/784-15-10/10`; the number type is added when it is not float64."""
        number_type = self.precision or self.dtype
        suffix = "" if number_type == "float64" else f"/{number_type}"
        return f"{self.task}/{self.shape}/{self.batch_size}{suffix}"


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("SGD", (784, 15, 10), 10, 30),
        Workload("SGD", (784, 30, 10), 10, 30),
        Workload("SGD", (784, 15, 10), 100, 30),
        Workload("SGD", (784, 100, 10), 128, 10),
        Workload("SGD", (784, 512, 512, 10), 256, 3, rows=15_000),
        Workload("SGD", (784, 512, 512, 10), 256, 3, "float32", rows=15_000),
        Workload("SGD", (32, 64, 64, 4), 32, 30, density=1),
        Workload("fit", (784, 100, 10), 200, 10, "float32"),
        Workload("fit", (784, 256, 128, 10), 128, 5, "float32"),
        Workload("fit", (32, 64, 64, 4), 32, 10, "float32", density=1),
        Workload("predict", (784, 100, 10), 10_000, 10, rows=10_000),
        Workload("predict", (784, 100, 10), 1, 1_000, rows=1),
        Workload("update_mini_batch", (784, 15, 10), 10, 3),
    )
}
