"""The encoding as ONNX nodes. Like `_encoding`, they work in float64 and end in float32."""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np

from .._engine import FARTHEST
from .._onnx_graph import Graph
from ._committee import Committee
from ._encoding import Encoding, Number, Numeric, Source, source_of
from .read.categories import Vocabulary
from .read.schema import Schema


def double(graph: Graph, values: Any) -> str:
    return graph.constant("number", values, np.float64)


def cast(graph: Graph, value: str, dtype: Any) -> str:
    return graph("Cast", value, to=graph.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def shift(graph: Graph, value: str, amounts: Any) -> str:
    """Add constants. ONNX Runtime would drop an `Add` or a `Sub` whose constant is 0 when rounded to float32."""
    return graph("Sum", value, double(graph, amounts))


def add_committee(graph: Graph, schema: Schema, committee: Committee) -> str:
    """Give an empty graph an input for each column in use, and return the mean of the members' outputs."""
    inputs = _add_inputs(graph, schema, committee)
    outputs = [graph.mean_of([network], _features(graph, inputs, encoding)) for encoding, network in committee.members]
    return graph("Div", graph("Sum", *outputs), len(outputs))


def _add_inputs(graph: Graph, schema: Schema, committee: Committee) -> dict[Source, str]:
    """Each column's numbers or codes: (batch, 1)."""
    inputs = {}
    for name, is_text in product(schema.used, (False, True)):
        if (name, is_text) in committee.sources:
            suffix = "_word" if is_text and schema.columns[name].kind != "category" else ""
            inputs[name, is_text] = graph.input(name + suffix or "_", np.dtype(object if is_text else np.float64), [])
    axes = graph.constant("axes", [1], np.int64)
    for (name, is_text), given in inputs.items():
        cells, vocabulary = graph("Unsqueeze", given, axes), schema.columns[name].vocabulary
        inputs[name, is_text] = _codes(graph, vocabulary, cells) if is_text and vocabulary else cells
    return inputs


def _features(graph: Graph, inputs: dict[Source, str], encoding: Encoding) -> str:
    features = []
    for column in encoding.columns:
        cells = inputs[source_of(column)]
        if isinstance(column, Numeric):
            own = graph("Concat", *(each for part in column.parts for each in _number(graph, part, cells)), axis=1)
        else:
            own = graph("Equal", cells, graph.constant("positions", np.arange(column.width), np.int64))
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


def _codes(graph: Graph, vocabulary: Vocabulary, texts: str) -> str:
    known = vocabulary.likely_spellings()  # the operator compares exact text
    return graph(
        "LabelEncoder",
        texts,
        domain="ai.onnx.ml",
        keys_strings=list(known),
        values_int64s=list(known.values()),
        default_int64=len(vocabulary.categories),
    )
