"""A table's model as ONNX nodes. The features are worked out in float64, and end in float32."""

from typing import Any

import numpy as np

from ..._engine import FARTHEST
from ..graph import Amount, Classes, Features, Number, Table, Vocabulary
from .nodes import Nodes
from .steps import add_steps


def add_table(nodes: Nodes, graph: Table) -> None:
    cells = _add_inputs(nodes, graph)
    each = [
        add_steps(nodes, chain.steps, nodes("Concat", *(_features(nodes, cells, own) for own in encoding), axis=1))
        for encoding, chain in zip(graph.encodings, graph.chains, strict=True)
    ]
    outputs = nodes("Div", nodes("Sum", *each), len(each))
    if isinstance(graph.answer, Amount):
        _add_amount(nodes, graph.answer, outputs)
    else:
        _add_classes(nodes, graph.answer, outputs)


def _double(nodes: Nodes, values: Any) -> str:
    return nodes.constant("number", values, np.float64)


def _shift(nodes: Nodes, value: str, amounts: Any) -> str:
    """Add constants. ONNX Runtime would drop an `Add` or a `Sub` whose constant is 0 when rounded to float32."""
    return nodes("Sum", value, _double(nodes, amounts))


def _add_inputs(nodes: Nodes, graph: Table) -> dict[int, str]:
    """The numbers or codes of each field in use, (batch, 1), by its position."""
    fields = {i: graph.fields[i] for i in graph.used_fields}
    inputs = {
        i: nodes.input(field.name or "_", np.dtype(object if field.vocabulary else np.float64), [])
        for i, field in fields.items()
    }
    axes = nodes.constant("axes", [1], np.int64)
    for i, field in fields.items():
        cells = nodes("Unsqueeze", inputs[i], axes)
        inputs[i] = _codes(nodes, field.vocabulary, cells) if field.vocabulary else cells
    return inputs


def _codes(nodes: Nodes, vocabulary: Vocabulary, texts: str) -> str:
    known = vocabulary.likely_spellings()  # the operator compares exact text
    return nodes(
        "LabelEncoder",
        texts,
        domain="ai.onnx.ml",
        keys_strings=list(known),
        values_int64s=list(known.values()),
        default_int64=len(vocabulary.categories),
    )


def _features(nodes: Nodes, cells: dict[int, str], features: Features) -> str:
    x = cells[features.field]
    if features.numbers:
        own = nodes("Concat", *(each for number in features.numbers for each in _number(nodes, number, x)), axis=1)
    else:
        own = nodes("Equal", x, nodes.constant("positions", np.arange(features.width), np.int64))
    return nodes("Mul", nodes.cast(own, np.float32), features.factor)


def _number(nodes: Nodes, number: Number, x: str) -> list[str]:
    def apply(operator: str, value: str, *numbers: Any, **attributes: Any) -> str:
        return nodes(operator, value, *(_double(nodes, each) for each in numbers), **attributes)

    is_missing = nodes("IsNaN", x)
    if period := number.period:  # fmod keeps the sign of a date before 1970
        x = apply("Mod", apply("Add", apply("Mod", x, period, fmod=1), period), period, fmod=1)
    x = nodes("Where", is_missing, _double(nodes, number.median), x)
    z = apply("Clip", apply("Div", _shift(nodes, x, -number.median), number.scale), -FARTHEST, FARTHEST)
    relative = apply("Div", z, number.clip)
    features = [nodes("Div", z, nodes("Sqrt", apply("Add", nodes("Mul", relative, relative), 1)))]
    if number.bins:
        starts, lengths, is_below = number.ramps
        code = apply("Clip", apply("Div", _shift(nodes, x, -starts), lengths), 0, 1)
        features.append(apply("Mul", apply("Sub", code, is_below), number.code_scale))
    if number.steps:
        passed = nodes.cast(apply("Greater", x, number.steps), np.int64)
        position = nodes("ReduceSum", passed, nodes.constant("axes", [1], np.int64))
        features.append(nodes("Gather", _double(nodes, number.levels), position))
    if number.flags_missing:
        features.append(nodes.cast(is_missing, np.float64))
    return features


def _add_amount(nodes: Nodes, amount: Amount, outputs: str) -> None:
    standard = nodes.cast(nodes("Squeeze", outputs, nodes.constant("axes", [1], np.int64)), np.float64)
    answers = _shift(nodes, nodes("Mul", standard, _double(nodes, amount.scale)), amount.offset)
    for operator, limit in ("Max", amount.least), ("Min", amount.most):
        if limit is not None:
            answers = nodes(operator, answers, _double(nodes, limit))
    nodes.output("prediction", answers, np.dtype(np.float64), [])


def _add_classes(nodes: Nodes, classes: Classes, outputs: str) -> None:
    labels = classes.labels
    if len(labels) == 2:
        outputs = nodes("Concat", nodes("Sub", 1, outputs), outputs, axis=1)
    dtype = np.dtype({"b": bool, "i": np.int64, "u": np.int64, "f": np.float64}.get(labels.dtype.kind, object))
    known = nodes.constant("classes", labels.tolist(), dtype)
    nodes.output("label", nodes("Gather", known, nodes("ArgMax", outputs, axis=1, keepdims=0)), dtype, [])
    nodes.output("probabilities", outputs, nodes.dtype, [len(labels)])
