"""What a model computes, from raw inputs to the answer. The writers see this, and never the model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

from .._ensemble import Ensemble, _different_columns, _output_dtype
from .._model.scaling import Scaling
from ..kernels.nodes import Dense, Node
from ..network import Network

_Entry = TypeVar("_Entry")


class Step(NamedTuple):
    """A node, with an array for each of its `parameter_names`."""

    node: Node
    arrays: list[np.ndarray]


class Chain(NamedTuple):
    """One network. Its scaling is applied in float64."""

    steps: list[Step]
    scaling: Scaling | None
    pixel_range: int | None  # of its training data: one of `pixels.RANGES`

    @property
    def sizes(self) -> tuple[int, ...]:
        products = [node for node, _ in self.steps if isinstance(node, Dense)]
        return products[0].inputs, *(node.width for node in products)


class Networks(NamedTuple):
    """A network or an ensemble: the mean of the chains' outputs for one row of numbers."""

    chains: list[Chain]
    input_dtype: np.dtype
    output_dtype: np.dtype
    column_names: tuple[str, ...] | None


class Vocabulary(Protocol):
    """Texts and their codes. A text that is none of them has the code `len(categories)`."""

    @property
    def categories(self) -> list[str]: ...

    @property
    def by_spelling(self) -> dict[str, int]: ...

    @property
    def by_meaning(self) -> dict[str | Decimal, int]: ...

    def likely_spellings(self) -> dict[str, int]: ...


class Field(NamedTuple):
    """One of a table's inputs. A column of numbers with words among them has a field for each, the number first."""

    column: str
    kind: str  # "number", "boolean", "date", "category" or "word"
    vocabulary: Vocabulary | None  # of the last two, which are text

    @property
    def name(self) -> str:
        return f"{self.column}_word" if self.kind == "word" else self.column


class Number(Protocol):
    """A number's features, in order: itself scaled and smoothly clipped, a ramp for each bin, a level and a flag."""

    median: float  # a missing value is replaced by it
    scale: float
    clip: float
    period: float  # unless it is 0, the number is first taken modulo it
    edges: list[float]
    code_scale: float  # the height of a ramp
    steps: list[float]
    levels: list[float]  # before the first step, and after each
    flags_missing: bool

    @property
    def bins(self) -> int: ...

    @property
    def ramps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...


class Features(NamedTuple):
    """What a network sees of one field: the features of some numbers, or else `width` one-hot features."""

    field: int  # its position in `Table.fields`
    numbers: Sequence[Number]
    width: int
    factor: float  # on them all


class Amount(NamedTuple):
    """A regressor's answer: `output * scale + offset`, kept between `least` and `most`."""

    scale: float
    offset: float
    least: float | None
    most: float | None


class Classes(NamedTuple):
    """A classifier's answer. There is an output for each label, or with two labels only for the second."""

    labels: np.ndarray


class Table(NamedTuple):
    """A table's model: the answer from the mean of float32 chains, each behind features of its own."""

    fields: list[Field]
    encodings: list[list[Features]]  # one for each chain
    chains: list[Chain]
    answer: Amount | Classes

    @property
    def used_fields(self) -> list[int]:
        return sorted({features.field for encoding in self.encodings for features in encoding})


Graph = Networks | Table


@runtime_checkable
class TableEstimator(Protocol):
    """Known by its method, since importing its class would import scikit-learn."""

    def _graph(self) -> Table: ...


def describe(argument: str, model: Any) -> Graph:
    """The graph of `model.predict`. `argument` is what the caller calls the model."""
    if isinstance(model, TableEstimator):
        _require_own(model, "predict", "predict_proba")
        return model._graph()
    if not isinstance(model, Network | Ensemble):
        raise TypeError(
            f"{argument} must be a fastnet.Network or Ensemble, or an estimator of fastnet.table, "
            f"got a {type(model).__name__}"
        )
    if isinstance(model, Ensemble):
        _require_own(model, "predict")
        if difference := _different_columns(model._models("predict")):
            raise ValueError(f"{difference}, but an export has one order of columns. Export each network alone.")
    networks = model.networks if isinstance(model, Ensemble) else [model]
    chains, models, dtype = list(map(chain_of, networks)), [net._model for net in networks], networks[0].dtype
    input_dtype = np.result_type(dtype, *{each.scaling.input_dtype(dtype) for each in chains if each.scaling})
    names = next((each.column_names for each in models if each.column_names), None)
    return Networks(chains, input_dtype, _output_dtype(models), names)


def chain_of(net: Network) -> Chain:
    """The network's nodes, unless it has Python code in them or parameters that are not finite."""
    for function in (*net.activation, net.output):
        if not isinstance(function, str):
            raise TypeError(f"{function!r} is Python code, which cannot be exported")
    _require_own(net, "predict")
    model = net._model_for("predict")
    lists = model.settings.lists_of(model.finite_arrays())
    steps = [Step(node, [lists[name][node.layer] for name in node.parameter_names]) for node in model.settings.nodes]
    return Chain(steps, model.scaling, model.pixel_range)


def entry_for(node: Node, entries: Mapping[type[Node], _Entry], language: str) -> _Entry:
    """A writer's entry for the node's own class. That of a base class might compute something else."""
    if type(node) not in entries:
        raise TypeError(f"layer {node.layer} has a {type(node).__name__} node, which cannot be written in {language}")
    return entries[type(node)]


def _require_own(model: Any, *methods: str) -> None:
    """Refuse a model in which a subclass, or the object itself, has replaced one of fastnet's methods."""
    base = next(each for each in type(model).__mro__ if each.__module__.startswith("fastnet."))
    for name in methods:
        if hasattr(base, name) and getattr(getattr(model, name), "__func__", None) is not getattr(base, name):
            raise TypeError(f"{type(model).__name__} overrides {name}, and Python code cannot be exported")


def parameter_count(graph: Graph) -> int:
    return sum(array.size for chain in graph.chains for step in chain.steps for array in step.arrays)


def dtype_of(graph: Graph) -> np.dtype:
    """The dtype that the layers work in."""
    return next(array.dtype for step in graph.chains[0].steps for array in step.arrays)
