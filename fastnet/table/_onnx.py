"""The encoding as ONNX nodes. Like `_encoding`, they work in float64 and end in float32."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._onnx_graph import Graph
from ._encoding import FARTHEST, Categories, Encoding, Number, Numeric
from .read.categories import Vocabulary
from .read.schema import Schema


def double(graph: Graph, values: Any) -> str:
    return graph.constant("number", values, np.float64)


def cast(graph: Graph, value: str, dtype: Any) -> str:
    return graph("Cast", value, to=graph.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def shift(graph: Graph, value: str, amounts: Any) -> str:
    """Add constants. ONNX Runtime would drop an `Add` or a `Sub` whose constant is 0 when rounded to float32."""
    return graph("Sum", value, double(graph, amounts))


def add_features(graph: Graph, schema: Schema, encoding: Encoding) -> str:
    """Give an empty graph an input for each column, and return the networks' input."""
    inputs = []
    for column in encoding.columns:
        is_text = isinstance(column, Categories)
        suffix = "_word" if is_text and schema.columns[column.name].kind != "category" else ""
        inputs.append(graph.input(column.name + suffix or "_", np.dtype(object if is_text else np.float64), []))
    axes, features = graph.constant("axes", [1], np.int64), []
    for column, name in zip(encoding.columns, inputs, strict=True):
        cells = graph("Unsqueeze", name, axes)
        if isinstance(column, Numeric):
            own = graph("Concat", *(each for part in column.parts for each in _number(graph, part, cells)), axis=1)
        else:
            vocabulary = schema.columns[column.name].vocabulary
            assert vocabulary is not None
            own = _one_hot(graph, vocabulary, cells)
        features.append(graph("Mul", cast(graph, own, np.float32), column.factor))
    return graph("Concat", *features, axis=1)


def _number(graph: Graph, number: Number, x: str) -> list[str]:
    def apply(operator: str, value: str, *numbers: Any, **attributes: Any) -> str:
        return graph(operator, value, *(double(graph, each) for each in numbers), **attributes)

    is_missing = graph("IsNaN", x)
    if period := number.period:  # fmod keeps the sign of a date before 1970
        x = apply("Mod", apply("Add", apply("Mod", x, period, fmod=1), period), period, fmod=1)
    x = graph("Where", is_missing, double(graph, number.median), x)
    z = apply("Clip", apply("Div", shift(graph, x, -number.median), number.scale), -FARTHEST, FARTHEST)
    relative = apply("Div", z, number.clip)
    features = [graph("Div", z, graph("Sqrt", apply("Add", graph("Mul", relative, relative), 1)))]
    if number.bins:
        starts, lengths, is_below = number.ramps
        code = apply("Clip", apply("Div", shift(graph, x, -starts), lengths), 0, 1)
        features.append(apply("Mul", apply("Sub", code, is_below), number.code_scale))
    if number.steps:
        passed = cast(graph, apply("Greater", x, number.steps), np.int64)
        position = graph("ReduceSum", passed, graph.constant("axes", [1], np.int64))
        features.append(graph("Gather", double(graph, number.levels), position))
    if number.flags_missing:
        features.append(cast(graph, is_missing, np.float64))
    return features


def _one_hot(graph: Graph, vocabulary: Vocabulary, texts: str) -> str:
    known = vocabulary.likely_spellings()  # the operator compares exact text
    positions = graph(
        "LabelEncoder",
        texts,
        domain="ai.onnx.ml",
        keys_strings=list(known),
        values_int64s=list(known.values()),
        default_int64=len(vocabulary.categories),
    )
    return graph("Equal", positions, graph.constant("positions", np.arange(vocabulary.width), np.int64))
